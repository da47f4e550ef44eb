// Ones on the bytes of a word that hold data, given the bytes left in its segment.
// The first byte of a string is the most significant.
module api_byte_mask #(
    parameter W = 32
) (
    input  wire [ 15:0] remaining_i,
    output wire [W-1:0] mask_o
);
  genvar i;
  generate
    for (i = 0; i < W / 8; i = i + 1) begin : lane
      assign mask_o[W-1-8*i-:8] = {8{remaining_i > i}};
    end
  endgenerate
endmodule
