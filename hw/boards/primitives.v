// As much of the vendors' primitives as this folder uses, for linting. No build reads this file.
/* verilator lint_off DECLFILENAME */
/* verilator lint_off UNDRIVEN */
/* verilator lint_off UNUSED */
(* blackbox *)
module EHXPLLL #(
    parameter CLKI_DIV     = 1,
    parameter CLKFB_DIV    = 1,
    parameter CLKOP_DIV    = 8,
    parameter CLKOP_CPHASE = 0,
    parameter FEEDBK_PATH  = "CLKOP"
) (
    input  wire CLKI,
    input  wire CLKFB,
    input  wire RST,
    input  wire STDBY,
    output wire CLKOP,
    output wire LOCK
);
endmodule

(* blackbox *)
module BUFG (
    input  wire I,
    output wire O
);
endmodule
