// The package exports none of its WebGL back end, so this reaches into its sources.
import { WebGLBackend } from "./node_modules/onnxruntime-web/lib/onnxjs/backends/backend-webgl.ts";
import { TextureType } from "./node_modules/onnxruntime-web/lib/onnxjs/backends/webgl/types.ts";
import { Profiler } from "./node_modules/onnxruntime-web/lib/onnxjs/instrument.ts";
import { Tensor } from "./node_modules/onnxruntime-web/lib/onnxjs/tensor.ts";
import { ascending, serve } from "./requests.js";

const TYPES = {
  ort_packed: TextureType.packed,
  ort_unpacked: TextureType.unpacked,
  ort_unpacked_reversed: TextureType.unpackedReversed,
  ort_packed_last_dim: TextureType.packedLastDimension,
};

const backend = new WebGLBackend();
backend.textureCacheMode = "initializerOnly"; // A recycled texture would show old texels.
if (!backend.initialize()) throw new Error("ONNX Runtime Web found no WebGL.");

serve(({ layout, producer, shape, max_texture_size }, keep) => {
  backend.glContext.maxTextureSize = max_texture_size; // The session reads it once, as it starts.
  const session = backend.createSessionHandler({ profiler: Profiler.create() });
  const handler = session.createInferenceHandler();
  try {
    const tensor = new Tensor(shape, "float32", undefined, undefined, ascending(shape));
    const made =
      producer === "unpack"
        ? handler.unpack(handler.getOrCreateTextureData(tensor, TextureType.packed))
        : handler.getOrCreateTextureData(tensor, TYPES[layout]);
    keep(made.texture);
  } finally {
    handler.dispose();
    session.dispose();
  }
});
