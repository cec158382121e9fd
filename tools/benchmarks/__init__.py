"""What tools/benchmark runs. docs/reference/performance.md gives the method."""
