// The controller's two byte streams as memory on the CW305's bus. docs/protocols.md has the addresses.
// The microcontroller moves data by DMA, so no read changes anything, and neither does a repeated
// write. Each buffer belongs to one clock at a time, and passes to the other when a turn bit flips.
// The two clocks need no relation. While no byte is on its way, nothing on clk toggles.
module cw305_mailbox #(
    parameter ADDRESS_W = 13  // of each buffer; from 8 to 14
) (
    input  wire               usb_clk,
    input  wire [ADDRESS_W:0] read_address_i,
    output wire [        7:0] read_data_o,
    input  wire               write_i,
    input  wire [ADDRESS_W:0] write_address_i,
    input  wire [        7:0] write_data_i,
    output wire               reset_o,  // the host's request for rst, on usb_clk

    input  wire       clk,
    input  wire       rst,
    output wire [7:0] rx_data_o,
    output reg        rx_valid_o,
    input  wire [7:0] tx_data_i,
    input  wire       tx_valid_i,
    output wire       tx_ready_o,
    input  wire       idle_i  // the reply has ended
);
  localparam [2:0] LENGTH_LOW = 0, LENGTH_HIGH = 1, REQUEST_TURN = 2, REPLY_TURN = 3, RESET = 4;
  localparam [31:0] NAME = "FOBM";

  reg [ADDRESS_W:0] length_q, fed_q, count_q;
  reg posted_q = 1'b0, collected_q = 1'b0, reset_q = 1'b0;  // the host's turn bits
  reg consumed_q, offered_q, is_offering_q;  // and the answers to them
  (* ASYNC_REG = "TRUE" *) reg [2:0] to_host_q, at_host_q;
  (* ASYNC_REG = "TRUE" *) reg [1:0] from_host_q, of_host_q;

  // On usb_clk.
  wire [15:0] count = {{15 - ADDRESS_W{1'b0}}, count_q};
  wire [7:0] flags = {5'h0, at_host_q[2], at_host_q[1] != collected_q, at_host_q[0] != posted_q};
  wire [63:0] status = {flags, count[7:0], count[15:8], ADDRESS_W[7:0], NAME};
  wire [7:0] reply_byte;
  reg [7:0] status_byte_q;
  reg reads_buffer_q;

  always @(posedge usb_clk) begin
    {at_host_q, to_host_q} <= {to_host_q, rst, offered_q, consumed_q};
    status_byte_q <= status[63-8*read_address_i[2:0]-:8];
    reads_buffer_q <= read_address_i[ADDRESS_W];
    if (write_i && !write_address_i[ADDRESS_W])
      case (write_address_i[2:0])
        LENGTH_LOW: length_q[7:0] <= write_data_i;
        LENGTH_HIGH: length_q[ADDRESS_W:8] <= write_data_i[ADDRESS_W-8:0];
        REQUEST_TURN: posted_q <= write_data_i[0];
        REPLY_TURN: collected_q <= write_data_i[0];
        RESET: reset_q <= write_data_i[0];
        default: ;
      endcase
  end

  assign read_data_o = reads_buffer_q ? reply_byte : status_byte_q;
  assign reset_o = reset_q;

  // On clk.
  wire has_request = of_host_q[0] != consumed_q, is_collected = of_host_q[1] == offered_q;
  wire feeds = has_request && fed_q != length_q;
  wire offers = !is_offering_q && (count_q[ADDRESS_W] || (idle_i && count_q != 0));
  wire stores = tx_valid_i && tx_ready_o;
  assign tx_ready_o = !is_offering_q && !offers;

  always @(posedge clk) begin
    {of_host_q, from_host_q} <= {from_host_q, collected_q, posted_q};
    if (rst) {fed_q, count_q, consumed_q, offered_q, is_offering_q, rx_valid_o} <= 0;
    else begin
      rx_valid_o <= feeds;
      if (feeds) fed_q <= fed_q + 1'b1;
      else if (has_request) {fed_q, consumed_q} <= {{ADDRESS_W + 1{1'b0}}, !consumed_q};

      if (stores) count_q <= count_q + 1'b1;
      else if (offers) {offered_q, is_offering_q} <= {!offered_q, 1'b1};
      else if (is_offering_q && is_collected) {count_q, is_offering_q} <= 0;
    end
  end

  two_clock_ram #(.ADDRESS_W(ADDRESS_W)) requests (
      .write_clk(usb_clk), .write_i(write_i && write_address_i[ADDRESS_W]),
      .write_address_i(write_address_i[ADDRESS_W-1:0]), .write_data_i(write_data_i),
      .read_clk(clk), .read_address_i(fed_q[ADDRESS_W-1:0]), .read_data_o(rx_data_o)
  );

  two_clock_ram #(.ADDRESS_W(ADDRESS_W)) replies (
      .write_clk(clk), .write_i(stores),
      .write_address_i(count_q[ADDRESS_W-1:0]), .write_data_i(tx_data_i),
      .read_clk(usb_clk), .read_address_i(read_address_i[ADDRESS_W-1:0]), .read_data_o(reply_byte)
  );
endmodule
