// The GCM mode, between the API processors. All of it is linear and goes share by share; counters
// and padding depend on lengths alone. AD and message each have fewer than 2^32 bytes.
//
// H is made once for each key. After that the AES runs one block ahead of the message, beside the
// multiplier, and its last call makes the tag's mask, so neither result needs a register here.
module gcm_mode #(
    parameter SHARES = 2
) (
    input  wire                 clk,
    input  wire                 rst,
    input  wire [SHARES*32-1:0] bdi_i,
    input  wire [         31:0] bdi_mask_i,
    input  wire                 bdi_is_key_i,
    input  wire                 bdi_eot_i,
    input  wire                 bdi_valid_i,
    output wire                 bdi_ready_o,
    input  wire                 decrypt_i,
    output wire [SHARES*32-1:0] bdo_o,
    output wire                 bdo_valid_o,
    input  wire                 bdo_ready_i,
    input  wire [         68:0] rdi_data,
    input  wire                 rdi_valid,
    output wire                 rdi_ready
);
  localparam [2:0] IDLE = 0, MAKE_H = 1, KEEP_H = 2, LAUNCH = 3, AD = 4, MESSAGE = 5, LENGTHS = 6,
      TAG = 7;

  reg [2:0] state_q;
  reg [3:0] word_q;  // one-hot: the word of the block in turn
  reg pad_q;  // the data has ended, and zeros fill its block
  reg [31:0] ad_bytes_q, text_bytes_q;

  wire aes_busy, aes_draws, hash_busy, hash_draws;
  wire idle = state_q == IDLE, in_ad = state_q == AD, in_message = state_q == MESSAGE;
  wire in_lengths = state_q == LENGTHS, in_tag = state_q == TAG;
  wire in_string = in_ad || in_message;
  wire taking_string = in_string && !pad_q;
  wire uses_aes = in_message || in_tag;

  wire [31:0] mask = bdi_mask_i & {32{taking_string}};
  wire has_output = in_tag || (in_message && mask[31]);
  wire unblocked = !hash_busy && !(uses_aes && aes_busy) && (rdi_valid || in_tag);
  wire has_input = unblocked && (bdi_valid_i || !taking_string);
  wire output_free = !has_output || bdo_ready_i;
  wire fire = has_input && output_free && (in_string || in_lengths || in_tag);

  wire loading = idle && bdi_valid_i;
  wire no_block = taking_string && word_q[0] && !mask[31];  // an empty string, or its empty end
  wire block_end = word_q[3] || no_block;
  wire string_end = block_end && (pad_q || bdi_eot_i);
  wire [2:0] word_bytes = mask[7] ? 3'd4 : mask[15] ? 3'd3 : mask[23] ? 3'd2 : {2'b00, mask[31]};

  // Message block n takes counter n + 2, and is started with the last word of block n - 1.
  wire [31:0] counter = !in_message ? {30'h0, state_q == LAUNCH, 1'b0}
      : string_end ? 32'd1 : {4'h0, text_bytes_q[31:4]} + 32'd3;
  wire [127:0] lengths = {29'h0, ad_bytes_q, 3'h0, 29'h0, text_bytes_q, 3'h0};

  function [31:0] word_of(input [127:0] block, input [3:0] select);
    word_of = (block[127:96] & {32{select[0]}}) | (block[95:64] & {32{select[1]}})
        | (block[63:32] & {32{select[2]}}) | (block[31:0] & {32{select[3]}});
  endfunction

  wire [SHARES*128-1:0] key, counter_block, encrypted, h;
  wire [SHARES*32-1:0] to_hash, hash_word;

  genvar s;
  generate
    for (s = 0; s < SHARES; s = s + 1) begin : share
      localparam TOP = s == SHARES - 1;
      wire [31:0] bdi = bdi_i[s*32+:32];
      reg [127:0] key_q, h_q;
      reg [95:0] nonce_q;

      // A new key clears the nonce, which leaves the zero block that H is made from.
      always @(posedge clk) begin
        if (loading && bdi_is_key_i) key_q <= {key_q[95:0], bdi};
        if (loading) nonce_q <= {nonce_q[63:0], bdi & {32{!bdi_is_key_i}}};
        if (state_q == KEEP_H && !aes_busy) h_q <= encrypted[s*128+:128];
      end

      wire [31:0] stream = word_of(encrypted[s*128+:128], word_q & {4{uses_aes && !aes_busy}});
      wire [31:0] incoming = bdi & mask;
      wire [31:0] outgoing = stream ^ incoming ^ (hash_word[s*32+:32] & {32{in_tag && !hash_busy}});

      assign key[s*128+:128] = key_q;
      assign h[s*128+:128] = h_q;
      assign counter_block[s*128+:128] = {nonce_q, counter & {32{TOP}}};
      assign to_hash[s*32+:32] = (in_message && !decrypt_i ? outgoing & mask : incoming)
          | word_of(lengths, word_q & {4{TOP && in_lengths}});
      assign bdo_o[s*32+:32] = outgoing & {32{bdo_valid_o}};
    end
  endgenerate

  aes_cipher #(.SHARES(SHARES)) aes (
      .clk(clk), .rst(rst), .key_i(key), .block_i(counter_block),
      .start_i(state_q == MAKE_H || state_q == LAUNCH || (fire && in_message && block_end)),
      .busy_o(aes_busy), .block_o(encrypted),
      .rdi_data(rdi_data[35:0]), .rdi_valid(rdi_valid), .rdi_ready(aes_draws)
  );

  gcm_hash #(.SHARES(SHARES)) hash (
      .clk(clk), .rst(rst), .h_i(h), .clear_i(idle),
      .word_i(to_hash), .absorb_i(fire && !in_tag && !no_block), .last_i(word_q[3]),
      .read_i(fire && in_tag), .word_o(hash_word), .busy_o(hash_busy),
      .rdi_data(rdi_data[68:36]), .rdi_valid(rdi_valid), .rdi_ready(hash_draws)
  );

  always @(posedge clk)
    if (rst) state_q <= IDLE;
    else
      case (state_q)
        IDLE:    if (loading && bdi_eot_i) state_q <= bdi_is_key_i ? MAKE_H : LAUNCH;
        MAKE_H:  state_q <= KEEP_H;
        KEEP_H:  if (!aes_busy) state_q <= IDLE;
        LAUNCH:  state_q <= AD;
        AD:      if (fire && string_end) state_q <= MESSAGE;
        MESSAGE: if (fire && string_end) state_q <= LENGTHS;
        LENGTHS: if (fire && block_end) state_q <= TAG;
        default: if (fire && block_end) state_q <= IDLE;
      endcase

  always @(posedge clk)
    if (idle) begin
      word_q       <= 1;
      pad_q        <= 1'b0;
      ad_bytes_q   <= 0;
      text_bytes_q <= 0;
    end else if (fire) begin
      if (!no_block) word_q <= {word_q[2:0], word_q[3]};
      pad_q <= in_string && !block_end && (pad_q || bdi_eot_i);
      if (in_ad) ad_bytes_q <= ad_bytes_q + {29'h0, word_bytes};
      if (in_message) text_bytes_q <= text_bytes_q + {29'h0, word_bytes};
    end

  assign bdi_ready_o = idle || (taking_string && unblocked && output_free);
  assign bdo_valid_o = has_input && has_output;
  assign rdi_ready   = aes_draws || hash_draws;
endmodule
