// The phases of ACORN-128 v3, between the API processors. All of it is linear and goes share by
// share. A bus word is taken in parts if it is wider than an update, and byte by byte if it is short.
module acorn_mode #(
    parameter SHARES = 2,
    parameter STEPS  = 32,
    parameter W      = 32
) (
    input  wire                clk,
    input  wire                rst,
    input  wire [SHARES*W-1:0] bdi_i,
    input  wire [       W-1:0] bdi_mask_i,
    input  wire                bdi_is_key_i,
    input  wire                bdi_eot_i,
    input  wire                bdi_valid_i,
    output wire                bdi_ready_o,
    input  wire                decrypt_i,
    output wire [SHARES*W-1:0] bdo_o,
    output wire                bdo_valid_o,
    input  wire                bdo_ready_i,
    input  wire [ 9*STEPS-1:0] rdi_data,
    input  wire                rdi_valid,
    output wire                rdi_ready
);
  localparam PART = STEPS < 8 ? STEPS : 8, PARTS = W / PART;
  localparam [10:0] STRIDE = STEPS[10:0];
  localparam [3:0] IDLE = 0, CLEAR = 1, KEY = 2, NONCE = 3, MIX = 4, AD = 5, AFTER_AD = 6,
      MESSAGE = 7, AFTER_MESSAGE = 8, FINISH = 9, TAG = 10;

  // The bus has its first byte on top, and the cipher takes the lowest bit of a byte first.
  function [W-1:0] swap_bytes(input [W-1:0] word);
    integer i;
    for (i = 0; i < W; i = i + 8) swap_bytes[i+:8] = word[W-8-i+:8];
  endfunction

  reg [3:0] state_q;
  reg [10:0] steps_q;  // done so far, in a phase of fixed length
  reg [PARTS-1:0] part_q;  // one-hot: the part of the bus word in turn
  reg sent_q;  // this word of the tag is out

  wire idle = state_q == IDLE, in_message = state_q == MESSAGE, in_tag = state_q == TAG;
  wire absorbing = state_q == AD || in_message;
  wire separating = state_q == AFTER_AD || state_q == AFTER_MESSAGE;
  wire loading_key = idle && bdi_is_key_i;
  wire feeding_key = state_q == KEY || state_q == MIX;
  wire taking_bdi = loading_key || state_q == NONCE || absorbing;

  wire [W-1:0] absent = swap_bytes(~bdi_mask_i) & {W{absorbing}};
  wire [PARTS-1:0] final_part;
  wire empty = absent[0];
  wire whole = STEPS == W && !absent[W-1];
  wire word_end = whole || (part_q & final_part) != 0;

  reg [10:0] final_steps;
  always @*
    case (state_q)
      CLEAR:                   final_steps = 2 * STRIDE;
      MIX:                     final_steps = 1536 - STRIDE;
      AFTER_AD, AFTER_MESSAGE: final_steps = 256 - STRIDE;
      FINISH:                  final_steps = 640 - STRIDE;
      default:                 final_steps = 128 - STRIDE;
    endcase
  wire phase_end = idle ? !bdi_is_key_i : absorbing ? word_end && bdi_eot_i : steps_q == final_steps;

  // A word of the tag leaves before the update that follows it, because the tag check draws too.
  wire ready;
  wire updates = !idle && !empty;
  wire has_input = ready && (bdi_valid_i || !(taking_bdi || idle));
  wire has_output = word_end && (in_tag ? !sent_q : in_message && !empty);
  wire output_free = !has_output || (in_message && bdo_ready_i);
  wire can_fire = ready && output_free && (rdi_valid || !updates);
  wire fire = has_input && can_fire;

  wire leading_one = steps_q == 0 && (separating || state_q == MIX);
  wire [SHARES*STEPS-1:0] data, keystream;

  genvar s, p;
  generate
    for (p = 0; p < PARTS; p = p + 1) begin : part
      assign final_part[p] = p == PARTS - 1 || absent[((p+1)*PART)%W];
    end

    for (s = 0; s < SHARES; s = s + 1) begin : share
      localparam [STEPS-1:0] ONE = s == SHARES - 1 ? 1 : 0;
      wire [W-1:0] bdi = swap_bytes(bdi_i[s*W+:W]) & {W{taking_bdi}};

      reg [STEPS-1:0] taken;
      integer i;
      always @* begin
        taken = bdi[STEPS-1:0];
        taken[PART-1:0] = 0;
        for (i = 0; i < PARTS; i = i + 1)
          taken[PART-1:0] = taken[PART-1:0] | (bdi[i*PART+:PART] & {PART{part_q[i]}});
      end

      // The key rotates past its lowest bits, and is back in place after each use.
      reg [127:0] key_q;
      wire [STEPS-1:0] incoming = taken | (key_q[STEPS-1:0] & {STEPS{feeding_key}});
      always @(posedge clk)
        if (fire && (loading_key || feeding_key)) key_q <= {incoming, key_q[127:STEPS]};
      assign data[s*STEPS+:STEPS] = incoming ^ (ONE & {STEPS{leading_one}});

      // The keystream of a word's earlier parts waits for its final one.
      wire [STEPS-1:0] fresh = keystream[s*STEPS+:STEPS] & {STEPS{in_message || in_tag}};
      wire [W-1:0] stream;
      for (p = 0; p < PARTS; p = p + 1) begin : part
        wire [PART-1:0] in_parts;
        if (p == PARTS - 1) begin : last
          assign in_parts = fresh[PART-1:0];
        end else begin : earlier
          reg [PART-1:0] held_q;
          always @(posedge clk) if (part_q[p]) held_q <= fresh[PART-1:0];
          assign in_parts = part_q[p] ? fresh[PART-1:0] : held_q;
        end
        assign stream[p*PART+:PART] = whole ? fresh[(p*PART)%STEPS+:PART] : in_parts;
      end
      assign bdo_o[s*W+:W] = swap_bytes(stream ^ bdi) & {W{bdo_valid_o}};
    end
  endgenerate

  // Decryption feeds the plaintext in as ciphertext plus keystream, which is what cb adds.
  acorn_state #(.SHARES(SHARES), .STEPS(STEPS)) state (
      .clk(clk), .rst(rst), .update_i(has_input && output_free && updates), .ready_o(ready),
      .clear_i(state_q == CLEAR), .one_byte_i(!whole),
      .ca_i(!(separating && steps_q[7])), .cb_i(in_message ? decrypt_i : state_q != AFTER_MESSAGE),
      .data_i(data), .keystream_o(keystream),
      .rdi_data(rdi_data), .rdi_valid(rdi_valid), .rdi_ready(rdi_ready)
  );

  always @(posedge clk)
    if (rst) begin
      state_q <= IDLE;
      steps_q <= 0;
      part_q  <= 1;
      sent_q  <= 1'b0;
    end else if (fire) begin
      sent_q <= 1'b0;
      if (taking_bdi || in_tag) part_q <= word_end ? 1 : part_q << 1;
      if (!idle && !absorbing) steps_q <= phase_end ? 11'd0 : steps_q + STRIDE;
      if (phase_end) state_q <= in_tag ? IDLE : state_q + 4'd1;
    end else if (in_tag && bdo_valid_o && bdo_ready_i) sent_q <= 1'b1;

  assign bdi_ready_o = can_fire && taking_bdi && word_end;
  assign bdo_valid_o = has_input && has_output && (in_tag || rdi_valid);
endmodule
