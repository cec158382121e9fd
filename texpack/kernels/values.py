"""The tensors that cases use. Each depends on its shape, its type and at most a seed."""

from __future__ import annotations

from math import prod

import numpy as np

from ..layouts.shapes import Shape
from ..storage import Array, DType, bits

# Signed zeros, infinities, quiet and signalling NaNs with payloads, denormals, and the ends of the range.
_SPECIAL_FLOAT32 = (
    0x80000000, 0x7F800000, 0xFF800000, 0x7FC00000, 0xFFC00000, 0x7FC12345, 0x7F800001, 0xFFA55AA5,
    0x7FFFFFFF, 0x00000001, 0x80000001, 0x007FFFFF, 0x00800000, 0x7F7FFFFF, 0xFF7FFFFF, 0x00000000,
    0x3F800001, 0x4B800001,
)  # fmt: skip
_SPECIAL_FLOAT16 = (
    0x8000, 0x7C00, 0xFC00, 0x7E00, 0xFE00, 0x7E55, 0x7C01, 0xFD2A,
    0x7FFF, 0x0001, 0x8001, 0x03FF, 0x0400, 0x7BFF, 0xFBFF, 0x0000,
)  # fmt: skip


def distinct(shape: Shape, dtype: DType) -> Array:
    """Bit patterns that do not repeat before the type runs out, where counting in floats would."""
    unsigned = np.dtype(f"u{dtype.itemsize}")
    counts = np.arange(1, prod(shape) + 1, dtype=np.uint32)
    counts *= np.uint32(0x9E3779B1)  # odd, so it permutes the values of every width
    return counts.astype(unsigned, copy=False).view(dtype).reshape(shape)


def special(shape: Shape, dtype: DType) -> Array:
    """The values that drivers change, followed by distinct bit patterns."""
    if dtype.kind == "f":
        patterns = _SPECIAL_FLOAT32 if dtype.itemsize == 4 else _SPECIAL_FLOAT16
        first = np.array(patterns, f"u{dtype.itemsize}").view(dtype)
    else:
        ends = np.iinfo(dtype)
        first = np.array([ends.max, ends.min, ends.max - 1, ends.min + 1, ends.max // 2 + 1, 0], dtype)
    return np.concatenate([first, distinct((prod(shape),), dtype)])[: prod(shape)].reshape(shape)


def for_conversion(source: DType, target: DType) -> tuple[Array, Array]:
    """Values on both sides of every type's limits and of float16's ties: those that convert, and the rest."""
    powers = [sign * 2.0**power for sign in (1, -1) for power in (0, 7, 8, 11, 15, 16, 24, 31, 32)]
    near_limits = [power + step for power in powers for step in (-256, -2, -1, 0, 1, 2)] + [
        65504,
        65519,
        65520,
    ]
    ties = [2.0**power * odd for power in (-26, -25, -11, 0) for odd in (1, 3, 2047, 2049, 2051, 4095)]
    with np.errstate(all="ignore"):
        numbers = np.array(near_limits + ties)
        cast = numbers.astype(source)
        candidates = np.concatenate([cast[cast == numbers], special((40,), source)])
        if source.kind == target.kind == "f":
            return candidates, candidates[:0]
        fits = candidates.astype(target).astype(np.float64) == candidates.astype(np.float64)
    return candidates[fits], candidates[~fits]


def seeded(
    shape: Shape, dtype: DType, random: np.random.Generator, largest_integer: int | None = None
) -> Array:
    """Values that arithmetic can use: of both signs, never zero, and distinct until the type runs out."""
    size = prod(shape)
    if dtype.kind == "f":
        low, high = bits(np.array([0.25, 8], dtype)).tolist()
    else:
        low, high = 1, min(max(2 * size, 100), np.iinfo(dtype).max, largest_integer or 2**32) + 1
    count = high - low
    choices = count if dtype.kind == "u" else 2 * count
    drawn = (
        random.choice(choices, size, replace=False) if size <= count else random.permutation(size) % choices
    )
    magnitudes = (drawn % count + low).astype(f"u{dtype.itemsize}").view(dtype)
    signed: Array = np.where(drawn < count, magnitudes, -magnitudes)
    return signed.reshape(shape)
