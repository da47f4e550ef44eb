// LED-80 with a zero-padded key, as SILC uses it, on 1 or 3 shares, with the timing and the needs
// of block_rounds. It uses present_sboxes, and reads key_i until it is done.
// Claim: first order, with glitches and transitions. From start to start: 49 cycles, or 101 masked.
// rdi has 32 bits, and a block takes 4 + 48 words. Row 0 is not shifted, so its cells come back to
// the column that made them, and are refreshed in every round.
module led_cipher #(
    parameter SHARES = 3
) (
    input  wire                 clk,
    input  wire                 rst,
    input  wire [SHARES*80-1:0] key_i,
    input  wire [SHARES*64-1:0] block_i,
    input  wire                 start_i,
    output wire                 busy_o,
    output wire [SHARES*64-1:0] block_o,
    input  wire [         31:0] rdi_data,
    input  wire                 rdi_valid,
    output wire                 rdi_ready
);
  localparam [5:0] FIRST_CONSTANT = 6'h01, LAST_CONSTANT = 6'h04;

  function [3:0] double(input [3:0] x);
    double = {x[2:1], x[0] ^ x[3], x[3]};
  endfunction

  // Row 0 is the top of a column, as it is of the block.
  function [15:0] mix(input [15:0] column);
    integer i;
    begin
      mix = column;
      for (i = 0; i < 4; i = i + 1)
        mix = {mix[11:0], double(double(mix[15:12]) ^ mix[7:4] ^ mix[3:0]) ^ mix[11:8]};
    end
  endfunction

  // The key size in column 0, and the round's constant in column 1.
  function [63:0] spread(input [5:0] c);
    spread = 64'h5000_4000_2000_3000 | {2{5'h0, c[5:3], 13'h0, c[2:0], 8'h0}};
  endfunction

  wire [SHARES*64-1:0] whitened, state, substituted, next_state;
  wire [5:0] constant;
  wire [2:0] round;  // modulo 8
  wire issue;

  wire [5:0] next_constant = {constant[4:0], constant[5] ~^ constant[4]};
  wire is_last = constant == LAST_CONSTANT;

  block_rounds #(.SHARES(SHARES), .SCHEDULE_W(9)) rounds (
      .clk(clk), .rst(rst), .start_i(start_i), .busy_o(busy_o), .result_o(block_o),
      .first_state_i(whitened), .state_o(state), .next_state_i(next_state),
      .first_schedule_i({FIRST_CONSTANT, 3'd0}), .schedule_o({constant, round}),
      .next_schedule_i({next_constant, round + 3'd1}), .is_last_i(is_last), .issue_o(issue),
      .rdi_data(rdi_data), .rdi_valid(rdi_valid), .rdi_ready(rdi_ready)
  );

  present_sboxes #(.SHARES(SHARES), .REFRESHED(16'hf000), .RANDOM_W(32)) sboxes (
      .clk(clk), .en_i(issue), .rnd_i(rdi_data), .x_i(state), .y_o(substituted)
  );

  // A round's constants are added at the end of the round before, ahead of the register.
  genvar s, column, row;
  generate
    for (s = 0; s < SHARES; s = s + 1) begin : share
      localparam TOP = s == SHARES - 1;
      wire [63:0] even_key = key_i[s*80+16+:64], odd_key = {key_i[s*80+:16], 48'h0};
      wire [63:0] subkey = (odd_key & {64{round == 3}}) | (even_key & {64{round == 7}});
      wire [63:0] mixed;

      for (column = 0; column < 4; column = column + 1) begin : columns
        wire [15:0] shifted;
        wire [15:0] product = mix(shifted);
        for (row = 0; row < 4; row = row + 1) begin : rows
          assign shifted[15-4*row-:4] = substituted[s*64+63-16*row-4*((column+row)%4)-:4];
          assign mixed[63-16*row-4*column-:4] = product[15-4*row-:4];
        end
      end

      assign whitened[s*64+:64] = block_i[s*64+:64] ^ even_key ^ (spread(FIRST_CONSTANT) & {64{TOP}});
      assign next_state[s*64+:64] = mixed ^ (subkey ^ (spread(next_constant) & {64{TOP && !is_last}}));
    end
  endgenerate
endmodule
