"""Reads dumps as people save them, and writes arrays to files."""
