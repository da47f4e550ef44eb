// Tells whether a stream of shared words is all zero, and unmasks that one bit alone.
// Words are ANDed, inverted, into an accumulator, which is then folded log2(W) times.
// Claim: the order of the gadget that MASKS picks in masked_and, with glitches and transitions.
// Latency: that of masked_and and a cycle for each word and each fold, with a fresh rdi word in each.
// ready_o is a register, and rises for the last word only once is_zero_o is valid.
// Needs: a word steady until it is taken. W is a power of two, from 4 to 128.
module masked_is_zero #(
    parameter SHARES   = 2,
    parameter W        = 32,
    parameter MASKS    = 3,
    parameter ONE_WORD = 0   // if every stream has one word; that leaves no unused path for shares
) (
    input  wire                clk,
    input  wire                rst,
    input  wire [SHARES*W-1:0] word_i,
    input  wire                last_i,
    input  wire                valid_i,
    output wire                ready_o,
    output wire                is_zero_o,
    input  wire [ MASKS*W-1:0] rdi_data,
    input  wire                rdi_valid,
    output wire                rdi_ready
);
  localparam [SHARES*W-1:0] ONES = ~({SHARES * W{1'b1}} >> W);  // a sharing of all ones
  localparam FOLDS = W > 64 ? 7 : W > 32 ? 6 : W > 16 ? 5 : W > 8 ? 4 : W > 4 ? 3 : 2;

  reg [SHARES*W-1:0] clear_q;  // 1 where every word so far had a 0
  reg [FOLDS-1:0] folds_q;  // gains a one with each fold that begins
  reg waiting_q, ready_q;

  wire folding = folds_q[0], last_fold = folds_q[FOLDS-1];
  wire step = rdi_ready && rdi_valid;
  wire landed;
  wire finished = step && landed && last_fold;
  wire [SHARES*W-1:0] even, odd, product;
  wire [SHARES*W-1:0] so_far = ONE_WORD ? ONES : clear_q;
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

  masked_and #(.SHARES(SHARES), .W(W), .MASKS(MASKS)) gadget (
      .clk(clk), .rst(rst), .en_i(step), .rnd_i(rdi_data),
      .a_i(folding ? even : so_far), .b_i(folding ? odd : word_i ^ ONES),
      .label_i(!waiting_q), .product_o(product), .label_o(landed)
  );

  // The shares meet only behind a register that never holds a partial result.
  glitch_barrier #(.W(SHARES)) published (.clk(clk), .en_i(finished), .d_i(answer), .q_o(answer_q));

  always @(posedge clk) begin
    if (rst || (ready_q && folding)) begin
      clear_q   <= ONES;
      folds_q   <= 0;
      waiting_q <= 1'b0;
    end else if (step) begin
      waiting_q <= !landed;
      if (landed) clear_q <= product;
      if (landed && last_i) folds_q <= {folds_q[FOLDS-2:0], 1'b1};
    end
    ready_q <= !rst && step && landed && (last_fold || !last_i);
  end

  assign rdi_ready = valid_i && !ready_q;
  assign ready_o   = ready_q;
  assign is_zero_o = ^answer_q;

`ifdef ASSERTIONS
  assert_steady #(.W(SHARES * W + 1)) steady_word (
      .clk(clk), .rst(rst), .word_i({word_i, last_i}), .valid_i(valid_i), .ready_i(ready_o)
  );
`endif
endmodule
