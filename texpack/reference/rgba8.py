"""A float32 as one RGBA8 texel: its four bytes, the lowest in R."""

from __future__ import annotations

from math import prod

import numpy as np

from ..errors import InputError
from ..layouts.shapes import Shape, ShapeLike, as_shape
from ..storage import FLOAT32, Array, as_array, convert


def to_rgba8(array: object) -> Array:
    """uint8, with one more axis of 4. Every bit is kept.

    Args:
        array: Values that float32 holds.

    >>> to_rgba8([2.0]).tolist()
    [[0, 0, 0, 64]]
    """
    floats = convert(as_array(array), FLOAT32)
    return floats.astype("<f4", order="C").reshape(-1).view(np.uint8).reshape(*floats.shape, 4)


def from_rgba8(data: object, shape: ShapeLike) -> Array:
    """The float32 tensor that the bytes stand for, whether texpack or an engine wrote them.

    Args:
        data: Bytes, or uint8 with a last axis of 4. Each float32 has its lowest byte first.
        shape: The tensor's sizes.

    >>> from_rgba8(bytes([0, 0, 0, 64]), (1,)).tolist()
    [2.0]
    """
    sizes = as_shape(shape)
    return as_texels(data, sizes).view("<f4").astype(FLOAT32).reshape(sizes)


def as_texels(data: object, shape: Shape) -> Array:
    """One row of four bytes for each element. A (height, width, 4) dump may end in the tail of a square."""
    if isinstance(data, bytes | bytearray):
        data = np.frombuffer(data, np.uint8)
    if (array := as_array(data)).dtype.kind == "f" and array.size:
        raise InputError(f"RGBA8 data is bytes from 0 to 255, not {array.dtype}.", "Read it as uint8.")
    array = convert(array, np.dtype(np.uint8))
    count = prod(shape)
    longest_tail = min(array.shape[:2]) if array.ndim == 3 and array.shape[2] == 4 else 0
    if not 0 <= array.size - 4 * count <= 4 * longest_tail:
        raise InputError(
            f"Shape {shape} needs {4 * count} bytes of RGBA8, but there are {array.size}.", "Check the shape."
        )
    return np.ascontiguousarray(array).reshape(-1, 4)[:count]
