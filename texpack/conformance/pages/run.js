// Runs the suite's cases, or one kernel, with the commands of the browser back end's page.

const BATCH = 50, MAX_LISTED = 20, MAX_KEPT = 50, POISON = 0x6b, DIRT = 0x5d5d5d5d;
const byId = (id) => document.getElementById(id);
const fromBase64 = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const toBase64 = (array) => btoa(Array.from(new Uint8Array(array.buffer), (byte) => String.fromCharCode(byte)).join(""));
const texelsOf = ({ size }) => size[0] * size[1] * size[2];

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});
const crc32 = (array) => ~new Uint8Array(array.buffer).reduce((crc, byte) => CRC_TABLE[(crc ^ byte) & 255] ^ (crc >>> 8), -1) >>> 0;

// Each job has textures with their data, and a drawing into the last of them. Gives its words, or an error.
function runJobs(jobs) {
  const commands = [], chunks = [];
  let numbers = 1 << 20, length = 0;
  for (const { textures, drawing } of jobs) {
    const made = textures.map(([form, data]) => {
      const bytes = data ? Math.ceil(data.byteLength / 4) * 4 : 0;
      if (data) chunks.push([new Uint8Array(data.buffer), length]);
      length += bytes;
      commands.push({ name: "create", texture: numbers, ...form, bytes, answerBytes: 0 });
      return numbers++;
    });
    const samplers = Object.fromEntries(drawing.samplers.map((name, n) => [name, made[n]]));
    commands.push({ ...drawing, name: "draw", samplers, target: made.at(-1), bytes: 0, answerBytes: 0 });
    commands.push({ name: "read", texture: made.at(-1), bytes: 0, answerBytes: 16 * texelsOf(textures.at(-1)[0]) });
    for (const number of made) commands.push({ name: "release", number, bytes: 0, answerBytes: 0 });
  }
  const data = new Uint8Array(length);
  for (const [chunk, start] of chunks) data.set(chunk, start);
  const reply = runBatch(commands, data.buffer, 0).buffer;
  let start = 4 + new DataView(reply).getUint32(0, true);
  const answers = JSON.parse(new TextDecoder().decode(reply.slice(4, start))).answers.filter((_, n) => commands[n].name === "read");
  return jobs.map(({ textures }, n) => {
    const [form] = textures.at(-1), words = new Uint32Array(reply.slice(start, (start += 16 * texelsOf(form))));
    return answers[n] ? new Error(answers[n].problem) : words.filter((_, slot) => slot % 4 < form.lanes);
  });
}

function gather([program, digits, frame], source, data, target) {
  const rows = Array.from({ length: target.size[2] }, (_, layer) => layer * target.size[1]);
  const uniforms = { digits: ["uvec4", digits], frame: ["uvec4", frame] };
  return { textures: [[source, data], [target]], drawing: { program, samplers: ["source"], uniforms, byLayer: { first_row: ["uint", rows] }, poison: POISON } };
}

const formOf = ([kind, lanes, ...size]) => ({ kind, lanes, size, type: "f4" });

function fits({ kind, size }, [side, layers, side3d]) {
  return kind === "3d" ? Math.max(...size) <= side3d : Math.max(size[0], size[1]) <= side && size[2] <= layers;
}

// Packing must give the reference's checksum. Unpacking starts from those texels, with dirt where they are zero.
function runCases(cases, result) {
  const held = cases.filter((each) => fits(formOf(each.packed), result.limits));
  result.skipped += cases.length - held.length;
  const plains = held.map(({ size, values, plain }) => {
    const words = new Uint32Array(4 * texelsOf(formOf(plain)));
    words.set(new Uint32Array((values ? fromBase64(values) : Float32Array.from({ length: size }, (_, n) => n + 1)).buffer));
    return words;
  });
  const packed = runJobs(held.map((each, n) => gather(each.pack, formOf(each.plain), plains[n], formOf(each.packed))));
  const sound = held.map((each, n) => n).filter((n) => !(packed[n] instanceof Error) && crc32(packed[n]) === held[n].crc);
  const soiled = (n) => (held[n].values ? packed[n] : packed[n].map((word) => word || DIRT));
  const unpacked = runJobs(sound.map((n) => gather(held[n].unpack, formOf(held[n].packed), soiled(n), formOf(held[n].plain))));
  held.forEach(({ name, size }, n) => {
    const got = unpacked[sound.indexOf(n)];
    if (!got) fail(result, name, "pack", packed[n]);
    else if (got instanceof Error || got.some((word, slot) => slot < size && word !== plains[n][slot])) fail(result, name, "unpack", got);
    else result.passed++;
  });
}

