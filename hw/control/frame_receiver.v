// Undoes the byte stuffing and checks the CRC. Bytes come out before the check, the CRC's too:
// nothing may act on them until good_o. A frame that arrives even partly while deaf is dropped.
module frame_receiver (
    input  wire       clk,
    input  wire       rst,
    input  wire       deaf_i,
    input  wire [7:0] data_i,
    input  wire       valid_i,
    output reg  [7:0] data_o,
    output reg        valid_o,
    output reg        end_o,
    output reg        good_o   // with end_o
);
  localparam [7:0] FLAG = 8'h7E, ESCAPE = 8'h7D;
  localparam [31:0] RESIDUE = 32'hDEBB20E3;

  reg [31:0] crc_q;
  reg escaped_q, spoiled_q;
  wire [7:0] plain = data_i ^ {2'b00, escaped_q, 5'h0};
  wire [31:0] crc;
  wire is_flag = valid_i && data_i == FLAG;
  wire is_data = valid_i && data_i != FLAG && data_i != ESCAPE;

  crc32_step step (.crc_i(crc_q), .data_i(plain), .crc_o(crc));

  always @(posedge clk) begin
    data_o  <= plain;
    valid_o <= !rst && is_data && !deaf_i;
    end_o   <= rst || is_flag;
    good_o  <= !rst && is_flag && crc_q == RESIDUE && !spoiled_q && !deaf_i;
    if (rst || is_flag) {crc_q, escaped_q, spoiled_q} <= {32'hFFFFFFFF, 2'b00};
    else if (valid_i) begin
      escaped_q <= !is_data;
      spoiled_q <= spoiled_q || deaf_i;
      if (is_data) crc_q <= crc;
    end
  end
endmodule
