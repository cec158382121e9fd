// An engine that texpack does not know: WebGL1, with two passes. `spoil` may edit a shader after it is seen.
function runEngine(spoil = (text) => text) {
  const gl = new OffscreenCanvas(1, 1).getContext("webgl");
  gl.getExtension("OES_texture_float");
  gl.getExtension("WEBGL_color_buffer_float");
  const texture = (values) => {
    const made = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, made);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, 5, 3, 0, gl.RGBA, gl.FLOAT, values);
    for (const [name, value] of [["MIN_FILTER", "NEAREST"], ["MAG_FILTER", "NEAREST"], ["WRAP_S", "CLAMP_TO_EDGE"], ["WRAP_T", "CLAMP_TO_EDGE"]]) {
      gl.texParameteri(gl.TEXTURE_2D, gl[`TEXTURE_${name}`], gl[value]);
    }
    return made;
  };
  gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
  gl.bufferData(gl.ARRAY_BUFFER, Float32Array.of(-1, -1, 3, -1, -1, 3), gl.STATIC_DRAW);
  gl.enableVertexAttribArray(0);
  gl.vertexAttribPointer(0, 2, gl.FLOAT, false, 0, 0);
  gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
  gl.viewport(0, 0, 5, 3);
  let source = texture(Float32Array.from({ length: 60 }, (_, n) => n + 1));
  for (const formula of ["x * gain", "x + gain"]) {
    const program = gl.createProgram(), target = texture(null);
    const texts = [
      "attribute vec2 corner; varying vec2 uv; void main() { uv = corner / 2.0 + 0.5; gl_Position = vec4(corner, 0, 1); }",
      `precision highp float; varying vec2 uv; uniform sampler2D a; uniform float gain; // </pre><img src=x onerror="document.title=1">
       void main() { vec4 x = texture2D(a, uv); gl_FragColor = ${formula}; }`,
    ];
    texts.forEach((text, n) => {
      const shader = gl.createShader(n ? gl.FRAGMENT_SHADER : gl.VERTEX_SHADER);
      gl.shaderSource(shader, spoil(text));
      gl.compileShader(shader);
      gl.shaderSource(shader, text);
      gl.attachShader(program, shader);
    });
    gl.linkProgram(program);
    gl.useProgram(program);
    gl.uniform1f(gl.getUniformLocation(program, "gain"), 0.5);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, target, 0);
    gl.bindTexture(gl.TEXTURE_2D, source);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    source = target;
  }
  return gl;
}
