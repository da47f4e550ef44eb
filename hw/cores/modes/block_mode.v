// CLOC v3, SILC v3 or JAMBU v2 over a block cipher, on the LWC hardware API.
//
//   MODE         0 CLOC, 1 SILC, 2 JAMBU. CLOC takes its AD before its nonce.
//   CIPHER       0 AES-128, 1 PRESENT-80, 2 LED-80, 3 TWINE-80, 4 SIMON 96/96
//   CIPHERS      1, or 2 to compute CLOC's or SILC's keystream and tag side by side
//   SHARES       1 is unprotected and ignores rdi. AES also takes 2, and the others 3.
//   W            8, 16 or 32, and a divisor of the data block
//   RANDOM_BITS  3 * W for the tag check, or what the ciphers draw together if that is more
//
// Claim: first order, with glitches and transitions, given fresh shares on pdi and sdi and a fresh
// word on rdi after each transfer. LEAKY_DECISION and LEAKY_IO each break that on purpose.
// The first share of a word is the top W bits of its bus. Reset is synchronous.
module block_mode #(
    parameter MODE           = 0,
    parameter CIPHER         = 0,
    parameter CIPHERS        = 1,
    parameter SHARES         = 2,
    parameter W              = 32,
    parameter RANDOM_BITS    = 3 * W,
    parameter LEAKY_DECISION = 0,
    parameter LEAKY_IO       = 0
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire [   SHARES*W-1:0] pdi_data,
    input  wire                   pdi_valid,
    output wire                   pdi_ready,
    input  wire [   SHARES*W-1:0] sdi_data,
    input  wire                   sdi_valid,
    output wire                   sdi_ready,
    output wire [   SHARES*W-1:0] do_data,
    output wire                   do_valid,
    input  wire                   do_ready,
    output wire                   do_last,
    input  wire [RANDOM_BITS-1:0] rdi_data,
    input  wire                   rdi_valid,
    output wire                   rdi_ready
);
  localparam CLOC = 0, JAMBU = 2, AES = 0, SIMON = 4;
  localparam K = CIPHER == AES ? 128 : CIPHER == SIMON ? 96 : 80;
  localparam B = CIPHER == AES ? 128 : CIPHER == SIMON ? 96 : 64;
  localparam TAG_BYTES = B / 16;

  // The names that start with api_ are on the shell's side of the leaky I/O registers.
  wire [SHARES*W-1:0] api_bdi, api_bdo, bdi, bdo;
  wire api_bdi_valid, api_bdi_ready, api_bdo_valid, api_bdo_ready, api_draws;
  wire [W-1:0] bdi_mask;
  wire bdi_is_key, bdi_eot, bdi_valid, bdo_valid, bdo_ready, decrypt, has_randomness;

  wire [SHARES*K-1:0] key;
  wire [CIPHERS*SHARES*B-1:0] to_cipher, from_cipher;
  wire [CIPHERS-1:0] start, busy, cipher_draws;
  wire idle, mode_ready, mode_draws;
  wire bdi_ready = bdi_is_key ? idle : mode_ready;
  wire draws = mode_draws || cipher_draws != 0;

  api_shell #(.SHARES(SHARES), .W(W), .TAG_BYTES(TAG_BYTES)) api (
      .clk(clk), .rst(rst),
      .pdi_data(pdi_data), .pdi_valid(pdi_valid), .pdi_ready(pdi_ready),
      .sdi_data(sdi_data), .sdi_valid(sdi_valid), .sdi_ready(sdi_ready),
      .do_data(do_data), .do_valid(do_valid), .do_ready(do_ready), .do_last(do_last),
      .rdi_data(rdi_data[3*W-1:0]), .rdi_valid(rdi_valid), .rdi_ready(rdi_ready),
      .bdi_o(api_bdi), .bdi_mask_o(bdi_mask), .bdi_is_key_o(bdi_is_key), .bdi_eot_o(bdi_eot),
      .bdi_valid_o(api_bdi_valid), .bdi_ready_i(api_bdi_ready), .decrypt_o(decrypt),
      .bdo_i(api_bdo), .bdo_valid_i(api_bdo_valid), .bdo_ready_o(api_bdo_ready),
      .has_randomness_o(has_randomness), .draws_i(api_draws)
  );

  mode_key #(.SHARES(SHARES), .W(W), .K(K)) key_register (
      .clk(clk), .rst(rst), .word_i(bdi), .write_i(bdi_valid && bdi_is_key && idle), .key_o(key)
  );

  genvar c;
  generate
    if (LEAKY_IO != 0) begin : leaky
      wire io_draws;
      leaky_io #(.W(W)) io (
          .clk(clk), .rst(rst),
          .bdi_i(api_bdi), .bdi_valid_i(api_bdi_valid), .bdi_ready_o(api_bdi_ready),
          .bdi_o(bdi), .bdi_valid_o(bdi_valid), .bdi_ready_i(bdi_ready),
          .bdo_i(bdo), .bdo_valid_i(bdo_valid), .bdo_ready_o(bdo_ready),
          .bdo_o(api_bdo), .bdo_valid_o(api_bdo_valid), .bdo_ready_i(api_bdo_ready),
          .rdi_data(rdi_data[W-1:0]), .rdi_valid(has_randomness && !draws), .rdi_ready(io_draws)
      );
      assign api_draws = draws || io_draws;
    end else begin : direct
      assign {bdi, bdi_valid, api_bdi_ready} = {api_bdi, api_bdi_valid, bdi_ready};
      assign {api_bdo, api_bdo_valid, bdo_ready} = {bdo, bdo_valid, api_bdo_ready};
      assign api_draws = draws;
    end

    if (MODE == JAMBU) begin : jambu
      jambu_mode #(.SHARES(SHARES), .W(W), .B(B)) mode (
          .clk(clk), .rst(rst), .idle_o(idle), .decrypt_i(decrypt),
          .bdi_i(bdi), .bdi_mask_i(bdi_mask), .bdi_eot_i(bdi_eot),
          .bdi_valid_i(bdi_valid && !bdi_is_key), .bdi_ready_o(mode_ready),
          .bdo_o(bdo), .bdo_valid_o(bdo_valid), .bdo_ready_i(bdo_ready),
          .block_o(to_cipher), .start_o(start), .busy_i(busy), .block_i(from_cipher)
      );
      assign mode_draws = 1'b0;
    end else begin : cloc_silc
      // The parameter byte numbers the block ciphers as CIPHER does.
      cloc_silc_mode #(
          .SHARES(SHARES), .W(W), .B(B), .CIPHERS(CIPHERS), .CLOC(MODE == CLOC),
          .PARAMETER_BYTE('hc0 + 4 * CIPHER), .LEAKY_DECISION(LEAKY_DECISION)
      ) mode (
          .clk(clk), .rst(rst), .idle_o(idle), .decrypt_i(decrypt),
          .bdi_i(bdi), .bdi_mask_i(bdi_mask), .bdi_eot_i(bdi_eot),
          .bdi_valid_i(bdi_valid && !bdi_is_key), .bdi_ready_o(mode_ready),
          .bdo_o(bdo), .bdo_valid_o(bdo_valid), .bdo_ready_i(bdo_ready),
          .block_o(to_cipher), .start_o(start), .busy_i(busy), .block_i(from_cipher),
          .rdi_data(rdi_data[3*W-1:0]), .rdi_valid(has_randomness), .rdi_ready(mode_draws)
      );
    end

    for (c = 0; c < CIPHERS; c = c + 1) begin : part
      mode_cipher #(
          .CIPHER(CIPHER), .SHARES(SHARES), .K(K), .B(B), .RANDOM_BITS(RANDOM_BITS), .INDEX(c)
      ) cipher (
          .clk(clk), .rst(rst), .key_i(key), .block_i(to_cipher[c*SHARES*B+:SHARES*B]),
          .start_i(start[c]), .busy_o(busy[c]), .block_o(from_cipher[c*SHARES*B+:SHARES*B]),
          .rdi_data(rdi_data), .rdi_valid(has_randomness), .rdi_ready(cipher_draws[c])
      );
    end
  endgenerate
endmodule
