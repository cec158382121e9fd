"""Strided steps: the one form in which every index calculation is written.

A step reads a position as a mixed-radix number and gives each digit a new stride. A digit at or past
its limit addresses no element, which is how padding arises.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .shapes import row_major_strides

_CHUNK = 1 << 16


class Digit(NamedTuple):
    size: int
    stride: int
    limit: int


class StridedStep(NamedTuple):
    digits: tuple[Digit, ...]  # least significant first; the last one takes all that is left
    offset: int


Chain = tuple[StridedStep, ...]


def strided(
    sizes: Sequence[int], strides: Sequence[int], limits: Sequence[int] | None = None, offset: int = 0
) -> Chain:
    """The shortest chain that takes a row-major position in `sizes` to its place under `strides`."""
    digits: list[Digit] = []
    for axis in range(len(sizes) - 1, -1, -1):
        size, stride, limit = sizes[axis], strides[axis], (limits or sizes)[axis]
        if size == 1:
            continue
        if digits and (inner := digits[-1]).limit == inner.size and stride == inner.size * inner.stride:
            digits[-1] = Digit(size * inner.size, inner.stride, limit * inner.size)
        else:
            digits.append(Digit(size, stride, limit))
    digits = digits or [Digit(1, 1, 1)]
    size, stride, limit = digits[0]
    if len(digits) == 1 and stride == 1 and limit == size and offset == 0:
        return ()
    return (StridedStep(tuple(digits), offset),)


def transposed(sizes: Sequence[int], order: Sequence[int]) -> Chain:
    """From a position in `array.transpose(order)` to the position in `array`."""
    strides = row_major_strides(sizes)
    return strided([sizes[axis] for axis in order], [strides[axis] for axis in order])


def untransposed(sizes: Sequence[int], order: Sequence[int]) -> Chain:
    """From a position in `array` to the position in `array.transpose(order)`."""
    strides = [0] * len(sizes)
    for axis, stride in zip(order, row_major_strides([sizes[axis] for axis in order]), strict=True):
        strides[axis] = stride
    return strided(sizes, strides)


def follow(chain: Chain, position: Any) -> tuple[Any, Any]:
    """Where `position` leads, and whether it stays inside every limit. Takes an int or an array."""
    inside = position >= 0
    for (*inner, top), result in chain:
        for size, stride, limit in inner:
            position, digit = divmod(position, size)
            inside = inside & (digit < limit)
            result = result + digit * stride
        inside = inside & (position < top.limit)
        position = result + position * top.stride
    return position, inside


def lead_alike(first: Chain, second: Chain, count: int) -> bool:
    """Whether two chains map range(count) alike. Chunks let it stop at the first difference."""
    if first == second:
        return True
    chunks = (np.arange(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK))
    return all(np.array_equal(follow(first, chunk)[0], follow(second, chunk)[0]) for chunk in chunks)
