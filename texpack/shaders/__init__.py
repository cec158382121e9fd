"""Turns plans and the files in glsl/ into shader text. Nothing here needs a GPU."""
