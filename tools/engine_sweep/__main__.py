"""Traces each engine on its cases, and lists every op that is wrong."""

import argparse
import base64
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import texpack as tp
from texpack.tracing.serving import record

from . import onnx_cases
from .bundles import PINNED, copy_bundle

_BUNDLES = {"tfjs": "tf.min.js", "ort": "ort.webgl.min.js"}


def write_onnx_cases(folder: Path) -> int:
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
    return len(cases)


def sweep(engine: str, version: str, folder: Path) -> int:
    copy_bundle(engine, folder, version)
    shutil.copy(Path(__file__).with_name(f"{engine}_page.js"), folder / "page.js")
    (folder / "page.html").write_text(
        f'<script src="{_BUNDLES[engine]}"></script><script src="page.js"></script>'
    )
    count, wrong = write_onnx_cases(folder) if engine == "ort" else 0, 0
    for query in ("?unpacked", "?packed") if count else ("",):
        record(f"{folder / 'page.html'}{query}", folder / "run.trace", seconds=600)
        trace = tp.load_trace(folder / "run.trace", onnx=folder / "cases.onnx" if count else None)
        print(f"\n{engine} {version} {query[1:]}".rstrip(), *trace.summary(), sep="\n")
        if refused := count and count - sum(step.recorded.engine == "ort" for step in trace):
            print(f"Note: the engine refused {refused} cases.")
        for step in (step for step in trace if step.verdict == "wrong"):
            wrong += 1
            print(f"WRONG {step.title}: {next(iter(step.causes), f'error {step.error:.2g}')}", flush=True)
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/engine-sweep", description=__doc__)
    parser.add_argument(
        "engines", nargs="*", default=[*PINNED], metavar="ENGINE", help="ort or tfjs, or ort@VERSION"
    )
    choices = [choice.partition("@") for choice in parser.parse_args().engines]
    if unknown := [engine for engine, _, _ in choices if engine not in PINNED]:
        parser.error(f"no engine is called {unknown[0]}; choose from {', '.join(PINNED)}")
    with TemporaryDirectory() as folder:
        return int(
            sum(sweep(engine, version or PINNED[engine], Path(folder)) for engine, _, version in choices) > 0
        )


if __name__ == "__main__":
    sys.exit(main())
