// Makes the records of a recording. docs/reference/traces.md has the format.

const MAX_BYTES = 2 ** 30, MAX_DRAWS = 20000, MAX_DEFERRED_BYTES = 256 << 20, MAX_BLOB_BYTES = 256 << 20;

const settings = { url: null, quietSeconds: null, isHeadless: false, ...globalThis.texpackSettings };
const isWorker = typeof document === "undefined";
const scope = Math.random().toString(36).slice(2, 10); // Each load, frame and worker numbers its own records.
const realFetch = fetch.bind(globalThis), realTimeout = setTimeout.bind(globalThis), realListen = EventTarget.prototype.addEventListener;
const listen = (target, ...rest) => realListen.call(target, ...rest);

const recording = {
  isOn: true, count: 0, ops: 0, draws: 0, bytes: 0, hasProblem: false,
  idleMs: 0, // since the page last did anything
  staleMs: 0, // since it last computed anything new
  parts: [], // not yet handed on
  blobs: new Set(), told: new Set(), deferred: [], deferredBytes: 0,
};
const current = { op: null, passes: [] }; // Adapters say here what is being drawn.
const finishers = []; // Each writes what it still holds, once the recording is over.
const newId = () => `${scope}.${recording.count++}`;

// How a worker or a frame hands its records up. The top page has none.
const toParent = (() => {
  if (isWorker) return ((post) => (message) => post({ texpack: message }))(postMessage.bind(globalThis));
  try {
    return parent === self ? undefined : parent.texpackAdopt?.(self);
  } catch {} // The parent is of another origin.
})();

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

function crc32(bytes, start = 0) {
  let crc = ~start;
  for (let n = 0; n < bytes.length; n++) crc = CRC_TABLE[(crc ^ bytes[n]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}

function write(fields, data = new Uint8Array()) {
  if (toParent) {
    recording.parts.push([fields, data]);
    return handUp();
  }
  const text = new TextEncoder().encode(JSON.stringify(fields));
  recording.parts.push(new Blob([Uint32Array.of(text.length, data.length, crc32(data, crc32(text))), text, data]));
  recording.bytes += text.length + data.length;
  recording.ops += fields.type === "op" || (fields.type === "draw" && !fields.op) || (fields.type === "dispatch" && !fields.is_in_op) ? 1 : 0;
  recording.draws += fields.type === "draw" || fields.type === "dispatch" ? 1 : 0;
  recording.hasProblem ||= fields.type === "problem" || fields.type === "omission";
  if (fields.type === "blob") recording.staleMs = 0;
  if (recording.bytes > MAX_BYTES) abandon("The recording passed 1 GiB, the limit, so the rest is missing.");
  if (recording.draws >= MAX_DRAWS) abandon(`The recording has ${MAX_DRAWS} draws or dispatches, the limit, so the rest is missing.`);
}

// An op goes up whole, since the recording may end at any message.
function handUp() {
  if (toParent && !current.op && recording.parts.length) toParent({ records: recording.parts.splice(0) });
}

// Equal contents are written once. An insecure origin has no crypto.subtle, so the hash is our own.
function writeBlob(array) {
  const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  const units = array.BYTES_PER_ELEMENT === 4 ? new Uint32Array(array.buffer, array.byteOffset, array.length) : bytes;
  let first = 1, second = 2;
  for (let n = 0; n < units.length; n++) {
    first = Math.imul(first ^ units[n], 0x9e3779b1);
    first ^= first >>> 15;
    second = Math.imul(second + units[n] + n, 0x85ebca6b);
    second ^= second >>> 13;
  }
  const id = `${bytes.length}:${first >>> 0}:${second >>> 0}`;
  if (!recording.blobs.has(id)) write({ type: "blob", id }, bytes);
  recording.blobs.add(id);
  return id;
}

// Engines round their buffers up, so the zeros at the end are left out. `array` holds bytes or words.
function writeContents(array) {
  const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  let end = array.length;
  while (end && !array[end - 1]) end--;
  const length = end * array.BYTES_PER_ELEMENT, words = new Uint32Array(Math.ceil(length / 4));
  new Uint8Array(words.buffer).set(bytes.subarray(0, length));
  return { blob: writeBlob(words), size: bytes.length };
}

// What WebGPU did is known only later, so this holds an op's place.
function beginOp(id = newId()) {
  write({ type: "begin", id });
  return id;
}

function tell(type, text, more) {
  if (!recording.isOn || recording.told.has(text)) return;
  recording.told.add(text);
  write({ type, text: text.slice(0, 2000), ...more });
}

const complain = (sentence) => tell("problem", sentence);
const omit = (what) => tell("omission", what);
const markActive = () => void (recording.idleMs = 0);

function abandon(problem) {
  if (!recording.isOn) return;
  recording.isOn = false;
  write({ type: "problem", text: problem });
}

// A fault of the recorder's must not reach the page.
function guarded(work) {
  try {
    return recording.isOn ? work() : undefined;
  } catch (error) {
    abandon(`The recorder failed: ${error.stack ?? error}`);
  }
}

// Every hook goes through here, so the real function keeps its name, its `this` and all its arguments.
// `around(proceed, given, self)` calls `proceed()` once, or `proceed(others)` to change the arguments.
function hooked(real, around) {
  return new Proxy(real, {
    apply: (_, self, given) => around((passed = given) => Reflect.apply(real, self, passed), given, self),
    construct: (_, given, made) => around((passed = given) => Reflect.construct(real, passed, made), given),
  });
}

function hook(owner, name, around) {
  if (typeof owner?.[name] === "function") owner[name] = hooked(owner[name], around);
}

// `react(self, given, result)` follows each call.
const following = (react) => (proceed, given, self) => {
  const result = proceed();
  guarded(() => react(self ?? globalThis, given, result));
  return result;
};
const after = (owner, name, react) => hook(owner, name, following(react));

function afterAccess(owner, name, side, react) {
  const real = owner && Object.getOwnPropertyDescriptor(owner, name);
  if (real?.[side] && real.configurable) Object.defineProperty(owner, name, { [side]: hooked(real[side], following(react)) });
}

// document.write on a loaded page erases the listeners of its window and document.
function keepListening(...what) {
  listen(...what);
  for (const name of ["open", "write", "writeln"]) after(globalThis.Document?.prototype, name, () => listen(...what));
}

// Slow work, such as a CPU reference, waits until the page has its result. A worker or a frame may be gone by then.
function defer(bytes, work) {
  recording.deferred.push({ bytes, work });
  recording.deferredBytes += bytes;
  if (toParent || recording.deferredBytes > MAX_DEFERRED_BYTES) catchUp();
}

function catchUp(milliseconds = Infinity) {
  const until = performance.now() + milliseconds;
  while (recording.deferred.length && performance.now() < until) {
    const { bytes, work } = recording.deferred.shift();
    recording.deferredBytes -= bytes;
    work();
  }
}
