// A network of MobileNetV1's shape with seeded weights. The title ends as the milliseconds of one warm run.
(async () => {
  tf.env().set("WEBGL_FORCE_F16_TEXTURES", location.search === "?half");
  await tf.setBackend("webgl");
  let seed = 0;
  const weights = (shape, terms) => tf.randomNormal(shape, 0, Math.sqrt(2 / terms), "float32", ++seed);
  const widths = [32, 64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024];
  const blocks = widths.slice(1).map((width, n) => ({
    depthwise: weights([3, 3, widths[n], 1], 9),
    pointwise: weights([1, 1, widths[n], width], widths[n]),
    bias: weights([width], 100),
    stride: [1, 3, 5, 11].includes(n) ? 2 : 1,
  }));
  const [image, first, last] = [weights([1, 224, 224, 3], 2), weights([3, 3, 3, 32], 27), weights([1024, 1000], 1024)];
  const run = () => tf.tidy(() => {
    let x = tf.conv2d(image, first, 2, "same").relu6();
    for (const { depthwise, pointwise, bias, stride } of blocks) {
      x = tf.depthwiseConv2d(x, depthwise, stride, "same").relu6();
      x = tf.fused.conv2d({ x, filter: pointwise, strides: 1, pad: "same", bias, activation: "relu6" });
    }
    return x.mean([1, 2]).matMul(last).softmax().dataSync();
  });
  run();
  const start = performance.now(), scores = run();
  document.title = `${new Uint32Array(scores.buffer).reduce((hash, word) => (hash * 31 + word) >>> 0, 0)} ${performance.now() - start}`;
})();
