// Where the link's next nibble belongs in a word of LANES shares of W bits: top share first, and
// in each share the top nibble first.
module nibble_place #(
    parameter LANES = 2,
    parameter W     = 32
) (
    input  wire             clk,
    input  wire             clear_i,
    input  wire             step_i,
    output reg  [LANES-1:0] lane_o,    // one-hot
    output reg  [  W/4-1:0] nibble_o   // one-hot
);
  localparam [LANES-1:0] TOP_LANE = ~({LANES{1'b1}} >> 1);

  always @(posedge clk)
    if (clear_i) begin
      lane_o   <= TOP_LANE;
      nibble_o <= {1'b1, {W / 4 - 1{1'b0}}};
    end else if (step_i) begin
      nibble_o <= {nibble_o[0], nibble_o[W/4-1:1]};
      if (nibble_o[0]) lane_o <= lane_o[0] ? TOP_LANE : lane_o >> 1;
    end
endmodule
