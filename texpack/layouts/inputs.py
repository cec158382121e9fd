"""Fits what users hand over, a tensor or a dump of texels, to a plan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import prod
from os import PathLike
from typing import TypedDict

import numpy as np

from .._support.origin import refuse_misreading
from ..errors import InputError, InputTypeError
from ..storage import Array, DType, Storage, as_array, convert, storage_type
from .extents import as_written
from .planning import Plan, plan
from .registry import LayoutLike
from .shapes import ShapeLike, ceil_div


class Sizing(TypedDict):
    """The keywords of `plan` that decide the extent."""

    max_texture_size: int
    width: int | None
    height: int | None


def plan_tensor(data: object, layout: LayoutLike, storage: Storage, sizing: Sizing) -> tuple[Plan, Array]:
    """The plan for a tensor, and the tensor as it came: a refusal must come before any copy."""
    array = as_array(data)
    return plan(array.shape, layout, storage=storage_type(storage, array.dtype), **sizing), array


def plan_dump(
    dump: object, shape: ShapeLike, layout: LayoutLike, storage: Storage, sizing: Sizing
) -> tuple[Plan, Array]:
    """The plan that a dump follows, and the dump as that plan's texels."""
    array = dump_as_array(dump, storage)
    planned = plan(shape, layout, storage=storage_type(storage, array.dtype), **sizing)
    may_refold = sizing["width"] is None and sizing["height"] is None
    try:
        fitted, texels = fit_dump(array, planned, may_refold)
    except InputError:
        refuse_misreading(array, planned.title, lambda values: fit_dump(values, planned, may_refold))
        raise
    return fitted, convert(texels, fitted.dtype)


def fit_dump(array: Array, planned: Plan, may_refold: bool, is_compared: bool = False) -> tuple[Plan, Array]:
    is_texture = array.ndim == 3 and array.shape[2] in _lane_counts(planned)
    if _is_memory(array, planned) and not (is_texture and array.shape[2] == planned.lanes and may_refold):
        tail = prod(planned.texels_shape) - array.size
        return planned, (np.pad(array.ravel(), (0, tail)) if tail else array).reshape(planned.texels_shape)
    if may_refold and is_texture:
        planned = adopt_extent(planned, array.shape[1], array.shape[0], lambda: array, is_compared)
    return planned, _as_texels(array, planned)


def adopt_extent(
    planned: Plan, width: int, height: int, read: Callable[[], Array], is_compared: bool = False
) -> Plan:
    """The plan in the extent of a 2D dump, if that is the same stream folded another way.

    A dump that `is_compared` with its tensor cannot be misread silently, and gets the benefit of the doubt.
    """
    if planned.is_layered or not planned.size or width * height < planned.stream_length:
        return planned
    layout = planned.layout
    if layout.extent is as_written and width * height > planned.stream_length and not is_compared:
        return planned  # The engine never refolds, so this is more likely an image in a corner of a texture.
    # No refold needs whole rows past the stream. Data there, at equal width or in bulk, is another shape's.
    is_suspect = width == planned.width or width * height > 2 * planned.stream_length
    rows = ceil_div(planned.stream_length, width)
    caller_sizes_it = layout.gaps_are_spare and layout.kind == "2d" and layout.extent is not as_written
    if is_suspect and rows < height and not caller_sizes_it:
        holds_data = (row[:, : planned.lanes].any() for row in read()[rows:])
        if any(holds_data):
            return planned
    return replace(planned, width=width, height=height)


def dump_as_array(dump: object, storage: Storage) -> Array:
    if isinstance(dump, str | PathLike):
        raise InputTypeError(
            "A dump is an array or bytes, not a file's name.", f"Use tp.load_dump({str(dump)[:200]!r})."
        )
    if hasattr(dump, "texels"):
        raise InputTypeError(
            "This is a tensor, not a dump.", "Pass its .texels(), or just call its .numpy()."
        )
    if (memory := _as_bytes(dump)) is None:
        return as_array(dump)
    dtype = storage_type(storage)
    if len(memory) % dtype.itemsize:
        raise InputError(
            f"The dump has {len(memory)} bytes, which is not a whole number of {dtype} values.",
            "Check that it is complete, and that storage= names its type.",
            option="storage",
        )
    return np.frombuffer(memory, dtype.newbyteorder("<"))


def dump_to_compare(dump: object, dtype: DType) -> Array:
    """Bytes that make no whole number of values are of the wrong size, which is for the report to say."""
    if (memory := _as_bytes(dump)) is not None and len(memory) % dtype.itemsize:
        return np.frombuffer(memory, np.uint8)
    return dump_as_array(dump if memory is None else memory, dtype)


def _as_bytes(dump: object) -> bytes | None:
    if isinstance(dump, bytes | bytearray) or (isinstance(dump, memoryview) and dump.format == "B"):
        return bytes(dump)
    return None


def _lane_counts(planned: Plan) -> set[int]:
    """A texture with fewer than four lanes is often read back as RGBA."""
    return {planned.lanes, 4}


def _is_memory(array: Array, planned: Plan) -> bool:
    """Memory has no extent and no lanes, so the array that holds it may have any shape."""
    if planned.layout.kind == "buffer":
        return array.size == planned.stream_length * planned.lanes
    return (
        planned.layout.is_download
        and array.size == planned.size
        and array.shape in (planned.shape, (planned.size,))
    )


def _as_texels(array: Array, planned: Plan) -> Array:
    *extent, lanes = planned.texels_shape
    count = prod(extent)
    if array.ndim == 4 and planned.is_layered and array.size and array.shape[:3] != tuple(extent):
        raise InputError(
            f"Shape {planned.title} has texels of shape {planned.texels_shape}, but the dump has shape "
            f"{array.shape}.",
            "Check the shape and the layout, or flatten it if that is its memory order.",
        )
    if array.size == count * lanes:
        _require_lanes_last(array, planned)
        return array.reshape(planned.texels_shape)
    if array.size == count * 4 and _is_rgba_readback(array, lanes):
        return array.reshape(*extent, 4)[..., :lanes]
    dump_lanes = array.shape[-1] if array.ndim >= 3 and 0 < array.shape[-1] <= 4 else lanes
    needed = planned.stream_length if planned.layout.kind == "buffer" else count
    raise InputError(
        f"Shape {planned.shape} as {planned.layout} needs {needed} texels ({needed * lanes} values; "
        f"{planned.describe()}), but the dump has {array.size / dump_lanes:.15g} texels ({array.size} "
        "values).",
        "Check the shape, the layout and storage=, or give width= and height=.",
    )


def _is_rgba_readback(array: Array, lanes: int) -> bool:
    """Where no axis says so, the filling must: GL gives 0 for a missing G or B, and 1 for a missing A."""
    if array.ndim >= 3:
        return bool(array.shape[-1] == 4)
    texels = array.reshape(-1, 4)[:4096]
    return not texels[:, lanes:3].any() and bool(np.isin(texels[:, 3], (0, 1)).all())


def _require_lanes_last(array: Array, planned: Plan) -> None:
    """Four lanes of a small texture must not pass for one lane of a large one."""
    if array.ndim < 3 or (array.shape == planned.shape and array.shape[-1] > 4):
        return
    if array.shape[-1] != planned.lanes and array.shape != planned.texels_shape[:-1]:
        raise InputError(
            f"Shape {planned.shape} as {planned.layout} has texels of shape {planned.texels_shape}, but the "
            f"dump has shape {array.shape}.",
            "Put the lanes last, or flatten it if that is its memory order.",
        )
