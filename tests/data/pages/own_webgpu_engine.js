// A tiny engine that no adapter knows. It computes y = 2 x + 1, and then the sum of y in each work group.

const SCALE = `
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> gain: f32;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
  y[id.x] = gain * x[id.x] + 1;
}`;

const SUM = `
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> tile: array<f32, 4>;
override width = 1u;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) group: vec3u) {
  tile[i] = x[4 * group.x + i];
  workgroupBarrier();
  if (i == 0) {
    var sum = 0.0;
    for (var k = 0u; k < width; k++) { sum += tile[k]; }
    y[group.x] = sum;
  }
}`;

// Both dispatches are in one pass. The gain has a dynamic offset and comes late, and the sum is dispatched indirectly.
async function runWebgpuEngine(edit = (text) => text) {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const { STORAGE, UNIFORM, INDIRECT, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const filled = (array, usage) => {
    const buffer = device.createBuffer({ size: array.byteLength, usage, mappedAtCreation: true });
    new array.constructor(buffer.getMappedRange()).set(array);
    return buffer.unmap(), buffer;
  };
  const x = filled(Float32Array.from({ length: 16 }, (_, n) => n), STORAGE), y = filled(new Float32Array(16), STORAGE);
  const sums = filled(new Float32Array(4), STORAGE | COPY_SRC), gains = filled(new Float32Array(128), UNIFORM | COPY_DST);
  const kinds = [{ type: "read-only-storage" }, { type: "storage" }, { type: "uniform", hasDynamicOffset: true }];
  const layout = device.createBindGroupLayout({ entries: kinds.map((buffer, binding) => ({ binding, buffer, visibility: GPUShaderStage.COMPUTE })) });
  const stage = (label, code, constants) => ({ module: device.createShaderModule({ label, code: edit(code) }), constants });
  const scale = device.createComputePipeline({ layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }), compute: stage("scale", SCALE) });
  const sum = device.createComputePipeline({ layout: "auto", compute: stage("sum", SUM, { width: 4 }) });
  const group = (layout, ...resources) => device.createBindGroup({ layout, entries: resources.map((resource, binding) => ({ binding, resource })) });

  const encoder = device.createCommandEncoder(), pass = encoder.beginComputePass();
  pass.setPipeline(scale);
  pass.setBindGroup(0, group(layout, { buffer: x }, { buffer: y }, { buffer: gains, size: 4 }), [256]);
  pass.dispatchWorkgroups(2);
  pass.setPipeline(sum);
  pass.setBindGroup(0, group(sum.getBindGroupLayout(0), { buffer: y }, { buffer: sums }));
  pass.dispatchWorkgroupsIndirect(filled(Uint32Array.of(9, 4, 1, 1), INDIRECT), 4);
  pass.end();
  const result = device.createBuffer({ size: 16, usage: MAP_READ | COPY_DST });
  encoder.copyBufferToBuffer(sums, 0, result, 0, 16);
  device.queue.writeBuffer(gains, 256, Float32Array.of(2));
  device.queue.submit([encoder.finish()]);
  await result.mapAsync(GPUMapMode.READ);
  const values = [...new Float32Array(result.getMappedRange())];
  device.destroy();
  return values;
}
