// The second Feistel round of W S-boxes, which adds a function of rows 4 to 7 to rows 0 to 3.
// Names, layout, latency and randomness are as in scream_sbox_outer.
module scream_sbox_middle #(
    parameter SHARES = 2,
    parameter STAGED = 1,
    parameter W      = 4
) (
    input  wire                  clk,
    input  wire                  en_i,
    input  wire [       8*W-1:0] rnd_i,
    input  wire [8*SHARES*W-1:0] rows_i,
    output wire [8*SHARES*W-1:0] rows_o
);
  localparam ROW = SHARES * W;

  wire [ROW-1:0] w0, w1, w2, w3, w4, w5, w6, w7, t0, t1, t2, t3;
  wire [8*ROW-1:0] late;

  scream_gate #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) to_t0 (
      .clk(clk), .en_i(en_i), .rnd_i(rnd_i[0+:2*W]),
      .a_i(rows_i[6*ROW+:ROW]), .b_i(rows_i[4*ROW+:ROW]), .c_i(rows_i[5*ROW+:ROW]), .x_o(t0)
  );
  scream_gate #(.SHARES(SHARES), .STAGED(STAGED), .W(W), .IS_OR(1)) to_t1 (
      .clk(clk), .en_i(en_i), .rnd_i(rnd_i[2*W+:2*W]),
      .a_i(rows_i[7*ROW+:ROW]), .b_i(rows_i[5*ROW+:ROW]), .c_i(rows_i[6*ROW+:ROW]), .x_o(t1)
  );
  pipeline_stage #(.PIPELINED(STAGED), .W(8 * ROW)) first (
      .clk(clk), .en_i(en_i), .d_i(rows_i), .q_o({w7, w6, w5, w4, w3, w2, w1, w0})
  );

  scream_gate #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) to_t2 (
      .clk(clk), .en_i(en_i), .rnd_i(rnd_i[4*W+:2*W]), .a_i(w4), .b_i(w7), .c_i(t0), .x_o(t2)
  );
  scream_gate #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) to_t3 (
      .clk(clk), .en_i(en_i), .rnd_i(rnd_i[6*W+:2*W]), .a_i(w5), .b_i(w4), .c_i(t1), .x_o(t3)
  );
  pipeline_stage #(.PIPELINED(STAGED), .W(8 * ROW)) second (
      .clk(clk), .en_i(en_i), .d_i({w7, w6, w5, w4, w3, w2 ^ t1, w1, w0 ^ t0}), .q_o(late)
  );

  assign rows_o = late ^ {{4 * ROW{1'b0}}, t3, {ROW{1'b0}}, t2, {ROW{1'b0}}};
endmodule
