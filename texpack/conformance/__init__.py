"""The layout conformance suite: cases, recorded dumps, the runner and its reports."""
