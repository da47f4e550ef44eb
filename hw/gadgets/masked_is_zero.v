// Tells whether a stream of shared words is all zero, and unmasks that one bit alone.
// Words are ANDed, inverted, into an accumulator, which is then folded log2(W) times.
// ready_o rises for the last word only once is_zero_o is valid, so that its source stays idle,
// and off the rdi bus, until then. W is a power of two.
module masked_is_zero #(
    parameter SHARES = 2,
    parameter W      = 32
) (
    input  wire                clk,
    input  wire                rst,
    input  wire [SHARES*W-1:0] word_i,
    input  wire                last_i,
    input  wire                valid_i,
    output wire                ready_o,
    output wire                is_zero_o,
    input  wire [     3*W-1:0] rdi_data,
    input  wire                rdi_valid,
    output wire                rdi_ready
);
  localparam [SHARES*W-1:0] ONES = ~({SHARES * W{1'b1}} >> W);  // a sharing of all ones
  localparam [7:0] ALL_BITS = W[7:0];

  reg [SHARES*W-1:0] clear_q;  // 1 where every word so far had a 0
  reg [7:0] span_q;  // bits that each product covers while folding; 0 before that
  reg waiting_q, done_q;

  wire folding = span_q != 0;
  wire step = rdi_ready && rdi_valid;
  wire landed;
  wire finished = step && landed && span_q == ALL_BITS;
  wire [SHARES*W-1:0] even, odd, product;
  wire [SHARES-1:0] answer, answer_q;

  genvar s, i;
  generate
    for (s = 0; s < SHARES; s = s + 1) begin : share
      for (i = 0; i < W; i = i + 1) begin : pair
        assign even[s*W+i] = clear_q[s*W+(2*i)%W];
        assign odd[s*W+i]  = clear_q[s*W+(2*i+1)%W];
      end
      assign answer[s] = product[s*W];
    end
  endgenerate

  masked_and #(.SHARES(SHARES), .W(W)) gadget (
      .clk(clk), .rst(rst), .en_i(step), .rnd_i(rdi_data),
      .a_i(folding ? even : clear_q), .b_i(folding ? odd : word_i ^ ONES),
      .label_i(!waiting_q), .product_o(product), .label_o(landed)
  );

  // The shares meet only behind a register that never holds a partial result.
  glitch_barrier #(.W(SHARES)) published (.clk(clk), .en_i(finished), .d_i(answer), .q_o(answer_q));

  always @(posedge clk)
    if (rst || done_q) begin
      clear_q   <= ONES;
      span_q    <= 0;
      waiting_q <= 1'b0;
      done_q    <= 1'b0;
    end else if (step) begin
      waiting_q <= !landed;
      done_q    <= finished;
      if (landed) clear_q <= product;
      if (landed && last_i) span_q <= folding ? span_q << 1 : 8'd2;
    end

  assign rdi_ready = valid_i && !done_q;
  assign ready_o   = done_q || (step && landed && !last_i);
  assign is_zero_o = ^answer_q;
endmodule
