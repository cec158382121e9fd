"""Where users wait, against the last release. Each side is a new process."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from . import cold_sweep, packing
from .measuring import LAST_RELEASE, ROOT, Row, of_its_time, release

_LARGE_PACKS = "from benchmarks.packing import large_ratios; print(*large_ratios())"


def _printed(tree: Path, *arguments: str) -> list[float]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tree, ROOT / "tools")))}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, *arguments]
    return list(map(float, subprocess.check_output(command, cwd=tree, env=environment).split()))


def cold() -> Iterator[Row]:
    with release(LAST_RELEASE) as old:
        for name in cold_sweep.CHECKS:
            sides = ((ROOT, "right"), (old, "right"), (ROOT, "wrong"))
            rounds = [
                [_printed(tree, "-m", cold_sweep.__name__, name, variant)[0] for tree, variant in sides]
                for _ in range(4)
            ]
            ours, theirs, wrong = map(statistics.median, zip(*rounds[1:], strict=True))
            yield of_its_time(
                f"a sweep of {name}; {LAST_RELEASE}", ours, theirs, 0.5 if "GLSL" in name else 1
            )
            yield of_its_time("with a fault, to the printed cause; without", wrong, ours, 2)


def packs() -> Iterator[Row]:
    with release(LAST_RELEASE) as old:
        rounds = [[_printed(tree, "-c", _LARGE_PACKS) for tree in (ROOT, old)] for _ in range(3)]
    for number, (shape, target) in enumerate(zip(packing.LARGE_SHAPES, (0.8, 0.7), strict=True)):
        ours, theirs = (statistics.median(each[side][number] for each in rounds) for side in (0, 1))
        work, figures = f"{shape} pack and read; a hand-written shader", f"{LAST_RELEASE} takes {theirs:.2f}x"
        yield Row(work, figures, f"{ours:.2f}x its time", f"at most {target}x", ours <= target)
