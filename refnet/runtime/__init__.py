"""Where a graph runs: devices, sessions and workers."""
