// Snapshots of WebGPU buffers. They are copies in the page's own order of commands, and are read after its submit.
// A range is `{ buffer, offset, size }`. Its snapshot serves until something writes there, so a weight is read once.

const gpuBuffers = new WeakMap(); // `id`, `device`, and the snapshots that are `known` to be current
const encoders = new WeakMap(); // A command buffer has its encoder's entry.
const queues = new WeakMap(); // their devices
const gpuWork = new Set(); // promises of what is still to be read or written down
const gpu = { isOwnCall: false, keepsBytes: false };

function asOwnCalls(work) {
  const before = gpu.isOwnCall;
  gpu.isOwnCall = true;
  try {
    return work();
  } finally {
    gpu.isOwnCall = before;
  }
}

const gpuHook = (kind, name, around) => hook(globalThis[kind]?.prototype, name, (proceed, ...rest) => (gpu.isOwnCall ? proceed() : around(proceed, ...rest)));
const gpuAfter = (kind, name, react) => gpuHook(kind, name, following(react));

function track(promise) {
  const work = promise.catch((error) => abandon(`The recorder failed: ${error.stack ?? error}`)).then(() => gpuWork.delete(work));
  gpuWork.add(work);
}

async function settleGpu() {
  while (gpuWork.size) await Promise.all(gpuWork);
}

const rangeOf = (buffer, offset = 0, size = buffer.size - offset) => ({ buffer, offset: Number(offset), size: Number(size) });
const overlap = (a, b) => a.offset < b.offset + b.size && b.offset < a.offset + a.size;
const findSnapshot = (list, { offset, size }) => list.find((each) => each.offset === offset && each.size === size && !each.isLost);

// What one encoder has done to one buffer.
function useOf(encoder, buffer) {
  const { uses } = encoders.get(encoder);
  if (!uses.has(buffer)) uses.set(buffer, { known: [], writes: [] });
  return uses.get(buffer);
}

function noteWrite(encoder, range) {
  const use = useOf(encoder, range.buffer);
  use.known = use.known.filter((each) => !overlap(each, range));
  use.writes.push(range);
}

function forgetRange(range) {
  const entry = gpuBuffers.get(range.buffer);
  if (entry) entry.known = entry.known.filter((each) => !overlap(each, range));
}

// A promise of `{ fields, bytes }`, for what the range holds at this point of the encoder. Null if that is lost.
// What the encoder has not written may change until it is submitted, so that is copied only then.
function snapshotIn(encoder, range) {
  if (!gpuBuffers.has(range.buffer) || range.size > MAX_BLOB_BYTES) return Promise.resolve(null);
  const state = encoders.get(encoder), use = useOf(encoder, range.buffer);
  let snapshot = findSnapshot(use.known, range);
  if (!snapshot) {
    use.known.push((snapshot = { ...range, ...Promise.withResolvers() }));
    if (use.writes.some((each) => overlap(each, range))) state.staged.push(stage(encoder, state.device, snapshot));
    else state.atStart.push(snapshot);
  }
  return snapshot.promise;
}

function snapshotNow(buffer) {
  const device = gpuBuffers.get(buffer)?.device;
  if (!device) return Promise.resolve(null);
  const encoder = device.createCommandEncoder(), promise = snapshotIn(encoder, rangeOf(buffer));
  device.queue.submit([encoder.finish()]);
  return promise;
}

// A copy of what is not valid would spoil the page's commands, so it is left out.
function stage(encoder, device, snapshot) {
  const { buffer, offset } = snapshot, size = snapshot.size - (snapshot.size % 4);
  const isValid = buffer.mapState === "unmapped" && !gpuBuffers.get(buffer)?.isDestroyed && offset % 4 === 0 && offset + size <= buffer.size;
  return asOwnCalls(() => {
    const staging = isValid && device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    if (staging) encoder.copyBufferToBuffer(buffer, offset, staging, 0, size);
    return { snapshot, staging };
  });
}

// The copies that go before a command buffer. Afterwards its buffers hold what it left in them.
function openingOf(state, staged) {
  const encoder = state.device.createCommandEncoder();
  for (const snapshot of state.atStart) {
    const entry = gpuBuffers.get(snapshot.buffer), earlier = findSnapshot(entry.known, snapshot);
    if (earlier) snapshot.resolve(earlier.promise);
    else staged.push(stage(encoder, state.device, snapshot));
  }
  for (const [buffer, { known, writes }] of state.uses) {
    [...writes, ...known].forEach(forgetRange);
    gpuBuffers.get(buffer)?.known.push(...known);
  }
  staged.push(...state.staged);
  return encoder.finish();
}

