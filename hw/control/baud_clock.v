// One tick a bit, from a phase accumulator. It needs 8 clock cycles a bit or more.
module baud_clock #(
    parameter CLOCK_HZ = 100000000,
    parameter BAUD     = 3000000,   // up to 3,000,000
    parameter HALF     = 0          // whether the first tick comes after half a bit
) (
    input  wire clk,
    input  wire hold_i,
    output wire tick_o
);
  // 2 ** 24 * BAUD / CLOCK_HZ, rounded, by a long division that stays within 32 bits.
  localparam DIVIDEND = (BAUD / 100) << 16, DIVISOR = CLOCK_HZ / 100;
  localparam STEP = DIVIDEND / DIVISOR * 256 + (DIVIDEND % DIVISOR * 256 + DIVISOR / 2) / DIVISOR;

  reg [24:0] phase_q;

  always @(posedge clk) phase_q <= {1'b0, hold_i ? {HALF[0], 23'h0} : phase_q[23:0]} + STEP[24:0];

  assign tick_o = phase_q[24];
endmodule
