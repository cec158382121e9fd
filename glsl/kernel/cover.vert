
// One triangle that covers the whole target. Draw three vertices, with no attributes.
$outputs
void main() {
    vec2 corner = vec2(gl_VertexID == 1 ? 2.0 : 0.0, gl_VertexID == 2 ? 2.0 : 0.0);  // 0 to 1 over the target
    gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0);$assignments
}
