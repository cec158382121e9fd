// Takes every draw into a texture, from any engine, with its shader, its uniforms and its textures as bits.

const textures = new WeakMap(); // size and format; `snapshot` and `tensor` last until the texture is written
const programs = new WeakMap();
const contexts = new WeakMap();
const extensions = new WeakSet();

// By internal format: the name in a recording, and the lanes.
const FORMATS = {
  0x822e: ["float32", 1], 0x8814: ["float32", 4], 0x822d: ["float16", 1], 0x881a: ["float16", 4], 0x8058: ["unorm8", 4],
  0x8235: ["int32", 1], 0x8d82: ["int32", 4], 0x8236: ["uint32", 1], 0x8d70: ["uint32", 4],
};
const UNSIZED_RGBA = { 0x1406: "float32", 0x8d61: "float16", 0x140b: "float16", 0x1401: "unorm8" }; // by type
const READING = {
  float32: [Float32Array, "RGBA", "FLOAT"], float16: [Float32Array, "RGBA", "FLOAT"], unorm8: [Uint8Array, "RGBA", "UNSIGNED_BYTE"],
  int32: [Int32Array, "RGBA_INTEGER", "INT"], uint32: [Uint32Array, "RGBA_INTEGER", "UNSIGNED_INT"],
};
const SAMPLERS_2D = [0x8b5e, 0x8dca, 0x8dd2];
const PACK_SETTINGS = ["PACK_ROW_LENGTH", "PACK_SKIP_ROWS", "PACK_SKIP_PIXELS"];

function declare(gl, target, level, internalFormat, type, width, height) {
  if (target !== gl.TEXTURE_2D || level) return;
  const [format, lanes] = FORMATS[internalFormat] ?? [internalFormat === gl.RGBA && UNSIZED_RGBA[type], 4];
  const texture = gl.getParameter(gl.TEXTURE_BINDING_2D);
  if (texture) textures.set(texture, { gl, format, lanes, width: Math.trunc(width), height: Math.trunc(height) });
}

function forget(texture) {
  if (textures.has(texture)) Object.assign(textures.get(texture), { snapshot: null, tensor: undefined });
}

function drawTarget(gl) {
  if (!gl.getParameter(gl.FRAMEBUFFER_BINDING)) return null;
  return gl.getFramebufferAttachmentParameter(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.FRAMEBUFFER_ATTACHMENT_OBJECT_NAME);
}

