// The size of this driver's subgroups.
enable subgroups;

@group(0) @binding(0) var<storage, read_write> size: array<f32>;

@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) index: u32) {
    let count = subgroupAdd(1.0f);
    if (index == 0u) { size[0] = count; }
}
