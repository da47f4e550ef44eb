// Frames a cipher's output for do, and checks the tag of a decryption.
// The cipher gives the message and then its tag on bdo, in both directions. Data is never
// registered here; the tag difference stays shared, and only "equal or not" is unmasked.
module api_postprocessor #(
    parameter SHARES    = 2,
    parameter W         = 32,
    parameter TAG_BYTES = 16
) (
    input  wire                clk,
    input  wire                rst,
    input  wire                decrypt_i,
    input  wire [        15:0] segment_bytes_i,
    input  wire                segment_eot_i,
    input  wire                segment_valid_i,
    output wire                segment_ready_o,
    input  wire [SHARES*W-1:0] tag_i,
    input  wire                tag_valid_i,
    output wire                tag_ready_o,
    input  wire [SHARES*W-1:0] bdo_i,
    input  wire                bdo_valid_i,
    output wire                bdo_ready_o,
    output wire [SHARES*W-1:0] do_data,
    output wire                do_valid,
    input  wire                do_ready,
    output wire                do_last,
    input  wire [     3*W-1:0] rdi_data,
    input  wire                rdi_valid,
    output wire                rdi_ready
);
  localparam [3:0] PLAINTEXT = 4'h4, CIPHERTEXT = 4'h5, TAG = 4'h8, SUCCESS = 4'hE, FAILURE = 4'hF;
  localparam [2:0] IDLE = 0, HEADER = 1, DATA = 2, NEXT = 3, VERIFY = 4, STATUS = 5;
  localparam WORD_BYTES = W / 8, LAST_HEADER_WORD = 32 / W - 1;

  reg [2:0] state_q;
  reg [1:0] header_word_q;
  reg [15:0] remaining_q;
  reg decrypt_q, eot_q, is_tag_q;

  wire in_data = state_q == DATA, verifying = state_q == VERIFY;
  wire final_word = remaining_q <= WORD_BYTES[15:0];
  wire [W-1:0] mask;
  wire tags_equal;

  api_byte_mask #(.W(W)) bytes (.remaining_i(remaining_q), .mask_o(mask));

  masked_is_zero #(.SHARES(SHARES), .W(W)) tag_check (
      .clk(clk), .rst(rst),
      .word_i((bdo_i ^ tag_i) & {SHARES{mask & {W{verifying}}}}), .last_i(final_word),
      .valid_i(verifying && bdo_valid_i && tag_valid_i), .ready_o(tag_ready_o),
      .is_zero_o(tags_equal),
      .rdi_data(rdi_data), .rdi_valid(rdi_valid), .rdi_ready(rdi_ready)
  );

  always @(posedge clk)
    if (rst) begin
      state_q       <= IDLE;
      header_word_q <= 0;
    end else
      case (state_q)
        IDLE:
        if (segment_valid_i) begin
          remaining_q <= segment_bytes_i;
          decrypt_q   <= decrypt_i;
          eot_q       <= segment_eot_i;
          is_tag_q    <= 1'b0;
          state_q     <= HEADER;
        end
        HEADER:
        if (do_ready) begin
          header_word_q <= header_word_q + 2'd1;
          if (header_word_q == LAST_HEADER_WORD[1:0]) begin
            header_word_q <= 0;
            state_q       <= remaining_q == 0 ? NEXT : DATA;
          end
        end
        DATA, VERIFY:
        if (bdo_valid_i && bdo_ready_o) begin
          if (!final_word) remaining_q <= remaining_q - WORD_BYTES[15:0];
          else state_q <= is_tag_q ? STATUS : NEXT;
        end
        NEXT: begin
          remaining_q <= TAG_BYTES[15:0];
          is_tag_q    <= 1'b1;
          state_q     <= !eot_q ? IDLE : decrypt_q ? VERIFY : HEADER;
        end
        default: if (do_ready) state_q <= IDLE;
      endcase

  wire [3:0] kind = is_tag_q ? TAG : decrypt_q ? PLAINTEXT : CIPHERTEXT;
  wire last = is_tag_q || (decrypt_q && eot_q);
  wire [31:0] header = {kind, 2'b00, eot_q, last, 8'h00, remaining_q};
  wire [31:0] status = {decrypt_q && !tags_equal ? FAILURE : SUCCESS, 28'h0};
  /* verilator lint_off UNUSEDSIGNAL */  // only the top word of each is sent
  wire [31:0] framing = state_q == HEADER ? header << W * header_word_q : do_last ? status : 32'h0;
  wire [(SHARES+1)*W-1:0] in_top_share = {framing[31-:W], {SHARES * W{1'b0}}};
  /* verilator lint_on UNUSEDSIGNAL */

  assign segment_ready_o = state_q == IDLE;
  assign bdo_ready_o = in_data ? do_ready : tag_ready_o;
  assign do_valid = state_q == HEADER || do_last || (in_data && bdo_valid_i);
  assign do_last = state_q == STATUS;
  assign do_data = in_top_share[W+:SHARES*W] | (bdo_i & {SHARES{mask & {W{in_data}}}});
endmodule
