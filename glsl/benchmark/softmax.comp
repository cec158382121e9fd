#version 450
// A softmax, with a work group for each row. softmax.wgsl is its twin.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Sizes { uint columns; };
shared float parts[64];

float joined(float own, bool is_sum) {
    uint t = gl_LocalInvocationID.x;
    barrier();
    parts[t] = own;
    for (uint width = 32u; width > 0u; width >>= 1) {
        barrier();
        if (t < width) parts[t] = is_sum ? parts[t] + parts[t + width] : max(parts[t], parts[t + width]);
    }
    barrier();
    return parts[0];
}

void main() {
    uint t = gl_LocalInvocationID.x, start = gl_WorkGroupID.x * columns;
    float top = -3e38, sum = 0.0;
    for (uint i = t; i < columns; i += 64u) top = max(top, a[start + i]);
    top = joined(top, false);
    for (uint i = t; i < columns; i += 64u) sum += exp(a[start + i] - top);
    sum = joined(sum, true);
    for (uint i = t; i < columns; i += 64u) result[start + i] = exp(a[start + i] - top) / sum;
}
