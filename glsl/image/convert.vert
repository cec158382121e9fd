// Covers the target, and hands on a frame's geometry. On llvmpipe a fragment reads a flat input several
// times as fast as a uniform.

uniform mat3 frame_transform;
uniform vec4 frame_bounds, frame_window, frame_texel_sizes;
uniform vec3 frame_edges;

flat out mat3 transform;
flat out vec4 bounds, window, texel_sizes;
flat out vec3 edges;

void main() {
    transform = frame_transform;
    bounds = frame_bounds;
    window = frame_window;
    texel_sizes = frame_texel_sizes;
    edges = frame_edges;
    gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0);
}
