// Ascon on the LWC hardware API, with W-bit buses (8, 16 or 32) and DATAPATH ANDs side by side.
// AEAD128 = 0 is Ascon-128 v1.2, and AEAD128 = 1 is Ascon-AEAD128 of NIST SP 800-232.
//
//   DATAPATH  SHARES     masking                    order       rdi bits for each AND
//   any       1          none; rdi is ignored       0           0
//   32 or 64  2 or 3     threshold (masked_and)     1           3
//   320       2 or more  domain-oriented, on HPC3   SHARES - 1  SHARES * (SHARES - 1)
//
// Claim: that order, with glitches and transitions, given fresh shares on pdi and sdi and a fresh
// word on rdi after each transfer.
//
// Why DATAPATH = 320 has any order (an argument, and no proof; docs/built-in-cores.md has more):
// - HPC3 is PINI and all else goes share by share, so a probe in any cycle needs only one share of
//   the inputs. That holds for a constant IV, dependent operands and key shares that are used again.
// - Transitions could undo this, if a probe saw an AND's masks beside what came of its product. So
//   the gadget also steps, on a word of rdi whose product is dropped, while the state takes a round.
// - Each rdi wire serves the same pair of shares in the permutation and in the tag check.
//
// The first share of a word is the top W bits of its bus. Reset is synchronous.
module ascon #(
    parameter SHARES   = 2,
    parameter W        = 32,
    parameter DATAPATH = 64,
    parameter AEAD128  = 0,
    // Follows from the others. It is a parameter only because a port needs it.
    parameter MASKS    = DATAPATH == 320 && SHARES > 1 ? SHARES * (SHARES - 1) : 3
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire [      SHARES*W-1:0] pdi_data,
    input  wire                      pdi_valid,
    output wire                      pdi_ready,
    input  wire [      SHARES*W-1:0] sdi_data,
    input  wire                      sdi_valid,
    output wire                      sdi_ready,
    output wire [      SHARES*W-1:0] do_data,
    output wire                      do_valid,
    input  wire                      do_ready,
    output wire                      do_last,
    input  wire [MASKS*DATAPATH-1:0] rdi_data,
    input  wire                      rdi_valid,
    output wire                      rdi_ready
);
  wire [SHARES*W-1:0] bdi, bdo;
  wire [W-1:0] bdi_mask;
  wire bdi_is_key, bdi_eot, bdi_valid, bdi_ready, bdo_valid, bdo_ready, decrypt;
  wire has_randomness, draws;

  api_shell #(.SHARES(SHARES), .W(W), .TAG_BYTES(16), .MASKS(MASKS)) api (
      .clk(clk), .rst(rst),
      .pdi_data(pdi_data), .pdi_valid(pdi_valid), .pdi_ready(pdi_ready),
      .sdi_data(sdi_data), .sdi_valid(sdi_valid), .sdi_ready(sdi_ready),
      .do_data(do_data), .do_valid(do_valid), .do_ready(do_ready), .do_last(do_last),
      .rdi_data(rdi_data[MASKS*W-1:0]), .rdi_valid(rdi_valid), .rdi_ready(rdi_ready),
      .bdi_o(bdi), .bdi_mask_o(bdi_mask), .bdi_is_key_o(bdi_is_key), .bdi_eot_o(bdi_eot),
      .bdi_valid_o(bdi_valid), .bdi_ready_i(bdi_ready), .decrypt_o(decrypt),
      .bdo_i(bdo), .bdo_valid_i(bdo_valid), .bdo_ready_o(bdo_ready),
      .has_randomness_o(has_randomness), .draws_i(draws)
  );

  ascon_mode #(
      .SHARES(SHARES), .W(W), .DATAPATH(DATAPATH), .AEAD128(AEAD128), .MASKS(MASKS)
  ) cipher (
      .clk(clk), .rst(rst),
      .bdi_i(bdi), .bdi_mask_i(bdi_mask), .bdi_is_key_i(bdi_is_key), .bdi_eot_i(bdi_eot),
      .bdi_valid_i(bdi_valid), .bdi_ready_o(bdi_ready), .decrypt_i(decrypt),
      .bdo_o(bdo), .bdo_valid_o(bdo_valid), .bdo_ready_i(bdo_ready),
      .rdi_data(rdi_data), .rdi_valid(has_randomness), .rdi_ready(draws)
  );
endmodule
