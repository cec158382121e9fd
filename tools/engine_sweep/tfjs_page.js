// Each case runs in a scope named for it, which the trace gives as the name of its ops.
let state = 1;
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
const plain = (shape, low = -2, high = 2) => tf.tensor(Float32Array.from({ length: tf.util.sizeFromShape(shape) }, () => low + (high - low) * random()), shape);
const computed = (shape) => plain(shape).add(1); // as most inputs are, in a packed texture
const huge = (shape) => plain(shape, 1e25, 1e30);

function* cases() {
  for (const shape of [[7], [3, 5], [2, 3, 5], [1, 3, 5, 7], [2, 3, 1, 5, 3]]) {
    for (const op of "abs ceil cos elu erf exp floor neg relu relu6 round selu sigmoid sign sin softplus square tanh softmax".split(" ")) {
      yield [`${op} ${shape}`, () => tf[op](computed(shape))];
    }
    for (const op of "log rsqrt sqrt reciprocal".split(" ")) yield [`${op} ${shape}`, () => tf[op](plain(shape, 0.1, 4))];
    for (const op of "add sub mul div maximum minimum greater squaredDifference".split(" ")) {
      yield [`${op} ${shape}`, () => tf[op](computed(shape), computed(shape.slice(-1)))];
    }
    for (const op of "sum mean max min prod argMax".split(" ")) yield [`${op} ${shape}`, () => tf[op](computed(shape), shape.length - 1)];
    if (shape.length < 5) yield [`cumsum ${shape}`, () => computed(shape).cumsum(shape.length - 1)];
    yield [`transpose ${shape}`, () => computed(shape).transpose()];
    yield [`reverse ${shape}`, () => computed(shape).reverse()];
    yield [`concat ${shape}`, () => tf.concat([computed(shape), computed(shape)], -1)];
    yield [`pad ${shape}`, () => computed(shape).pad(shape.map(() => [1, 2]))];
    yield [`slice ${shape}`, () => computed(shape).slice(shape.map((size) => size >> 1))];
    yield [`reshape ${shape}`, () => computed(shape).reshape([-1]).neg()];
    yield [`min of huge values ${shape}`, () => huge(shape).min(-1)];
    yield [`max of huge negative values ${shape}`, () => huge(shape).neg().max(-1)];
  }
  for (const [m, k, n] of [[4, 4, 4], [3, 5, 7], [15, 15, 15], [1, 9, 2], [5, 6, 3]]) {
    yield [`matMul ${[m, k, n]}`, () => tf.matMul(plain([m, k]), plain([k, n]))];
    yield [`matMul of results ${[m, k, n]}`, () => tf.matMul(computed([m, k]), computed([k, n]))];
  }
  for (const [size, stride, channels] of [[1, 1, 3], [1, 1, 4], [1, 2, 5], [3, 1, 3], [3, 2, 5], [2, 1, 1]]) {
    const image = () => computed([1, 7, 9, channels]), told = [size, stride, channels];
    yield [`conv2d ${told}`, () => tf.conv2d(image(), computed([size, size, channels, 5]), stride, "same")];
    yield [`depthwiseConv2d ${told}`, () => tf.depthwiseConv2d(image(), plain([size, size, channels, 2]), stride, "same")];
    yield [`maxPool ${told}`, () => tf.maxPool(image(), size + 1, stride, "same")];
    yield [`avgPool ${told}`, () => tf.avgPool(image(), size + 1, stride, "valid")];
    yield [`resizeBilinear ${told}`, () => tf.image.resizeBilinear(image(), [5 * size, 7 * stride], stride === 2)];
  }
  yield ["maxPool of huge negative values", () => tf.maxPool(huge([1, 5, 5, 3]).neg(), 2, 1, "valid")];
}

(async () => {
  tf.env().set("WEBGL_CPU_FORWARD", false); // Tensors this small would stay on the CPU.
  await tf.setBackend("webgl");
  for (const [name, run] of cases()) {
    try {
      tf.tidy(name, () => void run());
    } catch {} // A case that the engine refuses is no wrong result.
  }
})();
