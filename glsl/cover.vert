// One triangle that covers the whole target, made from the vertex number alone.

flat out int instance;  // for layers.geom

void main() {
    instance = gl_InstanceID;
    gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0);
}
