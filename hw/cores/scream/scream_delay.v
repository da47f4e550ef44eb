// Keeps W bits in step with a scream_gate: a register if that is staged, and wires if not.
module scream_delay #(
    parameter STAGED = 1,
    parameter W      = 1
) (
    /* verilator lint_off UNUSEDSIGNAL */  // wires need no clock
    input  wire         clk,
    input  wire         en_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire [W-1:0] d_i,
    output wire [W-1:0] q_o
);
  generate
    if (STAGED != 0) begin : staged
      glitch_barrier #(.W(W)) stage (.clk(clk), .en_i(en_i), .d_i(d_i), .q_o(q_o));
    end else begin : direct
      assign q_o = d_i;
    end
  endgenerate
endmodule
