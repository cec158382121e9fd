"""Records textures from running engines."""
