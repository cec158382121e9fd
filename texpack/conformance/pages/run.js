// Runs the suite's cases, or one kernel. However that ends, the page says how and offers the result.

const BATCH = 50, MAX_LISTED = 20, MAX_KEPT = 50, POISON = 0x6b, DIRT = 0x5d5d5d5d, FLOAT32_BITS = 24, FLOAT16_BITS = 11;
const byId = (id) => document.getElementById(id);
const append = (id, tag, textContent) => byId(id).append(Object.assign(document.createElement(tag), { textContent }));
const fromBase64 = (text) => {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = letters.charCodeAt(n);
  return bytes;
};
const toBase64 = (array) => btoa(Array.from(new Uint8Array(array.buffer), (byte) => String.fromCharCode(byte)).join(""));
const wordsOf = (text) => new Uint32Array(fromBase64(text).buffer);

const result = { ...JSON.parse(byId("heading").textContent), passed: 0, failed: 0, skipped: 0, failures: [], stopped: null };
let sawFloat16 = false;

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});
const crc32 = (array) => ~new Uint8Array(array.buffer).reduce((crc, byte) => CRC_TABLE[(crc ^ byte) & 255] ^ (crc >>> 8), -1) >>> 0;

function gather([program, digits, frame], source, data, target) {
  const rows = Array.from({ length: target.size[2] }, (_, layer) => layer * target.size[1]);
  const uniforms = { digits: ["uvec4", digits], frame: ["uvec4", frame] };
  return { textures: [[source, data], [target]], drawing: { program, samplers: ["source"], uniforms, byLayer: { first_row: ["uint", rows] }, poison: POISON } };
}

const formOf = ([kind, lanes, ...size]) => ({ kind, lanes, size, type: "f4" });

function fits({ kind, size }, [side, layers, side3d]) {
  return kind === "3d" ? Math.max(...size) <= side3d : Math.max(size[0], size[1]) <= side && size[2] <= layers;
}

// Whether values that counted up to `largest` came back with only float16's digits.
function areRoundedToFloat16(words, largest) {
  const found = new Float32Array(words.buffer).reduce((a, b) => Math.max(a, b));
  return Math.abs(found - largest) < largest / 1024 && words.every((word) => word % 2 ** (FLOAT32_BITS - FLOAT16_BITS) === 0);
}

// Packing must give the reference's checksum. Unpacking starts from those texels, with dirt where they are zero.
async function runCases(cases, seconds) {
  const held = cases.filter((each) => fits(formOf(each.packed), result.limits));
  const plains = held.map(({ size, values, plain }) => {
    const words = new Uint32Array(4 * texelsOf(formOf(plain)));
    words.set(values ? wordsOf(values) : new Uint32Array(Float32Array.from({ length: size }, (_, n) => n + 1 + result.fraction).buffer));
    return words;
  });
  const packed = await runJobs(held.map((each, n) => gather(each.pack, formOf(each.plain), plains[n], formOf(each.packed))), seconds);
  const sound = [];
  result.skipped += cases.length - held.length;
  held.forEach(({ name, size, values, crc }, n) => {
    if (packed[n] instanceof Error) return fail(name, "pack", packed[n]);
    if (crc32(packed[n]) === crc) return sound.push(n);
    sawFloat16 ||= !values && areRoundedToFloat16(packed[n], size + result.fraction);
    fail(name, "pack", packed[n]);
  });
  const soiled = (n) => (held[n].values ? packed[n] : packed[n].map((word) => word || DIRT));
  const unpacked = await runJobs(sound.map((n) => gather(held[n].unpack, formOf(held[n].packed), soiled(n), formOf(held[n].plain))), seconds);
  sound.forEach((n, place) => {
    const got = unpacked[place], { name, size } = held[n];
    if (got instanceof Error || got.some((word, slot) => slot < size && word !== plains[n][slot])) fail(name, "unpack", got);
    else result.passed++;
  });
}

async function runSuite({ cases, seconds }) {
  for (let done = 0; done < cases.length; done += BATCH) {
    say(`running, ${done} of ${cases.length}`);
    byId("progress").value = done / cases.length;
    await runCases(cases.slice(done, done + BATCH), seconds);
  }
}

// A kernel's texels are in result.outputs, so its failure has no `got`.
function fail(name, stage, got) {
  const told = got instanceof Error ? { error: got.message } : got && result.failed < MAX_KEPT ? { got: toBase64(got) } : {};
  result.failures.push({ name, stage, ...told });
  if (result.failed++ < MAX_LISTED) append("failures", "li", `${name}: ${told.error ?? `${stage} is wrong`}`);
}

// Numbers the words of each type in the order of their values, as ranges.py does.
const RANKS = { f: (word) => (word >>> 31 ? ~word : word | (1 << 31)) >>> 0, i: (word) => (word ^ (1 << 31)) >>> 0, u: (word) => word };

// The page knows no rule of judging. Python's judge has given it the words that each slot may hold.
function isAccepted(got, type, range) {
  const [lowest, highest, anyNaN] = [wordsOf(range.lowest), wordsOf(range.highest), fromBase64(range.any_nan)];
  const floats = new Float32Array(got.buffer), rank = RANKS[type[0]];
  return got.every((word, n) => (lowest[n] <= rank(word) && rank(word) <= highest[n]) || (anyNaN[n] && Number.isNaN(floats[n])));
}

