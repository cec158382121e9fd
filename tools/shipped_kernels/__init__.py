"""Checks of the shaders in a checkout of ggml or llama.cpp."""
