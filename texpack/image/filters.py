"""The weights of a resize along one axis, as Pillow and OpenCV choose them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from ..errors import TooLargeError
from ..storage import Array
from .conventions import Convention

MAX_SHRINKING = 1024  # llvmpipe ends a longer loop early, and such a tensor shows nothing of the frame
_PILLOWS_STEPS = 2**22  # in a weight of 1


class Taps(NamedTuple):
    """A filter along one axis. Row n of `weights` applies to consecutive pixels from `first[n]`."""

    first: Array
    weights: Array


def _cubic(slope: float, x: Array) -> Array:
    x = abs(x)
    near, far = ((slope + 2) * x - (slope + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * slope
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def _lanczos(lobes: int, x: Array) -> Array:
    return np.where(abs(x) < lobes, np.sinc(x) * np.sinc(x / lobes), 0)


def _triangle(x: Array) -> Array:
    return np.asarray(np.maximum(1 - abs(x), 0))


# Each filter's radius and curve.
_PILLOWS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "area": (0.5, lambda x: 1.0 * ((x > -0.5) & (x <= 0.5))),
    "bilinear": (1, _triangle),
    "bicubic": (2, partial(_cubic, -0.5)),
    "lanczos": (3, partial(_lanczos, 3)),
}
_OPENCVS = {"bicubic": (2, partial(_cubic, -0.75)), "lanczos": (4, partial(_lanczos, 4))}


def taps(
    places: Array, centres: Array, count: int, length: int, only_shrinks: bool, convention: Convention
) -> Taps:
    """The taps for the output pixels `places`, when `length` pixels are resized to `count`.

    The centre of the first source pixel is at 0.5.
    """
    scale = length / count
    if scale > MAX_SHRINKING and (convention.antialias or convention.filter == "area"):
        raise TooLargeError(
            f"A side of {length} pixels shrinks to {count}, and this filter goes down to 1/{MAX_SHRINKING}.",
            "Crop the frame, or resize it in two steps.",
            option="size",
        )
    if convention.filter == "nearest":  # Pillow adds up the steps, so its ties fall either way.
        positions = np.cumsum([scale / 2, *[scale] * places.max()])
        return Taps(positions[places].astype(int).clip(0, length - 1), np.ones((len(places), 1)))
    if convention.antialias:
        return _widening(centres, scale, length, convention)
    if convention.filter == "area":
        first, weights = _areas(places, scale) if only_shrinks else _enlarged_areas(places, count, length)
    else:
        radius, curve = _OPENCVS[convention.filter]
        first = np.floor(centres - 0.5).astype(int) - radius + 1
        weights = curve(first[:, None] + np.arange(2 * radius) + 0.5 - centres[:, None])
    return _with_edges_repeated(first, weights / weights.sum(axis=1, keepdims=True), length)


def _widening(centres: Array, scale: float, length: int, convention: Convention) -> Taps:
    """Pillow's antialiasing taps. Those outside the image are dropped, and the rest are renormalised."""
    (radius, curve), width = _PILLOWS[convention.filter], max(scale, 1)
    first = (centres - radius * width + 0.5).astype(int).clip(0, length - 1)
    stop = (centres + radius * width + 0.5).astype(int).clip(first + 1, length)
    pixels = first[:, None] + np.arange((stop - first).max())
    weights = curve((pixels - centres[:, None] + 0.5) * (1 / width)) * (pixels < stop[:, None])
    weights[~weights.any(axis=1), 0] = 1  # A grid other than Pillow's may put a centre past the edge.
    steps = _PILLOWS_STEPS * weights / weights.sum(axis=1, keepdims=True)
    return Taps(first, np.trunc(steps + np.copysign(0.5, steps)) / _PILLOWS_STEPS)


def _areas(places: Array, scale: float) -> tuple[Array, Array]:
    starts = places[:, None] * scale
    pixels = np.floor(starts) + np.arange(ceil(scale) + 1)
    overlaps = np.minimum(pixels + 1, starts + scale) - np.maximum(pixels, starts)
    return pixels[:, 0].astype(int), overlaps.clip(0)


def _enlarged_areas(places: Array, count: int, length: int) -> tuple[Array, Array]:
    """OpenCV's area filter when either axis grows. It then blends two pixels along each axis."""
    first = np.floor(places * (1 / (count / length))).astype(int)
    share = (places + 1 - (first + 1) * (count / length)).astype(np.float32).clip(0) % 1
    return first, np.column_stack([1 - share, share]).astype(np.float64)


def _with_edges_repeated(first: Array, weights: Array, length: int) -> Taps:
    pixels = (first[:, None] + np.arange(weights.shape[1])).clip(0, length - 1)
    folded = np.zeros_like(weights)
    np.add.at(folded, (np.arange(len(first))[:, None], pixels - pixels[:, :1]), weights)
    return Taps(pixels[:, 0], folded)
