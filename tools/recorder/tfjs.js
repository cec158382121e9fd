import * as tf from "@tensorflow/tfjs-core";
import "@tensorflow/tfjs-backend-webgl";
import { ascending, serve } from "./requests.js";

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

serve(({ layout, producer, shape, max_texture_size }, keep) => {
  if (tf.env().getNumber("WEBGL_MAX_TEXTURE_SIZE") !== max_texture_size) {
    tf.env().set("WEBGL_MAX_TEXTURE_SIZE", max_texture_size);
    for (const key of Object.keys(backend.binaryCache)) delete backend.binaryCache[key]; // They hold the sizes.
  }
  keep(backend.texData.get(PRODUCERS[producer](shape, layout).dataId).texture.texture);
});
