// Follows the sessions of ONNX Runtime Web's WebAssembly builds, whose WebGPU is native or JSEP.
// Each session is made to save its optimised graph and to keep a profile, which tells the nodes of every run.

const ORT_OPTIONS = { profiling: 4, graphFile: 9 }; // the arguments of _OrtCreateSessionOptions
const ORT_GPU_BUFFER = 4, ORT_STRING = 8, STANDARD_OUTPUT = 1, STANDARD_ERROR = 2;
const ORT_BITS = { 1: 32, 2: 8, 3: 8, 4: 16, 5: 16, 6: 32, 7: 64, 9: 8, 10: 16, 11: 64, 12: 32, 13: 64 }; // by ONNX type
const ortBuilds = [];
const FROM_WASM = /wasm-function|wasm:\/\//;

// This is the first thing that the module sets, and it makes its memory in the same turn.
whenAnyGets("mountExternalData", (module) => {
  if (recordedMemories.starting) return; // Older builds keep a copy of the module.
  const build = { module, sessions: new Map(), files: new Map(), run: null, node: null, output: null, canRecord: false };
  ortBuilds.push(build);
  recordedMemories.starting = build;
  queueMicrotask(() => (recordedMemories.starting = null));
  after(module, "mountExternalData", (_, [name, data]) => build.files.set(name.replace(/^\.\//, ""), data));
  keepHooked(module, "jsepInit", following((_, [api, parts]) => api === "webgpu" && followJsep(build, parts[0])));
  keepHooked(module, "_OrtCreateSessionOptions", (proceed, given) => proceed(guarded(() => optionsFor(build, given))));
});

// A hook that outlasts assignments: older builds replace each function at its first call, and wrap what they find there.
function keepHooked(owner, name, around) {
  let kept, isInside = false;
  const once = (proceed, ...rest) => {
    if (isInside) return proceed();
    isInside = true;
    try {
      return around(proceed, ...rest);
    } finally {
      isInside = false;
    }
  };
  const set = (real) => (kept = real && hooked(real, once));
  set(owner[name]);
  Object.defineProperty(owner, name, { configurable: true, enumerable: true, get: () => kept, set });
}

// The builds have no files, so we take what they write. The imports' names are minified, and their code tells them.
function catchFiles(imports) {
  const table = Object.values(imports ?? {})[0] ?? {}, build = Object.values(table).map((each) => recordedMemories.builds.get(each)).find(Boolean);
  const named = (count, pattern) => Object.keys(table).filter((name) => table[name]?.length === count && pattern.test(String(table[name])));
  const [writers, closers] = build ? [named(4, /10===?\w/), named(1, /:52\}/)] : [[], []];
  if (writers.length !== 1 || closers.length !== 1) return;
  build.canRecord = true;
  hook(table, closers[0], (proceed) => (build.output ? 0 : proceed()));
  hook(table, writers[0], (proceed, [file, pieces, count, total]) => {
    const { output, module } = build;
    if (!output || file === STANDARD_ERROR || output.isProfile !== (file === STANDARD_OUTPUT)) return proceed();
    const chunks = Array.from({ length: count }, (_, n) => heapBytes(module, ...heapWords(module, pieces + 8 * n, 2)));
    output.chunks.push(...chunks);
    if (output.isPages) return proceed();
    module.setValue(total, chunks.reduce((sum, each) => sum + each.length, 0), "i32");
    return 0;
  });
}
for (const name of ["instantiate", "instantiateStreaming"]) hook(globalThis.WebAssembly, name, (proceed, given) => (guarded(() => catchFiles(given[1])), proceed()));

const heapView = (module, at, length) => (module.getValue(0, "i8"), module.HEAPU8.subarray(at >>> 0, (at >>> 0) + length)); // That renews the view.
const heapBytes = (...where) => heapView(...where).slice();
const heapWords = (module, at, count) => [...new Uint32Array(heapBytes(module, at, 4 * count).buffer)];

// A session with WebNN cannot save its graph, and would fail.
function optionsFor(build, given) {
  const options = [...given];
  if (!build.canRecord || recording.told.has(WEBNN)) return void omit("the nodes of an ONNX Runtime session, as texpack's hooks do not fit this build.");
  build.graphFile ??= followSessions(build);
  build.isPagesProfile = Boolean(options[ORT_OPTIONS.profiling]);
  options[ORT_OPTIONS.profiling] = 1;
  options[ORT_OPTIONS.graphFile] = build.graphFile;
  return options;
}

// Some calls return a promise, and others only if they have to wait.
const whenDone = (result, react) => (result?.then ? result.then((value) => (react(value), value), (error) => (react(), Promise.reject(error))) : (react(result), result));

// Returns the name of the graph's file. The module has wrapped its own functions by now.
function followSessions(build) {
  const { module, sessions } = build, tensors = new Map(), bindings = new Map();
  const follow = (name, react) => keepHooked(module, name, following(react));
  const names = (at, count) => heapWords(module, at, count).map((each) => module.UTF8ToString(each));

  keepHooked(module, "_OrtCreateSession", (proceed, [at, length, options]) => {
    const session = { id: newId(), isPagesProfile: build.isPagesProfile }, model = heapView(module, at, length), crc = crc32(model);
    const named = withNamedNodes(model), copy = named === model ? 0 : module._malloc(named.length);
    if (copy) heapView(module, copy, named.length).set(named);
    const output = (build.output = { isProfile: false, chunks: [] });
    build.run = { id: newId(), isPreparation: true };
    write({ type: "run", id: build.run.id, session: null });
    return whenDone(copy ? proceed([copy, named.length, options]) : proceed(), (handle) => {
      module._free(copy);
      build.run = build.output = null;
      guarded(() => {
        if (handle) sessions.set(handle, session);
        if (handle) write({ type: "session", id: session.id, crc, ...(output.chunks.length ? writeGraph(joined(output.chunks), build.files) : {}) });
      });
      build.files.clear();
    });
  });
  keepHooked(module, "_OrtReleaseSession", (proceed, [handle]) => (endProfile(build, handle), proceed()));
  keepHooked(module, "_OrtEndProfiling", (proceed, [handle]) => (sessions.has(handle) ? takeProfile(build, handle, proceed, true) : proceed()));

  follow("_OrtCreateTensor", (_, [type, at, length, dims, rank, place], handle) => {
    tensors.set(handle, { type, at, length, shape: heapWords(module, dims, rank), buffer: place === ORT_GPU_BUFFER && (module.webgpuGetBuffer ?? module.jsepGetBuffer)(at) });
  });
  follow("_OrtCreateBinding", (_, given, handle) => bindings.set(handle, { inputs: new Map(), outputs: new Map() }));
  follow("_OrtBindInput", (_, [handle, name, tensor]) => bindings.get(handle).inputs.set(module.UTF8ToString(name), tensors.get(tensor)));
  follow("_OrtBindOutput", (_, [handle, name, tensor, place]) => {
    bindings.get(handle).outputs.set(module.UTF8ToString(name), tensor ? !tensors.get(tensor).buffer : place !== ORT_GPU_BUFFER);
  });
  follow("_OrtClearBoundOutputs", (_, [handle]) => bindings.get(handle).outputs.clear());

  keepHooked(module, "_OrtRun", (proceed, [session, inputNames, inputs, count, outputNames, outputCount, outputs]) => {
    const given = () => names(inputNames, count).map((name, n) => [name, tensors.get(heapWords(module, inputs, count)[n])]);
    return asRun(build, session, proceed, given, () => names(outputNames, outputCount).map((name) => [name, true]), outputs);
  });
  keepHooked(module, "_OrtRunWithBinding", (proceed, [session, binding, , outputs]) => {
    return asRun(build, session, proceed, () => [...bindings.get(binding).inputs], () => [...bindings.get(binding).outputs], outputs);
  });
  const file = module._malloc(16);
  module.stringToUTF8("graph.onnx", file, 16);
  return file;
}

// `inputs()` gives names with tensors, and `outputs()` names with whether they come to the CPU.
function asRun(build, handle, proceed, inputs, outputs, results) {
  const { module } = build, session = build.sessions.get(handle);
  if (!recording.isOn) return proceed();
  if (!session) return omit("a run of an ONNX Runtime session that has no profile."), proceed();
  const run = (build.run = { id: newId(), ...Promise.withResolvers() }), wanted = guarded(outputs);
  guarded(() => {
    markActive();
    write({ type: "run", id: run.id, session: session.id });
    for (const [name, { type, shape, at, length, buffer }] of inputs()) {
      const told = (fields) => fields && write({ type: "feed", run: run.id, name, onnx_type: type, shape, ...fields });
      if (buffer) track(snapshotNow(buffer).then((seen) => told(seen?.fields)));
      else if (ORT_BITS[type]) told(writeContents(heapView(module, at, length)));
    }
  });
  return whenDone(proceed(), (status) => {
    build.run = null;
    if (status !== 0) complain("A run of ONNX Runtime failed.");
    else guarded(() => heapWords(module, results, wanted.length).forEach((tensor, n) => writeFetch(module, run, ...wanted[n], tensor)));
    if (!recording.isOn) endProfile(build, handle);
    run.resolve();
  });
}

function writeFetch(module, run, name, isOnCpu, tensor) {
  const at = module._malloc(16), hasFailed = module._OrtGetTensorData(tensor, at, at + 4, at + 8, at + 12), [type, data, dims, rank] = heapWords(module, at, 4);
  module._free(at);
  if (hasFailed) return;
  const shape = heapWords(module, dims, rank);
  module._OrtFree(dims);
  if (type === ORT_STRING) module._free(data);
  if (!ORT_BITS[type]) return;
  const told = (fields) => fields && write({ type: "fetch", run: run.id, name, onnx_type: type, shape, ...fields });
  if (isOnCpu) told(writeContents(heapView(module, data, (sizeOf(shape) * ORT_BITS[type]) / 8)));
  else if (sizeOf(shape)) track(snapshotNow((module.webgpuGetBuffer ?? module.jsepGetBuffer)(data)).then((seen) => told(seen?.fields)));
}

// A profile can be taken only once, so that waits for the end of the session or of the recording.
function takeProfile(build, handle, end, isPages) {
  const session = build.sessions.get(handle), before = build.output, { chunks } = (build.output = { isProfile: true, isPages: isPages && session.isPagesProfile, chunks: [] });
  build.sessions.delete(handle);
  const result = end();
  build.output = before;
  write({ type: "profile", session: session.id }, joined(chunks));
  return result;
}

function endProfile(build, handle) {
  const session = build.sessions.get(handle);
  if (!session) return;
  session.isPagesProfile = false;
  build.module._OrtFree(build.module._OrtEndProfiling(handle));
}

function endProfiles() {
  for (const build of ortBuilds) if (!build.run?.promise) for (const handle of [...build.sessions.keys()]) endProfile(build, handle);
}

finishers.unshift(async () => {
  await Promise.all(ortBuilds.map(({ run }) => run?.promise));
  endProfiles();
});

// JSEP dispatches at once, so its node is known. It replays a captured run by itself.
function followJsep(build, backend) {
  const as = (node) => (proceed, given) => {
    build.node = node(...given);
    try {
      return proceed();
    } finally {
      build.node = null;
    }
  };
  hook(backend, "computeKernel", as((id) => ({ name: backend.kernels.get(id)?.kernelName })));
  hook(backend, "replay", as(() => ({})));
}

// The page's own dispatches may come while a run waits, but not from inside WebAssembly.
ownerOfDispatch = () => {
  const build = ortBuilds.find(({ run }) => run);
  return build && (build.node || FROM_WASM.test(deepStack())) ? { run: build.run.id, node: build.node?.name } : null;
};

function deepStack() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 30;
  const { stack } = new Error();
  Error.stackTraceLimit = limit;
  return stack;
}
