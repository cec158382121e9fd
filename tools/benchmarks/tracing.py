"""Recording a network of MobileNet's size, and judging the recording."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import engine_sweep
from engine_sweep.bundles import copy_bundle

import texpack as tp
from texpack.tracing.serving import record, recorder_script

from .browser import blank_page
from .measuring import Row, of_its_time, process_memory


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
