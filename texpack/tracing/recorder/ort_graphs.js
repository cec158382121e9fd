// Names a model's nodes, and records the graph that ONNX Runtime makes of it.

// The numbers of fields
const ONNX = { graph: 7, node: 1, initializer: 5, output: 2, name: 3, attribute: 5, subgraph: 6, rawData: 9, externalData: 13 };

function* protobufFields(bytes) {
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let unit = 1, byte = 128; byte & 128; unit *= 128) value += ((byte = bytes[at++]) & 127) * unit;
    return value;
  };
  while (at < bytes.length) {
    const start = at, tag = varint(), length = { 0: () => (varint(), 0), 1: () => 8, 2: varint, 5: () => 4 }[tag & 7]();
    if ((at += length) > bytes.length) throw new RangeError("a field ends outside its message");
    yield { number: tag >>> 3, whole: bytes.subarray(start, at), value: bytes.subarray(at - length, at) };
  }
}

function joined(chunks) {
  const bytes = new Uint8Array(chunks.reduce((sum, each) => sum + each.length, 0));
  chunks.reduce((at, each) => (bytes.set(each, at), at + each.length), 0);
  return bytes;
}

function encodeField(number, value) {
  const varint = (whole) => (whole < 128 ? [whole] : [(whole % 128) + 128, ...varint(Math.floor(whole / 128))]);
  return joined([[8 * number + 2, ...varint(value.length)], value]);
}

// The message itself, unless `change` returns something else for a value of that field.
function withChanged(message, number, change) {
  const fields = [...protobufFields(message)], values = fields.map((each) => (each.number === number ? change(each.value) : each.value));
  if (fields.every(({ value }, n) => value === values[n])) return message;
  return joined(fields.map(({ value, whole }, n) => (value === values[n] ? whole : encodeField(number, values[n]))));
}

// The profile knows a node only by its name, so one without gets that of its first output.
function withNamedNodes(model) {
  const inNode = (given) => {
    const node = withChanged(given, ONNX.attribute, (attribute) => withChanged(attribute, ONNX.subgraph, inGraph));
    const first = (number) => [...protobufFields(node)].find((each) => each.number === number && each.value.length)?.value;
    return first(ONNX.name) ? node : joined([node, encodeField(ONNX.name, joined([[61], first(ONNX.output) ?? []]))]); // 61 is "="
  };
  const inGraph = (graph) => withChanged(graph, ONNX.node, inNode);
  try {
    return withChanged(model, ONNX.graph, inGraph);
  } catch {
    return model; // It is in ORT's own format, or damaged.
  }
}

// The values of one field, and a blob of the message without them.
function apart(message, number) {
  const fields = [...protobufFields(message)], rest = fields.filter((each) => each.number !== number);
  return [fields.filter((each) => each.number === number).map(({ value }) => value), writeContents(joined(rest.map(({ whole }) => whole)))];
}

// It is split, so that a weight and its buffer are one blob. `files` are those of external weights, by name.
function writeGraph(bytes, files) {
  const [[whole], model] = apart(bytes, ONNX.graph), [tensors, graph] = apart(whole, ONNX.initializer);
  const weights = tensors.map((tensor) => {
    const [[raw], head] = apart(tensor, ONNX.rawData), data = raw ?? externalData(tensor, files);
    return { head, data: data && data.length <= MAX_BLOB_BYTES ? writeContents(data) : null };
  });
  return { model, graph, weights };
}

function externalData(tensor, files) {
  const entries = [...protobufFields(tensor)].filter(({ number }) => number === ONNX.externalData);
  const texts = entries.map(({ value }) => [...protobufFields(value)].map((each) => new TextDecoder().decode(each.value)));
  const { location = "", offset = 0, length = Infinity } = Object.fromEntries(texts);
  return files.get(location.replace(/^\.\//, ""))?.subarray?.(Number(offset), Number(offset) + Number(length));
}
