// A softmax, with a work group for each row. softmax.comp is its twin.
struct Sizes { columns: u32 }
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> result: array<f32>;
@group(0) @binding(2) var<uniform> sizes: Sizes;
var<workgroup> parts: array<f32, 64>;

fn joined(t: u32, own: f32, is_sum: bool) -> f32 {
    workgroupBarrier();
    parts[t] = own;
    for (var width = 32u; width > 0u; width >>= 1u) {
        workgroupBarrier();
        if (t < width) { parts[t] = select(max(parts[t], parts[t + width]), parts[t] + parts[t + width], is_sum); }
    }
    workgroupBarrier();
    return parts[0];
}

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) group: vec3<u32>) {
    let columns = sizes.columns;
    let start = group.x * columns;
    var top = -3e38f;
    var sum = 0.0;
    for (var i = t; i < columns; i += 64u) { top = max(top, a[start + i]); }
    top = joined(t, top, false);
    for (var i = t; i < columns; i += 64u) { sum += exp(a[start + i] - top); }
    sum = joined(t, sum, true);
    for (var i = t; i < columns; i += 64u) { result[start + i] = exp(a[start + i] - top) / sum; }
}
