"""The run file, and the readers of arrays that it shares with other packages."""
