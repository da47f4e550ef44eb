"""The benches, and the one loop that captures from any of them."""
