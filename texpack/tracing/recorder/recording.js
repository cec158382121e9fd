// Writes the records of a recording, and ends it when the page goes quiet. docs/guides/tracing.md has the format.

const FORMAT = "texpack trace 1\n";
const TICK_MS = 100, SETTLE_MS = 500, FIRST_DRAW_MS = 10000;
const BATCH_BYTES = 16 << 20, MAX_BYTES = 2 ** 31, MAX_DRAWS = 20000, MAX_WAITING_BYTES = 256 << 20;

const settings = { url: null, quietSeconds: 2, seconds: null, ...globalThis.texpackSettings };
const isWorker = typeof document === "undefined";
const scope = Math.random().toString(36).slice(2, 8); // Workers number their records too.
const relay = settings.url && new BroadcastChannel("texpack"); // Only the page writes.
const realFetch = fetch.bind(globalThis), realTimeout = setTimeout.bind(globalThis);

const recording = {
  isOn: true, count: 0, draws: 0, bytes: 0, idleMs: 0, fetches: 0, hasFailed: false, hasLoaded: false, lastTimer: 0,
  parts: [FORMAT], busyWorkers: new Set(), blobs: new Set(), waiting: [], waitingBytes: 0,
};
const newId = () => `${scope}.${recording.count++}`;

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
  if (isWorker) return relay?.postMessage({ fields, data });
  const text = new TextEncoder().encode(JSON.stringify(fields));
  recording.parts.push(new Blob([Uint32Array.of(text.length, data.length, crc32(data, crc32(text))), text, data]));
  recording.bytes += text.length + data.length;
  recording.draws += fields.type === "draw" ? 1 : 0;
  recording.idleMs = 0;
  if (recording.bytes > MAX_BYTES / 2) stop("The recording passed 1 GiB, the limit, so the rest is missing.");
  if (recording.draws >= MAX_DRAWS) stop(`The recording has ${MAX_DRAWS} draws, the limit, so the rest is missing.`);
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

function complain(text) {
  if (!recording.isOn) return;
  recording.hasFailed = true;
  write({ type: "problem", text: String(text).slice(0, 2000) });
}

function omit(text) {
  if (recording.isOn) write({ type: "omission", text });
}

function stop(problem) {
  if (!recording.isOn) return;
  recording.isOn = false;
  write({ type: "problem", text: problem });
  relay?.postMessage({ stop: true });
}

// A fault of the recorder's must not reach the page.
function guarded(work) {
  try {
    return recording.isOn ? work() : undefined;
  } catch (error) {
    stop(`The recorder failed: ${error.stack ?? error}`);
  }
}

// Slow work, such as a CPU reference, waits until the page has its result.
function later(bytes, work) {
  recording.waiting.push(work);
  recording.waitingBytes += bytes;
  if (recording.waitingBytes > MAX_WAITING_BYTES) while (recording.waiting.length) recording.waiting.shift()();
  if (!recording.waiting.length) recording.waitingBytes = 0;
}

function markBusy() {
  recording.idleMs = 0;
  if (isWorker) relay?.postMessage({ scope, isBusy: (recording.isBusy = true) });
}

async function flush() {
  while (settings.url && recording.parts.length) {
    let bytes = 0, count = 0;
    while (count < recording.parts.length && bytes < BATCH_BYTES) bytes += recording.parts[count++].size ?? 0;
    const body = new Blob(recording.parts.splice(0, count));
    const response = await realFetch(`${settings.url}?${scope}`, { method: "POST", body });
    if (!response.ok) throw new Error(`texpack refused the recording: ${response.status}`);
  }
}

function hasEnded() {
  if (!recording.isOn) return !recording.busyWorkers.size;
  if (!recording.hasLoaded || recording.fetches || recording.busyWorkers.size) return false;
  if (recording.draws || recording.hasFailed) return recording.idleMs >= 1000 * settings.quietSeconds;
  return Boolean(settings.seconds) && recording.idleMs >= Math.min(FIRST_DRAW_MS, 1000 * settings.seconds);
}

// Time counts in ticks, so a page that is busy computing is not quiet.
async function watch() {
  const start = performance.now();
  while (isWorker || recording.waiting.length || !hasEnded()) {
    await new Promise((resolve) => realTimeout(resolve, recording.waiting.length && recording.isSettled ? 0 : TICK_MS));
    recording.idleMs += TICK_MS;
    recording.isSettled = !recording.isOn || recording.idleMs >= SETTLE_MS;
    if (recording.isSettled && recording.waiting.length) {
      const until = performance.now() + TICK_MS;
      while (recording.waiting.length && performance.now() < until) recording.waiting.shift()();
      [recording.idleMs, recording.waitingBytes] = [SETTLE_MS, 0];
    } else if (recording.isSettled && recording.isBusy) {
      relay?.postMessage({ scope, isBusy: (recording.isBusy = false) });
    } else if (!isWorker && !recording.isSettled && settings.seconds && performance.now() - start > 1000 * settings.seconds) {
      stop(`The page did not go quiet within ${settings.seconds} s.`);
    }
    if (!isWorker) await flush();
  }
  if (globalThis.frames.length) omit("what the page's frames drew.");
  if (recording.lastTimer > performance.now()) omit("what a timer that was still set may draw. --quiet waits longer.");
  recording.isOn = false;
  write({ type: "end" });
  await flush();
  if (!settings.url) offerDownload();
}

function offerDownload() {
  const link = Object.assign(document.createElement("a"), { id: "texpack-download", download: "run.trace" });
  link.href = URL.createObjectURL(new Blob(recording.parts));
  link.textContent = `Download the texpack recording (${recording.draws} draws)`;
  link.style.cssText = "position: fixed; top: 0; right: 0; z-index: 2147483647; padding: 1em; background: #fff; color: #00e";
  document.documentElement.append(link);
}

relay && (relay.onmessage = ({ data: message }) => {
  if (message.stop) recording.isOn = false;
  else if (isWorker) return;
  else if (message.fields) write(message.fields, message.data);
  else recording.busyWorkers[message.isBusy ? "add" : "delete"](message.scope);
  recording.hasFailed ||= message.fields?.type === "problem";
});
watch();
