// Reads an engine's texture through a framebuffer of our own, and leaves the engine's bound.
export function readTexture(gl, texture, width, height, channels) {
  const previous = gl.getParameter(gl.FRAMEBUFFER_BINDING), framebuffer = gl.createFramebuffer();
  gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
  gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
  const isReadable = gl.checkFramebufferStatus(gl.FRAMEBUFFER) === gl.FRAMEBUFFER_COMPLETE;
  [width, height] = [Math.trunc(width), Math.trunc(height)]; // as WebGL does to an engine's half texel
  const rgba = new Float32Array(4 * width * height);
  if (isReadable) gl.readPixels(0, 0, width, height, gl.RGBA, gl.FLOAT, rgba);
  gl.bindFramebuffer(gl.FRAMEBUFFER, previous);
  gl.deleteFramebuffer(framebuffer);
  if (!isReadable) throw new Error(`The ${width}x${height} texture cannot be read.`);
  return { width, height, channels, texels: [...rgba].filter((_, slot) => slot % 4 < channels) };
}

export const ascending = (shape) =>
  Float32Array.from({ length: shape.reduce((product, size) => product * size, 1) }, (_, i) => i + 1);

// An engine's exception is a finding, and the other requests still run.
export function serve(capture) {
  window.record = (requests) =>
    JSON.stringify(
      JSON.parse(requests).map((request) => {
        try {
          return { ...request, ...capture(request) };
        } catch (error) {
          return { ...request, error: String(error.message ?? error).split("\n")[0].slice(0, 200) };
        }
      }),
    );
}
