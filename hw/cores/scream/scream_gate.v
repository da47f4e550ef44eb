// The one nonlinear gate of the S-box, W times: x = a ^ (b & c), or a ^ (b | c) with IS_OR.
//
//   SHARES  STAGED  gadget                                    latency  claim
//   1       0       plain                                     0        none
//   2       0       Algorithm 1 of Diehl and Gaj              0        none: glitches unmask c
//   2       1       HPC3 (Knichel and Moradi), a added in     1        first order, with glitches
//
// HPC3 takes 2 * W fresh bits on each cycle with en_i high. Its operands may depend on each other.
// Needs, against transitions: operands that come neither from x_o nor from a gate on the same rnd_i.
module scream_gate #(
    parameter SHARES = 2,
    parameter STAGED = 1,
    parameter W      = 1,
    parameter IS_OR  = 0
) (
    /* verilator lint_off UNUSEDSIGNAL */  // only HPC3 has registers and randomness
    input  wire                clk,
    input  wire                en_i,
    input  wire [     2*W-1:0] rnd_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire [SHARES*W-1:0] a_i,
    input  wire [SHARES*W-1:0] b_i,
    input  wire [SHARES*W-1:0] c_i,
    output wire [SHARES*W-1:0] x_o
);
  genvar s;
  generate
    if (SHARES == 1 && STAGED == 0) begin : plain
      assign x_o = a_i ^ (IS_OR != 0 ? b_i | c_i : b_i & c_i);
    end else if (SHARES == 2) begin : masked
      for (s = 0; s < 2; s = s + 1) begin : share
        wire [W-1:0] a = a_i[s*W+:W], b = b_i[s*W+:W], c = c_i[s*W+:W], other_c = c_i[(1-s)*W+:W];

        if (STAGED == 0) begin : boolean
          // The paper's order: a takes the term with the top share of c first.
          wire [W-1:0] own = b & c, across = IS_OR != 0 ? b | other_c : b & other_c;
          assign x_o[s*W+:W] = s == 1 ? (a ^ own) ^ across : (a ^ across) ^ own;
        end else begin : hpc3
          wire [W-1:0] blind = rnd_i[0+:W], refresh = rnd_i[W+:W];
          wire [W-1:0] linear = IS_OR != 0 ? a ^ b ^ c : a;
          wire [W-1:0] own_q, b_q, blinded_q;
          glitch_barrier #(.W(3 * W)) terms (
              .clk(clk), .en_i(en_i),
              .d_i({(linear ^ refresh) ^ (b & (c ^ blind)), b, other_c ^ blind}),
              .q_o({own_q, b_q, blinded_q})
          );
          assign x_o[s*W+:W] = own_q ^ (b_q & blinded_q);
        end
      end
    end else begin : unsupported
      // Verilog-2001 has no assertion; a missing module stops every tool with this name.
      scream_takes_1_or_2_shares stop ();
    end
  endgenerate
endmodule
