// The JAMBU v2 mode over a block cipher of B bits, whose output Y || X serves as the state.
// Every step gathers half a block D, and starts the cipher on (Y ^ R ^ constant) || (X ^ D).
// The first one has the nonce in R and nothing else; the second has zeros in R and D.
// All of it is linear and goes share by share. A block takes its words, one cycle, and the cipher.
module jambu_mode #(
    parameter SHARES = 2,
    parameter W      = 32,
    parameter B      = 128
) (
    input  wire                clk,
    input  wire                rst,
    output wire                idle_o,
    input  wire                decrypt_i,
    input  wire [SHARES*W-1:0] bdi_i,
    input  wire [       W-1:0] bdi_mask_i,
    input  wire                bdi_eot_i,
    input  wire                bdi_valid_i,
    output wire                bdi_ready_o,
    output wire [SHARES*W-1:0] bdo_o,
    output wire                bdo_valid_o,
    input  wire                bdo_ready_i,
    output wire [SHARES*B-1:0] block_o,
    output wire                start_o,
    input  wire                busy_i,
    input  wire [SHARES*B-1:0] block_i
);
  localparam HALF = B / 2, WORDS = HALF / W;
  localparam [2:0] NONCE = 0, MIX = 1, AD = 2, MESSAGE = 3, FINISH = 4, TAG = 5;  // in this order

  reg [2:0] step_q;
  reg start_q;

  wire in_nonce = step_q == NONCE, in_message = step_q == MESSAGE, in_tag = step_q == TAG;
  wire padded = step_q == AD || in_message;
  wire loads_r = in_nonce || step_q == MIX;
  wire [7:0] domain = step_q == MIX ? 8'd5 : step_q == AD ? 8'd1 : step_q == FINISH ? 8'd3 : 8'd0;

  wire [SHARES*W-1:0] stream, word;
  wire [WORDS-1:0] part;
  wire moves, last_moves, is_short;

  /* verilator lint_off PINCONNECTEMPTY */  // every string ends with its padding: no look ahead
  mode_words #(.SHARES(SHARES), .W(W), .WORDS(WORDS), .TAG_WORDS(WORDS)) words (
      .clk(clk), .rst(rst),
      .bdi_i(bdi_i), .bdi_mask_i(bdi_mask_i), .bdi_eot_i(bdi_eot_i),
      .bdi_valid_i(bdi_valid_i), .bdi_ready_o(bdi_ready_o),
      .bdo_o(bdo_o), .bdo_valid_o(bdo_valid_o), .bdo_ready_i(bdo_ready_i),
      .en_i(!busy_i && !start_q), .string_i(in_nonce || padded), .message_i(in_message),
      .tag_i(in_tag), .wants_output_i(in_message && decrypt_i), .stream_i(stream),
      .word_o(word), .mask_o(), .part_o(part), .moves_o(moves), .last_moves_o(last_moves),
      .short_o(is_short), .more_o(), .over_o(), .close_i(start_q && (in_nonce || is_short))
  );
  /* verilator lint_on PINCONNECTEMPTY */

  genvar s;
  generate
    for (s = 0; s < SHARES; s = s + 1) begin : share
      reg [HALF-1:0] r_q, data_q;

      wire [B-1:0] state = block_i[s*B+:B] & {B{!busy_i && !in_nonce}};
      wire [HALF-1:0] y = state[B-1-:HALF] ^ r_q ^ {domain & {8{s == SHARES - 1}}, {HALF - 8{1'b0}}};
      wire [HALF-1:0] x = state[0+:HALF] ^ data_q;
      assign block_o[s*B+:B] = {y, x};

      // The step before the tag has left zeros in data_q.
      reg [W-1:0] y_word, x_word;
      integer i;
      always @* begin
        {y_word, x_word} = 0;
        for (i = 0; i < WORDS; i = i + 1) begin
          y_word = y_word | (y[HALF-1-i*W-:W] & {W{part[i] && (in_message || in_tag)}});
          x_word = x_word | (x[HALF-1-i*W-:W] & {W{part[i] && in_tag}});
        end
      end
      assign stream[s*W+:W] = y_word ^ x_word;

      always @(posedge clk) begin
        if (moves) data_q <= {data_q[HALF-W-1:0], word[s*W+:W] & {W{padded}}};
        if (start_q) r_q <= r_q ^ x;
        else if (moves && loads_r) r_q <= {r_q[HALF-W-1:0], word[s*W+:W]};
      end
    end
  endgenerate

  always @(posedge clk)
    if (rst || (in_tag && last_moves)) begin
      step_q  <= NONCE;
      start_q <= 1'b0;
    end else begin
      start_q <= last_moves;
      if (start_q && (is_short || !padded)) step_q <= step_q + 3'd1;
    end

  assign idle_o  = in_nonce && !start_q;
  assign start_o = start_q;
endmodule