// Through a framebuffer of our own, with all that could disturb a read set aside and then put back.
function readTexels(texture) {
  const { gl, format, lanes, width, height } = textures.get(texture);
  if (!format || !width || !height || gl.isContextLost() || !gl.isTexture(texture)) return null;
  const [View, layout, type] = READING[format], rgba = new View(4 * width * height);
  const target = gl.READ_FRAMEBUFFER ?? gl.FRAMEBUFFER, framebuffer = gl.createFramebuffer();
  const bound = gl.getParameter(gl.READ_FRAMEBUFFER_BINDING ?? gl.FRAMEBUFFER_BINDING);
  const buffer = gl.PIXEL_PACK_BUFFER && gl.getParameter(gl.PIXEL_PACK_BUFFER_BINDING);
  const packing = PACK_SETTINGS.filter((name) => gl[name]).map((name) => [gl[name], gl.getParameter(gl[name])]);
  gl.bindFramebuffer(target, framebuffer);
  gl.framebufferTexture2D(target, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
  const isReadable = gl.checkFramebufferStatus(target) === gl.FRAMEBUFFER_COMPLETE;
  if (buffer) gl.bindBuffer(gl.PIXEL_PACK_BUFFER, null);
  for (const [name] of packing) gl.pixelStorei(name, 0);
  if (isReadable) gl.readPixels(0, 0, width, height, gl[layout], gl[type], rgba);
  for (const [name, value] of packing) gl.pixelStorei(name, value);
  if (buffer) gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
  gl.bindFramebuffer(target, bound);
  gl.deleteFramebuffer(framebuffer);
  if (!isReadable || gl.isContextLost()) return null;
  if (lanes === 4) return rgba;
  const words = new Uint32Array(rgba.buffer), red = new Uint32Array(width * height); // A float would lose a NaN's bits.
  for (let n = 0; n < red.length; n++) red[n] = words[4 * n];
  return new View(red.buffer);
}

// What a recording says of a texture as it is now, and its texels. Null if it cannot be read.
function snapshot(texture) {
  const known = textures.get(texture);
  if (!known) return null;
  if (!known.snapshot) {
    const texels = readTexels(texture);
    if (!texels) return null;
    known.snapshot = { texels, blob: writeBlob(texels) };
  }
  const { format, lanes, width, height, tensor, snapshot: { texels, blob } } = known;
  return { texels, fields: { blob, format, lanes, width, height, tensor } };
}

function describeProgram(gl, program) {
  const sources = {};
  for (const shader of gl.getAttachedShaders(program)) {
    const isVertex = gl.getShaderParameter(shader, gl.SHADER_TYPE) === gl.VERTEX_SHADER;
    sources[isVertex ? "vertex" : "fragment"] = gl.getShaderSource(shader);
  }
  programs.set(program, { sources });
}

function uniformsOf(gl, program) {
  const known = programs.get(program);
  if (!known.id) {
    write({ type: "shader", id: (known.id = newId()), ...known.sources });
    known.uniforms = Array.from({ length: gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS) }, (_, index) => {
      const { name, type, size } = gl.getActiveUniform(program, index), base = name.replace(/\[0\]$/, "");
      const names = name === base ? [name] : Array.from({ length: size }, (_, element) => `${base}[${element}]`);
      return { base, type, names, locations: names.map((each) => gl.getUniformLocation(program, each)) };
    });
  }
  return known.uniforms;
}

function beforeDraw(gl) {
  const target = drawTarget(gl), program = gl.getParameter(gl.CURRENT_PROGRAM);
  if (!program) return null;
  if (!textures.has(target) || !programs.has(program)) return omit("a draw to the canvas, or to anything else but a 2D texture.");
  greet(gl);
  if (programs.get(program).sources.vertex === "void main(){}") return forget(target); // ONNX Runtime Web tries blending.
  markActive();
  const draw = { type: "draw", op: current.op, uniforms: {}, inputs: {}, caveats: [] };
  const active = gl.getParameter(gl.ACTIVE_TEXTURE);
  for (const { base, type, names, locations } of uniformsOf(gl, program)) {
    const values = locations.map((location) => location && gl.getUniform(program, location));
    if (values.includes(null)) {
      draw.caveats.push("it has a uniform block");
    } else if (SAMPLERS_2D.includes(type)) {
      names.forEach((name, element) => {
        gl.activeTexture(gl.TEXTURE0 + values[element]);
        const texture = gl.getParameter(gl.TEXTURE_BINDING_2D), ask = (what) => gl.getTexParameter(gl.TEXTURE_2D, gl[`TEXTURE_${what}`]);
        draw.inputs[name] = snapshot(texture)?.fields ?? null;
        const isPlain = texture && ["MIN_FILTER", "MAG_FILTER"].every((what) => ask(what) === gl.NEAREST) &&
          ["WRAP_S", "WRAP_T"].every((what) => ask(what) === gl.CLAMP_TO_EDGE);
        if (!isPlain) draw.caveats.push("a texture is filtered or repeats");
      });
    } else {
      const isFloat = type === gl.FLOAT || values[0] instanceof Float32Array;
      const numbers = values.flatMap((value) => (value.length ? Array.from(value, Number) : [Number(value)]));
      draw.uniforms[base] = isFloat ? { bits: [...new Uint32Array(Float32Array.from(numbers).buffer)] } : { numbers };
    }
  }
  gl.activeTexture(active);
  const { width, height } = textures.get(target), covers = ([x, y, w, h]) => !x && !y && w === width && h === height;
  if (!covers(gl.getParameter(gl.VIEWPORT)) || (gl.isEnabled(gl.SCISSOR_TEST) && !covers(gl.getParameter(gl.SCISSOR_BOX)))) {
    draw.caveats.push("it covers only a part of its target");
  }
  if (gl.isEnabled(gl.BLEND) || gl.getParameter(gl.COLOR_WRITEMASK).includes(false)) draw.caveats.push("it blends or masks");
  return { target, draw: { ...draw, shader: programs.get(program).id } };
}

