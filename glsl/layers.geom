// Sends each instance of the triangle to its own layer. A short cut for desktop GL: ES 3.00 has no such stage.

layout(triangles) in;
layout(triangle_strip, max_vertices = 3) out;

uniform uint layer_height;
flat in int instance[];
flat out uint first_row;

void main() {
    for (int corner = 0; corner < 3; corner++) {
        gl_Position = gl_in[corner].gl_Position;
        gl_Layer = instance[0];
        first_row = uint(instance[0]) * layer_height;
        EmitVertex();
    }
}
