// The browser's half of device.py: runs a batch of recipes, each an upload and the passes that follow it.

const TYPES = {
  f4: ["32F", "FLOAT", Float32Array],
  f1: ["8", "UNSIGNED_BYTE", Uint8Array],
  i4: ["32I", "INT", Int32Array],
  i2: ["16I", "SHORT", Int16Array],
  i1: ["8I", "BYTE", Int8Array],
  u4: ["32UI", "UNSIGNED_INT", Uint32Array],
  u2: ["16UI", "UNSIGNED_SHORT", Uint16Array],
  u1: ["8UI", "UNSIGNED_BYTE", Uint8Array],
};
const TARGETS = { "2d": "TEXTURE_2D", array: "TEXTURE_2D_ARRAY", "3d": "TEXTURE_3D" };

class Unsupported extends Error {}

let gl, vertexText, poisonByte, incoming, outgoing;
const programs = [];

function start(vertex, poison) {
  gl = document.createElement("canvas").getContext("webgl2");
  if (!gl) return null;
  [vertexText, poisonByte] = [vertex, poison];
  gl.getExtension("EXT_color_buffer_float");
  gl.disable(gl.DITHER);
  gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
  gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
  const names = gl.getExtension("WEBGL_debug_renderer_info");
  const side = Math.min(gl.getParameter(gl.MAX_TEXTURE_SIZE), ...gl.getParameter(gl.MAX_VIEWPORT_DIMS));
  return {
    renderer: gl.getParameter(names ? names.UNMASKED_RENDERER_WEBGL : gl.RENDERER),
    version: gl.getParameter(gl.VERSION),
    limits: [side, gl.getParameter(gl.MAX_ARRAY_TEXTURE_LAYERS), gl.getParameter(gl.MAX_3D_TEXTURE_SIZE)],
  };
}

function receive(total, offset, base64) {
  if (offset === 0) incoming = new Uint8Array(total);
  const text = atob(base64);
  for (let i = 0; i < text.length; i++) incoming[offset + i] = text.charCodeAt(i);
}

function send(first, stop) {
  const bytes = outgoing.subarray(first, stop);
  if (bytes.toBase64) return bytes.toBase64();
  const parts = [];
  for (let i = 0; i < bytes.length; i += 8192) parts.push(String.fromCharCode(...bytes.subarray(i, i + 8192)));
  return btoa(parts.join(""));
}

const texelCount = ({ size }) => size[0] * size[1] * size[2];
const uploadBytes = (step) => texelCount(step) * step.lanes * Number(step.type[1]);
const readBytes = (step) => texelCount(step) * (step.type === "f1" ? 4 : 16);

// Gives a problem, or null, for each recipe. Their texels follow each other in `outgoing`.
function run(batch) {
  programs.push(...batch.programs.map((text) => ({ text })));
  outgoing = new Uint8Array(batch.recipes.reduce((sum, steps) => sum + readBytes(steps.at(-1)), 0));
  const buffer = gl.createBuffer();
  gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
  gl.bufferData(gl.PIXEL_PACK_BUFFER, outgoing.length, gl.STREAM_READ);
  // Asking for an error waits for the GPU, so each recipe is asked about only if the batch had one.
  let problems = runRecipes(batch.recipes, false);
  if (takeError()) problems = runRecipes(batch.recipes, true);
  gl.getBufferSubData(gl.PIXEL_PACK_BUFFER, 0, outgoing);
  gl.deleteBuffer(buffer);
  if (gl.isContextLost()) throw new Error("The WebGL context was lost.");
  return JSON.stringify(problems);
}

function runRecipes(recipes, checksEach) {
  let from = 0, to = 0;
  return recipes.map((steps) => {
    const textures = [];
    try {
      for (const step of steps) {
        textures.push(allocate(step));
        if (textures.length === 1) upload(step, from);
        else draw(textures.at(-2), textures.at(-1));
      }
      read(textures.at(-1), to);
      const error = checksEach && takeError();
      if (error) throw new Error(`WebGL reported error 0x${error.toString(16)}.`);
      return null;
    } catch (error) {
      if (checksEach) takeError();
      return { message: error.message, isUnsupported: error instanceof Unsupported };
    } finally {
      for (const { texture } of textures) gl.deleteTexture(texture);
      from += Math.ceil(uploadBytes(steps[0]) / 4) * 4;
      to += readBytes(steps.at(-1));
    }
  });
}

