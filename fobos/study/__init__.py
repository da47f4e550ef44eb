"""Many campaigns into one comparison."""
