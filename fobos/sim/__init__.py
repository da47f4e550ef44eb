"""The bit-parallel netlist simulator."""
