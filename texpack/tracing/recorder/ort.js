// Adds each ONNX Runtime Web node's name and tensors. Its reference is onnxruntime, in Python.

// The bundles export none of the WebGL back end, so its objects are caught as they get a telling field.
function whenAnyGets(name, react) {
  Object.defineProperty(Object.prototype, name, {
    configurable: true,
    set(value) {
      Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
      guarded(() => react(this));
    },
  });
}

const ortLayout = (data) => ({ layout: data.isPacked ? "ort_packed" : "ort_unpacked", shape: [...data.unpackedShape] });

whenAnyGets("attributesBound", (manager) => {
  if (!("glContext" in manager)) return; // The WebGPU back end has the field too.
  hook(manager, "run", (proceed, [artifact, , output]) => {
    const isPlain = () => output.isPacked || output.channels === 1;
    return asPass(guarded(() => ({ name: artifact.programInfo.name, tensor: isPlain() ? ortLayout(output) : undefined })), proceed);
  });
});

let ortUploads = []; // of the op that is running

whenAnyGets("pendingRead", (manager) => {
  if (!("glContext" in manager)) return;
  after(manager, "createTextureFromLayout", noteOrtUpload);
  for (const name of ["readTexture", "readTextureAsync"]) {
    hook(manager, name, (proceed, [data, dtype]) => watchDownload(proceed, () => {
      const seen = dtype === "float32" && !data.isPacked && data.channels === 1 && snapshot(data.texture);
      return seen && seen.texels.filter((_, n) => n % seen.fields.lanes === 0).subarray(0, sizeOf(data.shape));
    }));
  }
});

function noteOrtUpload(manager, [dtype, { channels }, data], texture) {
  const seen = current.op && data?.length && snapshot(texture);
  if (!seen || seen.fields.format === "unorm8") return;
  const shape = [Math.min(data.length, seen.fields.width * seen.fields.height * channels)];
  const tensor = { layout: channels === 1 ? "ort_unpacked" : "tfjs_dense", shape };
  const given = onCpu(Float32Array.from(data).subarray(0, shape[0]), shape, "float32").fields;
  ortUploads.push([data, { shape, dtype, texture: { ...seen.fields, tensor }, given }]);
}

whenAnyGets("_starter", (plan) => {
  for (const each of Array.isArray(plan._ops) ? plan._ops : []) {
    const { op, node } = each;
    const impl = hooked(op.impl, (proceed, [handler, given]) => {
      if (!recording.isOn || current.op) return proceed();
      return asOp(node.opType, (id) => {
        const inputs = guarded(() => Object.fromEntries(given.map((tensor, n) => [n, describeOrtTensor(handler, tensor)])));
        ortUploads = [];
        const result = proceed();
        guarded(() => {
          const outputs = result.map((tensor) => describeOrtTensor(handler, tensor));
          const fused = node.attributes.getString("activation", "");
          const uploads = ortUploads.map(([data, value]) => {
            const number = given.findIndex((tensor) => tensor.cache === data);
            return [number < 0 ? "" : String(number), value]; // The engine rearranges some weights first.
          });
          write({ type: "op", id, engine: "ort", op: node.opType, name: node.name, fused, inputs, outputs, uploads });
        });
        return result;
      });
    });
    each.op = { ...op, impl };
  }
});

// Asking a tensor for its data would draw, and change what the engine does next.
function describeOrtTensor(handler, tensor) {
  const fields = { shape: [...tensor.dims], dtype: tensor.type };
  if (tensor.type === "string") return null;
  if (tensor.cache) {
    const isFloat = tensor.type.startsWith("float"), values = (isFloat ? Float32Array : Int32Array).from(tensor.cache);
    return { ...fields, blob: writeBlob(values), format: isFloat ? "float32" : "int32" };
  }
  const data = handler.getTextureData(tensor.dataId, false) ?? handler.getTextureData(tensor.dataId, true);
  const seen = data && snapshot(data.texture);
  return seen ? { ...fields, texture: { ...seen.fields, tensor: ortLayout(data) } } : null;
}
