// Frames a cipher's output for do, and checks the tag of a decryption.
// The cipher gives the message and then its tag on bdo, in both directions. They pass a buffer, so
// no path leads from the cipher to do or to the tag check, or back. The tag difference stays shared,
// and only "equal or not" is unmasked.
module api_postprocessor #(
    parameter SHARES    = 2,
    parameter W         = 32,
    parameter TAG_BYTES = 16,
    parameter MASKS     = 3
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
    output wire                checking_o,   // only then does it draw
    input  wire [ MASKS*W-1:0] rdi_data,
    input  wire                rdi_valid,
    output wire                rdi_ready
);
  localparam [3:0] PLAINTEXT = 4'h4, CIPHERTEXT = 4'h5, TAG = 4'h8, SUCCESS = 4'hE, FAILURE = 4'hF;
  localparam LAST_HEADER_WORD = 32 / W - 1;

  // One of these seven is set. A segment is followed by the tag if it is the message's last.
  reg idle_q, header_q, data_q, between_q, before_check_q, verify_q, status_q;
  reg [1:0] header_word_q;
  reg decrypt_q, eot_q, is_tag_q, is_empty_q;

  wire [SHARES*W-1:0] word;
  wire [W-1:0] mask;
  wire [15:0] bytes;
  wire has_word, final_word, tags_equal;

  wire opens = idle_q && segment_valid_i;
  wire ends_header = header_q && do_ready && header_word_q == LAST_HEADER_WORD[1:0];
  wire begins_data = ends_header && !is_empty_q;
  wire sends = data_q && has_word && do_ready;
  wire ends_data = sends && final_word;

  api_buffer #(.W(SHARES * W)) buffer (
      .clk(clk), .rst(rst), .word_i(bdo_i), .valid_i(bdo_valid_i), .ready_o(bdo_ready_o),
      .word_o(word), .valid_o(has_word), .ready_i((data_q && do_ready) || tag_ready_o)
  );

  api_word_counter #(.W(W)) words (
      .clk(clk), .rst(rst), .load_i(idle_q || between_q), .bytes_o(bytes),
      .bytes_i(idle_q ? segment_bytes_i : TAG_BYTES[15:0]),
      .next_i(begins_data || before_check_q || sends || tag_ready_o), .mask_o(mask), .final_o(final_word)
  );

  masked_is_zero #(.SHARES(SHARES), .W(W), .MASKS(MASKS), .ONE_WORD(8 * TAG_BYTES <= W)) tag_check (
      .clk(clk), .rst(rst),
      .word_i((word ^ tag_i) & {SHARES{mask & {W{verify_q}}}}), .last_i(final_word),
      .valid_i(checking_o && tag_valid_i), .ready_o(tag_ready_o), .is_zero_o(tags_equal),
      .rdi_data(rdi_data), .rdi_valid(rdi_valid), .rdi_ready(rdi_ready)
  );

  always @(posedge clk)
    if (idle_q) begin
      decrypt_q  <= decrypt_i;
      eot_q      <= segment_eot_i;
      is_tag_q   <= 1'b0;
      is_empty_q <= segment_bytes_i == 0;
    end else if (between_q) begin
      is_tag_q   <= 1'b1;
      is_empty_q <= 1'b0;
    end

  always @(posedge clk)
    if (rst) begin
      {idle_q, header_q, data_q, between_q, before_check_q, verify_q, status_q} <= 7'b1000000;
      header_word_q <= 0;
    end else begin
      idle_q         <= (between_q && !eot_q) || (status_q && do_ready) || (idle_q && !opens);
      header_q       <= opens || (between_q && eot_q && !decrypt_q) || (header_q && !ends_header);
      data_q         <= begins_data || (data_q && !ends_data);
      between_q      <= (ends_header && is_empty_q) || (ends_data && !is_tag_q);
      before_check_q <= between_q && eot_q && decrypt_q;
      verify_q       <= before_check_q || (verify_q && !(tag_ready_o && final_word));
      status_q       <= (ends_data && is_tag_q) || (tag_ready_o && final_word) || (status_q && !do_ready);
      if (header_q && do_ready) header_word_q <= ends_header ? 2'd0 : header_word_q + 2'd1;
    end

  wire [3:0] kind = is_tag_q ? TAG : decrypt_q ? PLAINTEXT : CIPHERTEXT;
  wire last = is_tag_q || (decrypt_q && eot_q);
  wire [31:0] header = {kind, 2'b00, eot_q, last, 8'h00, bytes};
  wire [31:0] status = {decrypt_q && !tags_equal ? FAILURE : SUCCESS, 28'h0};
  /* verilator lint_off UNUSEDSIGNAL */  // only the top word of each is sent
  wire [31:0] framing = header_q ? header << W * header_word_q : status_q ? status : 32'h0;
  wire [(SHARES+1)*W-1:0] in_top_share = {framing[31-:W], {SHARES * W{1'b0}}};
  /* verilator lint_on UNUSEDSIGNAL */

  assign segment_ready_o = idle_q;
  assign checking_o = verify_q && has_word;
  assign do_valid = header_q || status_q || (data_q && has_word);
  assign do_last = status_q;
  assign do_data = in_top_share[W+:SHARES*W] | (word & {SHARES{mask & {W{data_q}}}});

`ifdef ASSERTIONS
  assert_one_hot #(.W(7)) one_state (
      .clk(clk), .en_i(!rst),
      .bits_i({idle_q, header_q, data_q, between_q, before_check_q, verify_q, status_q})
  );
  assert_steady #(.W(SHARES * W + 1)) steady_do (
      .clk(clk), .rst(rst), .word_i({do_data, do_last}), .valid_i(do_valid), .ready_i(do_ready)
  );
`endif
endmodule
