"""Pages that run the web engines, for the sweep, the tests and the benchmark."""
