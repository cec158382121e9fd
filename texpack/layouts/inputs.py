"""Matches a user's tensor or dump to a plan."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from math import prod
from os import PathLike
from typing import TypedDict

import numpy as np

from .._support.origin import origin_of, refuse_misreading
from .._support.vocabulary import plural
from ..errors import DumpSizeError, InputError, InputTypeError
from ..storage import BYTES, Array, DType, Storage, as_array, convert, little_endian_bytes, storage_type
from . import registry
from .blocks.formats import INTERLEAVED
from .blocks.places import arrays_of
from .extents import as_written
from .families import BLOCK_FORMATS
from .folding import folded, unfolded
from .planning import Plan, plan
from .registry import LayoutLike
from .shapes import ShapeLike, ceil_div


class Sizing(TypedDict):
    """The keywords of `plan` that decide the extent."""

    max_texture_size: int
    width: int | None
    height: int | None


def plan_tensor(data: object, layout: LayoutLike, storage: Storage, sizing: Sizing) -> tuple[Plan, Array]:
    """The plan for a tensor, and the tensor unconverted, so that errors come before any large copy."""
    array = as_array(data)
    return plan(array.shape, layout, storage=storage_type(storage, array.dtype), **sizing), array


def plan_dump(
    dump: object, shape: ShapeLike, layout: LayoutLike, storage: Storage, sizing: Sizing
) -> tuple[Plan, Array]:
    """The plan that a dump follows, and the dump as that plan's texels."""
    if registry.layout(layout).blocks:
        planned = plan(shape, layout, **sizing)
        return _fit_blocks(block_bytes(dump, planned), planned)
    array = dump_as_array(dump, storage)
    planned = plan(shape, layout, storage=storage_type(storage, array.dtype), **sizing)
    may_refold = sizing["width"] is None and sizing["height"] is None
    try:
        fitted, texels = fit_dump(array, planned, may_refold)
    except DumpSizeError:
        refuse_misreading(array, planned.title, lambda values: fit_dump(values, planned, may_refold))
        raise
    return fitted, convert(texels, fitted.dtype)


def block_bytes(dump: object, planned: Plan) -> Array:
    """A dump of blocks may be bytes, words, a list of byte values, or a dict of fields."""
    form = planned.layout.blocks
    assert form is not None
    origin = origin_of(dump)
    if (
        origin.blocks
        and origin.blocks[0] in BLOCK_FORMATS
        and planned.layout.name in BLOCK_FORMATS.keys() - origin.blocks[:1]
    ):
        raise InputError(
            f"{origin.name} holds this tensor as {origin.blocks[0]}, not as {planned.layout}.",
            option="layout",
        )
    if not isinstance(dump, Mapping):
        return flat_bytes(dump, planned.nbytes)
    if form.arrangement == INTERLEAVED or set(dump) != set(form.order):
        raise InputError(
            f"A dict is for a format whose fields are split, and has each of them. {planned.layout} is "
            f"{form.arrangement}, with {', '.join(form.order)}; got {list(dump)!r:.80}."
        )
    arrays = []
    for name, span in arrays_of(form, planned.shape).items():
        given, field = dump[name], next(each for each in form.fields if each.name == name)
        if field.kind == "f" and _as_bytes(given) is None and as_array(given).dtype.kind == "f":
            if getattr(given, "itemsize", 8) < field.dtype.itemsize:
                raise InputError(
                    f"{planned.layout} has {name} as {field.dtype}, and these are {given.dtype}."
                )
            given = convert(as_array(given), field.dtype).tobytes()
        arrays.append(flat_bytes(given, size := span.stop - span.start))
        if arrays[-1].size != size:
            raise DumpSizeError(f"Shape {planned.title} needs {size} bytes of {name}, not {arrays[-1].size}.")
    return np.concatenate(arrays)


def flat_bytes(dump: object, size: int = 0) -> Array:
    """Whole numbers are words, unless there are `size` of them, as many as there should be bytes."""
    array = dump_as_array(dump, BYTES)
    if array.dtype == BYTES:
        return array.reshape(-1)
    is_words = array.dtype.kind in "iu" and array.itemsize <= 4 and array.size != size
    if not is_words and ((array >= -128) & (array < 256) & (array % 1 == 0)).all():
        return array.astype(np.int16).astype(BYTES).reshape(-1)
    if not is_words:
        raise InputError(
            f"A dump of blocks holds bytes or words, and this one has other {array.dtype} values.",
            "Load words with dtype='uint32'. Dequantised values are a webgpu_buffer.",
            option="dtype",
        )
    words = np.frombuffer(little_endian_bytes(array), BYTES)
    return words[:size] if size and 0 < words.size - size < array.itemsize else words


def _fit_blocks(memory: Array, planned: Plan) -> tuple[Plan, Array]:
    texture = folded(planned)
    if planned.is_folded and memory.size == texture.nbytes:
        return texture, memory.reshape(texture.texels_shape)
    if memory.size != planned.stream_length:
        is_short = memory.size < planned.stream_length
        raise DumpSizeError(
            f"Shape {planned.title} needs {unfolded(planned).describe()}, "
            f"but the dump has {memory.size} bytes.",
            f"Check the shape and the format{', and that the dump is not cut short' * is_short}.",
        )
    return unfolded(planned), memory.reshape(unfolded(planned).texels_shape)


