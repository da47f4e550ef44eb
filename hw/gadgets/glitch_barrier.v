// A register that masking depends on. Synthesis must not remove, merge or retime it.
module glitch_barrier #(
    parameter W = 1
) (
    input  wire         clk,
    input  wire         en_i,
    input  wire [W-1:0] d_i,
    output wire [W-1:0] q_o
);
  (* keep = "true", dont_touch = "true" *) reg [W-1:0] held_q;

  always @(posedge clk) if (en_i) held_q <= d_i;

  assign q_o = held_q;
endmodule
