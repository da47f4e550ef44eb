// SIMON 96/96 on 1 or 3 shares, with the timing and the needs of block_rounds.
// One share does four rounds a cycle. Three do one, since a second AND would see every share of
// the first one's operands. From start to start: 13 cycles, or 57 masked.
// Claim: first order, with glitches and transitions. rdi has 48 bits, and a block takes 4 words.
// The rounds need none: a Feistel network keeps the sharing uniform, and each AND's next operands
// are masked by bits of y that it has not seen.
module simon_cipher #(
    parameter SHARES = 3
) (
    input  wire                 clk,
    input  wire                 rst,
    input  wire [SHARES*96-1:0] key_i,
    input  wire [SHARES*96-1:0] block_i,
    input  wire                 start_i,
    output wire                 busy_o,
    output wire [SHARES*96-1:0] block_o,
    input  wire [         47:0] rdi_data,
    input  wire                 rdi_valid,
    output wire                 rdi_ready
);
  localparam UNROLLED = SHARES == 1 ? 4 : 1;
  localparam [5:0] LAST_ROUND = 52 - UNROLLED;
  localparam [63:0] Z2 = {52'b1010111101110000001101001001100010100001000111111001, 12'h0};
  localparam N = SHARES * 96;

  function [47:0] left(input [47:0] word, input integer places);
    left = word << places | word >> 48 - places;
  endfunction

  wire [N-1:0] state, key;
  wire [5:0] round;

  genvar r, s;
  generate
    for (r = 0; r < UNROLLED; r = r + 1) begin : stage
      localparam [5:0] OFFSET = r;
      wire [N-1:0] state_in, key_in, state_out, key_out;
      wire [SHARES*48-1:0] a, b, product;
      wire [47:0] constant = {46'h3fff_ffff_ffff, 1'b0, Z2[~(round|OFFSET)]};

      if (r == 0) begin : first
        assign {state_in, key_in} = {state, key};
      end else begin : later
        assign {state_in, key_in} = {stage[r-1].state_out, stage[r-1].key_out};
      end

      if (SHARES == 1) begin : plain
        assign product = a & b;
      end else begin : masked
        wire [143:0] terms;
        ti_terms #(.W(48)) three (.a_i(a), .b_i(b), .terms_o(terms));
        assign product = {terms[95:0], terms[143:96]};  // share s gets a term that reads share s
      end

      for (s = 0; s < SHARES; s = s + 1) begin : share
        wire [47:0] x, y, k1, k0;
        assign {x, y, k1, k0} = {state_in[s*96+:96], key_in[s*96+:96]};
        assign a[s*48+:48] = left(x, 1);
        assign b[s*48+:48] = left(x, 8);
        assign state_out[s*96+:96] = {y ^ k0 ^ left(x, 2) ^ product[s*48+:48], x};
        assign key_out[s*96+:96] = {
          k0 ^ left(k1, 48 - 3) ^ left(k1, 48 - 4) ^ (constant & {48{s == SHARES - 1}}), k1
        };
      end
    end
  endgenerate

  /* verilator lint_off PINCONNECTEMPTY */  // a round has one stage
  block_rounds #(.SHARES(SHARES), .B(96), .SCHEDULE_W(N + 6), .STAGES(1), .EAGER(1)) rounds (
      .clk(clk), .rst(rst), .start_i(start_i), .busy_o(busy_o), .result_o(block_o),
      .first_state_i(block_i), .state_o(state), .next_state_i(stage[UNROLLED-1].state_out),
      .first_schedule_i({key_i, 6'd0}), .schedule_o({key, round}),
      .next_schedule_i({stage[UNROLLED-1].key_out, round + UNROLLED[5:0]}),
      .is_last_i(round == LAST_ROUND), .issue_o(),
      .rdi_data(rdi_data), .rdi_valid(rdi_valid), .rdi_ready(rdi_ready)
  );
  /* verilator lint_on PINCONNECTEMPTY */
endmodule
