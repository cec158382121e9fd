"""Fits what users hand over, a tensor or a dump of texels, to a plan."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import TypedDict

import numpy as np

from ..errors import InputError
from ..storage import Array, Storage, as_array, convert, storage_type
from .planning import Plan, plan
from .registry import LayoutLike
from .shapes import ShapeLike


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
    array = _dump_as_array(dump, storage)
    planned = plan(shape, layout, storage=storage_type(storage, array.dtype), **sizing)
    if sizing["width"] is None and sizing["height"] is None:
        planned = _adopt_extent_of(array, planned)
    return planned, convert(_as_texels(array, planned), planned.dtype)


def with_extent(planned: Plan, width: int, height: int) -> Plan | None:
    """The same stream in another 2D extent, if that holds it."""
    if planned.is_layered or width * height < planned.stream_length:
        return None
    return replace(planned, width=width, height=height)


def _dump_as_array(dump: object, storage: Storage) -> Array:
    if not isinstance(dump, bytes | bytearray) and not (isinstance(dump, memoryview) and dump.format == "B"):
        return as_array(dump)
    memory, dtype = bytes(dump), storage_type(storage)
    if len(memory) % dtype.itemsize:
        raise InputError(
            f"The dump has {len(memory)} bytes, which is not a whole number of {dtype} values. "
            "Check that it is complete, and that storage= names its type."
        )
    return np.frombuffer(memory, dtype.newbyteorder("<"))


def _lane_counts(planned: Plan) -> set[int]:
    """A texture with fewer than four lanes is often read back as RGBA."""
    return {planned.lanes, 4}


def _adopt_extent_of(array: Array, planned: Plan) -> Plan:
    if not planned.size or array.ndim != 3 or array.shape[2] not in _lane_counts(planned):
        return planned
    height, width, _ = array.shape
    # More rows of data at the same width are no refold: that is the texture of a larger shape.
    if width == planned.width and array[planned.height :].any() and not planned.layout.gaps_are_spare:
        return planned
    return with_extent(planned, width, height) or planned


def _as_texels(array: Array, planned: Plan) -> Array:
    *extent, lanes = planned.texels_shape
    count = prod(extent)
    if array.size == count * lanes:
        _require_lanes_last(array, planned)
        return array.reshape(planned.texels_shape)
    if array.size == count * 4 and (array.ndim < 3 or array.shape[-1] == 4):
        return array.reshape(*extent, 4)[..., :lanes]
    if planned.layout.kind == "buffer" and array.size == planned.stream_length * lanes:
        return np.pad(array.ravel(), (0, count * lanes - array.size)).reshape(planned.texels_shape)
    dump_lanes = array.shape[-1] if array.ndim >= 3 and array.shape[-1] in _lane_counts(planned) else lanes
    needed = planned.stream_length if planned.layout.kind == "buffer" else count
    raise InputError(
        f"Shape {planned.shape} as {planned.layout} needs {needed} texels ({needed * lanes} values; "
        f"{planned.describe()}), but the dump has {array.size / dump_lanes:.15g} texels "
        f"({array.size} values). Check the shape, the layout and storage=, or give width= and height=."
    )


def _require_lanes_last(array: Array, planned: Plan) -> None:
    """Four lanes of a small texture must not pass for one lane of a large one."""
    if array.ndim >= 3 and array.shape[-1] != planned.lanes and array.shape != planned.texels_shape[:-1]:
        raise InputError(
            f"Shape {planned.shape} as {planned.layout} has texels of shape {planned.texels_shape}, but the "
            f"dump has shape {array.shape}. Put the lanes last, or flatten it if that is its memory order."
        )
