// 50 MHz from 100 MHz. A flip-flop does that alike on Spartan-6 and Artix-7, whose PLLs differ.
module xilinx_clock (
    input  wire oscillator,
    output wire clk,
    output wire locked_o
);
  reg half_q = 1'b0;

  always @(posedge oscillator) half_q <= !half_q;

  BUFG buffer (.I(half_q), .O(clk));

  assign locked_o = 1'b1;
endmodule
