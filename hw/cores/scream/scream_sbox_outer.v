// The first or third Feistel round of W S-boxes, which adds a function of rows 0 to 3 to rows 4
// to 7. The names are those of Algorithm 2 in the SCREAM v3 document.
// Row 0 is lowest, and each row is a shared bus of W columns.
// Latency when STAGED: 2 cycles with en_i high. Each gate has its own 2 * W bits of rnd_i.
module scream_sbox_outer #(
    parameter SHARES = 2,
    parameter STAGED = 1,
    parameter W      = 4
) (
    input  wire                  clk,
    input  wire                  en_i,
    input  wire [       8*W-1:0] rnd_i,
    input  wire                  invert_i,  // of t0: all that tells the S-box from its inverse
    input  wire [8*SHARES*W-1:0] rows_i,
    output wire [8*SHARES*W-1:0] rows_o
);
  localparam ROW = SHARES * W;
  localparam [ROW-1:0] ONES = ~({ROW{1'b1}} >> W);  // a sharing of all ones

  wire [ROW-1:0] w0, w1, w2, w3, w4, w5, w6, w7, t0;

  scream_gate #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) to_t0 (
      .clk(clk), .en_i(en_i), .rnd_i(rnd_i[0+:2*W]), .x_o(t0),
      .a_i(rows_i[0+:ROW] ^ (ONES & {ROW{invert_i}})), .b_i(rows_i[ROW+:ROW]), .c_i(rows_i[2*ROW+:ROW])
  );
  pipeline_stage #(.PIPELINED(STAGED), .W(8 * ROW)) first (
      .clk(clk), .en_i(en_i), .d_i(rows_i), .q_o({w7, w6, w5, w4, w3, w2, w1, w0})
  );

  wire [ROW-1:0] t1 = w1 ^ w3, t2 = w2 ^ t0;

  scream_gate #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) to_w4 (
      .clk(clk), .en_i(en_i), .rnd_i(rnd_i[2*W+:2*W]),
      .a_i(w4), .b_i(w3 ^ t2), .c_i(w2 ^ t1), .x_o(rows_o[4*ROW+:ROW])
  );
  scream_gate #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) to_w6 (
      .clk(clk), .en_i(en_i), .rnd_i(rnd_i[4*W+:2*W]),
      .a_i(w6), .b_i(w3), .c_i(t0), .x_o(rows_o[6*ROW+:ROW])
  );
  scream_gate #(.SHARES(SHARES), .STAGED(STAGED), .W(W)) to_w7 (
      .clk(clk), .en_i(en_i), .rnd_i(rnd_i[6*W+:2*W]),
      .a_i(w7), .b_i(t1), .c_i(t2), .x_o(rows_o[7*ROW+:ROW])
  );
  pipeline_stage #(.PIPELINED(STAGED), .W(5 * ROW)) second (
      .clk(clk), .en_i(en_i),
      .d_i({w5 ^ t2, w3, w2, w1, w0}), .q_o({rows_o[5*ROW+:ROW], rows_o[0+:4*ROW]})
  );
endmodule
