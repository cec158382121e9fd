// Takes every dispatch, from any engine, with its shader and its buffers before and after.

const shaderModules = new WeakMap(), pipelines = new WeakMap(), bindGroups = new WeakMap(), groupLayouts = new WeakMap();
const computePasses = new WeakMap(), gpuDevices = new WeakMap(), shaderIds = new Map();
const AFTERMATH = /is invalid due to a previous error/; // The first error tells more.
const DROPPED = "the browser dropped its commands, for an error elsewhere in them";

// An adapter says here what a dispatch is part of.
let ownerOfDispatch = () => null;

// A binding that is not seen to be read-only counts as written.
function describeShader(code, label) {
  const plain = code.replace(/\/\/.*|\/\*[^]*?\*\//g, ""), readOnly = new Set(), groups = new Set();
  for (const [, attributes, space] of plain.matchAll(/((?:@\s*\w+\s*\([^)]*\)\s*){2})var\b\s*(<[^>]*>)?/g)) {
    const [group, binding] = ["group", "binding"].map((name) => parseInt(attributes.match(`${name}\\s*\\(\\s*(\\w+)`)?.[1]));
    groups.add(group);
    if (!space?.includes("read_write")) readOnly.add(`${group} ${binding}`);
  }
  return { code, label, readOnly, usesGroup: (number) => groups.has(number) || groups.has(NaN) };
}

function idOfShader({ code }) {
  if (!shaderIds.has(code)) write({ type: "shader", id: shaderIds.set(code, newId()).get(code), compute: code });
  return shaderIds.get(code);
}

function describePipeline({ layout, label, compute: { module, entryPoint, constants } }) {
  return { shader: shaderModules.get(module), descriptor: { layout, label, compute: { module, entryPoint, constants: { ...constants } } } };
}

function fieldsOfPipeline({ shader, descriptor: { label, compute } }) {
  return { shader: idOfShader(shader), name: shader.label || label || "", entry: compute.entryPoint, constants: compute.constants };
}

gpuAfter("GPUDevice", "createShaderModule", (_, [{ code, label }], made) => shaderModules.set(made, describeShader(code, label)));
gpuAfter("GPUDevice", "createComputePipeline", (_, [descriptor], made) => pipelines.set(made, describePipeline(descriptor)));
gpuHook("GPUDevice", "createComputePipelineAsync", (proceed, [descriptor], device) => {
  const pipeline = guarded(() => describePipeline(descriptor));
  if (!pipeline?.shader) return proceed();
  return proceed().then((made) => (pipelines.set(made, pipeline), made), (error) => {
    const op = beginOp();
    track(compileErrors(pipeline).then((errors) => {
      write({ type: "dispatch", op, ...greetDevice(device), ...fieldsOfPipeline(pipeline), groups: [], bindings: [], refusal: errors || error.message });
    }));
    throw error;
  });
});

gpuAfter("GPUDevice", "createBindGroupLayout", (_, [{ entries }], made) => {
  groupLayouts.set(made, [...entries].filter(({ buffer }) => buffer?.hasDynamicOffset).map(({ binding }) => binding).sort((a, b) => a - b));
});
gpuAfter("GPUDevice", "createBindGroup", (_, [{ layout, entries }], made) => {
  const asRange = (resource) => (resource instanceof GPUBuffer ? rangeOf(resource) : resource.buffer && rangeOf(resource.buffer, resource.offset, resource.size));
  bindGroups.set(made, { dynamic: groupLayouts.get(layout) ?? [], entries: [...entries].map(({ binding, resource }) => ({ binding, range: asRange(resource) })) });
});

// Nothing can be copied inside a pass. So the page's pass ends at once and only remembers its state,
// and each dispatch gets a pass of its own.
gpuHook("GPUCommandEncoder", "beginComputePass", (proceed, _, encoder) => {
  const pass = proceed();
  if (!recording.isOn || !encoders.has(encoder)) return pass;
  asOwnCalls(() => pass.end());
  computePasses.set(pass, { encoder, pipeline: null, groups: [], immediates: [] });
  return pass;
});

const remember = (name, react) => gpuHook("GPUComputePassEncoder", name, (proceed, given, pass) => void (computePasses.has(pass) ? react(computePasses.get(pass), ...given) : proceed()));
for (const name of ["end", "pushDebugGroup", "popDebugGroup", "insertDebugMarker"]) remember(name, () => {});
remember("setPipeline", (state, pipeline) => (state.pipeline = pipeline));
remember("setImmediates", (state, offset, data, ...rest) => state.immediates.push([offset, structuredClone(data), ...rest]));
remember("setBindGroup", (state, number, group, offsets = [], first = 0, count = Infinity) => {
  state.groups[number] = group && { group, offsets: [...offsets].slice(first, first + count) };
});
for (const name of ["dispatchWorkgroups", "dispatchWorkgroupsIndirect"]) {
  remember(name, (state, ...given) => {
    const call = { ...state, groups: [...state.groups], immediates: [...state.immediates], name, given };
    const afterwards = guarded(() => beforeDispatch(call));
    encodeDispatch(state.encoder, call);
    if (afterwards) guarded(afterwards);
  });
}

