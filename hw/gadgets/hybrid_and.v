// Hybrid 2/3-share threshold AND: two shares in, three across the product, two out.
// Claim: first order, with glitches and transitions. The operands may depend on each other.
// Latency: 2 cycles with en_i high. Each of them needs fresh a_mask_i, b_mask_i and refresh_i.
// Needs: a register between product_o and the operands, so that a result is not loaded while
// the terms it came from are still held.
module hybrid_and #(
    parameter W = 1
) (
    input  wire           clk,
    input  wire           en_i,
    input  wire [2*W-1:0] a_i,
    input  wire [2*W-1:0] b_i,
    input  wire [  W-1:0] a_mask_i,
    input  wire [  W-1:0] b_mask_i,
    input  wire [  W-1:0] refresh_i,
    output wire [2*W-1:0] product_o
);
  wire [3*W-1:0] a_q, b_q, terms, terms_q;

  // Term 2 reads both input shares. Only this register keeps the low one masked while it glitches.
  glitch_barrier #(.W(6 * W)) reshared (
      .clk(clk),
      .en_i(en_i),
      .d_i({a_mask_i, a_i[W+:W], a_i[0+:W] ^ a_mask_i, b_mask_i, b_i[W+:W], b_i[0+:W] ^ b_mask_i}),
      .q_o({a_q, b_q})
  );

  ti_terms #(.W(W)) product (.a_i(a_q), .b_i(b_q), .terms_o(terms));

  // Term 1 goes without a mask. It depends on the low shares alone, so it must join the low output.
  glitch_barrier #(.W(3 * W)) refreshed (
      .clk(clk),
      .en_i(en_i),
      .d_i({terms[2*W+:W] ^ refresh_i, terms[W+:W], terms[0+:W] ^ refresh_i}),
      .q_o(terms_q)
  );

  assign product_o = {terms_q[0+:W], terms_q[2*W+:W] ^ terms_q[W+:W]};
endmodule
