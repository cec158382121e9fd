// Reads and writes nothing. See Drawer.forget_textures.

void main() {}
