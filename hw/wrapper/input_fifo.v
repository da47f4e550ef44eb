// Collects nibbles into words, and later offers them to the core. Each share has a shift register
// and a memory of its own, so one share never overwrites another. An idle bus carries zero.
module input_fifo #(
    parameter LANES     = 2,
    parameter W         = 32,
    parameter ADDRESS_W = 10
) (
    input  wire               clk,
    input  wire               clear_i,
    input  wire [        3:0] nibble_i,
    input  wire               push_i,
    output reg                overflow_o,
    output wire               partial_o,   // the nibbles so far end inside a word
    input  wire               running_i,
    output wire [LANES*W-1:0] word_o,
    output wire               valid_o,
    input  wire               ready_i
);
  reg [ADDRESS_W:0] written_q, taken_q;
  wire [LANES-1:0] lane;
  wire [W/4-1:0] nibble;
  wire full = written_q[ADDRESS_W];
  wire [ADDRESS_W:0] taken = valid_o && ready_i ? taken_q + 1'b1 : taken_q;

  nibble_place #(.LANES(LANES), .W(W)) place (
      .clk(clk), .clear_i(clear_i), .step_i(push_i), .lane_o(lane), .nibble_o(nibble)
  );

  genvar s;
  generate
    for (s = 0; s < LANES; s = s + 1) begin : share
      reg  [W-5:0] shift_q;
      wire [W-1:0] arriving = {shift_q, nibble_i & {4{lane[s]}}};
      wire [W-1:0] stored;
      always @(posedge clk) if (push_i && lane[s]) shift_q <= arriving[W-5:0];

      block_ram #(.W(W), .ADDRESS_W(ADDRESS_W)) memory (
          .clk(clk), .write_i(push_i && lane[s] && nibble[0] && !full),
          .write_address_i(written_q[ADDRESS_W-1:0]), .write_data_i(arriving),
          .read_address_i(taken[ADDRESS_W-1:0]), .read_data_o(stored)
      );
      assign word_o[s*W+:W] = stored & {W{valid_o}};
    end
  endgenerate

  always @(posedge clk)
    if (clear_i) begin
      written_q  <= 0;
      taken_q    <= 0;
      overflow_o <= 1'b0;
    end else begin
      taken_q <= taken;
      if (push_i && full) overflow_o <= 1'b1;
      else if (push_i && lane[0] && nibble[0]) written_q <= written_q + 1'b1;
    end

  assign valid_o   = running_i && taken_q != written_q;
  assign partial_o = !(lane[LANES-1] && nibble[W/4-1]);
endmodule
