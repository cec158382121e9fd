"""What tools/benchmark runs. docs/performance.md gives the method."""