def fit_dump(array: Array, planned: Plan, may_refold: bool, is_compared: bool = False) -> tuple[Plan, Array]:
    """The plan that the dump follows, and the dump in its texels_shape. Raises DumpSizeError."""
    if planned.is_buffer:
        return _fit_buffer(array, planned, may_refold, is_compared)
    is_texture = array.ndim == 3 and array.shape[2] in _lane_counts(planned)
    if _is_memory(array, planned) and not (is_texture and array.shape[2] == planned.lanes and may_refold):
        tail = prod(planned.texels_shape) - array.size
        return planned, (np.pad(array.ravel(), (0, tail)) if tail else array).reshape(planned.texels_shape)
    if may_refold and is_texture:
        planned = adopt_extent(planned, array.shape[1], array.shape[0], lambda: array, is_compared)
    return planned, _as_texels(array, planned)


def _fit_buffer(array: Array, planned: Plan, may_refold: bool, is_compared: bool) -> tuple[Plan, Array]:
    """A buffer's dump is its memory, in an array of any shape, or a texture that it was folded into."""
    texture, needed = folded(planned), planned.stream_length * planned.lanes
    is_texture = texture.height > 1 and array.shape == texture.texels_shape
    has_lanes_last = array.ndim < 3 or array.shape[-1] == planned.lanes
    has_tail = array.size == prod(texture.texels_shape) and has_lanes_last  # It is that texture, flattened.
    is_parent = planned.layout.view and array.size > needed  # The buffer may go on after a view.
    if (array.size == needed or has_tail or is_parent) and not is_texture:
        fitted = replace(planned, width=array.size // planned.lanes)
        return fitted, array.reshape(fitted.texels_shape)
    # A longer buffer would pass for a texture of one row, and the rest of its data for the spare tail.
    is_longer = (
        array.ndim == 3 and len(array) == 1 and array[0, planned.stream_length :, : planned.lanes].any()
    )
    if not is_longer:
        with suppress(DumpSizeError):
            return fit_dump(array, texture, may_refold, is_compared)
    itemsize = planned.dtype.itemsize
    raise DumpSizeError(
        f"Shape {planned.title} needs {plural(needed, 'element')} of {planned.dtype} "
        f"({plural(needed * itemsize, 'byte')}), but the dump has {array.size} "
        f"({plural(array.size * itemsize, 'byte')}).",
        "Check the shape, the layout and storage=.",
    )


def adopt_extent(
    planned: Plan, width: int, height: int, read: Callable[[], Array], is_compared: bool = False
) -> Plan:
    """The plan in the extent of a 2D dump, if that is the same stream folded another way.

    The rules are looser if `is_compared`, since comparing with the tensor would expose a misread dump.
    """
    if planned.is_layered or not planned.size or width * height < planned.stream_length:
        return planned
    layout = planned.layout
    never_refolds = layout.extent is as_written and not planned.is_folded
    if never_refolds and width * height > planned.stream_length and not is_compared:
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
    """Like `dump_as_array`, but bytes of an impossible length stay bytes, so that a report can say so."""
    if (memory := _as_bytes(dump)) is not None and len(memory) % dtype.itemsize:
        return np.frombuffer(memory, np.uint8)
    return dump_as_array(dump if memory is None else memory, dtype)


def _as_bytes(dump: object) -> bytes | None:
    if isinstance(dump, bytes | bytearray) or (isinstance(dump, memoryview) and dump.format == "B"):
        return bytes(dump)
    return None


def _lane_counts(planned: Plan) -> set[int]:
    """The lane counts that a dump may have. A texture with fewer than four is often read back as RGBA."""
    return {planned.lanes, 4}


def _is_memory(array: Array, planned: Plan) -> bool:
    """Whether the dump is the engine's memory without the texture's tail."""
    if planned.is_folded:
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
        raise DumpSizeError(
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
    needed = planned.stream_length if planned.is_folded else count
    raise DumpSizeError(
        f"Shape {planned.shape} as {planned.layout} needs {needed} texels ({needed * lanes} values; "
        f"{planned.describe()}), but the dump has {array.size / dump_lanes:.15g} texels ({array.size} "
        "values).",
        "Check the shape, the layout and storage=, or give width= and height=.",
    )


def _is_rgba_readback(array: Array, lanes: int) -> bool:
    """A flat dump is recognised by its filling: GL reads a missing G or B as 0, and a missing A as 1."""
    if array.ndim >= 3:
        return bool(array.shape[-1] == 4)
    texels = array.reshape(-1, 4)[:4096]
    return not texels[:, lanes:3].any() and bool(np.isin(texels[:, 3], (0, 1)).all())


def _require_lanes_last(array: Array, planned: Plan) -> None:
    """Refuse a dump that has the right size but another number of lanes."""
    if array.ndim < 3 or (array.shape == planned.shape and array.shape[-1] > 4):
        return
    if array.shape[-1] != planned.lanes and array.shape != planned.texels_shape[:-1]:
        raise DumpSizeError(
            f"Shape {planned.shape} as {planned.layout} has texels of shape {planned.texels_shape}, but the "
            f"dump has shape {array.shape}.",
            "Put the lanes last, or flatten it if that is its memory order.",
        )
