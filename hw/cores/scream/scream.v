// SCREAM v3 with 10 steps on the LWC hardware API, with 32-bit buses and an 11-byte nonce.
// SHARES = 1 is unprotected and ignores rdi. SHARES = 2 claims first order, with glitches and
// transitions, given fresh shares on pdi and sdi and a fresh word on rdi after each transfer.
// BOOLEAN = 1, for two shares, swaps that for the masking of Diehl and Gaj, which has no register
// within a step. It is there to be measured, and claims nothing.
// The first share of a word is the top 32 bits of its bus. Reset is synchronous.
module scream #(
    parameter SHARES  = 2,
    parameter BOOLEAN = 0
) (
    input  wire                                 clk,
    input  wire                                 rst,
    input  wire [                SHARES*32-1:0] pdi_data,
    input  wire                                 pdi_valid,
    output wire                                 pdi_ready,
    input  wire [                SHARES*32-1:0] sdi_data,
    input  wire                                 sdi_valid,
    output wire                                 sdi_ready,
    output wire [                SHARES*32-1:0] do_data,
    output wire                                 do_valid,
    input  wire                                 do_ready,
    output wire                                 do_last,
    input  wire [(BOOLEAN != 0 ? 256 : 96)-1:0] rdi_data,
    input  wire                                 rdi_valid,
    output wire                                 rdi_ready
);
  wire [SHARES*32-1:0] bdi, bdo;
  wire [31:0] bdi_mask;
  wire bdi_is_key, bdi_eot, bdi_valid, bdi_ready, bdo_valid, bdo_ready, decrypt;
  wire has_randomness, draws;

  api_shell #(.SHARES(SHARES), .W(32), .TAG_BYTES(16)) api (
      .clk(clk), .rst(rst),
      .pdi_data(pdi_data), .pdi_valid(pdi_valid), .pdi_ready(pdi_ready),
      .sdi_data(sdi_data), .sdi_valid(sdi_valid), .sdi_ready(sdi_ready),
      .do_data(do_data), .do_valid(do_valid), .do_ready(do_ready), .do_last(do_last),
      .rdi_data(rdi_data[95:0]), .rdi_valid(rdi_valid), .rdi_ready(rdi_ready),
      .bdi_o(bdi), .bdi_mask_o(bdi_mask), .bdi_is_key_o(bdi_is_key), .bdi_eot_o(bdi_eot),
      .bdi_valid_o(bdi_valid), .bdi_ready_i(bdi_ready), .decrypt_o(decrypt),
      .bdo_i(bdo), .bdo_valid_i(bdo_valid), .bdo_ready_o(bdo_ready),
      .has_randomness_o(has_randomness), .draws_i(draws)
  );

  scream_mode #(.SHARES(SHARES), .BOOLEAN(BOOLEAN)) mode (
      .clk(clk), .rst(rst),
      .bdi_i(bdi), .bdi_mask_i(bdi_mask), .bdi_is_key_i(bdi_is_key), .bdi_eot_i(bdi_eot),
      .bdi_valid_i(bdi_valid), .bdi_ready_o(bdi_ready), .decrypt_i(decrypt),
      .bdo_o(bdo), .bdo_valid_o(bdo_valid), .bdo_ready_i(bdo_ready),
      .rdi_data(rdi_data), .rdi_valid(has_randomness), .rdi_ready(draws)
  );
endmodule
