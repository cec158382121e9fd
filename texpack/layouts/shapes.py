"""Reads and checks shapes, and works out their strides."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from math import prod

from .._support.validation import as_integers
from ..errors import InputError, RankError, TooLargeError

Shape = tuple[int, ...]
ShapeLike = int | Iterable[int]

MAX_RANK = 8
_MAX_ELEMENTS = 2**48


def as_shape(shape: ShapeLike) -> Shape:
    sizes = as_integers(shape, "A shape")
    if sizes and min(sizes) < 0:
        raise InputError(f"Shape {sizes} has a negative size. Every size must be 0 or more.")
    if len(sizes) > MAX_RANK:
        raise RankError(f"Shape {sizes} has rank {len(sizes)}, and the limit is {MAX_RANK}. Merge some axes.")
    if prod(filter(None, sizes)) > _MAX_ELEMENTS:
        raise TooLargeError(f"Shape {sizes} is past the limit of 2^48 elements.", "Check its sizes.")
    return sizes


def parse_shape(text: str) -> Shape:
    """A shape as people type it: 2x3x5, 2,3,5, [2, 3, 5] or (2, 3, 5)."""
    inner = re.sub(r"^\[(.*)\]$|^\((.*)\)$|^scalar$", r"\1\2", text.strip())
    if (
        not re.fullmatch(r"\s*(?:[0-9]{1,15}(?:\s*[,xX*\N{MULTIPLICATION SIGN}]\s*|\s+|$))*", inner)
        or re.search(r"[^0-9,\s]\s*$", inner)
        or not text.strip()
    ):
        raise InputError(
            f"Cannot read {text[:80]!r} as a shape.", "Write it as 2x3x5, 2,3,5 or [2, 3, 5]; a scalar is []."
        )
    return as_shape(map(int, re.findall("[0-9]+", inner)))


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def row_major_strides(sizes: Sequence[int]) -> list[int]:
    strides = [1] * len(sizes)
    for axis in range(len(sizes) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * sizes[axis]
    return strides


def label(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"