function fail(result, name, stage, got) {
  const told = got instanceof Error ? { error: got.message } : result.failed < MAX_KEPT ? { got: toBase64(got) } : {};
  result.failures.push({ name, stage, ...told });
  if (result.failed++ < MAX_LISTED) byId("failures").append(Object.assign(document.createElement("li"), { textContent: `${name}: ${told.error ?? `${stage} is wrong`}` }));
}

function runKernel(runs, result) {
  for (const { output, textures, drawing, wanted, slack } of runs) {
    const [got] = runJobs([{ textures: textures.map(([form, data]) => [form, fromBase64(data)]), drawing }]);
    const [right, allowed] = [wanted, slack].map((text) => new Float64Array(fromBase64(text).buffer));
    const View = { f: Float32Array, i: Int32Array, u: Uint32Array }[textures.at(-1)[0].type[0]];
    const isRight = (value, n) => allowed[n] === Infinity || Object.is(value, right[n]) || Math.abs(value - right[n]) <= allowed[n];
    if (got instanceof Error || !new View(got.buffer).every(isRight)) return fail(result, output, "the kernel", got);
  }
  result.passed++;
}

// A driver may report more precision than it computes with, or less.
function measurePrecision(probe) {
  const fine = Float32Array.from({ length: 24 }, (_, n) => 1 + 2 ** -(n + 1)), form = formOf(["2d", 4, 6, 1, 1]);
  const drawing = (program) => ({ program, samplers: ["a"], uniforms: { one: ["float", [0x3f800000]] }, byLayer: {} });
  const found = runJobs(Object.values(probe).map((program) => ({ textures: [[form, fine], [form]], drawing: drawing(program) })));
  const bitsOf = (got) => (got instanceof Error ? null : 1 + new Float32Array(got.buffer).filter((value, n) => n < 23 && value === fine[n]).length);
  return Object.fromEntries(Object.keys(probe).map((name, n) => [name, bitsOf(found[n])]));
}

function showDevice({ renderer, version, limits, precision }) {
  const facts = {
    GPU: renderer,
    Version: version,
    Limits: `${limits[0]} texels a side, ${limits[1]} layers, ${limits[2]} a side in 3D`,
    "Measured precision": Object.entries(precision).map(([name, bits]) => `${name}: ${bits ?? "unknown"} bits`).join(", "),
  };
  for (const [tag, text] of Object.entries(facts).flatMap(([name, fact]) => [["dt", name], ["dd", fact]])) {
    byId("device").append(Object.assign(document.createElement(tag), { textContent: text }));
  }
}

const say = (text) => (document.title = byId("verdict").textContent = `texpack: ${text}`);

async function main() {
  const packed = new Blob([fromBase64(byId("payload").textContent)]).stream();
  const payload = await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
  if (!openContext()) throw new Error("this browser has no WebGL2");
  const device = describe();
  if (!device.drawsFloats) throw new Error("this browser cannot draw into float32 textures");
  payload.programs.forEach(([vertex, fragment], program) => COMMANDS.define({ program, vertex, fragment }));
  const result = { ...payload.result, ...device, precision: measurePrecision(payload.probe), passed: 0, failed: 0, skipped: 0, failures: [] };
  showDevice(result);
  if (payload.runs) runKernel(payload.runs, result);
  for (let done = 0; done < (payload.cases?.length ?? 0); done += BATCH) {
    say(`running, ${done} of ${payload.cases.length}`);
    byId("progress").value = done / payload.cases.length;
    await new Promise((resolve) => setTimeout(resolve));
    runCases(payload.cases.slice(done, done + BATCH), result);
  }
  byId("progress").value = 1;
  byId("download").href = URL.createObjectURL(new Blob([JSON.stringify(result)], { type: "application/json" }));
  say(`${result.skipped ? `${result.skipped} skipped, ` : ""}${result.passed} passed, ${result.failed} failed`);
}

main().catch((error) => say(`could not run: ${error.message}`));
