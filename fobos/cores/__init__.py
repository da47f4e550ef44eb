"""Core descriptions, and the gate netlists made from them."""
