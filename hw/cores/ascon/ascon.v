// Ascon-128 v1.2 on the LWC hardware API: 64-bit datapath, W-bit buses (8, 16 or 32).
// SHARES = 1 is unprotected and ignores rdi. SHARES = 2 is the hybrid 2/3-share threshold
// implementation. Claim: first order, with glitches and transitions, given fresh shares on pdi
// and sdi and a fresh word on rdi after each transfer.
// The first share of a word is the top W bits of its bus. Reset is synchronous.
module ascon #(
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
    output wire [SHARES*W-1:0] do_data,
    output wire                do_valid,
    input  wire                do_ready,
    output wire                do_last,
    input  wire [       191:0] rdi_data,
    input  wire                rdi_valid,
    output wire                rdi_ready
);
  wire [SHARES*W-1:0] bdi, bdo;
  wire [W-1:0] bdi_mask;
  wire [15:0] segment_bytes;
  wire bdi_is_key, bdi_eot, bdi_valid, bdi_ready, bdo_valid, bdo_ready, decrypt;
  wire segment_eot, segment_valid, segment_ready, tag_valid, tag_ready;

  // The two never draw at once: the tag check runs only while the cipher offers its tag.
  wire cipher_draws, tag_check_draws;
  wire has_randomness = rdi_valid || SHARES == 1;
  assign rdi_ready = (cipher_draws || tag_check_draws) && SHARES != 1;

  api_preprocessor #(.SHARES(SHARES), .W(W)) pre (
      .clk(clk), .rst(rst),
      .pdi_data(pdi_data), .pdi_valid(pdi_valid), .pdi_ready(pdi_ready),
      .sdi_data(sdi_data), .sdi_valid(sdi_valid), .sdi_ready(sdi_ready),
      .bdi_o(bdi), .bdi_mask_o(bdi_mask), .bdi_is_key_o(bdi_is_key), .bdi_eot_o(bdi_eot),
      .bdi_valid_o(bdi_valid), .bdi_ready_i(bdi_ready), .decrypt_o(decrypt),
      .segment_bytes_o(segment_bytes), .segment_eot_o(segment_eot),
      .segment_valid_o(segment_valid), .segment_ready_i(segment_ready),
      .tag_valid_o(tag_valid), .tag_ready_i(tag_ready)
  );

  ascon_mode #(.SHARES(SHARES), .W(W)) cipher (
      .clk(clk), .rst(rst),
      .bdi_i(bdi), .bdi_mask_i(bdi_mask), .bdi_is_key_i(bdi_is_key), .bdi_eot_i(bdi_eot),
      .bdi_valid_i(bdi_valid), .bdi_ready_o(bdi_ready), .decrypt_i(decrypt),
      .bdo_o(bdo), .bdo_valid_o(bdo_valid), .bdo_ready_i(bdo_ready),
      .rdi_data(rdi_data), .rdi_valid(has_randomness), .rdi_ready(cipher_draws)
  );

  api_postprocessor #(.SHARES(SHARES), .W(W), .TAG_BYTES(16)) post (
      .clk(clk), .rst(rst), .decrypt_i(decrypt),
      .segment_bytes_i(segment_bytes), .segment_eot_i(segment_eot),
      .segment_valid_i(segment_valid), .segment_ready_o(segment_ready),
      .tag_i(bdi), .tag_valid_i(tag_valid), .tag_ready_o(tag_ready),
      .bdo_i(bdo), .bdo_valid_i(bdo_valid), .bdo_ready_o(bdo_ready),
      .do_data(do_data), .do_valid(do_valid), .do_ready(do_ready), .do_last(do_last),
      .rdi_data(rdi_data[3*W-1:0]), .rdi_valid(has_randomness), .rdi_ready(tag_check_draws)
  );
endmodule
