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
  yield* awkwardCases();
}

function* awkwardCases() {
  const wide = () => tf.tensor([-1e20, -3e4, -100, -50, -20, -1.5, -1e-4, 0, 1e-4, 0.5, 2.5, 20, 50, 100, 3e4, 1e20]);
  const whole = (...values) => tf.tensor(values, undefined, "int32");
  for (const op of "asinh atan cosh elu erf expm1 logSigmoid round selu sigmoid sinh softplus tanh".split(" ")) yield [`${op} of wide values`, () => tf[op](wide())];
  for (const op of "floorDiv mod mul pow minimum equal sub".split(" ")) {
    yield [`${op} of integers`, () => tf[op](whole(-7, 7, 3, 16777217), whole(2, op === "pow" ? 9 : -2, 16, 1))];
  }
  for (const op of "abs neg sum max prod cumsum argMax reverse".split(" ")) yield [`${op} of integers`, () => tf[op](whole(1, 16777216, 16777217))];
  for (const op of "mod pow atan2 floorDiv".split(" ")) yield [`${op} of signed values`, () => tf[op](tf.tensor([-7, 0, -2, 5.5]), tf.tensor([2, -1, 3, -2]))];
  for (const op of "max min argMax argMin".split(" ")) yield [`${op} of infinities`, () => tf[op](tf.fill([3], op.endsWith("ax") ? -Infinity : Infinity))];
  for (const op of ["argMax", "argMin"]) yield [`${op} of ties`, () => tf[op](tf.ones([70]))];
  yield ["topk of ties", () => tf.topk(tf.tensor([2, 1, 2, 1, 2]), 3).indices];
  yield ["matMul with an infinity", () => tf.matMul(tf.ones([9, 1]), tf.tensor([[...Array(16).fill(1), Infinity]]))];
  yield ["softmax with a mask", () => tf.softmax(tf.tensor([-Infinity, 0, 1]))];
  yield ["cast to int32", () => tf.tensor([-1.5, 0.5, 2.9]).cast("int32")];
  yield ["mirrorPad", () => plain([3, 4]).mirrorPad([[2, 1], [0, 3]], "reflect")];
  yield ["pad with a fraction", () => plain([3]).pad([[1, 1]], 0.5)];
  yield ["stridedSlice backwards", () => tf.stridedSlice(plain([5, 4]), [4, 3], [0, 0], [-2, -1])];
  yield ["gather", () => tf.gather(plain([3, 4]), whole(3, 0, 3), 1)];
  yield ["scatterND with repeats", () => tf.scatterND(whole(1, 1, 0).reshape([3, 1]), plain([3, 2]), [3, 2])];
  yield ["unsortedSegmentSum", () => tf.unsortedSegmentSum(plain([4, 3]), whole(1, 0, 1, 2), 4)];
  yield ["oneHot", () => tf.oneHot(whole(2, -1, 0), 3)];
  yield ["cumprod in reverse", () => plain([5]).cumprod(0, true, true)];
  yield ["depthToSpace", () => tf.depthToSpace(plain([1, 2, 3, 8]), 2)];
  yield ["localResponseNormalization", () => tf.localResponseNormalization(plain([1, 2, 2, 7]), 2, 1, 0.5, 0.75)];
  yield ["dilated conv2d", () => tf.conv2d(plain([1, 6, 7, 3]), plain([2, 3, 3, 4]), 1, "same", "NHWC", [2, 3])];
  yield ["conv2d in NCHW", () => tf.conv2d(plain([2, 3, 5, 6]), plain([2, 3, 3, 4]), [2, 1], "same", "NCHW")];
  yield ["conv2d with uneven padding", () => tf.conv2d(plain([1, 3, 3, 2]), plain([1, 1, 2, 3]), 1, [[0, 0], [0, 1], [0, 1], [0, 0]])];
  yield ["dilated depthwiseConv2d", () => tf.depthwiseConv2d(plain([1, 6, 7, 4]), plain([3, 3, 4, 1]), 1, "same", "NHWC", 2)];
  yield ["conv2dTranspose", () => tf.conv2dTranspose(plain([1, 2, 3, 4]), plain([3, 2, 5, 4]), [1, 4, 6, 5], 2, "same")];
  yield ["conv3d", () => tf.conv3d(plain([1, 3, 4, 4, 2]), plain([2, 2, 2, 2, 3]), 1, "same", "NDHWC", [1, 2, 1])];
  yield ["avgPool with padding", () => tf.avgPool(plain([1, 5, 5, 2]), [2, 3], 2, "same")];
  for (const centres of [false, true]) yield [`resizeNearestNeighbor ${centres}`, () => tf.image.resizeNearestNeighbor(plain([1, 3, 4, 1]), [7, 3], false, centres)];
  yield ["cropAndResize", () => tf.image.cropAndResize(plain([1, 4, 5, 2]), [[0.1, 0.2, 1.3, 0.9]], whole(0), [3, 1], "bilinear", 9)];
}

// Tensors this small would stay on the CPU.
(async () => {
  const backend = tf.findBackendFactory("webgpu") ? "webgpu" : "webgl";
  tf.env().set(`${backend.toUpperCase()}_CPU_FORWARD`, false);
  await tf.setBackend(backend);
  for (const [name, run] of [...cases()].filter(([name]) => WANTED.test(name))) {
    try {
      const result = tf.tidy(name, run);
      if (backend === "webgpu") console.log(name, (await result.data()).slice(0, 20).join(" "));
      result.dispose();
    } catch {} // A case that the engine refuses is no wrong result.
  }
})();
