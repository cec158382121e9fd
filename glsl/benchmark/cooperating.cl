// row_sums.comp and tiled_product.comp, for Oclgrind.

kernel void row_sums(global const float *a, global float *result, uint columns) {
    local float sums[256];
    uint t = get_local_id(0), row = get_group_id(0);
    float sum = 0.0f;
    for (uint i = t; i < columns; i += 256) sum += a[row * columns + i];
    sums[t] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint half_width = 128; half_width > 0; half_width >>= 1) {
        if (t < half_width) sums[t] += sums[t + half_width];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0) result[row] = sums[0];
}

kernel void tiled_product(global const float *a, global const float *b, global float *result, uint m, uint k, uint n) {
    local float left[16][16], right[16][16];
    uint x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (uint start = 0; start < k; start += 16) {
        left[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0.0f;
        right[y][x] = start + y < k && column < n ? b[(start + y) * n + column] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < 16; i++) sum += left[y][i] * right[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && column < n) result[row * n + column] = sum;
}

kernel void nothing() {}
