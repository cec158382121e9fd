// The browser's half of backend.py. It asks the server for a batch of commands, runs them and sends the answers.

const TYPES = {
  f4: ["32F", "FLOAT", Float32Array],
  f2: ["16F", "HALF_FLOAT", Uint16Array],
  f1: ["8", "UNSIGNED_BYTE", Uint8Array],
  i4: ["32I", "INT", Int32Array],
  i2: ["16I", "SHORT", Int16Array],
  i1: ["8I", "BYTE", Int8Array],
  u4: ["32UI", "UNSIGNED_INT", Uint32Array],
  u2: ["16UI", "UNSIGNED_SHORT", Uint16Array],
  u1: ["8UI", "UNSIGNED_BYTE", Uint8Array],
};
const TARGETS = { "2d": "TEXTURE_2D", array: "TEXTURE_2D_ARRAY", "3d": "TEXTURE_3D" };
const LOST = "The WebGL context was lost.";

class Unsupported extends Error {}
class Rejected extends Error {}

let gl, attached;
const shaders = new Map(); // the text of each program, which outlives a context
const programs = new Map();
const textures = new Map(); // A texture that could not be made or drawn is the error that says why.
const drawable = new Set();

async function serve() {
  fetch("alive").catch(() => {});
  let answer = encode(openContext() ? describe() : {});
  for (;;) {
    const response = await fetch("exchange", { method: "POST", body: answer });
    const message = await response.arrayBuffer();
    if (!response.ok || !message.byteLength) return;
    try {
      const end = 4 + new DataView(message).getUint32(0, true);
      answer = runBatch(JSON.parse(new TextDecoder().decode(message.slice(4, end))), message, end);
    } catch (error) {
      answer = encode({ failure: String(error.message) });
    }
  }
}

function encode(fields, dataBytes = 0) {
  const text = new TextEncoder().encode(JSON.stringify(fields));
  const message = new Uint8Array(4 + text.length + dataBytes);
  new DataView(message.buffer).setUint32(0, text.length, true);
  message.set(text, 4);
  return message;
}

function openContext() {
  gl = document.createElement("canvas").getContext("webgl2");
  if (!gl) return false;
  for (const kept of [programs, textures, drawable]) kept.clear();
  gl.getExtension("EXT_color_buffer_float");
  gl.disable(gl.DITHER);
  gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
  gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
  attached = 0;
  return true;
}

function describe() {
  const names = gl.getExtension("WEBGL_debug_renderer_info");
  const side = Math.min(gl.getParameter(gl.MAX_TEXTURE_SIZE), ...gl.getParameter(gl.MAX_VIEWPORT_DIMS));
  return {
    renderer: gl.getParameter(names ? names.UNMASKED_RENDERER_WEBGL : gl.RENDERER),
    version: gl.getParameter(gl.VERSION),
    limits: [side, gl.getParameter(gl.MAX_ARRAY_TEXTURE_LAYERS), gl.getParameter(gl.MAX_3D_TEXTURE_SIZE)],
    drawsFloats: Boolean(gl.getExtension("EXT_color_buffer_float")),
  };
}

function runBatch(commands, message, dataStart) {
  if (gl.isContextLost() && !openContext()) throw new Error(`${LOST} The browser gives no new one.`);
  const answerBytes = commands.reduce((sum, command) => sum + command.answerBytes, 0);
  const buffer = gl.createBuffer();
  gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
  gl.bufferData(gl.PIXEL_PACK_BUFFER, answerBytes, gl.STREAM_READ);
  // Asking for an error waits for the GPU, so each command is asked about only if the batch had one.
  let answers = runCommands(commands, message, dataStart, false);
  if (takeError() && !gl.isContextLost()) answers = runCommands(commands, message, dataStart, true);
  let reply = encode({ answers }, answerBytes);
  if (answerBytes) gl.getBufferSubData(gl.PIXEL_PACK_BUFFER, 0, reply.subarray(reply.length - answerBytes));
  gl.deleteBuffer(buffer);
  for (const command of commands) if (command.name === "release") free(command.number);
  if (takeError() || gl.isContextLost()) {
    const error = new Error(gl.isContextLost() ? LOST : "WebGL could not read the batch's texels back.");
    reply = encode({ answers: commands.map(() => problem(error)) }, answerBytes);
  }
  return reply;
}

