// A linear map on each share. Bit i of the result is the parity of the input under row i, which is
// bits [i*W +: W] of ROWS.
module aes_matrix #(
    parameter           SHARES = 1,
    parameter           W      = 8,
    parameter [W*W-1:0] ROWS   = 0
) (
    input  wire [SHARES*W-1:0] value_i,
    output wire [SHARES*W-1:0] value_o
);
  genvar i;
  generate
    for (i = 0; i < SHARES * W; i = i + 1) begin : row
      assign value_o[i] = ^(value_i[i/W*W+:W] & ROWS[i%W*W+:W]);
    end
  endgenerate
endmodule
