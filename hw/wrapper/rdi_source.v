// The core's randomness, from what follows the word 00C2.
//   PRNG = 0  Those bytes are the rdi words, each filled up at the top to whole bytes.
//   PRNG = 1  The last 20 of them reseed Trivium. An all-zero seed turns the masks off.
//             Without a seed the stream goes on, and after a reset it starts from a zero key.
module rdi_source #(
    parameter RW        = 192,
    parameter PRNG      = 1,
    parameter ADDRESS_W = 10
) (
    input  wire          clk,
    /* verilator lint_off UNUSEDSIGNAL */  // each kind needs only some of these
    input  wire          rst,
    input  wire          clear_i,
    input  wire          last_i,       // with push_i: the last of those bytes ends here
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire [   3:0] nibble_i,
    input  wire          push_i,
    output wire          overflow_o,
    output wire          partial_o,
    output wire          warm_o,
    input  wire          running_i,
    output wire [RW-1:0] word_o,
    output wire          valid_o,
    input  wire          ready_i
);
  genvar b;
  generate
    if (PRNG != 0) begin : generator
      reg [159:0] seed_q;
      reg reseed_q, live_q;

      always @(posedge clk) begin
        reseed_q <= rst || (push_i && last_i);
        if (rst || reseed_q) begin
          seed_q <= 0;
          live_q <= rst;
        end else if (push_i) begin
          seed_q <= {seed_q[155:0], nibble_i};
          live_q <= live_q || nibble_i != 0;
        end
      end

      // Up to 64 steps of Trivium do not depend on each other. More would stack XOR on XOR, whose
      // glitches would draw more power than the core, and drown its leaks.
      localparam BANKS = (RW + 63) / 64, W = RW < 64 ? RW : 64;
      /* verilator lint_off UNUSEDSIGNAL */  // the last bank may give more than is needed
      wire [BANKS*W-1:0] words;
      /* verilator lint_on UNUSEDSIGNAL */
      wire [BANKS-1:0] warm;
      for (b = 0; b < BANKS; b = b + 1) begin : bank
        localparam [7:0] NUMBER = b;
        trivium #(.W(W)) prng (
            .clk(clk), .reseed_i(reseed_q), .seed_i(seed_q ^ {152'h0, NUMBER & {8{live_q}}}),
            .live_i(live_q), .word_o(words[b*W+:W]), .valid_o(warm[b]), .ready_i(running_i && ready_i)
        );
      end
      assign word_o     = words[RW-1:0];
      assign warm_o     = &warm;
      assign valid_o    = running_i;
      assign overflow_o = 1'b0;
      assign partial_o  = 1'b0;
    end else begin : buffer
      localparam W = (RW + 7) / 8 * 8;
      /* verilator lint_off UNUSEDSIGNAL */  // the filling
      wire [W-1:0] word;
      /* verilator lint_on UNUSEDSIGNAL */
      input_fifo #(.LANES(1), .W(W), .ADDRESS_W(ADDRESS_W)) fifo (
          .clk(clk), .clear_i(clear_i), .nibble_i(nibble_i), .push_i(push_i),
          .overflow_o(overflow_o), .partial_o(partial_o),
          .running_i(running_i), .word_o(word), .valid_o(valid_o), .ready_i(ready_i)
      );
      assign word_o = word[RW-1:0];
      assign warm_o = 1'b1;
    end
  endgenerate
endmodule
