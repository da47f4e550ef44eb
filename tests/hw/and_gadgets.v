// W ANDs of shared bits between input and output registers.
// BARRIERS = 0 is the hybrid 2/3-share gadget as published, with no register inside.
module and_gadgets #(
    parameter BARRIERS = 1,
    parameter SHARES   = 2,
    parameter W        = 64
) (
    input  wire                clk,
    input  wire [SHARES*W-1:0] a,
    input  wire [SHARES*W-1:0] b,
    input  wire [     3*W-1:0] rnd,
    output reg  [SHARES*W-1:0] product
);
  reg [SHARES*W-1:0] a_q, b_q;
  reg [3*W-1:0] rnd_q;
  wire [SHARES*W-1:0] result;

  always @(posedge clk) {a_q, b_q, rnd_q, product} <= {a, b, rnd, result};

  generate
    if (BARRIERS) begin : ours
      masked_and #(.SHARES(SHARES), .W(W)) gadget (
          .clk(clk), .rst(1'b0), .en_i(1'b1), .rnd_i(rnd_q), .a_i(a_q), .b_i(b_q),
          .label_i(1'b0), .product_o(result), .label_o()
      );
    end else begin : published
      wire [W-1:0] a_mask, b_mask, refresh, term0, term1, term2;
      assign {a_mask, b_mask, refresh} = rnd_q;
      ti_terms #(.W(W)) three (
          .a_i({a_mask, a_q[W+:W], a_q[0+:W] ^ a_mask}),
          .b_i({b_mask, b_q[W+:W], b_q[0+:W] ^ b_mask}),
          .terms_o({term2, term1, term0})
      );
      assign result = {term0 ^ refresh, (term2 ^ refresh) ^ term1};
    end
  endgenerate
endmodule
