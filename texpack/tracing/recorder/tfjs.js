// Adds each TensorFlow.js kernel's name and tensors, and what the engine's CPU back end makes of those inputs.

const TFJS_DENSE = 0;
const TFJS_TYPES = { float32: Float32Array, int32: Int32Array, bool: Uint8Array };
const TFJS_RANDOM = ["Multinomial"];

// The engine is made before any global names it, and a module build has no global at all.
function whenSet(owner, name, react) {
  if (owner[name]) return react(owner[name]);
  let kept;
  Object.defineProperty(owner, name, {
    configurable: true,
    get: () => kept,
    set(value) {
      kept = value;
      if (value) react(value);
    },
  });
}

whenSet(globalThis, "_tfengine", (engine) => {
  const backends = new WeakSet();
  let cpu, isReferring = false;

  // Every version runs every op through here, though before 3.0 most do not pass runKernel.
  after(engine, "runKernelFunc", () => {
    if (!engine.backendInstance?.texData && !isOnWebgpu(engine.backendInstance)) omit(`what TensorFlow.js computed on its ${engine.backendName} back end.`);
  });

  hook(engine, "runKernel", (proceed, [op, given, attributes]) => {
    const backend = recording.isOn && !current.op && !isReferring && engine.backend;
    if (!backend?.texData && !isOnWebgpu(backend)) return proceed();
    const [hookBackend, describe] = backend.texData ? [hookWebgl, describeTexture] : [hookWebgpu, describeBuffer];
    if (!backends.has(backend)) hookBackend(backend), backends.add(backend);
    const names = Object.keys(given).filter((name) => given[name]), describeInputs = () => names.map((name) => describe(backend, given[name]));
    return asOp(op, (id) => {
      if (!backend.texData) beginOp(id);
      const before = guarded(describeInputs), result = proceed();
      guarded(() => {
        const name = engine.state.scopeStack.findLast((scope) => !/__op$|^unnamed scope$/.test(scope.name))?.name ?? ""; // of a tf.tidy
        const kept = Object.fromEntries(Object.entries(attributes ?? {}).map(([name, each]) => [name, Array.isArray(each) ? [...each] : each]));
        const drawn = op === "FromPixels" && !backend.texData && drawnPixels(given.pixels, result.shape);
        const seen = [before, describeInputs(), [result].flat().map((each) => describe(backend, each))];
        const writeOp = ([before, uploaded, outputs]) => {
          // The op is judged on what it read on the GPU, and the upload on its own.
          const inputs = before.map((then, n) => {
            const now = uploaded[n], isUpload = isOnCpu(then) && now && !isOnCpu(now);
            return [names[n], isUpload ? { ...now, fields: { ...now.fields, given: then.fields } } : then];
          });
          const fields = Object.fromEntries(inputs.map(([name, each]) => [name, each?.fields ?? null]));
          write({ type: "op", id, engine: "tfjs", op, name, inputs: fields, outputs: outputs.map((each) => each?.fields ?? null) });
          if (drawn && outputs[0]?.values().every((value, n) => value === drawn[n])) return write({ type: "reference", op: id, outputs: [outputs[0].fields] });
          const bytes = inputs.reduce((sum, [, each]) => sum + 4 * sizeOf(each?.fields.shape ?? []), 0);
          defer(bytes, () => write({ type: "reference", op: id, ...refer(op, inputs, Array.isArray(given), kept) }));
        };
        if (backend.texData) writeOp(seen);
        else Promise.all(seen.map((each) => Promise.all(each))).then(writeOp).catch((error) => abandon(`The recorder failed: ${error.stack}`));
      });
      return result;
    });
  });

  function refer(op, inputs, isList, attrs) {
    const kernel = globalThis._tfGlobals?.get("kernelRegistry")?.get(`cpu_${op}`);
    if (!engine.registryFactory.cpu) return { problem: "the page lacks TensorFlow.js's CPU back end" };
    if (!kernel || TFJS_RANDOM.includes(op)) return { problem: "it has no CPU reference" };
    if (inputs.some(([, each]) => !each)) return { problem: "an input could not be recorded" };
    cpu ??= engine.registryFactory.cpu.factory();
    isReferring = true;
    try {
      const made = inputs.map(([name, { fields, values }]) => [name, cpu.makeTensorInfo(fields.shape, fields.dtype, values())]);
      const results = [kernel.kernelFunc({ inputs: isList ? made.map(([, each]) => each) : Object.fromEntries(made), attrs, backend: cpu })].flat();
      if (results.some(({ dtype }) => !TFJS_TYPES[dtype])) return { problem: "its result is not of real numbers" };
      return { outputs: results.map(({ dataId, shape, dtype }) => onCpu(cpu.data.get(dataId).values, shape, dtype).fields) };
    } catch (error) {
      return { problem: `the CPU back end refused it: ${error.message}` };
    } finally {
      isReferring = false;
    }
  }
});

