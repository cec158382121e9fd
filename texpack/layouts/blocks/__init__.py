"""Quantised formats: a block of bytes stands for a run of values along the last axis."""