function keepOutput(name, is_loop_probe, words, type, range) {
  const output = { name, is_loop_probe, got: toBase64(words) };
  if (!result.outputs.some((other) => other.name === name && other.got === output.got)) result.outputs.push(output);
  if (!result.failed && !isAccepted(words, type, range)) fail(name, "the kernel");
}

async function runKernel({ draws, contents, ranges, seconds }) {
  if (!draws.every(({ textures }) => textures.every(([form]) => fits(form, result.limits)))) return result.skipped++;
  say(`running the kernel, for up to ${seconds} s a draw`);
  await pause(50); // A busy GPU may not show that any more.
  result.outputs = [];
  for (const { output: name, is_loop_probe, textures, drawing } of draws) {
    const [got] = await runJobs([{ textures: textures.map(([form, number]) => [form, fromBase64(contents[number])]), drawing }], seconds);
    if (got instanceof Error) {
      if (!result.failed) fail(name, "the kernel", got);
      continue; // The loop probe may still tell why.
    }
    keepOutput(name, is_loop_probe, got, textures.at(-1)[0].type, ranges[name]);
  }
  if (!result.failed) result.passed++;
}

// A driver may report more precision than it computes with, or less.
async function measurePrecision({ probe, seconds }) {
  const fine = Float32Array.from({ length: 24 }, (_, n) => 1 + 2 ** -(n + 1)), form = formOf(["2d", 4, 6, 1, 1]);
  const drawing = (program) => ({ program, samplers: ["a"], uniforms: { one: ["float", [0x3f800000]] }, byLayer: {} });
  const found = await runJobs(Object.values(probe).map((program) => ({ textures: [[form, fine], [form]], drawing: drawing(program) })), seconds);
  const bitsOf = (got) => {
    if (got instanceof Error) throw new Error(`the precision could not be measured. ${got.message}`);
    const values = new Float32Array(got.buffer); // A fault that moves them is no loss of precision.
    return 1 + fine.findIndex((value, n) => n === 23 || !values.includes(value));
  };
  return Object.fromEntries(Object.keys(probe).map((name, n) => [name, bitsOf(found[n])]));
}

function show(name, fact) {
  append("device", "dt", name);
  append("device", "dd", fact);
}

function say(text, status = "") {
  document.title = byId("verdict").textContent = `texpack: ${text}`;
  byId("verdict").className = `status ${status}`;
}

async function run() {
  say("starting");
  if (!window.DecompressionStream) throw new Stopped("unsupported", "this browser has no DecompressionStream");
  const packed = new Blob([fromBase64(byId("payload").textContent)]).stream();
  const payload = await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
  Object.assign(result, payload.result);
  if (payload.dispatches) return runDispatches(payload);
  if (!openContext()) throw new Stopped("unsupported", "this browser gives no WebGL2 context");
  try {
    Object.assign(result, describe());
  } finally {
    requireContext(gl); // A lost context answers null to everything.
  }
  const [side, layers, side3d] = result.limits;
  show("GPU", result.renderer);
  show("Version", result.version);
  show("Limits", `${side} texels a side, ${layers} layers, ${side3d} a side in 3D`);
  if (!result.drawsFloats) throw new Stopped("unsupported", "this browser cannot draw into float32 textures");
  payload.programs.forEach(([vertex, fragment], program) => COMMANDS.define({ program, vertex, fragment }));
  result.precision = await measurePrecision(payload);
  const inWords = ([name, bits]) => `${name}: ${bits} bits${bits === FLOAT16_BITS ? " (float16)" : ""}`;
  show("Measured precision", Object.entries(result.precision).map(inWords).join(", "));
  await (payload.cases ? runSuite : runKernel)(payload);
  if (result.skipped === result.planned) throw new Stopped("unsupported", "every case was skipped, as this device's textures are too small");
}

// What is wrong with the device's floats. That fails the suite, while a kernel answers only for its own texels.
function lossOfPrecision() {
  const bits = result.precision?.highp;
  if (result.failure) return null;
  if (sawFloat16 || bits === FLOAT16_BITS) return "this device computes or reads back in float16";
  return bits < FLOAT32_BITS && !result.failed ? `this device keeps ${bits} of float32's ${FLOAT32_BITS} bits` : null;
}

function finish() {
  const { passed, failed, skipped, planned, stopped } = result, loss = lossOfPrecision();
  const problems = [stopped?.message, loss].filter(Boolean).join(", and ");
  const tally = `${passed} right, ${failed} wrong and ${skipped} skipped, of ${planned}`;
  Object.assign(byId("download"), { href: URL.createObjectURL(new Blob([JSON.stringify(result)], { type: "application/json" })), hidden: false });
  if (!stopped) byId("progress").value = 1;
  if (stopped) say(`could not ${passed + failed ? "finish" : "run"}: ${problems} (${tally})`, failed || loss ? "wrong" : "unsure");
  else if (loss) say(`failed: ${loss} (${tally})`, "wrong");
  else say(`${skipped ? `${skipped} skipped, ` : ""}${passed} passed, ${failed} failed`, failed ? "wrong" : "right");
}

run().catch(({ kind = "error", message }) => (result.stopped = { kind, message })).then(finish);
