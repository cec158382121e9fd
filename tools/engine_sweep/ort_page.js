// A case that the engine refuses is no wrong result, and the others still run.
(async () => {
  ort.env.webgl.pack = location.search === "?packed";
  for (const { model, shape, values } of await (await fetch("cases.json")).json()) {
    try {
      const bytes = Uint8Array.from(atob(model), (letter) => letter.charCodeAt(0));
      const session = await ort.InferenceSession.create(bytes, { executionProviders: ["webgl"] });
      await session.run({ x: new ort.Tensor("float32", Float32Array.from(values), shape) });
    } catch {}
  }
})();
