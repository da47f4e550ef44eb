// W ANDs on 1, 2 or 3 shares. Share s of a bus is bits [s*W +: W].
//
//   SHARES  gadget                  latency in enabled cycles
//   1       a plain AND             0
//   2       hybrid_and              2
//   3       threshold, refreshed    1
//
// label_i comes out on label_o beside its product, so that callers need not know the latency.
// rnd_i: three fresh bits per AND on each cycle with en_i high. Bits 3i to 3i+2 serve AND i, so
// gadgets of different widths that take turns on one rdi bus give each wire the same role.
module masked_and #(
    parameter SHARES  = 2,
    parameter W       = 1,
    parameter LABEL_W = 1
) (
    /* verilator lint_off UNUSEDSIGNAL */  // one share needs no clock and no randomness
    input  wire                clk,
    input  wire                rst,
    input  wire                en_i,
    input  wire [     3*W-1:0] rnd_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire [SHARES*W-1:0] a_i,
    input  wire [SHARES*W-1:0] b_i,
    input  wire [ LABEL_W-1:0] label_i,
    output wire [SHARES*W-1:0] product_o,
    output wire [ LABEL_W-1:0] label_o
);
  genvar i;
  generate
    if (SHARES == 1) begin : plain
      assign product_o = a_i & b_i;
      assign label_o   = label_i;
    end else begin : masked
      wire [W-1:0] r0, r1, r2;
      for (i = 0; i < W; i = i + 1) begin : deal
        assign {r2[i], r1[i], r0[i]} = rnd_i[3*i+:3];
      end

      reg [LABEL_W-1:0] label_q;
      always @(posedge clk)
        if (rst) label_q <= 0;
        else if (en_i) label_q <= label_i;

      if (SHARES == 2) begin : two
        hybrid_and #(.W(W)) gadget (
            .clk(clk), .en_i(en_i), .a_i(a_i), .b_i(b_i),
            .a_mask_i(r0), .b_mask_i(r1), .refresh_i(r2), .product_o(product_o)
        );

        reg [LABEL_W-1:0] late_label_q;
        always @(posedge clk)
          if (rst) late_label_q <= 0;
          else if (en_i) late_label_q <= label_q;
        assign label_o = late_label_q;
      end else if (SHARES == 3) begin : three
        wire [3*W-1:0] terms;
        ti_terms #(.W(W)) product (.a_i(a_i), .b_i(b_i), .terms_o(terms));
        glitch_barrier #(.W(3 * W)) refreshed (
            .clk(clk), .en_i(en_i), .d_i(terms ^ {r0 ^ r1, r1 ^ r2, r2 ^ r0}), .q_o(product_o)
        );
        assign label_o = label_q;
      end else begin : unsupported
        // Verilog-2001 has no assertion; a missing module stops every tool with this name.
        masked_and_takes_1_2_or_3_shares stop ();
      end
    end
  endgenerate
endmodule
