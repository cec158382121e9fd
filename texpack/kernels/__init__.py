"""Tests users' own kernels and packers over many shapes."""
