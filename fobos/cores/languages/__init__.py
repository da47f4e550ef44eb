"""Reading Verilog, SystemVerilog and VHDL, alone or mixed, into one design for Yosys."""
