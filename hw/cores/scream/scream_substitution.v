// The S-box or its inverse on all 16 columns of a block. Row r of a share is bits [16*r +: 16].
//
// Without STAGED it is combinational. With it, four S-boxes of six pipeline stages take a quarter
// of the columns in each of four cycles, and block_o is valid six enabled cycles after the last.
// Claim when STAGED: first order, with glitches and transitions. No two gates share a wire of
// rnd_i, which needs 96 fresh bits on each cycle with en_i high.
module scream_substitution #(
    parameter SHARES = 2,
    parameter STAGED = 1
) (
    input  wire                  clk,
    input  wire                  en_i,
    input  wire [          95:0] rnd_i,
    input  wire                  inverse_i,
    /* verilator lint_off UNUSEDSIGNAL */  // without stages, all columns go at once
    input  wire [           3:0] quarter_i,  // one-hot, lowest first; zero gives the S-boxes zeros
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire [SHARES*128-1:0] block_i,
    output wire [SHARES*128-1:0] block_o
);
  localparam W = STAGED != 0 ? 4 : 16;

  wire [8*SHARES*W-1:0] taken, after_first, after_second, substituted;
  wire [24*W-1:0] rnd = {W / 4{rnd_i}};  // repeated only for gates that ignore it

  scream_sbox_outer #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) first (
      .clk(clk), .en_i(en_i), .rnd_i(rnd[0+:8*W]), .invert_i(inverse_i),
      .rows_i(taken), .rows_o(after_first)
  );
  scream_sbox_middle #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) second (
      .clk(clk), .en_i(en_i), .rnd_i(rnd[8*W+:8*W]), .rows_i(after_first), .rows_o(after_second)
  );
  scream_sbox_outer #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) third (
      .clk(clk), .en_i(en_i), .rnd_i(rnd[16*W+:8*W]), .invert_i(!inverse_i),
      .rows_i(after_second), .rows_o(substituted)
  );

  genvar s, r;
  generate
    for (s = 0; s < SHARES; s = s + 1) begin : share
      for (r = 0; r < 8; r = r + 1) begin : row
        localparam IN_BLOCK = s * 128 + r * 16, IN_SBOX = (r * SHARES + s) * W;
        wire [15:0] bits = block_i[IN_BLOCK+:16];

        if (STAGED != 0) begin : by_quarters
          reg [11:0] earlier_q;
          assign taken[IN_SBOX+:W] = (bits[3:0] & {4{quarter_i[0]}}) | (bits[7:4] & {4{quarter_i[1]}})
              | (bits[11:8] & {4{quarter_i[2]}}) | (bits[15:12] & {4{quarter_i[3]}});
          assign block_o[IN_BLOCK+:16] = {substituted[IN_SBOX+:W], earlier_q};
          always @(posedge clk) if (en_i) earlier_q <= block_o[IN_BLOCK+4+:12];
        end else begin : at_once
          assign taken[IN_SBOX+:W] = bits;
          assign block_o[IN_BLOCK+:16] = substituted[IN_SBOX+:W];
        end
      end
    end
  endgenerate
endmodule
