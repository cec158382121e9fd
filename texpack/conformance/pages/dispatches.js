// Runs a WGSL kernel on WebGPU.

const FLOAT16_FRACTION = 1024;

function fromFloat16(code) {
  const exponent = (code >> 10) & 31, fraction = (code & 1023) / FLOAT16_FRACTION;
  const size = exponent === 31 ? (fraction ? NaN : Infinity) : exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14;
  return code >> 15 ? -size : size;
}

async function openWebgpu(features) {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Stopped("unsupported", `this browser gives no WebGPU${isSecureContext ? "" : " to a page that came by plain HTTP"}`);
  const { vendor, architecture, description } = adapter.info, requiredLimits = {};
  result.renderer = `${[vendor, architecture, description].filter(Boolean).join(" ") || "a GPU"} on WebGPU`;
  show("GPU", result.renderer);
  const lacking = features.find((each) => !adapter.features.has(each));
  if (lacking) throw new Stopped("unsupported", `this device lacks ${lacking}`);
  for (const name in adapter.limits) if (name.startsWith("max")) requiredLimits[name] = adapter.limits[name];
  return adapter.requestDevice({ requiredFeatures: features, requiredLimits });
}

// Gives each output's bytes, or an error.
async function dispatch(device, { code, constants, groups, buffers, outputs }, contents) {
  device.pushErrorScope("validation");
  const compute = { module: device.createShaderModule({ code }), constants };
  const pipeline = device.createComputePipeline({ layout: "auto", compute }), { STORAGE, UNIFORM, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const made = buffers.map(({ content }) => {
    const bytes = fromBase64(contents[content]);
    const buffer = device.createBuffer({ size: 4 * Math.ceil(bytes.length / 4), usage: STORAGE | UNIFORM | COPY_SRC, mappedAtCreation: true });
    new Uint8Array(buffer.getMappedRange()).set(bytes);
    return buffer.unmap(), buffer;
  });
  const encoder = device.createCommandEncoder(), pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  for (const number of new Set(buffers.map(({ group }) => group))) {
    const entries = buffers.flatMap(({ group, binding }, n) => (group === number ? [{ binding, resource: { buffer: made[n] } }] : []));
    pass.setBindGroup(number, device.createBindGroup({ layout: pipeline.getBindGroupLayout(number), entries }));
  }
  pass.dispatchWorkgroups(...groups);
  pass.end();
  const copies = outputs.map(({ buffer }) => {
    const copy = device.createBuffer({ size: made[buffer].size, usage: COPY_DST | MAP_READ });
    encoder.copyBufferToBuffer(made[buffer], 0, copy, 0, copy.size);
    return copy;
  });
  device.queue.submit([encoder.finish()]);
  const error = await device.popErrorScope();
  return error ? new Error(error.message) : Promise.all(copies.map((each) => each.mapAsync(GPUMapMode.READ).then(() => each.getMappedRange())));
}

async function runDispatches({ dispatches, features, contents, ranges, seconds }) {
  const device = await openWebgpu(features), stopAfter = (promise, ...why) => promise.then(() => Promise.reject(new Stopped(...why)));
  Object.assign(result, { precision: {}, outputs: [] });
  say(`running the kernel, for up to ${seconds} s a dispatch`);
  for (const each of dispatches) {
    const got = await Promise.race([
      stopAfter(device.lost, "context_lost", "the WebGPU device was lost"),
      stopAfter(pause(1000 * seconds), "timeout", `the shader did not end within ${seconds} s`),
      dispatch(device, each, contents),
    ]);
    if (got instanceof Error) return fail(each.outputs[0].name, "the kernel", got);
    each.outputs.forEach(({ name, type, used, slots }, n) => {
      const words = new Uint32Array(slots);
      words.set(new Uint32Array(type === "f2" ? Float32Array.from(new Uint16Array(got[n], 0, used), fromFloat16).buffer : got[n], 0, used));
      keepOutput(name, false, words, type, ranges[name]);
    });
  }
  if (!result.failed) result.passed++;
}
