// One share of the ACORN state, and everything in an update that is linear.
// Bit j of a word belongs to step j. No tap lies within 32 bits of the top of its shift register,
// so up to 32 steps read the same state. An update takes three words of ANDs:
//
//   maj(x, y, z) = x ^ ((x ^ y) & (x ^ z))   twice
//   ch(x, y, z)  = z ^ (x & (y ^ z))
//
// product_i belongs to the present state, and a_o and b_o to the one that is AHEAD updates on.
module acorn_share #(
    parameter TOP   = 1,  // constants go into one share only
    parameter STEPS = 32,
    parameter AHEAD = 0
) (
    input  wire               clk,
    input  wire               update_i,
    input  wire               clear_i,
    input  wire               one_byte_i,  // at most 8 steps in this update
    input  wire               ca_i,
    input  wire               cb_i,
    input  wire [  STEPS-1:0] data_i,
    output wire [  STEPS-1:0] keystream_o,
    output wire [3*STEPS-1:0] a_o,
    output wire [3*STEPS-1:0] b_o,
    input  wire [3*STEPS-1:0] product_i
);
  localparam N = STEPS;

  // The state after some steps: each register feeds the one above it, and all shift down.
  function [292:0] advanced(input [292:0] s, input [N-1:0] feedback, input integer steps);
    reg [292+N:0] x;
    reg [N-1:0] used;
    begin
      used = ~({N{1'b1}} << steps);
      x = {feedback, s};
      x[289+:N] = x[289+:N] ^ (used & (s[235+:N] ^ s[230+:N]));
      x[230+:N] = x[230+:N] ^ (used & (s[196+:N] ^ s[193+:N]));
      x[193+:N] = x[193+:N] ^ (used & (s[160+:N] ^ s[154+:N]));
      x[154+:N] = x[154+:N] ^ (used & (s[111+:N] ^ s[107+:N]));
      x[107+:N] = x[107+:N] ^ (used & (s[66+:N] ^ s[61+:N]));
      x[61+:N] = x[61+:N] ^ (used & (s[23+:N] ^ s[0+:N]));
      x = x >> steps;
      advanced = x[292:0];
    end
  endfunction

  reg [292:0] s_q;

  // u is a bit after the register below it has been added.
  wire [N-1:0] u107 = s_q[107+:N] ^ (s_q[66+:N] ^ s_q[61+:N]);
  wire [N-1:0] u154 = s_q[154+:N] ^ (s_q[111+:N] ^ s_q[107+:N]);
  assign keystream_o = s_q[12+:N] ^ u154 ^ s_q[235+:N] ^ s_q[66+:N] ^ (product_i[0+:N] ^ product_i[N+:N]);
  wire [N-1:0] feedback = (s_q[23+:N] ^ s_q[0+:N]) ^ u107 ^ {N{TOP != 0}} ^ (s_q[196+:N] & {N{ca_i}})
      ^ data_i ^ product_i[2*N+:N] ^ (keystream_o & {N{cb_i}});

  wire [292:0] s_d = clear_i ? 293'h0
      : N > 8 && one_byte_i ? advanced(s_q, feedback, 8) : advanced(s_q, feedback, N);
  always @(posedge clk) if (update_i) s_q <= s_d;

  // Bits that reach a tap within 32 steps already wait above it, in their final form.
  /* verilator lint_off UNUSEDSIGNAL */  // only the taps are read
  wire [292:0] later = (AHEAD + 1) * N <= 32 ? s_q >> AHEAD * N : s_d >> (AHEAD - 1) * N;
  /* verilator lint_on UNUSEDSIGNAL */
  wire [N-1:0] u61 = later[61+:N] ^ (later[23+:N] ^ later[0+:N]);
  wire [N-1:0] u193 = later[193+:N] ^ (later[160+:N] ^ later[154+:N]);
  wire [N-1:0] u230 = later[230+:N] ^ (later[196+:N] ^ later[193+:N]);

  assign a_o = {later[23+:N] ^ later[244+:N], u230, later[235+:N] ^ u61};
  assign b_o = {later[23+:N] ^ later[160+:N], later[111+:N] ^ later[66+:N], later[235+:N] ^ u193};
endmodule
