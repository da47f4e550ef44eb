// The L-box, or its inverse, on each of ROWS 16-bit rows. It is linear, so shares are just more rows.
module scream_lbox #(
    parameter ROWS    = 8,
    parameter INVERSE = 0
) (
    input  wire [16*ROWS-1:0] rows_i,
    output wire [16*ROWS-1:0] rows_o
);
  // Word i is the image of bit i. The matrix is orthogonal: its inverse is its transpose.
  localparam [255:0] IMAGES =
      256'h8ab1_701b_7a6f_6712_7f74_a133_f1af_464b_fea5_e524_3ae0_d76d_96c1_7bb3_52a9_385c;

  function [15:0] taps(input integer position);
    integer i;
    for (i = 0; i < 16; i = i + 1) taps[i] = IMAGES[INVERSE != 0 ? 16*position+i : 16*i+position];
  endfunction

  genvar p, r;
  generate
    for (p = 0; p < 16; p = p + 1) begin : column
      localparam [15:0] TAPS = taps(p);
      for (r = 0; r < ROWS; r = r + 1) begin : row
        assign rows_o[16*r+p] = ^(rows_i[16*r+:16] & TAPS);
      end
    end
  endgenerate
endmodule