function takeError() {
  const first = gl.getError();
  while (gl.getError());
  return first;
}

function allocate(step) {
  const texture = gl.createTexture(), target = gl[TARGETS[step.kind]];
  const name = "RGBA".slice(0, step.lanes) + TYPES[step.type][0];
  gl.bindTexture(target, texture);
  if (step.kind === "2d") gl.texStorage2D(target, 1, gl[name], step.size[0], step.size[1]);
  else gl.texStorage3D(target, 1, gl[name], ...step.size);
  gl.texParameteri(target, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  gl.texParameteri(target, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  return { ...step, texture, target, name };
}

function upload(step, offset) {
  const [, type, View] = TYPES[step.type], target = gl[TARGETS[step.kind]];
  const format = gl[{ 1: "RED", 2: "RG", 4: "RGBA" }[step.lanes] + (step.type[0] === "f" ? "" : "_INTEGER")];
  const data = new View(incoming.buffer, offset, texelCount(step) * step.lanes);
  if (step.kind === "2d") gl.texSubImage2D(target, 0, 0, 0, step.size[0], step.size[1], format, gl[type], data);
  else gl.texSubImage3D(target, 0, 0, 0, 0, ...step.size, format, gl[type], data);
}

function draw(source, target) {
  const { linked, locations } = compiled(programs[target.program]);
  const location = (name) => (locations[name] ??= gl.getUniformLocation(linked, name));
  gl.useProgram(linked);
  gl.bindTexture(source.target, source.texture);
  for (const [name, values] of Object.entries(target.uniforms)) gl.uniform4uiv(location(name), values);
  gl.viewport(0, 0, target.size[0], target.size[1]);
  forEachLayer(target, (layer) => {
    poison(target.type);
    gl.uniform1ui(location("first_row"), target.firstRow + layer * target.size[1]);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  });
}

// WebGL hands out textures full of zeros, which an unwritten texel of padding would pass for.
function poison(type) {
  const values = new TYPES[type][2](new Uint8Array(16).fill(poisonByte).buffer, 0, 4);
  const clear = { f: "clearBufferfv", i: "clearBufferiv", u: "clearBufferuiv" }[type[0]];
  gl[clear](gl.COLOR, 0, [...values].map((value) => (type === "f1" ? value / 255 : value)));
}

function read(source, offset) {
  const [width, height] = source.size, isInteger = source.type[0] !== "f";
  const [, type] = TYPES[source.type === "f1" ? "f1" : `${source.type[0]}4`];
  forEachLayer(source, (layer) => {
    const start = offset + (layer * readBytes(source)) / source.size[2];
    gl.readPixels(0, 0, width, height, isInteger ? gl.RGBA_INTEGER : gl.RGBA, gl[type], start);
  });
}

const drawable = new Set();

function forEachLayer({ texture, kind, size, name }, action) {
  for (let layer = 0; layer < size[2]; layer++) {
    if (kind === "2d") gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
    else gl.framebufferTextureLayer(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, texture, 0, layer);
    if (!drawable.has(name) && gl.checkFramebufferStatus(gl.FRAMEBUFFER) !== gl.FRAMEBUFFER_COMPLETE) {
      throw new Unsupported(`This browser cannot draw into ${name} textures.`);
    }
    drawable.add(name);
    action(layer);
  }
}

function compiled(program) {
  if (program.linked) return program;
  const linked = gl.createProgram();
  const shaders = [[gl.VERTEX_SHADER, vertexText], [gl.FRAGMENT_SHADER, program.text]].map(([stage, text]) => {
    const shader = gl.createShader(stage);
    gl.shaderSource(shader, text);
    gl.compileShader(shader);
    gl.attachShader(linked, shader);
    return shader;
  });
  gl.linkProgram(linked);
  if (!gl.getProgramParameter(linked, gl.LINK_STATUS)) {
    const logs = [...shaders.map((shader) => gl.getShaderInfoLog(shader)), gl.getProgramInfoLog(linked)];
    throw new Error(`The browser rejected a texpack shader. ${logs.join("").trim()}`);
  }
  return Object.assign(program, { linked, locations: {} });
}
