"""Traces each engine on its cases, and lists every op that is wrong."""

import argparse
import base64
import json
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import texpack as tp
from texpack.tracing.serving import record

from . import defects, networks, onnx_cases, webgpu_cases
from .bundles import BUNDLES, copy_bundle

_HERE, _SECONDS = Path(__file__).parent, 1800


def write_onnx_cases(folder: Path) -> None:
    """For the page, each as a model of its own. For the reference, all nodes in one."""
    cases = list(onnx_cases.cases())
    listed = [
        {
            "model": base64.b64encode(each.model().SerializeToString()).decode(),
            "shape": each.x.shape,
            "values": each.x.ravel().tolist(),
        }
        for each in cases
    ]
    (folder / "cases.json").write_text(json.dumps(listed))
    every = onnx_cases.model_of(
        [each.node for each in cases], [], [], [one for each in cases for one in each.constants]
    )
    (folder / "cases.onnx").write_bytes(every.SerializeToString())


def pages_of(engine: str, bundle: str, folder: Path, wanted: str) -> Iterator[str]:
    if engine in ("ort-webgpu", "ort-jsep"):
        cases = (*defects.cases(), *webgpu_cases.cases())
        chosen = (each for each in cases if re.search(wanted, each.nodes[0].name))
        yield str(networks.write_page(folder, bundle, ((each.model(), each.feeds) for each in chosen)))
        return
    shutil.copy(_HERE / f"{engine.removesuffix('-webgpu')}_page.js", folder / "page.js")
    scripts = dict.fromkeys(["tf.min.js"] * (engine == "tfjs-webgpu") + [bundle, "page.js"])
    settings = f"<script>const WANTED = new RegExp({json.dumps(wanted)});</script>"
    (page := folder / "page.html").write_text(
        settings + "".join(f'<script src="{each}"></script>' for each in scripts)
    )
    if engine == "ort":
        write_onnx_cases(folder)
    yield from (f"{page}?unpacked", f"{page}?packed") if engine == "ort" else [str(page)]


def sweep(engine: str, version: str, folder: Path, wanted: str) -> int:
    wrong = 0
    for page in pages_of(engine, copy_bundle(engine, folder, version), folder, wanted):
        record(page, folder / "run.trace", seconds=_SECONDS)
        trace = tp.load_trace(folder / "run.trace", onnx=folder / "cases.onnx" if engine == "ort" else None)
        print(f"\n{engine} {version} {page.partition('?')[2]}".rstrip(), *trace.summary(), sep="\n")
        for step in (step for step in trace if step.verdict == "wrong"):
            wrong += 1
            print(f"WRONG {step.title}: {next(iter(step.causes), f'error {step.error:.2g}')}", flush=True)
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/engine-sweep", description=__doc__)
    parser.add_argument(
        "engines",
        nargs="*",
        default=[*BUNDLES],
        metavar="ENGINE",
        help=f"{', '.join(BUNDLES)}; or NAME@VERSION",
    )
    parser.add_argument(
        "-k", default="", metavar="PATTERN", help="only cases whose name it matches, except for ort"
    )
    parser.add_argument("-o", type=Path, metavar="FOLDER", help="keep the page and the recording there")
    options = parser.parse_args()
    choices = [choice.partition("@") for choice in options.engines]
    if unknown := [engine for engine, _, _ in choices if engine not in BUNDLES]:
        parser.error(f"no engine is called {unknown[0]}; choose from {', '.join(BUNDLES)}")
    with TemporaryDirectory() as temporary:
        wrong = 0
        for engine, _, version in choices:
            (folder := (options.o or Path(temporary)) / engine).mkdir(parents=True, exist_ok=True)
            wrong += sweep(engine, version or BUNDLES[engine].version, folder, options.k)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
