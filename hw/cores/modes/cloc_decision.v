// CLOC's decision: keeps the top bit of the AD, and passes words only if that bit was set.
// Claim: first order, with glitches and transitions. The bit stays in shares, and the time taken
// does not depend on it. With LEAKY it is unmasked, which gives the leak that Diehl et al. found.
// Latency: that of masked_and, with a fresh rdi word in each cycle. word_o is zero between words.
// Needs: word_i from registers, held until valid_o, and shared independently of the bit.
module cloc_decision #(
    parameter SHARES = 2,
    parameter W      = 32,
    parameter LEAKY  = 0
) (
    input  wire                clk,
    input  wire [  SHARES-1:0] bit_i,
    input  wire                write_i,
    input  wire [SHARES*W-1:0] word_i,
    input  wire                valid_i,
    output wire [SHARES*W-1:0] word_o,
    output wire                valid_o,
    /* verilator lint_off UNUSEDSIGNAL */  // the leaky variant has no gadget
    input  wire                rst,
    input  wire [     3*W-1:0] rdi_data,
    input  wire                rdi_valid,
    /* verilator lint_on UNUSEDSIGNAL */
    output wire                rdi_ready
);
  wire [SHARES-1:0] bit_q;
  glitch_barrier #(.W(SHARES)) top_bit (.clk(clk), .en_i(write_i), .d_i(bit_i), .q_o(bit_q));

  wire [SHARES*W-1:0] operand = word_i & {SHARES * W{valid_i}};

  genvar s;
  generate
    if (LEAKY != 0) begin : leaky
      wire unmasked_bit = ^bit_q;
      assign word_o    = operand & {SHARES * W{unmasked_bit}};
      assign valid_o   = valid_i;
      assign rdi_ready = 1'b0;
    end else begin : shared
      wire step = valid_i && rdi_valid;
      wire landed;
      wire [SHARES*W-1:0] spread, product;
      for (s = 0; s < SHARES; s = s + 1) begin : share
        assign spread[s*W+:W] = {W{bit_q[s]}};
      end

      reg waiting_q;
      always @(posedge clk)
        if (rst) waiting_q <= 1'b0;
        else if (step) waiting_q <= !landed;

      masked_and #(.SHARES(SHARES), .W(W)) gadget (
          .clk(clk), .rst(rst), .en_i(step), .rnd_i(rdi_data), .a_i(spread), .b_i(operand),
          .label_i(!waiting_q), .product_o(product), .label_o(landed)
      );
      assign word_o    = product & {SHARES * W{landed}};
      assign valid_o   = step && landed;
      assign rdi_ready = valid_i;
    end
  endgenerate
endmodule
