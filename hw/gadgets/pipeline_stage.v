// The border between two stages of a gadget: a glitch_barrier, or with PIPELINED = 0 only wires.
module pipeline_stage #(
    parameter PIPELINED = 1,
    parameter W         = 1
) (
    /* verilator lint_off UNUSEDSIGNAL */  // wires need no clock
    input  wire         clk,
    input  wire         en_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire [W-1:0] d_i,
    output wire [W-1:0] q_o
);
  generate
    if (PIPELINED != 0) begin : registered
      glitch_barrier #(.W(W)) barrier (.clk(clk), .en_i(en_i), .d_i(d_i), .q_o(q_o));
    end else begin : direct
      assign q_o = d_i;
    end
  endgenerate
endmodule
