const ARRAYS = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array, uint8: Uint8Array, int8: Int8Array, bool: Uint8Array };

export function tensorsOf(ort, feeds) {
  const tensor = ([type, bytes, shape]) => new ort.Tensor(type, new ARRAYS[type](Uint8Array.from(bytes).buffer), shape);
  return Object.fromEntries(Object.entries(feeds).map(([name, each]) => [name, tensor(each)]));
}

// A case that the engine refuses is no wrong result. JSEP does not recover from one, so it is loaded anew.
export async function runAll(bundle, runs) {
  const providers = location.search === "?wasm" ? ["webgpu", "wasm"] : ["webgpu"], lines = [];
  let ort = await import(bundle);
  for (const { model, feeds } of runs) {
    for (const provider of providers) {
      try {
        const session = await ort.InferenceSession.create(model, { executionProviders: [provider] });
        const results = Object.values(await session.run(tensorsOf(ort, feeds)));
        lines.push(...results.map(({ dims, data }) => `${provider} [${dims}]: ${data.slice(0, 40).join(" ")}`));
        await session.release();
      } catch (error) {
        lines.push(`${provider}: ${error}`);
        if (/kernel/i.test(error)) ort = await import(`${bundle}?${lines.length}`);
      }
    }
  }
  document.documentElement.append(Object.assign(document.createElement("pre"), { textContent: lines.join("\n") }));
}
