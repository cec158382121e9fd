// What the adapters of engines share.

const sizeOf = (shape) => shape.reduce((product, size) => product * size, 1);

// Draws and dispatches inside `work` belong to this op, or to this pass.
function asOp(name, work) {
  markActive();
  current.op = newId();
  try {
    return work(current.op);
  } catch (error) {
    complain(`The op ${name} threw: ${error}`);
    throw error;
  } finally {
    current.op = null;
    handUp();
  }
}

// `read` brings a tensor to the CPU. `held` gives what the GPU holds, or a promise of it. Only a download that differs is an op.
function watchDownload(read, held) {
  const promised = guarded(held);
  if (!promised) return read();
  const compare = (got, wanted) => guarded(() => {
    if (got.length !== wanted?.length || wanted.every((value, n) => value === got[n] || Object.is(value, got[n]))) return;
    const id = newId(), outputs = (values) => [onCpu(Float32Array.from(values), [values.length], "float32").fields];
    write({ type: "op", id, engine: "download", op: "Download", inputs: {}, outputs: outputs(got) });
    write({ type: "reference", op: id, outputs: outputs(wanted) });
  });
  const watch = (got) => (promised.then ? promised.then(compare.bind(null, got.slice())) : compare(got, promised), got);
  const result = read();
  return result.then ? result.then(watch) : watch(result);
}

function onCpu(values, shape, dtype) {
  const copy = (values instanceof Float32Array ? Float32Array : Int32Array).from(values);
  const fields = { shape: [...shape], dtype, blob: writeBlob(copy), format: copy instanceof Float32Array ? "float32" : "int32" };
  return { fields, copy };
}

function asPass(pass, work) {
  current.passes.push(pass);
  try {
    return work();
  } finally {
    current.passes.pop();
  }
}
