// Upload, pack and readback in TensorFlow.js's WebGL back end, timed inside the page.
import * as tf from "@tensorflow/tfjs-core";
import "@tensorflow/tfjs-backend-webgl";
import { ascending } from "./requests.js";

tf.env().set("WEBGL_CPU_FORWARD", false);
tf.env().set("WEBGL_SIZE_UPLOAD_UNIFORM", 0);
tf.setBackend("webgl");
const backend = tf.backend(), gl = backend.gpgpu.gl;

// The packed texture is still attached after the pass, so reading it is all that is left to do.
function packAndRead(values, shape) {
  const tensor = tf.tensor(values, shape), packed = backend.packTensor(tensor);
  const [height, width] = backend.texData.get(packed.dataId).texture.texShape;
  const texels = new Float32Array(4 * width * height);
  gl.readPixels(0, 0, width, height, gl.RGBA, gl.FLOAT, texels);
  backend.disposeIntermediateTensorInfo(packed);
  tensor.dispose();
  return texels;
}

// Gives the seconds for all the shapes, and some texels of the last one, by which to check the work.
window.time = ([shapes, usesShapeUniforms]) => {
  tf.env().set("WEBGL_USE_SHAPES_UNIFORMS", usesShapeUniforms);
  const tensors = shapes.map(ascending), start = performance.now();
  const texels = shapes.map((shape, number) => packAndRead(tensors[number], shape)).at(-1);
  return [(performance.now() - start) / 1000, [...texels.subarray(-64)]];
};
