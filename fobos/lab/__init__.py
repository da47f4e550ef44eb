"""Drivers for the control board and the oscilloscope."""