function runCommands(commands, message, from, checksEach) {
  let to = 0;
  return commands.map((command) => {
    try {
      const answer = COMMANDS[command.name](command, message, from, to);
      const code = checksEach && takeError();
      if (code) throw new Error(`WebGL reported error 0x${code.toString(16)}.`);
      return answer ?? 0;
    } catch (error) {
      if (checksEach) takeError();
      const spoiled = { create: command.texture, draw: command.target }[command.name];
      if (spoiled !== undefined) {
        free(spoiled);
        textures.set(spoiled, error);
      }
      return command.answerBytes || command.name === "reflect" ? problem(error) : 0;
    } finally {
      from += command.bytes;
      to += command.answerBytes;
    }
  });
}

const problem = (error) => ({ problem: error.message, isUnsupported: error instanceof Unsupported });

function takeError() {
  const first = gl.getError();
  while (gl.getError());
  return first;
}

function free(number) {
  if (textures.get(number)?.texture) gl.deleteTexture(textures.get(number).texture);
  if (programs.has(number)) gl.deleteProgram(programs.get(number).linked);
  for (const kept of [textures, programs, shaders]) kept.delete(number);
}

function textureOf(number) {
  const found = textures.get(number) ?? new Error(LOST);
  if (found instanceof Error) throw found;
  return found;
}

const COMMANDS = {
  create({ texture: number, kind, size, lanes, type, bytes }, message, from) {
    const [bits, glType, View] = TYPES[type], target = gl[TARGETS[kind]];
    const texture = gl.createTexture(), name = "RGBA".slice(0, lanes) + bits;
    free(number);
    textures.set(number, { texture, target, name, kind, size, type });
    gl.bindTexture(target, texture);
    if (kind === "2d") gl.texStorage2D(target, 1, gl[name], size[0], size[1]);
    else gl.texStorage3D(target, 1, gl[name], ...size);
    for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(target, filter, gl.NEAREST);
    for (const axis of "STR") gl.texParameteri(target, gl[`TEXTURE_WRAP_${axis}`], gl.CLAMP_TO_EDGE);
    if (!bytes) return;
    const format = gl[{ 1: "RED", 2: "RG", 4: "RGBA" }[lanes] + (type[0] === "f" ? "" : "_INTEGER")];
    const data = new View(message, from, size[0] * size[1] * size[2] * lanes);
    if (kind === "2d") gl.texSubImage2D(target, 0, 0, 0, size[0], size[1], format, gl[glType], data);
    else gl.texSubImage3D(target, 0, 0, 0, 0, ...size, format, gl[glType], data);
  },

  define({ program, vertex, fragment }) {
    shaders.set(program, [vertex, fragment]);
  },

  reflect({ program }) {
    let linked;
    try {
      ({ linked } = compiled(program));
    } catch (error) {
      if (error instanceof Rejected) return { log: error.cause };
      throw error;
    }
    const indices = (what) => [...Array(gl.getProgramParameter(linked, what)).keys()];
    const blocks = indices(gl.ACTIVE_UNIFORM_BLOCKS).map((index) => [
      gl.getActiveUniformBlockName(linked, index),
      gl.getActiveUniformBlockParameter(linked, index, gl.UNIFORM_BLOCK_DATA_SIZE),
    ]);
    const variables = indices(gl.ACTIVE_UNIFORMS).map((index) => {
      const { name, type, size } = gl.getActiveUniform(linked, index);
      const ask = (what) => gl.getActiveUniforms(linked, [index], what)[0];
      const placing = ["OFFSET", "ARRAY_STRIDE", "MATRIX_STRIDE", "IS_ROW_MAJOR"].map((what) => ask(gl[`UNIFORM_${what}`]));
      return [name, type, size, blocks[ask(gl.UNIFORM_BLOCK_INDEX)]?.[0] ?? null, placing];
    });
    return { variables, blocks };
  },

  draw({ program, target: number, samplers, uniforms, byLayer, blocks = {}, poison, drawn }) {
    const { linked, locate } = compiled(program), target = textureOf(number);
    gl.useProgram(linked);
    Object.entries(samplers).forEach(([name, sampled], unit) => {
      const source = textureOf(sampled);
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(source.target, source.texture);
      gl.uniform1i(locate(name), unit);
    });
    const buffers = Object.entries(blocks).map(([name, bytes], unit) => {
      const buffer = gl.createBuffer();
      gl.bindBufferBase(gl.UNIFORM_BUFFER, unit, buffer);
      gl.bufferData(gl.UNIFORM_BUFFER, new Uint8Array(bytes), gl.STREAM_DRAW);
      gl.uniformBlockBinding(linked, gl.getUniformBlockIndex(linked, name), unit);
      return buffer;
    });
    for (const [name, [type, words]] of Object.entries(uniforms)) setUniform(locate(name), type, words);
    gl.viewport(0, 0, target.size[0], target.size[1]);
    forEachLayer(target, (layer) => {
      if (poison !== undefined) fill(target.type, poison);
      for (const [name, [type, words]] of Object.entries(byLayer)) setUniform(locate(name), type, [words[layer]]);
      gl.drawArrays(gl.TRIANGLES, 0, 3);
    }, drawn ? gl.getFragDataLocation(linked, drawn) : 0);
    for (const buffer of buffers) gl.deleteBuffer(buffer);
  },

  read({ texture, answerBytes }, message, from, to) {
    const source = textureOf(texture), [width, height, layers] = source.size;
    const [, type] = TYPES[source.type === "f1" ? "f1" : `${source.type[0]}4`];
    const format = source.type[0] === "f" ? gl.RGBA : gl.RGBA_INTEGER;
    forEachLayer(source, (layer) => gl.readPixels(0, 0, width, height, format, gl[type], to + (layer * answerBytes) / layers));
  },

  release() {}, // It waits for the end of the batch, which may have to run again.
};

