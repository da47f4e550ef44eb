// Collects the core's words, each share in its own memory, and later gives them as nibbles.
// The first word can be read from the second cycle after it was written.
module output_fifo #(
    parameter LANES     = 2,
    parameter W         = 32,
    parameter ADDRESS_W = 10
) (
    input  wire               clk,
    input  wire               clear_i,
    input  wire [LANES*W-1:0] word_i,
    input  wire               push_i,
    output wire               empty_o,
    input  wire               sending_i,
    output reg  [        3:0] nibble_o,   // zero unless sending_i
    input  wire               pop_i
);
  reg [ADDRESS_W-1:0] written_q, sent_q;
  wire [LANES-1:0] lane;
  wire [W/4-1:0] nibble;
  wire [LANES*W-1:0] stored;
  wire [ADDRESS_W-1:0] sent = pop_i && lane[0] && nibble[0] ? sent_q + 1'b1 : sent_q;

  nibble_place #(.LANES(LANES), .W(W)) place (
      .clk(clk), .clear_i(clear_i), .step_i(pop_i), .lane_o(lane), .nibble_o(nibble)
  );

  genvar s;
  generate
    for (s = 0; s < LANES; s = s + 1) begin : share
      block_ram #(.W(W), .ADDRESS_W(ADDRESS_W)) memory (
          .clk(clk), .write_i(push_i), .write_address_i(written_q), .write_data_i(word_i[s*W+:W]),
          .read_address_i(sent), .read_data_o(stored[s*W+:W])
      );
    end
  endgenerate

  integer i;
  always @* begin
    nibble_o = 0;
    for (i = 0; i < LANES * W / 4; i = i + 1)
      nibble_o = nibble_o | (stored[4*i+:4] & {4{sending_i && lane[i/(W/4)] && nibble[i%(W/4)]}});
  end

  always @(posedge clk)
    if (clear_i) begin
      written_q <= 0;
      sent_q    <= 0;
    end else begin
      sent_q <= sent;
      if (push_i) written_q <= written_q + 1'b1;
    end

  assign empty_o = written_q == 0;
endmodule
