// Reads CAESAR/LWC instructions and segments from pdi and sdi, and passes their data on.
// W is 8, 16 or 32 on both buses. Instructions and headers come in the top share.
//
// Data is never registered here, and its shares never meet. Every handshake and select depends on
// registers and on other handshakes alone: one decoded from the bus would glitch with one share
// and steer another.
module api_preprocessor #(
    parameter SHARES = 2,
    parameter W      = 32
) (
    input  wire                clk,
    input  wire                rst,
    input  wire [SHARES*W-1:0] pdi_data,
    input  wire                pdi_valid,
    output wire                pdi_ready,
    input  wire [SHARES*W-1:0] sdi_data,
    input  wire                sdi_valid,
    output wire                sdi_ready,
    // To the cipher: key, nonce, AD and message. An empty segment is one word with a zero mask.
    output wire [SHARES*W-1:0] bdi_o,           // zero outside bdi_mask_o
    output wire [       W-1:0] bdi_mask_o,
    output wire                bdi_is_key_o,
    output wire                bdi_eot_o,       // the last word of its type
    output wire                bdi_valid_o,
    input  wire                bdi_ready_i,
    output wire                decrypt_o,
    // To the postprocessor: each message segment ahead of its data, and the tag (on bdi_o).
    output wire [        15:0] segment_bytes_o,
    output wire                segment_eot_o,
    output wire                segment_valid_o,
    input  wire                segment_ready_i,
    output wire                tag_valid_o,
    input  wire                tag_ready_i
);
  localparam [3:0] ENCRYPT = 4'h2, DECRYPT = 4'h3, LOAD_KEY = 4'h4, ACTIVATE_KEY = 4'h7;
  localparam [3:0] PLAINTEXT = 4'h4, CIPHERTEXT = 4'h5, TAG = 4'h8;
  localparam [1:0] INSTRUCTION = 0, HEADER = 1, ANNOUNCE = 2, DATA = 3;
  localparam WORD_BYTES = W / 8, LAST_HEADER_WORD = 32 / W - 1;

  reg [1:0] state_q, header_word_q;
  reg from_sdi_q, decrypt_q;
  /* verilator lint_off UNUSEDSIGNAL */  // reserved bits, Partial and EOI
  reg  [    31:0] header_q;  // its length field counts down
  wire [W+32-1:0] shifted;
  /* verilator lint_on UNUSEDSIGNAL */

  wire [SHARES*W-1:0] word = from_sdi_q ? sdi_data : pdi_data;
  wire offered = from_sdi_q ? sdi_valid : pdi_valid;
  wire [3:0] opcode = word[SHARES*W-1-:4];
  assign shifted = {header_q, word[SHARES*W-1-:W]};

  wire [3:0] kind = header_q[31:28];
  wire eot = header_q[25], last = header_q[24];
  wire [15:0] remaining = header_q[15:0];
  wire empty = remaining == 0;
  wire final_word = remaining <= WORD_BYTES[15:0];
  wire in_data = state_q == DATA;
  wire data_valid = in_data && (empty || offered);
  wire data_ready = kind == TAG ? tag_ready_i : bdi_ready_i;
  wire ready = state_q == INSTRUCTION || state_q == HEADER || (in_data && !empty && data_ready);

  api_byte_mask #(.W(W)) bytes (.remaining_i(remaining), .mask_o(bdi_mask_o));

  always @(posedge clk)
    if (rst) begin
      state_q       <= INSTRUCTION;
      header_word_q <= 0;
      from_sdi_q    <= 1'b0;
      decrypt_q     <= 1'b0;
    end else
      case (state_q)
        INSTRUCTION:
        if (offered) begin
          decrypt_q <= opcode == DECRYPT;
          if (opcode == ACTIVATE_KEY) from_sdi_q <= 1'b1;
          if (from_sdi_q ? opcode == LOAD_KEY : opcode == ENCRYPT || opcode == DECRYPT)
            state_q <= HEADER;
        end
        HEADER:
        if (offered) begin
          header_q      <= shifted[31:0];
          header_word_q <= header_word_q + 2'd1;
          if (header_word_q == LAST_HEADER_WORD[1:0]) begin
            header_word_q <= 0;
            state_q       <= ANNOUNCE;
          end
        end
        ANNOUNCE: if (!segment_valid_o || segment_ready_i) state_q <= empty && !eot ? HEADER : DATA;
        DATA:
        if (data_valid && data_ready) begin
          if (!final_word) header_q[15:0] <= remaining - WORD_BYTES[15:0];
          else state_q <= last ? INSTRUCTION : HEADER;
          if (final_word && last) from_sdi_q <= 1'b0;
        end
      endcase

  assign pdi_ready       = ready && !from_sdi_q;
  assign sdi_ready       = ready && from_sdi_q;
  assign bdi_o           = word & {SHARES{bdi_mask_o & {W{in_data}}}};
  assign bdi_is_key_o    = from_sdi_q;
  assign bdi_eot_o       = eot && final_word;
  assign bdi_valid_o     = data_valid && kind != TAG;
  assign tag_valid_o     = data_valid && kind == TAG;
  assign decrypt_o       = decrypt_q;
  assign segment_bytes_o = remaining;
  assign segment_eot_o   = eot;
  assign segment_valid_o = state_q == ANNOUNCE && (kind == PLAINTEXT || kind == CIPHERTEXT);
endmodule
