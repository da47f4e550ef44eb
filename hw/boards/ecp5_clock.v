// 50 MHz from 25 MHz, by way of a PLL that oscillates at 600 MHz.
module ecp5_clock (
    input  wire oscillator,
    output wire clk,
    output wire locked_o
);
  (* FREQUENCY_PIN_CLKI = "25", FREQUENCY_PIN_CLKOP = "50", ICP_CURRENT = "12", LPF_RESISTOR = "8",
     MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
  EHXPLLL #(
      .CLKI_DIV(1), .CLKFB_DIV(2), .CLKOP_DIV(12), .CLKOP_CPHASE(5), .FEEDBK_PATH("CLKOP")
  ) pll (
      .CLKI(oscillator), .CLKFB(clk), .RST(1'b0), .STDBY(1'b0), .CLKOP(clk), .LOCK(locked_o)
  );
endmodule
