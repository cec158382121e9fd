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
  const run = manager.run;
  if (!run) return;
  manager.run = function (artifact, inputs, output) {
    const isPlain = output.isPacked || output.channels === 1;
    const pass = { name: artifact.programInfo.name, tensor: isPlain ? ortLayout(output) : undefined };
    return asPass(pass, () => run.call(this, artifact, inputs, output));
  };
});

whenAnyGets("_starter", (plan) => {
  for (const each of plan._ops ?? []) {
    const { op, node } = each;
    each.op = {
      ...op,
      impl(handler, given, context) {
        if (!recording.isOn || current.op) return op.impl(handler, given, context);
        return asOp((id) => {
          const inputs = guarded(() => Object.fromEntries(given.map((tensor, n) => [n, describeOrtTensor(handler, tensor)])));
          const result = op.impl(handler, given, context);
          guarded(() => {
            const outputs = result.map((tensor) => describeOrtTensor(handler, tensor));
            const fused = node.attributes.getString("activation", "");
            write({ type: "op", id, engine: "ort", op: node.opType, name: node.name, fused, inputs, outputs });
          });
          return result;
        });
      },
    };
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
