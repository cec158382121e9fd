export const ascending = (shape) =>
  Float32Array.from({ length: shape.reduce((product, size) => product * size, 1) }, (_, i) => i + 1);

// Notes the texture that `make` gives for each request. An engine's exception is a finding, and the others still run.
export async function serve(make) {
  for (const request of await (await fetch("requests.json")).json()) {
    try {
      make(request, (texture) => texpackNote(request, texture));
    } catch (error) {
      texpackNote({ ...request, error: String(error.message ?? error).split("\n")[0].slice(0, 200) });
    }
  }
}
