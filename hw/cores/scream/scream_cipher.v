// The tweakable block cipher Scream with 10 steps, both ways. Byte k of a share is bits [8*k +: 8].
//
// Without STAGED a step of two rounds takes a cycle, and no randomness. With it a round takes 10
// cycles, each with 96 fresh bits, and without rdi_valid everything waits.
// start_i loads block_i while busy_o is low. block_o then holds the result from the fall of busy_o.
// Needs: the values of key_i and tweak_i steady from start_i until then.
module scream_cipher #(
    parameter SHARES = 2,
    parameter STAGED = 1
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire                  start_i,
    input  wire                  inverse_i,
    input  wire [SHARES*128-1:0] key_i,
    input  wire [SHARES*128-1:0] tweak_i,
    input  wire [SHARES*128-1:0] block_i,
    output wire [SHARES*128-1:0] block_o,
    output wire                  busy_o,
    input  wire [          95:0] rdi_data,
    input  wire                  rdi_valid,
    output wire                  rdi_ready
);
  localparam B = SHARES * 128;
  localparam [15:0] INCREMENT = 2199, LAST_CONSTANT = 19 * INCREMENT;

  reg busy_q, inverse_q;
  reg [2:0] tweakey_q;  // one-hot: which of the three tweakeys ends this step
  reg [15:0] constant_q;  // also counts the rounds: it is odd in the odd ones

  wire moves = busy_q && (rdi_valid || !rdi_ready);
  wire [15:0] stride = inverse_q ? -INCREMENT : INCREMENT;
  wire [15:0] latest_constant;  // of the round that gives `advanced`
  wire [B-1:0] advanced, tweakey;
  wire finish;
  wire ends_step = latest_constant[0] != inverse_q;
  wire is_last = latest_constant == (inverse_q ? 16'd0 : LAST_CONSTANT);
  wire [2:0] chosen = busy_q ? tweakey_q & {3{ends_step}} : {1'b0, inverse_i, !inverse_i};

  genvar s;
  generate
    if (STAGED != 0) begin : one_round
      reg [9:0] turn_q;  // one-hot while busy
      always @(posedge clk)
        if (rst) turn_q <= 0;
        else if (start_i || moves) turn_q <= {turn_q[8:0], start_i || (finish && !is_last)};
      assign finish = turn_q[9];
      assign latest_constant = constant_q;

      scream_round #(.SHARES(SHARES), .STAGED(1)) round (
          .clk(clk), .en_i(moves), .rnd_i(rdi_data), .inverse_i(inverse_q), .constant_i(constant_q),
          .quarter_i(turn_q[3:0]), .finish_i(finish), .block_i(block_o), .block_o(advanced)
      );
    end else begin : two_rounds
      wire [B-1:0] halfway;
      assign finish = busy_q;
      assign latest_constant = constant_q + stride;

      scream_round #(.SHARES(SHARES), .STAGED(0)) first (
          .clk(clk), .en_i(moves), .rnd_i(rdi_data), .inverse_i(inverse_q), .constant_i(constant_q),
          .quarter_i(4'hf), .finish_i(finish), .block_i(block_o), .block_o(halfway)
      );
      scream_round #(.SHARES(SHARES), .STAGED(0)) second (
          .clk(clk), .en_i(moves), .rnd_i(rdi_data), .inverse_i(inverse_q), .constant_i(latest_constant),
          .quarter_i(4'hf), .finish_i(finish), .block_i(halfway), .block_o(advanced)
      );
    end

    for (s = 0; s < SHARES; s = s + 1) begin : share
      wire [63:0] low = tweak_i[s*128+:64], high = tweak_i[s*128+64+:64];
      assign tweakey[s*128+:128] = (key_i[s*128+:128] & {128{|chosen}})
          ^ (({high, low} & {128{chosen[0]}}) | ({low, low ^ high} & {128{chosen[1]}})
          | ({low ^ high, high} & {128{chosen[2]}}));
    end
  endgenerate

  glitch_barrier #(.W(B)) state (
      .clk(clk), .en_i(start_i || (moves && finish)),
      .d_i((busy_q ? advanced : block_i) ^ tweakey), .q_o(block_o)
  );

  always @(posedge clk)
    if (rst) busy_q <= 1'b0;
    else if (start_i) begin
      busy_q     <= 1'b1;
      inverse_q  <= inverse_i;
      tweakey_q  <= inverse_i ? 3'b001 : 3'b010;
      constant_q <= inverse_i ? LAST_CONSTANT : 16'd0;
    end else if (moves && finish) begin
      busy_q     <= !is_last;
      constant_q <= latest_constant + stride;
      if (ends_step) tweakey_q <= inverse_q ? {tweakey_q[0], tweakey_q[2:1]} : {tweakey_q[1:0], tweakey_q[2]};
    end

  assign busy_o    = busy_q;
  assign rdi_ready = busy_q && STAGED != 0;
endmodule
