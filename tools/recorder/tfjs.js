import * as tf from "@tensorflow/tfjs-core";
import "@tensorflow/tfjs-backend-webgl";
import { ascending, readTexture, serve } from "./reading.js";

tf.env().set("WEBGL_CPU_FORWARD", false);
tf.env().set("WEBGL_SIZE_UPLOAD_UNIFORM", 0); // Small tensors would get no texture.
tf.setBackend("webgl");
const backend = tf.backend();

function upload(shape, isPacked) {
  const tensor = tf.tensor(ascending(shape), shape);
  backend.texData.get(tensor.dataId).isPacked = isPacked;
  backend.uploadToGPU(tensor.dataId);
  return tensor;
}

const PRODUCERS = {
  upload: (shape, layout) => upload(shape, layout === "tfjs_packed"),
  pack: (shape) => backend.packTensor(upload(shape, false)),
  unpack: (shape) => backend.unpackTensor(upload(shape, true)),
  from_packed: (shape) => upload(shape, true).dataToGPU().tensorRef,
  from_unpacked: (shape) => upload(shape, false).dataToGPU().tensorRef,
};

serve(({ layout, producer, shape, max_texture_size }) => {
  if (tf.env().getNumber("WEBGL_MAX_TEXTURE_SIZE") !== max_texture_size) {
    tf.env().set("WEBGL_MAX_TEXTURE_SIZE", max_texture_size);
    for (const key of Object.keys(backend.binaryCache)) delete backend.binaryCache[key]; // They hold the sizes.
  }
  const { texture, texShape } = backend.texData.get(PRODUCERS[producer](shape, layout).dataId).texture;
  return readTexture(backend.gpgpu.gl, texture, texShape[1], texShape[0], layout === "tfjs_unpacked" ? 1 : 4);
});
