"""Bitstreams and vendor projects for the two FPGAs of a lab bench."""