function setUniform(location, type, words) {
  const [suffix, View] = { i: ["i", Int32Array], b: ["i", Int32Array], u: ["ui", Uint32Array] }[type[0]] ?? ["f", Float32Array];
  const values = new View(new Uint32Array(words).buffer), size = type.replace(/^[a-z]+/, "") || "1";
  if (type.startsWith("mat")) gl[`uniformMatrix${size}fv`](location, false, values);
  else gl[`uniform${size}${suffix}v`](location, values);
}

// WebGL hands out textures full of zeros, which an unwritten texel of padding would pass for.
function fill(type, byte) {
  const values = new TYPES[type][2](new Uint8Array(16).fill(byte).buffer, 0, 4);
  const clear = { f: "clearBufferfv", i: "clearBufferiv", u: "clearBufferuiv" }[type[0]];
  gl[clear](gl.COLOR, 0, [...values].map((value) => (type === "f1" ? value / 255 : value)));
}

// Only the fragment shader's output at `location` is kept.
function forEachLayer({ texture, kind, size, name }, action, location = 0) {
  if (location < 0) return;
  const attachment = gl.COLOR_ATTACHMENT0 + location;
  if (location !== attached) {
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0 + attached, gl.TEXTURE_2D, null, 0);
    gl.drawBuffers([...Array(location).fill(gl.NONE), attachment]);
    attached = location;
  }
  for (let layer = 0; layer < size[2]; layer++) {
    if (kind === "2d") gl.framebufferTexture2D(gl.FRAMEBUFFER, attachment, gl.TEXTURE_2D, texture, 0);
    else gl.framebufferTextureLayer(gl.FRAMEBUFFER, attachment, texture, 0, layer);
    if (!drawable.has(name) && gl.checkFramebufferStatus(gl.FRAMEBUFFER) !== gl.FRAMEBUFFER_COMPLETE) {
      // WebGL2 promises every other format, so there it is a fault and no reason to skip.
      const isOptional = name.endsWith("F") && !gl.getExtension("EXT_color_buffer_float");
      throw new (isOptional ? Unsupported : Error)(`This browser cannot draw into ${name} textures.`);
    }
    drawable.add(name);
    action(layer);
  }
}

function compiled(number) {
  if (programs.has(number)) return programs.get(number);
  const linked = gl.createProgram(), locations = new Map();
  const stages = [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].map((stage, place) => {
    const shader = gl.createShader(stage);
    gl.shaderSource(shader, shaders.get(number)[place]);
    gl.compileShader(shader);
    gl.attachShader(linked, shader);
    return shader;
  });
  gl.linkProgram(linked);
  if (!gl.getProgramParameter(linked, gl.LINK_STATUS)) {
    const log = [...stages.map((shader) => gl.getShaderInfoLog(shader)), gl.getProgramInfoLog(linked)].join("");
    throw new Rejected(`The browser rejected a texpack shader. ${log.trim()}`, { cause: log });
  }
  const locate = (name) => {
    if (!locations.has(name)) locations.set(name, gl.getUniformLocation(linked, name));
    return locations.get(name);
  };
  return programs.set(number, { linked, locate }).get(number);
}
