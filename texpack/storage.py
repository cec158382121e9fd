"""Texel types, and the conversion of users' data to them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .errors import InexactError, InputTypeError, TexpackError

Array = NDArray[Any]
DType = np.dtype[Any]
Storage = DTypeLike | None

STORAGE_NAMES = ("float32", "float16", "int32", "uint32", "int16", "uint16", "int8", "uint8")
FLOAT32 = np.dtype("float32")
FLOAT16 = np.dtype("float16")
BYTES = np.dtype("uint8")

_STORAGE_TYPES = {(dtype.kind, dtype.itemsize): dtype for dtype in map(np.dtype, STORAGE_NAMES)}
_SUPPORTED = ", ".join(STORAGE_NAMES)


def storage_type(storage: Storage, default: DType = FLOAT32, keyword: str = "storage") -> DType:
    """The texel type that `storage` names; with None, the one that suits arrays of type `default`."""
    if storage is None:
        return _STORAGE_TYPES["u" if default.kind == "b" else default.kind, min(default.itemsize, 4)]
    try:
        dtype = np.dtype(storage)
        return _STORAGE_TYPES[dtype.kind, dtype.itemsize]
    except (KeyError, SyntaxError, TypeError, ValueError):
        raise InputTypeError(
            f"{keyword}={storage!r} is not a texel type.", f"Use one of {_SUPPORTED}.", option=keyword
        ) from None


def as_array(data: object) -> Array:
    """View `data` as a numpy array of real numbers, without a copy where possible."""
    try:
        array = _import_array(data)
    except TexpackError:
        raise
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputTypeError(
            f"Cannot read this {type(data).__name__} as an array: {error} "
            "Give a rectangular array of numbers that is in CPU memory."
        ) from error
    if array.dtype.kind not in "fiub":
        raise InputTypeError(
            f"A texture cannot hold dtype {array.dtype} (from the given {type(data).__name__}).",
            f"Convert the data to one of {_SUPPORTED}.",
        )
    return array


def _import_array(data: Any) -> Array:
    if hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        return np.from_dlpack(data)
    return np.asarray(data)


def convert(array: Array, dtype: DType) -> Array:
    """`array` as `dtype`. Floats round to nearest even; any other conversion is exact or refused."""
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        if array.dtype.kind != "f" or dtype.kind != "f":
            _require_exact(array, converted)
        elif {array.itemsize, dtype.itemsize} == {2, 4}:
            _carry_nan_payloads(array, converted)
    return converted


def cast(array: Array, dtype: DType) -> Array:
    """`convert` for data under examination, which refuses nothing."""
    if array.dtype == dtype or array.dtype.kind == dtype.kind == "f":
        return convert(array, dtype)
    with np.errstate(all="ignore"):
        return array.astype(dtype)


def _require_exact(array: Array, converted: Array) -> None:
    if array.dtype.itemsize < converted.dtype.itemsize and np.can_cast(array.dtype, converted.dtype):
        return
    # float64 holds every texel value, and rounds no 64-bit integer below 2^53.
    changed = array.astype(np.float64) != converted
    if array.dtype.kind != "f":
        changed |= converted.astype(array.dtype) != array
    if changed.any():
        index = tuple(int(i) for i in np.unravel_index(int(changed.argmax()), array.shape))
        raise InexactError(
            f"{converted.dtype} cannot hold the value {array[index]} at index "
            f"{index[0] if len(index) == 1 else index} exactly.",
            "Choose a storage type that can, or round or clip the data first.",
        )


def _carry_nan_payloads(array: Array, converted: Array) -> None:
    """Keep each NaN's sign and leading payload bits, which numpy does on some processors only."""
    is_nan = np.isnan(array)
    if not is_nan.any():
        return
    nans = bits(array[is_nan].astype(array.dtype.newbyteorder("="))).astype(np.uint32)
    if converted.dtype == FLOAT16:
        bits(converted)[is_nan] = (nans >> 16 & 0x8000) | 0x7C00 | np.maximum(nans >> 13 & 0x3FF, 1)
    else:
        bits(converted)[is_nan] = (nans & 0x8000) << 16 | 0x7F800000 | (nans & 0x3FF) << 13


def bits(array: Array) -> Array:
    """A view of the same memory as unsigned integers, in which NaN equals itself and -0 is not 0."""
    return array.view(f"u{array.itemsize}")


def little_endian_bytes(array: Array) -> bytes:
    """In row-major order."""
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
