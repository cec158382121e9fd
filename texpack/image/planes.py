"""Strided views of a frame's bytes, checked before they are made."""

from __future__ import annotations

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..errors import InputError, InputTypeError
from ..storage import Array, as_array, convert
from .geometry import Size


class Plane(NamedTuple):
    """One plane of a YUV frame, as Android's YUV_420_888 gives it. Strides are in bytes; 0 is tight."""

    data: Any
    row_stride: int = 0
    pixel_stride: int = 1


def halved(size: Size) -> Size:
    return (size[0] + 1) // 2, (size[1] + 1) // 2


def as_stride(stride: Any, name: str) -> int:
    if not isinstance(stride, Integral) or not 0 <= int(stride) < 2**31:
        raise InputError(f"{name} is a number of bytes, or 0 for tight rows; got {stride!r}.")
    return int(stride)


def row_stride_for(stride: int, row: int, name: str) -> int:
    if 0 < stride < row:
        raise InputError(
            f"The {name} is {stride} bytes, but a row takes {row}.", "Give it in bytes, or 0 for tight rows."
        )
    return stride or row


def as_bytes(given: Any) -> Array:
    try:
        array = np.frombuffer(given, np.uint8) if isinstance(given, bytes) else as_array(given)
    except InputError:
        raise InputTypeError(
            f"A frame is an array, bytes, a Pillow image, a path or a texture; got {given!r:.80}."
        ) from None
    if array.dtype.kind in "fb":
        raise InputTypeError(
            f"A frame holds bytes, but this one is {array.dtype}.", "Scale it to 0..255, as uint8."
        )
    if array.dtype == np.int8:  # Java's bytes
        return array.view(np.uint8)
    if array.dtype != np.uint8 and array.size and not 0 <= array.min() <= array.max() <= 255:
        raise InputError(
            f"A frame holds levels from 0 to 255, but this one has {array.min()} to {array.max()}."
        )
    return convert(array, np.dtype(np.uint8))


def plane_of(given: Any, size: Size, channels: int, name: str, stride: int = 0) -> Array:
    plane = given if isinstance(given, Plane) else Plane(given, stride, channels)
    array, shape = as_bytes(plane.data), (size[1], size[0], channels)
    if array.ndim > 1 and not isinstance(given, Plane):
        if array.shape not in (shape, (shape[0], shape[1] * channels)):
            raise InputError(
                f"The {name} plane must have shape {shape[: 2 + (channels > 1)]}, but has {array.shape}."
            )
        return array.reshape(shape)
    step = max(as_stride(plane.pixel_stride, "pixel_stride"), channels)
    stride = as_stride(plane.row_stride, "row_stride") or size[0] * step
    row_stride_for(stride, (size[0] - 1) * step + channels, f"{name} plane's row stride")
    return view_of(array.reshape(-1), 0, shape, (stride, step, 1), f"The {name} plane")


def view_of(memory: Array, start: int, shape: tuple[int, ...], strides: tuple[int, ...], what: str) -> Array:
    """The last row need not have its padding."""
    needed = start + sum((count - 1) * stride for count, stride in zip(shape, strides, strict=True)) + 1
    if memory.size < needed:
        raise InputError(f"{what} needs {needed} bytes, but {memory.size} were given.")
    return as_strided(np.ascontiguousarray(memory)[start:], shape, strides, writeable=False)
