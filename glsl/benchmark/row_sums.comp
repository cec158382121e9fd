#version 450
// A tree reduction, with a work group for each row. cooperating.cl has its twin.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Sizes { uint columns; };
shared float sums[256];

void main() {
    uint t = gl_LocalInvocationID.x, row = gl_WorkGroupID.x;
    float sum = 0.0;
    for (uint i = t; i < columns; i += 256u) sum += a[row * columns + i];
    sums[t] = sum;
    barrier();
    for (uint half_width = 128u; half_width > 0u; half_width >>= 1) {
        if (t < half_width) sums[t] += sums[t + half_width];
        barrier();
    }
    if (t == 0u) result[row] = sums[0];
}
