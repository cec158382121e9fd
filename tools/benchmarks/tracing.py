"""Recording MobileNet on WebGL and MiniLM on WebGPU, and judging the recordings."""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import engine_sweep
from engine_sweep.bundles import copy_bundle
from huggingface_hub import hf_hub_download

import texpack as tp
from texpack.tracing.serving import record, recorder_script

from .browser import blank_page
from .measuring import Row, of_its_time, process_memory, seconds


def _warm_run(folder: Path, script: str) -> tuple[str, float]:
    """A hash of the result's bits, and the seconds."""
    with blank_page() as page:
        page.add_init_script(script)
        page.goto((folder / "page.html").as_uri(), timeout=0)
        page.wait_for_function("document.title", timeout=0)
        result, milliseconds = page.title().split()
    return result, float(milliseconds) / 1000


def tracing() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        copy_bundle("tfjs", folder)
        shutil.copy(Path(engine_sweep.__file__).with_name("mobilenet.js"), folder)
        (folder / "page.html").write_text(
            '<script src="tf.min.js"></script><script src="mobilenet.js"></script>'
        )
        (plain, peer), (recorded, ours) = (_warm_run(folder, script) for script in ("", recorder_script()))
        assert recorded == plain
        yield of_its_time("a warm MobileNet run while it is recorded; unrecorded", ours, peer, 2)
        for query, textures in (("", "float32"), ("?half", "float16")):
            record(f"{folder / 'page.html'}{query}", folder / "run.trace", seconds=600)
            verdicts = [step.verdict for step in tp.load_trace(folder / "run.trace")]
            alarms = len(verdicts) - verdicts.count("right")
            yield Row(
                f"its ops on {textures} textures that are not found right",
                f"{len(verdicts)} ops",
                str(alarms),
                "none",
                not alarms,
            )
    peak = process_memory("VmHWM") / 1e6
    yield Row("peak memory of judging them", "", f"{peak:.0f} MB", "at most 500 MB", peak <= 500)


_MINILM = """<script type="module">
import * as ort from "./%s";
const session = await ort.InferenceSession.create("model.onnx", { executionProviders: ["webgpu"] });
const tokens = (value) => new ort.Tensor("int64", Array.from({ length: 16 }, (_, n) => value(n)), [1, 16]);
for (let run = 0; run < %d; run++) {
  const input_ids = tokens((n) => 1000 + 37 * n + run), attention_mask = tokens((n) => Number(n < 13));
  await session.run({ input_ids, attention_mask, token_type_ids: tokens(() => 0) });
}
document.title = performance.now();
</script>"""
_JUDGING = """import sys, texpack
from benchmarks.measuring import process_memory
assert texpack.load_trace(sys.argv[1]).ok
print(process_memory("VmHWM"))"""


def _unrecorded(folder: Path) -> float:
    """From the request for the page to its last result."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, blank_page() as page:
        Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/page.html")
        page.wait_for_function("document.title", timeout=0)
        server.shutdown()
        return float(page.title()) / 1000


def webgpu() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder)
        run = partial(subprocess.check_output, cwd=Path(__file__).parents[1])
        for count, runs in ((1, "one run"), (10, "ten runs")):
            (folder / "page.html").write_text(_MINILM % (copy_bundle("ort-webgpu", folder), count))
            command = [
                sys.executable,
                "-m",
                "texpack",
                "trace",
                folder / "page.html",
                "-o",
                folder / "a.trace",
            ]
            ours, peer = seconds(partial(run, command)), _unrecorded(folder)
            yield of_its_time(f"tracing and judging {runs} of MiniLM; the page alone", ours, peer, 3)
            peak, size = (
                int(run([sys.executable, "-c", _JUDGING, folder / "a.trace"])),
                (folder / "a.trace").stat(),
            )
            yield Row(
                "peak memory of judging that",
                f"a file of {size.st_size / 1e6:.0f} MB",
                f"{peak / 1e6:.0f} MB",
            )
