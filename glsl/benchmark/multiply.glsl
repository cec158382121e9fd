#version 450
// For OpenGL and for Vulkan.
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) writeonly buffer Result { float result[]; };
layout(std140, binding = 3) uniform Sizes { uint count; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) result[i] = a[i] * b[i];
}
