// A round of Scream or its inverse, with one set of S-boxes for both directions.
// Timing and randomness are those of scream_substitution; block_o counts while finish_i is high.
// An L-box that is not in use gets zeros, so that it stays still.
module scream_round #(
    parameter SHARES = 2,
    parameter STAGED = 1
) (
    input  wire                  clk,
    input  wire                  en_i,
    input  wire [          95:0] rnd_i,
    input  wire                  inverse_i,
    input  wire [          15:0] constant_i,
    input  wire [           3:0] quarter_i,
    input  wire                  finish_i,
    input  wire [SHARES*128-1:0] block_i,
    output wire [SHARES*128-1:0] block_o
);
  localparam B = SHARES * 128;

  wire [B-1:0] constant = {{B - 16{1'b0}}, constant_i} << B - 128;  // row 0 of the top share
  wire [B-1:0] unmixed, substituted, mixed;

  scream_lbox #(.ROWS(8 * SHARES), .INVERSE(1)) unmix (.rows_i(block_i & {B{inverse_i}}), .rows_o(unmixed));

  scream_substitution #(.SHARES(SHARES), .STAGED(STAGED)) sboxes (
      .clk(clk), .en_i(en_i), .rnd_i(rnd_i), .inverse_i(inverse_i), .quarter_i(quarter_i),
      .block_i(inverse_i ? unmixed ^ constant : block_i), .block_o(substituted)
  );

  scream_lbox #(.ROWS(8 * SHARES)) mix (
      .rows_i((substituted ^ constant) & {B{finish_i && !inverse_i}}), .rows_o(mixed)
  );

  assign block_o = mixed | (substituted & {B{finish_i && inverse_i}});
endmodule
