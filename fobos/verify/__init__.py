"""What a netlist must show before anything is measured on it."""
