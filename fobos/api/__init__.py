"""What `fobos` exports. The command line calls nothing else."""
