#version 450
// A matrix product in tiles of 16 by 16. cooperating.cl has its twin.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Sizes { uint m, k, n; };
shared float left[16][16], right[16][16];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    float sum = 0.0;
    for (uint start = 0u; start < k; start += 16u) {
        left[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0.0;
        right[y][x] = start + y < k && column < n ? b[(start + y) * n + column] : 0.0;
        barrier();
        for (uint i = 0u; i < 16u; i++) sum += left[y][i] * right[i][x];
        barrier();
    }
    if (row < m && column < n) result[row * n + column] = sum;
}
