"""Whole processes: how time and memory grow, the import, and the time of the conformance suite."""

from __future__ import annotations

import multiprocessing
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import texpack as tp
from texpack.backends.base import POOL_BYTES
from texpack.layouts.shapes import Shape

from .measuring import FIRST_RELEASE, ROOT, Row, of_its_time, process_memory, race, release, seconds

_SHAPES = [(4, 1000, 3200), (10, 3200, 4000)]


class _RoundTrip(NamedTuple):
    """Pack, readback and decode."""

    seconds: float
    page_faults: int
    growth: int  # of the process, in bytes
    kept: int  # of that, once the tensor is released


def _round_trip(shape: Shape, pool_bytes: int) -> _RoundTrip:
    device = tp.Device(pool_bytes=pool_bytes)
    tp.pack(tp.ascending((3, 3)), device=device).numpy()  # The compiler is not the tensor's cost.
    before, tensor = process_memory("VmHWM"), np.ones(shape, np.float32)

    def work() -> None:
        with tp.pack(tensor, device=device) as packed:
            packed.texels()
            packed.numpy()

    work()
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    times = [seconds(work) for _ in range(5)]
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults
    growth, kept = process_memory("VmHWM") - before, process_memory("VmRSS") - before - tensor.nbytes
    return _RoundTrip(statistics.median(times), faults // len(times), growth, kept)


def memory() -> Iterator[Row]:
    """On a software renderer the textures are process memory, and so they count."""
    pools = {"the default pool": POOL_BYTES, "no pool": 0}
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as processes:
        runs = {
            name: [processes.apply(_round_trip, (s, size)) for s in _SHAPES] for name, size in pools.items()
        }
    for name, (small_trip, large_trip) in runs.items():
        faults = f"{large_trip.page_faults:,} page faults against {small_trip.page_faults:,}"
        work = f"a round trip of 512 MB with {name} ({faults}); of 51 MB"
        yield of_its_time(work, large_trip.seconds, small_trip.seconds, 12)
    kept = runs["the default pool"][1].kept
    yield Row(
        "memory that is kept once that is over",
        "",
        f"{kept >> 20} MiB",
        "at most 256 MiB",
        kept <= POOL_BYTES,
    )
    small, large = (trip.growth for trip in runs["the default pool"])
    ratio = small / (4 * prod(_SHAPES[0]))
    yield Row(
        "peak memory of a 51 MB round trip; the tensor's size",
        f"{small >> 20} MiB",
        f"{ratio:.2f}x",
        "at most 5x",
        ratio <= 5,
    )
    figures = f"{large >> 20} MiB against {small >> 20} MiB"
    yield Row(
        "peak memory of a 512 MB round trip; of 51 MB",
        figures,
        f"{large / small:.1f}x",
        "at most 12x",
        large / small <= 12,
    )


def imports() -> Iterator[Row]:
    """Whole processes, with Python's own start. -E keeps a variable from turning the bytecode cache off."""

    def process(code: str) -> Callable[[], object]:
        return partial(subprocess.run, [sys.executable, "-E", "-c", code], check=True)

    yield of_its_time(
        "import texpack; import numpy", *race(process("import texpack"), process("import numpy")), 1.5
    )
    yield of_its_time(
        "the same with `tp.pack` loaded; import numpy",
        *race(process("from texpack import pack"), process("import numpy")),
        1.5,
    )


def starts() -> Iterator[Row]:
    """Likewise."""
    with TemporaryDirectory() as folder:
        np.save(f"{folder}/dump.npy", tp.reference.pack(tp.ascending((5, 3))))
        np.savetxt(f"{folder}/dump.txt", tp.reference.pack(tp.ascending((5, 3))).ravel())
        numpy = partial(subprocess.run, [sys.executable, "-E", "-c", "import numpy"], check=True)
        for words, target in (
            ("--version", 1),
            ("check dump.npy 5x3", 2.2),
            ("check dump.txt 5x3", 2.2),
        ):
            command = [sys.executable, "-E", "-m", "texpack", *words.split()]
            ours = partial(subprocess.run, command, check=True, capture_output=True, cwd=folder)
            yield of_its_time(f"texpack {words}; import numpy", *race(ours, numpy), target)


def suite() -> Iterator[Row]:
    def cases_a_second(folder: Path) -> float:
        start, command = time.perf_counter(), [sys.executable, "-E", "-m", "texpack", "conform"]
        last_line = subprocess.check_output(command, cwd=folder, text=True).splitlines()[-1]
        return int(last_line.split()[0]) / (time.perf_counter() - start)

    with release(FIRST_RELEASE) as old:
        ours, peer = cases_a_second(ROOT), cases_a_second(old)
    figures, ratio = f"{ours:.0f} against {peer:.0f} cases a second", ours / peer
    yield Row(
        "texpack conform; the first release", figures, f"{ratio:.1f}x as fast", "at least 3x", ratio >= 3
    )
