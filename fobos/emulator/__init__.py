"""A lab on loopback: the real gateware, simulated, and oscilloscopes as awkward as real ones."""
