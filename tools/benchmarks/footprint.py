"""Whole processes: peak memory, and the time of the conformance suite."""

from __future__ import annotations

import multiprocessing
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import texpack as tp

from .measuring import Row, seconds

_SHAPE = (16, 1024, 1024)
_SUITE_SECONDS = 45


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _growth_in_a_round_trip() -> int:
    tp.pack(tp.ascending((3, 3))).numpy()  # The driver and its compiler are not the tensor's cost.
    before = _peak_bytes()
    tensor = np.ones(_SHAPE, np.float32)
    packed = tp.pack(tensor)
    packed.texels()
    packed.numpy()
    return _peak_bytes() - before


def memory() -> Iterator[Row]:
    """Linux only. On a software renderer the textures are process memory, and so they count."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        growth = pool.apply(_growth_in_a_round_trip)
    ratio = growth / (4 * int(np.prod(_SHAPE)))
    work = f"{_SHAPE} peak memory, with the input; its size"
    yield Row(work, f"{growth >> 20} MiB", f"{ratio:.2f}x", "at most 5x", ratio <= 5)


def suite() -> Iterator[Row]:
    command = [sys.executable, "-m", "texpack", "conform"]
    taken = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    yield Row("texpack conform", "", f"{taken:.1f} s", f"under {_SUITE_SECONDS} s", taken < _SUITE_SECONDS)