// One invalid command drops the whole submit, and nothing throws. This copy shows whether it ran.
function canaryOf(device) {
  const source = device.createBuffer({ size: 4, usage: GPUBufferUsage.COPY_SRC, mappedAtCreation: true }), encoder = device.createCommandEncoder();
  new Uint32Array(source.getMappedRange()).fill(1);
  source.unmap();
  return { ...stage(encoder, device, rangeOf(source)), commands: encoder.finish() };
}

async function readStaging(staging, take) {
  if (!staging) return null;
  const isMapped = await staging.mapAsync(GPUMapMode.READ).then(() => true, () => false);
  const result = isMapped ? take(new Uint32Array(staging.getMappedRange())) : null;
  asOwnCalls(() => staging.destroy());
  return result;
}

async function readSubmit(canary, staged, states) {
  const hasRun = Boolean(await readStaging(canary.staging, ([word]) => word));
  await Promise.all(staged.map(async ({ snapshot, staging }) => {
    const seen = await readStaging(staging, (words) => hasRun && {
      fields: { buffer: `${gpuBuffers.get(snapshot.buffer).id}+${snapshot.offset}`, ...writeContents(words) },
      bytes: gpu.keepsBytes ? words.slice().buffer : null,
    });
    snapshot.isLost = !seen;
    snapshot.resolve(seen || null);
  }));
  for (const state of states) {
    if (!hasRun) for (const { known } of state.uses.values()) for (const each of known) each.isLost = true;
    for (const finish of state.whenRead) await finish(hasRun);
  }
}

gpuHook("GPUQueue", "submit", (proceed, [given], queue) => {
  const device = queues.get(queue), list = [...given], staged = [], states = list.map((each) => encoders.get(each));
  const commands = device && states.every(Boolean) && guarded(() => asOwnCalls(() => {
    for (const state of states) state.whenSubmitted.forEach((react) => react());
    return list.flatMap((each, n) => [openingOf(states[n], staged), each]);
  }));
  if (!commands || !(staged.length || states.some((state) => state.whenRead.length))) return proceed([list]);
  const canary = asOwnCalls(() => canaryOf(device));
  proceed([[...commands, canary.commands]]);
  track(readSubmit(canary, staged, states));
});

// Any buffer that a shader can use must allow copies. The page still sees its own usage.
gpuHook("GPUDevice", "createBuffer", (proceed, [descriptor], device) => {
  const { size, usage, label, mappedAtCreation } = descriptor ?? {}, { MAP_READ, MAP_WRITE, COPY_SRC } = GPUBufferUsage;
  if (!recording.isOn || !usage || usage & (MAP_READ | MAP_WRITE)) return proceed();
  const buffer = proceed([{ size, usage: usage | COPY_SRC, label, mappedAtCreation }]);
  gpuBuffers.set(buffer, { id: newId(), device, known: [] });
  return Object.defineProperty(buffer, "usage", { value: usage });
});
gpuAfter("GPUBuffer", "destroy", (buffer) => Object.assign(gpuBuffers.get(buffer) ?? {}, { isDestroyed: true, known: [] }));

gpuAfter("GPUDevice", "createCommandEncoder", (device, _, encoder) => {
  queues.set(device.queue, device);
  encoders.set(encoder, { device, uses: new Map(), atStart: [], staged: [], whenSubmitted: [], whenRead: [] });
});
gpuAfter("GPUCommandEncoder", "finish", (encoder, _, commands) => encoders.set(commands, encoders.get(encoder)));

gpuAfter("GPUQueue", "writeBuffer", (_, [buffer, offset, data, first = 0, count]) => {
  const unit = data.BYTES_PER_ELEMENT ?? 1;
  forgetRange(rangeOf(buffer, offset, count === undefined ? data.byteLength - unit * first : unit * count));
});
for (const [name, written] of Object.entries({
  copyBufferToBuffer: (_, second, ...rest) => (second instanceof GPUBuffer ? rangeOf(second) : rangeOf(...rest)),
  clearBuffer: rangeOf,
  copyTextureToBuffer: (_, { buffer }) => rangeOf(buffer),
  resolveQuerySet: (...given) => rangeOf(given[3]),
})) {
  gpuAfter("GPUCommandEncoder", name, (encoder, given) => encoders.has(encoder) && noteWrite(encoder, written(...given)));
}
