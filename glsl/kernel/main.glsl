// It follows the user's code, since a prototype would have to guess the precision of their function.
void main() { tp_result = $entry(tp_texel()); }
