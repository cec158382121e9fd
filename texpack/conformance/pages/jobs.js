// Runs draws with the commands of the browser back end's page, and stops where the device gives no answer.

// The page cannot go on. What it had finished still counts.
class Stopped extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

const texelsOf = ({ size }) => size[0] * size[1] * size[2];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function requireContext(context) {
  if (context.isContextLost()) throw new Stopped("context_lost", "the WebGL context was lost");
}

// Reading texels would freeze the page for as long as a shader runs, so a fence is polled first.
// A pause counts for a second at most, since the phone may have slept through it.
async function waitForDraws(seconds) {
  const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
  gl.flush();
  for (let waited = 0; ; ) {
    const start = performance.now();
    await pause(Math.min(waited / 10, 100));
    requireContext(gl);
    if (gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.SIGNALED) return gl.deleteSync(fence);
    waited += Math.min(performance.now() - start, 1000);
    if (waited > 1000 * seconds) throw new Stopped("timeout", `the shader did not end within ${seconds} s`);
  }
}

// Each job has textures with their data, and a drawing into the last of them. Gives its words, or an error.
async function runJobs(jobs, seconds) {
  const draws = [], reads = [], releases = [], chunks = [], context = gl;
  let numbers = 1 << 20, length = 0;
  for (const { textures, drawing } of jobs) {
    const made = textures.map(([form, data]) => {
      const bytes = data ? Math.ceil(data.byteLength / 4) * 4 : 0;
      if (data) chunks.push([new Uint8Array(data.buffer), length]);
      length += bytes;
      draws.push({ name: "create", texture: numbers, ...form, bytes, answerBytes: 0 });
      releases.push({ name: "release", number: numbers, bytes: 0, answerBytes: 0 });
      return numbers++;
    });
    const samplers = Object.fromEntries(drawing.samplers.map((name, n) => [name, made[n]]));
    draws.push({ ...drawing, name: "draw", samplers, target: made.at(-1), bytes: 0, answerBytes: 0 });
    reads.push({ name: "read", texture: made.at(-1), bytes: 0, answerBytes: 16 * texelsOf(textures.at(-1)[0]) });
  }
  const data = new Uint8Array(length);
  for (const [chunk, start] of chunks) data.set(chunk, start);

  runCommands(draws, data.buffer, 0, false);
  await waitForDraws(seconds);
  if (takeError()) runCommands(draws, data.buffer, 0, true); // to learn which draw it was
  requireContext(context);
  const reply = runBatch([...reads, ...releases], data.buffer, 0).buffer;
  requireContext(context);

  let start = 4 + new DataView(reply).getUint32(0, true);
  const { answers } = JSON.parse(new TextDecoder().decode(reply.slice(4, start)));
  return jobs.map(({ textures }, n) => {
    const [form] = textures.at(-1), words = new Uint32Array(reply.slice(start, (start += 16 * texelsOf(form))));
    return answers[n] ? new Error(answers[n].problem) : words.filter((_, slot) => slot % 4 < form.lanes);
  });
}
