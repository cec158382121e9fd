"""Tests the user's own kernels and packers over many shapes."""
