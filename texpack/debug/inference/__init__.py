"""Writes the pattern of a layout that nobody declared, from one dump."""
