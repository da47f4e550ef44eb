"""What `fobos` exports, and what the command line calls."""