// As a 2D canvas has them. Browsers convert a video's colours in several ways, so only a match counts.
function drawnPixels(source, [height, width, channels]) {
  const canvas = new OffscreenCanvas(width, height).getContext("2d");
  if (!source.data) canvas.drawImage(source, 0, 0, width, height);
  return (source.data ?? canvas.getImageData(0, 0, width, height).data).filter((_, n) => n % 4 < channels);
}

const isOnWebgpu = (backend) => Boolean(backend?.tensorMap && backend.ensureCommandEncoderReady);
const isOnCpu = (described) => Boolean(described?.fields.blob);

function describeValues({ values }, shape, dtype) {
  if (!values && sizeOf(shape)) return null;
  const { fields, copy } = onCpu(values ?? [], shape, dtype);
  return { fields, values: () => TFJS_TYPES[dtype].from(copy) };
}

function hookWebgpu(backend) {
  gpu.keepsBytes = true;
  finishers.unshift(() => !backend.disposed && backend.commandEncoder && (backend.endComputePassEncoder(), backend.submitQueue()));
  hook(backend, "runWebGPUProgram", (proceed, [program]) => asPass({ name: guarded(() => nameOfProgram(program)) }, proceed));
  for (const name of ["readSync", "read"]) {
    hook(backend, name, (proceed, [dataId]) => watchDownload(proceed, () => {
      const data = backend.tensorMap.get(dataId);
      return data.resource && !data.values && describeBuffer(backend, { ...data, dataId })?.then((seen) => seen?.values());
    }));
  }
}

// As describeTexture, but what is on the GPU comes as a promise.
function describeBuffer(backend, { dataId, shape, dtype }) {
  const data = TFJS_TYPES[dtype] && backend.tensorMap.has(dataId) && backend.tensorMap.get(dataId);
  if (!data) return null;
  if (!data.resource) return describeValues(data, shape, dtype);
  if (!(data.resource instanceof GPUBuffer)) return null;
  backend.ensureCommandEncoderReady();
  if (!encoders.has(backend.commandEncoder)) return null;
  // A cast that loses nothing only gives the same buffer another type.
  const [format, Stored] = data.dtype === "float32" ? ["float32", Float32Array] : ["int32", Int32Array], sizes = [...shape];
  return snapshotIn(backend.commandEncoder, rangeOf(data.resource)).then((seen) => seen?.bytes && {
    fields: { shape: sizes, dtype, format, contents: seen.fields },
    values: () => TFJS_TYPES[dtype].from(new Stored(seen.bytes).subarray(0, sizeOf(sizes))),
  });
}

const nameOfProgram = ({ constructor: { name } }) => (name.endsWith("Program") ? name : undefined); // A minified one is "e".

function hookWebgl(backend) {
  for (const name of ["readSync", "read"]) {
    hook(backend, name, (proceed, [dataId]) => watchDownload(proceed, () => {
      const data = backend.texData.get(dataId);
      return data.texture && !data.values && describeTexture(backend, { ...data, dataId })?.values();
    }));
  }
  hook(backend, "runWebGLProgram", (proceed, [program]) => asPass(guarded(() => {
    const layout = program.outPackingScheme === TFJS_DENSE ? "tfjs_dense" : program.packedOutput ? "tfjs_packed" : "tfjs_unpacked";
    return { name: nameOfProgram(program), tensor: { layout, shape: [...program.outputShape] } };
  }), proceed));
}

// `fields` go into the recording, and `values()` are the elements in order. Null if it cannot be recorded.
function describeTexture(backend, { dataId, shape, dtype }) {
  const data = TFJS_TYPES[dtype] && backend.texData.has(dataId) && backend.texData.get(dataId);
  if (!data) return null;
  if (!data.texture) return describeValues(data, shape, dtype);
  const seen = snapshot(data.texture.texture ?? data.texture);
  if (!seen || seen.fields.format === "unorm8") return null;
  const { isPacked } = data, { texels, fields: { lanes } } = seen, offset = data.slice?.flatOffset ?? 0, size = sizeOf(shape);
  const stored = isPacked ? [...data.shape] : offset ? [offset + size] : [...shape];
  const tensor = { layout: isPacked ? "tfjs_packed" : "tfjs_unpacked", shape: stored };
  const [rows, columns] = [1, 1, ...stored].slice(-2), [blockRows, blockColumns] = [(rows + 1) >> 1, (columns + 1) >> 1];

  function values() {
    const found = new TFJS_TYPES[dtype](size);
    for (let n = 0; n < size; n++) {
      const column = n % columns, line = (n - column) / columns, row = line % rows, batch = (line - row) / rows;
      const block = (batch * blockRows + (row >> 1)) * blockColumns + (column >> 1);
      const value = texels[isPacked ? 4 * block + 2 * (row & 1) + (column & 1) : lanes * (offset + n)];
      found[n] = dtype === "float32" ? value : Math.round(value);
    }
    return found;
  }
  return { fields: { shape: [...shape], dtype, offset, texture: { ...seen.fields, tensor } }, values };
}