function encodeDispatch(encoder, { pipeline, groups, immediates, name, given }) {
  asOwnCalls(() => {
    const pass = encoder.beginComputePass();
    if (pipeline) pass.setPipeline(pipeline);
    groups.forEach((each, number) => each && pass.setBindGroup(number, each.group, each.offsets));
    for (const each of immediates) pass.setImmediates(...each);
    pass[name](...given);
    pass.end();
  });
}

function* bindingsOf({ groups }, shader) {
  for (const [group, bound] of groups.entries()) {
    const { entries = [], dynamic } = (bound && shader.usesGroup(group) && bindGroups.get(bound.group)) || {};
    for (const { binding, range } of entries.filter((each) => each.range)) {
      const isWritable = !shader.readOnly.has(`${group} ${binding}`) && range.buffer.usage & GPUBufferUsage.STORAGE;
      yield { group, binding, isWritable, range: { ...range, offset: range.offset + (bound.offsets[dynamic.indexOf(binding)] ?? 0) } };
    }
  }
}

// Returns what is to be done after it.
function beforeDispatch(call) {
  const { encoder, given } = call, pipeline = pipelines.get(call.pipeline), state = encoders.get(encoder);
  if (!pipeline?.shader) return omit("a dispatch whose pipeline was made before the recorder started.");
  markActive();
  const bindings = [...bindingsOf(call, pipeline.shader)].map((each) => ({ ...each, before: snapshotIn(encoder, each.range) }));
  const indirect = call.name.endsWith("Indirect") ? snapshotIn(encoder, rangeOf(given[0], given[1], 12)) : null;
  const fields = { type: "dispatch", ...greetDevice(state.device), ...fieldsOfPipeline(pipeline), op: current.op, is_in_op: Boolean(current.op), ...ownerOfDispatch() };
  if (current.op) fields.name = current.passes.at(-1)?.name ?? "";
  state.whenSubmitted.push(() => {
    fields.number = recording.count++;
    if (!fields.run) fields.op ??= beginOp();
  });
  state.whenRead.push(async (hasRun) => {
    const seen = async (promise) => (await promise)?.fields ?? null;
    fields.groups = indirect ? await seen(indirect) : given.slice(0, 3).map((count) => Math.trunc(Number(count ?? 1)));
    fields.bindings = await Promise.all(bindings.map(async ({ group, binding, before, after }) => ({ group, binding, before: await seen(before), after: after && await seen(after) })));
    if (!hasRun) fields.refusal = await refusalOf(call, pipeline, state.device);
    write({ ...fields, caveats: call.immediates.length ? ["it has immediate data"] : [], lost: hasRun ? undefined : DROPPED });
  });
  return () => {
    const written = bindings.filter((each) => each.isWritable);
    for (const { range } of written) noteWrite(encoder, range);
    for (const each of written) each.after = snapshotIn(encoder, each.range);
  };
}

async function compileErrors({ descriptor }) {
  const { messages } = await descriptor.compute.module.getCompilationInfo();
  return messages.filter(({ type }) => type === "error").map(({ lineNum, message }) => `line ${lineNum}: ${message}`).join("\n");
}

// The page's own errors go where they would without us. These calls are made again, inside a scope of our own.
async function refusalOf(call, pipeline, device) {
  const errorOf = (work) => asOwnCalls(() => (device.pushErrorScope("validation"), work(), device.popErrorScope())).then((error) => error?.message, () => {});
  const encode = () => {
    const encoder = device.createCommandEncoder();
    encodeDispatch(encoder, call);
    encoder.finish();
  };
  return (await compileErrors(pipeline)) || (await errorOf(() => device.createComputePipeline(pipeline.descriptor))) || errorOf(encode);
}

// Returns the fields that a dispatch takes from its device.
function greetDevice(device) {
  if (!gpuDevices.has(device)) {
    const { vendor, architecture, description, subgroupMinSize } = device.adapterInfo ?? {};
    gpuDevices.set(device, { subgroup_size: subgroupMinSize });
    write({ type: "device", renderer: `${[vendor, architecture, description].filter(Boolean).join(" ") || "a GPU"} on WebGPU` });
    listen(device, "uncapturederror", ({ error: { message } }) => AFTERMATH.test(message) || complain(`WebGPU reported: ${message.split("\n")[0]}`));
    device.lost.then(({ reason, message }) => reason !== "destroyed" && abandon(`The page lost its WebGPU device, so the rest is missing. ${message}`));
  }
  return gpuDevices.get(device);
}

gpuHook("GPUDevice", "destroy", (proceed) => void (gpuWork.size ? settleGpu().then(() => proceed()) : proceed()));
gpuAfter("GPUCommandEncoder", "beginRenderPass", () => omit("a WebGPU render pass."));
finishers.push(settleGpu);
