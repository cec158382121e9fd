"""Each fault makes a dump from a tensor, by plain numpy, and says what the debugger should recover."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import texpack as tp
from texpack.storage import Array

LAYOUTS = ("packed", "tfjs_dense", "tflite_phwc4", "mnn_nc4hw4", "paddle_opencl_image2d", "tflite_texture_2d")
pack = tp.reference.pack


class Planted(NamedTuple):
    dump: Array
    kind: str
    details: dict[str, Any]


Fault = Callable[[Generator, Array, str], Planted]
FAULTS: dict[str, Fault] = {}


def fault(function: Fault) -> Fault:
    FAULTS[function.__name__.replace("_", " ")] = function
    return function


def _moved(values: Array, by: int, wraps: bool) -> Array:
    moved = np.roll(values.ravel(), by)
    if not wraps:
        moved[slice(by) if by > 0 else slice(by, None)] = 0
    return moved.reshape(values.shape)


def _any_shift(rng: Generator, count: int) -> int:
    return int(rng.choice([-1, 1]) * np.exp(rng.uniform(0, np.log(count // 2))))


def _restrided(values: Array, row: int, stride: int, on_write: bool) -> Array:
    if on_write:
        rows = np.pad(values.reshape(-1, row), ((0, 0), (0, stride - row)))
        return rows.ravel()[: values.size].reshape(values.shape)
    number, column = np.divmod(np.arange(values.size), row)
    return values.ravel().take(number * stride + column, mode="clip").reshape(values.shape)


@fault
def rows_flipped(rng: Generator, x: Array, layout: str) -> Planted:
    return Planted(np.flip(pack(x, layout), -3), "rows_flipped", {})


@fault
def lanes_swapped(rng: Generator, x: Array, layout: str) -> Planted:
    order = rng.permutation(4)
    return Planted(pack(x, layout)[..., order], "lanes_swapped", {"order": "".join("RGBA"[n] for n in order)})


@fault
def lane_copied(rng: Generator, x: Array, layout: str) -> Planted:
    lane, source = rng.choice(4, 2, replace=False)
    texels = pack(x, layout)
    texels[..., lane] = texels[..., source]
    return Planted(texels, "lane_copied", {"lane": "RGBA"[lane], "source": "RGBA"[source]})


@fault
def stream_shifted(rng: Generator, x: Array, layout: str) -> Planted:
    texels = pack(x, layout)
    by = _any_shift(rng, x.size)
    return Planted(_moved(texels, by, rng.random() < 0.5), "shifted", {"by": by})


@fault
def tensor_shifted(rng: Generator, x: Array, layout: str) -> Planted:
    by = _any_shift(rng, x.size)
    return Planted(pack(_moved(x, by, rng.random() < 0.5), layout), "shifted", {"by": by})


@fault
def texture_stride(rng: Generator, x: Array, layout: str) -> Planted:
    texels = pack(x, layout)
    width = texels.shape[-2]
    stride = width + int(rng.integers(1, width + 1))
    return Planted(
        _restrided(texels, 4 * width, 4 * stride, rng.random() < 0.5), "row_stride", {"stride": stride}
    )


@fault
def tensor_stride(rng: Generator, x: Array, layout: str) -> Planted:
    row = x.shape[-1]
    stride = row + int(rng.integers(1, row + 1))
    return Planted(
        pack(_restrided(x, row, stride, rng.random() < 0.5), layout), "row_stride", {"stride": stride}
    )


@fault
def axes_swapped(rng: Generator, x: Array, layout: str) -> Planted:
    axes = tuple(sorted(rng.choice([1, 2, 3], 2, replace=False).tolist()))
    return Planted(pack(x.swapaxes(*axes).reshape(x.shape), layout), "axes_swapped", {"axes": axes})


@fault
def axis_reversed(rng: Generator, x: Array, layout: str) -> Planted:
    axis = int(rng.integers(1, 4))
    return Planted(pack(np.flip(x, axis), layout), "axis_reversed", {"axis": axis})


@fault
def axis_repeated(rng: Generator, x: Array, layout: str) -> Planted:
    axis = int(rng.integers(1, 4))
    index = int(rng.integers(x.shape[axis]))
    repeated = np.broadcast_to(x.take([index], axis), x.shape)
    return Planted(pack(repeated, layout), "axis_repeated", {"axis": axis, "index": index})


@fault
def other_layout(rng: Generator, x: Array, layout: str) -> Planted:
    used = rng.choice([name for name in LAYOUTS if name != layout])
    return Planted(pack(x, str(used)), "other_layout", {})


@fault
def other_shape(rng: Generator, x: Array, layout: str) -> Planted:
    n, c, h, w = x.shape
    shapes = [(n * c, 1, h, w), (n, c * h, 1, w), (n, c, h * w, 1), (n, c, w, h)]
    return Planted(pack(x.reshape(shapes[rng.integers(len(shapes))]), layout), "other_shape", {})


@fault
def index_rounded(rng: Generator, x: Array, layout: str) -> Planted:
    indices = np.arange(x.size)
    if x.size > 2200:
        read, details = indices.astype(np.float16).astype(int), {"dtype": "float16"}
    else:
        read, details = indices % 128, {"bits": 7}
    return Planted(pack(x.ravel().take(read, mode="clip").reshape(x.shape), layout), "index_rounded", details)


@fault
def unwritten(rng: Generator, x: Array, layout: str) -> Planted:
    texels = pack(x, layout)
    stream = texels.reshape(-1, 4)
    start = int(rng.integers(x.size // 8))
    stream[start : start + x.size // 12] = rng.choice([0, np.nan])
    return Planted(texels, "unwritten", {})


@fault
def byte_order(rng: Generator, x: Array, layout: str) -> Planted:
    return Planted(pack(x, layout).byteswap(), "byte_order", {})


@fault
def wrong_dtype(rng: Generator, x: Array, layout: str) -> Planted:
    return Planted(pack(x, layout).view(np.int32), "wrong_dtype", {"dtype": "float32"})


@fault
def scaled(rng: Generator, x: Array, layout: str) -> Planted:
    factor, offset = [(0.5, 0), (1 / 255, 0), (-1, 0), (1.37, 0), (1, 0.25), (2, -1)][rng.integers(6)]
    offset *= float(f"{abs(x).max():.0e}")
    return Planted(pack(x * factor + offset, layout), "scaled", {"factor": factor, "offset": offset})


@fault
def scaled_by_channel(rng: Generator, x: Array, layout: str) -> Planted:
    axis = int(rng.choice([1, 3]))
    factors = rng.uniform(0.5, 2, x.shape[axis]).astype(np.float32)
    return Planted(
        pack(np.moveaxis(np.moveaxis(x, axis, -1) * factors, -1, axis), layout), "scaled", {"axis": axis}
    )


@fault
def clamped(rng: Generator, x: Array, layout: str) -> Planted:
    high = float(f"{np.quantile(x[x > 0], 0.8):.2g}")
    return Planted(pack(np.minimum(x, high), layout), "clamped", {"high": high})


@fault
def non_finite(rng: Generator, x: Array, layout: str) -> Planted:
    spoilt = x.copy()
    spoilt.flat[rng.choice(x.size, 5, replace=False)] = rng.choice([np.nan, np.inf])
    return Planted(pack(spoilt, layout), "non_finite", {"count": 5})


@fault
def flipped_and_swapped(rng: Generator, x: Array, layout: str) -> Planted:
    return Planted(np.flip(pack(x, layout), -3)[..., [2, 1, 0, 3]], "lanes_swapped", {"order": "BGRA"})
