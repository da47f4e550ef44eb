// The three terms of a threshold AND. Term s never reads share s, and the terms XOR to a & b.
// They are not a uniform sharing: mask them and register them before they meet anything else.
module ti_terms #(
    parameter W = 1
) (
    input  wire [3*W-1:0] a_i,
    input  wire [3*W-1:0] b_i,
    output wire [3*W-1:0] terms_o
);
  genvar s;
  generate
    for (s = 0; s < 3; s = s + 1) begin : term
      wire [W-1:0] a_near = a_i[((s+1)%3)*W+:W];
      wire [W-1:0] b_near = b_i[((s+1)%3)*W+:W];
      wire [W-1:0] a_far = a_i[((s+2)%3)*W+:W];
      wire [W-1:0] b_far = b_i[((s+2)%3)*W+:W];
      assign terms_o[s*W+:W] = (a_near & (b_near ^ b_far)) ^ (a_far & b_near);
    end
  endgenerate
endmodule
