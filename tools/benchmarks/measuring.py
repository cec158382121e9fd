"""Timing, and the rows of the table."""

from __future__ import annotations

import multiprocessing
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
FIRST_RELEASE, LAST_RELEASE = "8f16555", "a6e75b6"


class Row(NamedTuple):
    work: str
    figures: str
    result: str
    target: str = ""
    is_met: bool = True


def _all_rows(group: Callable[[], Iterator[Row]]) -> list[Row]:
    os.dup2(2, 1)  # MNN prints as it loads, which would break the table.
    return list(group())


def rows_of(group: Callable[[], Iterator[Row]]) -> list[Row]:
    """In a new process: the heap that an earlier group leaves can make a large copy seven times as fast."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_all_rows, group).result()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(ours: Callable[[], object], peer: Callable[[], object], rounds: int = 15) -> tuple[float, float]:
    """Median times after a warm-up. The two take turns, so that a busy moment slows both."""
    times = [(seconds(ours), seconds(peer)) for _ in range(rounds + 2)][2:]
    return statistics.median(t for t, _ in times), statistics.median(t for _, t in times)


def _figures(*times: float) -> str:
    return " against ".join(f"{time:.3g} s" if time >= 1 else f"{time * 1e3:.3g} ms" for time in times)


def as_fast(work: str, ours: float, peer: float, target: float = 0) -> Row:
    ratio, goal = peer / ours, (f"at least {target:g}x" if target else "")
    return Row(work, _figures(ours, peer), f"{ratio:.1f}x as fast", goal, ratio >= target)


def of_its_time(work: str, ours: float, peer: float, target: float = 0) -> Row:
    ratio, goal = ours / peer, (f"at most {target:g}x" if target else "")
    return Row(work, _figures(ours, peer), f"{ratio:.2f}x its time", goal, ratio <= target or not target)


def process_memory(field: str, process: int | str = "self") -> int:
    """Bytes of VmRSS, what is resident now, or of VmHWM, the peak. Linux only."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0])


@contextmanager
def release(commit: str) -> Iterator[Path]:
    """A folder with that commit's files. Python that is started there imports its texpack."""
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "texpack", "glsl"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)
