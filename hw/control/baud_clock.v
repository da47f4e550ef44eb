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
  localparam STEP = (((BAUD / 100) << 16) + CLOCK_HZ / 200) / (CLOCK_HZ / 100);

  reg [16:0] phase_q;

  always @(posedge clk) phase_q <= {1'b0, hold_i ? {HALF[0], 15'h0} : phase_q[15:0]} + STEP[16:0];

  assign tick_o = phase_q[16];
endmodule
