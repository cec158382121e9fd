// A matrix product in tiles of 16 by 16. tiled_product.comp is its twin.
struct Sizes { m: u32, k: u32, n: u32 }
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> result: array<f32>;
@group(0) @binding(3) var<uniform> sizes: Sizes;
var<workgroup> left: array<array<f32, 16>, 16>;
var<workgroup> right: array<array<f32, 16>, 16>;

@compute @workgroup_size(16, 16)
fn main(@builtin(local_invocation_id) own: vec3<u32>, @builtin(global_invocation_id) at: vec3<u32>) {
    let k = sizes.k;
    var sum = 0.0;
    for (var start = 0u; start < k; start += 16u) {
        left[own.y][own.x] = 0.0;
        right[own.y][own.x] = 0.0;
        if (at.y < sizes.m && start + own.x < k) { left[own.y][own.x] = a[at.y * k + start + own.x]; }
        if (start + own.y < k && at.x < sizes.n) { right[own.y][own.x] = b[(start + own.y) * sizes.n + at.x]; }
        workgroupBarrier();
        for (var i = 0u; i < 16u; i++) { sum += left[own.y][i] * right[i][own.x]; }
        workgroupBarrier();
    }
    if (at.y < sizes.m && at.x < sizes.n) { result[at.y * sizes.n + at.x] = sum; }
}
