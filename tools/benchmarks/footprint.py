"""Whole processes: how time and memory grow, the import, and the time of the conformance suite."""

from __future__ import annotations

import multiprocessing
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from math import prod

import numpy as np

import texpack as tp
from texpack.gl.device import POOL_BYTES
from texpack.layouts.shapes import Shape

from .measuring import Row, of_its_time, process_memory, race, seconds

_SHAPES = [(4, 1000, 3200), (10, 3200, 4000)]
_SUITE_SECONDS = 45


def _round_trips(shape: Shape, pool_bytes: int) -> tuple[float, int]:
    """The median time of pack, readback and decode, and how much the process grew."""
    device = tp.Device(pool_bytes=pool_bytes)
    tp.pack(tp.ascending((3, 3)), device=device).numpy()  # The compiler is not the tensor's cost.
    before, tensor = process_memory("VmHWM"), np.ones(shape, np.float32)

    def round_trip() -> None:
        with tp.pack(tensor, device=device) as packed:
            packed.texels()
            packed.numpy()

    return statistics.median([seconds(round_trip) for _ in range(6)][1:]), process_memory("VmHWM") - before


def memory() -> Iterator[Row]:
    """On a software renderer the textures are process memory, and so they count."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        runs = [*((shape, POOL_BYTES) for shape in _SHAPES), (_SHAPES[1], 2 << 30)]
        (small_time, small), (large_time, large), (pooled_time, _) = pool.starmap(
            _round_trips, runs, chunksize=1
        )
    ratio = small / (4 * prod(_SHAPES[0]))
    yield Row(
        "peak memory of a 51 MB round trip; the tensor's size",
        f"{small >> 20} MiB",
        f"{ratio:.2f}x",
        "at most 5x",
        ratio <= 5,
    )
    yield of_its_time("a round trip of 512 MB; of 51 MB", large_time, small_time, 12)
    yield of_its_time("the same with a pool that holds its textures", pooled_time, small_time, 12)
    figures = f"{large >> 20} MiB against {small >> 20} MiB"
    yield Row(
        "its peak memory; the same for 51 MB",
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


def suite() -> Iterator[Row]:
    command = [sys.executable, "-m", "texpack", "conform"]
    taken = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    yield Row("texpack conform", "", f"{taken:.1f} s", f"under {_SUITE_SECONDS} s", taken < _SUITE_SECONDS)
