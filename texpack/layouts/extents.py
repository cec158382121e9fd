"""Rules that give a stream of texels its width and height."""

from __future__ import annotations

from collections.abc import Callable
from math import isqrt
from typing import NamedTuple

from .shapes import Shape, ceil_div


class Stream(NamedTuple):
    """What an extent rule may look at. `columns` and `rows` are the sizes of the pattern's x and y."""

    shape: Shape
    columns: int
    rows: int
    limit: int

    @property
    def length(self) -> int:
        return self.columns * self.rows


Extent = tuple[int, int]  # width, height
ExtentRule = Callable[[Stream], Extent]


def square(length: int) -> Extent:
    """The near-square extent that is at least as wide as it is high."""
    width = isqrt(length - 1) + 1
    return width, ceil_div(length, width)


def as_written(stream: Stream) -> Extent:
    return stream.columns, stream.rows


def always_square(stream: Stream) -> Extent:
    return square(stream.length)


def square_when_too_large(stream: Stream) -> Extent:
    fits = max(stream.columns, stream.rows) <= stream.limit
    return as_written(stream) if fits else always_square(stream)