function aroundDraw(proceed, given, gl) {
  const found = guarded(() => beforeDraw(gl));
  proceed();
  if (found) guarded(() => afterDraw(gl, found));
}

function afterDraw(gl, found) {
  const pass = current.passes.at(-1);
  forget(found.target);
  for (let n = 1; n < (gl.MAX_COLOR_ATTACHMENTS ? 4 : 0); n++) {
    const other = gl.getFramebufferAttachmentParameter(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0 + n, gl.FRAMEBUFFER_ATTACHMENT_OBJECT_NAME);
    if (other) forget(other), omit("a draw's further render targets.");
  }
  textures.get(found.target).tensor = pass?.tensor;
  const output = snapshot(found.target)?.fields ?? null;
  if (gl.isContextLost()) return abandon(LOST);
  write({ ...found.draw, name: pass?.name, output });
}

const LOST = "The page lost its WebGL context, so the rest is missing.";

function greet(gl) {
  if (contexts.has(gl)) return;
  contexts.set(gl, true);
  const names = gl.getExtension("WEBGL_debug_renderer_info");
  write({ type: "device", renderer: gl.getParameter(names ? names.UNMASKED_RENDERER_WEBGL : gl.RENDERER) });
  listen(gl.canvas, "webglcontextlost", () => abandon(LOST));
}

// Engines draw on an OffscreenCanvas too, so the prototypes are wrapped and not getContext.
for (const owner of [globalThis.WebGLRenderingContext?.prototype, globalThis.WebGL2RenderingContext?.prototype]) {
  after(owner, "texImage2D", (gl, [target, level, internalFormat, ...rest]) => {
    const source = rest[2], sideOf = (side) => source?.[`video${side}`] ?? source?.[`natural${side}`] ?? source?.[side.toLowerCase()];
    if (rest.length > 3) declare(gl, target, level, internalFormat, rest[4], rest[0], rest[1]);
    else declare(gl, target, level, internalFormat, rest[1], sideOf("Width"), sideOf("Height"));
  });
  after(owner, "texStorage2D", (gl, [target, , format, width, height]) => declare(gl, target, 0, format, 0, width, height));
  after(owner, "copyTexImage2D", (gl, [target, level, format, , , width, height]) => declare(gl, target, level, format, 0, width, height));
  for (const name of ["texSubImage2D", "copyTexSubImage2D"]) after(owner, name, (gl) => forget(gl.getParameter(gl.TEXTURE_BINDING_2D)));
  for (const name of ["clear", "clearBufferfv", "clearBufferiv", "clearBufferuiv", "blitFramebuffer"]) after(owner, name, (gl) => forget(drawTarget(gl)));
  after(owner, "linkProgram", (gl, [program]) => describeProgram(gl, program));
  for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced", "drawRangeElements"]) {
    hook(owner, name, aroundDraw);
  }
  after(owner, "getExtension", (gl, given, extension) => {
    if (!extension || extensions.has(extension)) return;
    extensions.add(extension);
    for (const name in extension) if (/^(multiDraw|drawArrays|drawElements)/.test(name)) hook(extension, name, (proceed) => aroundDraw(proceed, [], gl));
  });
}
// For texpack's own tools, whose pages ask an engine for single textures.
globalThis.texpackNote = (fields, texture) => {
  markActive();
  write({ type: "note", fields, texture: texture && snapshot(texture)?.fields });
};
