"""Each module measures side by side in one run, and exits with 1 if it misses a target."""
