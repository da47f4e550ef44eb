// Works through a template, a term a cycle: its first part gives a vector's bytes, and its second
// joins the shares of the DUT's output. The digest is the CRC-32 of the bytes of both.
// docs/protocols.md gives the terms. Both classes take the same time, and once the vector's
// last byte has been taken nothing moves until check_i. A template that does not fit the
// request gives a wrong digest, and never a hang.
module vector_drawer #(
    parameter STOCK_ADDRESS_W = 14,
    parameter TERM_ADDRESS_W  = 11
) (
    input  wire                       clk,
    input  wire                       rst,
    input  wire                       start_i,          // of a batch
    input  wire                       term_write_i,
    input  wire [ TERM_ADDRESS_W-1:0] term_address_i,
    input  wire [               31:0] term_i,
    output wire [STOCK_ADDRESS_W-1:0] stock_address_o,
    input  wire [                7:0] stock_i,          // a cycle after its address
    input  wire                       draw_i,           // until the first byte has come
    output reg  [                7:0] data_o,
    output wire                       valid_o,
    input  wire                       take_i,
    input  wire                       output_write_i,
    input  wire [                7:0] output_i,
    input  wire                       check_i,          // until checked_o
    output wire                       checked_o,
    output wire [               31:0] digest_o          // from checked_o until draw_i
);
  localparam [STOCK_ADDRESS_W-1:0] FIRST_BYTE = 16;  // as stock_receiver places them
  localparam [TERM_ADDRESS_W-1:0] FIRST_TERM = 4;
  localparam [2:0] ONES = 0, DATA = 1, MASK = 2, SENT = 3, OUTPUT = 4;
  localparam [1:0] READY = 0, VECTOR = 1, OPERATION = 2, CHECK = 3;

  reg [1:0] state_q;
  reg [TERM_ADDRESS_W-1:0] next_q;  // the address of `next_term`
  reg [STOCK_ADDRESS_W-1:0] stock_address_q;
  reg [10:0] output_bytes_q;
  /* verilator lint_off UNUSEDSIGNAL */  // reserved bits
  reg [31:0] term_q;
  /* verilator lint_on UNUSEDSIGNAL */
  reg has_term_q, has_byte_q;
  reg [7:0] sum_q;
  reg [31:0] crc_q;

  wire [31:0] next_term, crc;
  wire [7:0] pool_byte, output_byte;
  wire pool_full, pool_takes, label, masks;

  wire ends_part = term_q[31] || &next_q, ends_byte = term_q[30];
  wire counts = label ? term_q[29] : term_q[28];
  wire [2:0] source = term_q[26:24], turn = term_q[23:21];
  wire is_working = state_q == VECTOR || state_q == CHECK;
  wire applies = has_term_q && !(ends_byte && has_byte_q);
  wire fetches = has_term_q ? applies && !ends_part : is_working;
  wire [10:0] address = fetches ? next_term[18:8] : term_q[18:8];
  wire takes_stock = pool_takes || (applies && counts && source == SENT);
  wire leaves = has_byte_q && (take_i || check_i);

  reg [7:0] operand;
  always @*
    case (source)
      ONES:    operand = 8'hFF;
      DATA:    operand = pool_byte;
      MASK:    operand = pool_byte & {8{masks}};
      SENT:    operand = stock_i;
      OUTPUT:  operand = output_byte;
      default: operand = 8'h00;
    endcase
  wire [7:0] turned = operand >> turn | operand << 3'd0 - turn;
  wire [7:0] sum = sum_q ^ (turned & term_q[7:0] & {8{counts}});

  block_ram #(.W(32), .ADDRESS_W(TERM_ADDRESS_W)) terms (
      .clk(clk), .write_i(term_write_i), .write_address_i(term_address_i), .write_data_i(term_i),
      .read_address_i(fetches ? next_q + 1'b1 : next_q), .read_data_o(next_term)
  );

  block_ram #(.ADDRESS_W(11)) outputs (
      .clk(clk), .write_i(output_write_i), .write_address_i(output_bytes_q), .write_data_i(output_i),
      .read_address_i(address), .read_data_o(output_byte)
  );

  // The next trace's pool fills while this one's output is checked.
  random_pool pool (
      .clk(clk), .rst(rst), .first_i(start_i), .next_i(state_q == OPERATION && check_i),
      .stock_i(stock_i), .take_o(pool_takes), .full_o(pool_full), .label_o(label), .masks_o(masks),
      .address_i(address), .byte_o(pool_byte)
  );

  crc32_step step (.crc_i(crc_q), .data_i(data_o), .crc_o(crc));

  always @(posedge clk) begin
    stock_address_q <= stock_address_o;
    if (output_write_i) output_bytes_q <= output_bytes_q + 1'b1;
    if (leaves) {has_byte_q, crc_q} <= {1'b0, crc};
    if (fetches) {has_term_q, term_q, next_q} <= {1'b1, next_term, next_q + 1'b1};
    if (applies) begin
      sum_q <= ends_byte ? 8'h0 : sum;
      if (ends_byte) {has_byte_q, data_o} <= {1'b1, sum};
      if (ends_part) {has_term_q, state_q} <= {1'b0, state_q == VECTOR ? OPERATION : READY};
    end

    if (rst || start_i) {state_q, has_term_q, has_byte_q} <= {READY, 2'b00};
    else if (state_q == READY) begin
      {next_q, sum_q, output_bytes_q} <= {FIRST_TERM, 8'h0, 11'h0};
      if (draw_i && pool_full) {state_q, crc_q} <= {VECTOR, 32'hFFFFFFFF};
    end else if (state_q == OPERATION && check_i) state_q <= CHECK;
  end

  assign stock_address_o = rst || start_i ? FIRST_BYTE : takes_stock ? stock_address_q + 1'b1 : stock_address_q;
  assign valid_o         = has_byte_q || state_q == OPERATION;
  assign checked_o       = state_q == READY && !has_byte_q;
  assign digest_o        = ~crc_q;
endmodule
