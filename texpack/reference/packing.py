"""Packs and unpacks by copying whole boxes between two views of memory.

Only the layout's declaration and the plan's extent are used, never the plan's steps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..layouts.blocks.formats import BlockFormat
from ..layouts.inputs import Sizing, plan_dump, plan_tensor
from ..layouts.planning import DEFAULT_LIMIT, Plan
from ..layouts.registry import LayoutLike
from ..layouts.shapes import Shape, ShapeLike
from ..storage import Array, Storage, convert
from . import blocks
from .quantising import quantise

_SMALL = 4096  # elements; below this the set-up costs more than it saves
_CACHE_BYTES = 1 << 18
_TEXEL_BYTES = 16


class Dequantised(np.ndarray[Any, Any]):
    """Values that remember their blocks, since quantising them again need not give the same bytes.

    A copy, a part or anything computed from them does not.
    """

    blocks: Array | None = None

    @staticmethod
    def of(held: Array, form: BlockFormat, shape: Shape) -> Array:
        values = blocks.as_tensor(blocks.dequantise(held, form), form, shape).copy().view(Dequantised)
        values.blocks, values.flags.writeable = held, False
        return values


def blocks_of(tensor: Array, form: BlockFormat) -> Array:
    held: Array | None = getattr(tensor, "blocks", None)
    return quantise(blocks.by_block(np.asarray(tensor), form), form) if held is None else held


def copy_strided(target: Array, source: Array) -> None:
    """`target[...] = source`, for arrays of one shape and type."""
    if target.size < _SMALL:
        target[...] = source
        return
    target, source = target.squeeze(), source.squeeze()
    slowest_first = np.argsort(target.strides)[::-1]
    target, source = target.transpose(slowest_first), source.transpose(slowest_first)
    run = target.shape[-1] * target.itemsize
    if run <= _TEXEL_BYTES and target.strides[-1] == source.strides[-1] == target.itemsize:
        # Neighbours that stay together move as one wider item.
        target, source = target.view(f"V{run}")[..., 0], source.view(f"V{run}")[..., 0]
    _copy_in_chunks(target, source)


def _copy_in_chunks(target: Array, source: Array) -> None:
    """numpy loops over the target's last axis. If that is short, make one long pass for each of its items."""
    if target.ndim == 1 or target.shape[-1] > 4:
        target[...] = source
    elif target.nbytes <= _CACHE_BYTES or target.size <= 4 * _SMALL:
        for item in range(target.shape[-1]):
            _copy_in_chunks(target[..., item], source[..., item])
    elif len(target) == 1:
        _copy_in_chunks(target[0], source[0])
    else:  # The passes revisit the same cache lines, so keep them near.
        step = max(1, len(target) * _CACHE_BYTES // target.nbytes)
        for start in range(0, len(target), step):
            _copy_in_chunks(target[start : start + step], source[start : start + step])


def pack(
    array: object,
    layout: LayoutLike = "packed",
    *,
    storage: Storage = None,
    max_texture_size: int = DEFAULT_LIMIT,
    width: int | None = None,
    height: int | None = None,
) -> Array:
    """The texels that hold `array`, with zero in every other slot.

    A buffer layout gives exactly the buffer's memory, in the shape (1, length, lanes). A block format
    gives its bytes, flat.

    Args:
        array: Anything that numpy reads.
        layout: A layout, its name or a pattern.
        storage, max_texture_size, width, height: As for `tp.plan`.

    >>> pack([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], "packed").tolist()
    [[[1.0, 2.0, 4.0, 5.0], [3.0, 0.0, 6.0, 0.0]]]
    """
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan, tensor = plan_tensor(array, layout, storage, sizing)
    if plan.layout.blocks:
        return encode(tensor, plan).reshape(-1)
    return encode(convert(tensor, plan.dtype), plan)


def unpack(
    texels: object,
    shape: ShapeLike,
    layout: LayoutLike = "packed",
    *,
    storage: Storage = None,
    max_texture_size: int = DEFAULT_LIMIT,
    width: int | None = None,
    height: int | None = None,
) -> Array:
    """The tensor that `texels` holds. Padding and spare slots are not read. Blocks give float32.

    Args:
        texels: A dump: an array of (height, width, lanes), with layers first if there are any, a flat one,
            or bytes. Blocks whose fields are split may be a dict of those.
        shape: The tensor's sizes.
        layout: A layout, its name or a pattern.
        storage, max_texture_size, width, height: As for `tp.plan`.

    >>> unpack([1.0, 0.0, 2.0, 0.0], (2, 1)).tolist()
    [[1.0], [2.0]]
    """
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan, dump = plan_dump(texels, shape, layout, storage, sizing)
    return decode(dump, plan)


def encode(tensor: Array, plan: Plan) -> Array:
    """`pack` for a tensor that already has the plan's shape. The texels take the tensor's type."""
    texels = np.zeros(plan.texels_shape, plan.dtype if plan.layout.blocks else tensor.dtype)
    if not tensor.size:
        return texels
    if form := plan.layout.blocks:
        memory_of(texels, plan)[:] = blocks.as_memory(blocks_of(tensor, form), form, plan.shape)
        return texels
    if plan.layout.view:
        _in_view(texels, plan)[...] = tensor
        return texels
    in_order = _fills_lanes_in_order(plan)
    used = texels.reshape(-1, plan.lanes)[: plan.stream_length]
    stream = used[:, : len(plan.channels)] if in_order else np.zeros_like(used[:, : len(plan.channels)])
    by_axis = tensor.reshape(plan.arrangement.axis_sizes).transpose(plan.pattern.axis_order)
    for in_stream, in_tensor in _matching_boxes(stream, by_axis.reshape(plan.arrangement.group_sizes), plan):
        copy_strided(in_stream, in_tensor)
    if not in_order:
        used[:, plan.channels] = stream
    return texels


def decode(texels: Array, plan: Plan) -> Array:
    """`unpack` for texels that already have the plan's extent."""
    if form := plan.layout.blocks:
        held = blocks.as_blocks(np.ascontiguousarray(memory_of(texels, plan)), form, plan.shape)
        return np.ascontiguousarray(blocks.as_tensor(blocks.dequantise(held, form), form, plan.shape))
    if not plan.size:
        return np.empty(plan.shape, texels.dtype)
    if plan.layout.view:
        return _in_view(np.ascontiguousarray(texels), plan).copy()
    used = texels.reshape(-1, plan.lanes)[: plan.stream_length]
    stream = used[:, : len(plan.channels)] if _fills_lanes_in_order(plan) else used[:, plan.channels]
    by_group = np.empty(plan.arrangement.group_sizes, texels.dtype)
    for in_stream, in_tensor in _matching_boxes(stream, by_group, plan):
        copy_strided(in_tensor, in_stream)
    order = plan.pattern.axis_order
    by_axis = by_group.reshape([plan.arrangement.axis_sizes[axis] for axis in order])
    return np.ascontiguousarray(by_axis.transpose(np.argsort(order))).reshape(plan.shape)


def memory_of(texels: Array, plan: Plan) -> Array:
    """What the engine holds: a buffer ends where its stream does."""
    return texels.reshape(-1)[: plan.stream_length * plan.lanes] if plan.layout.kind == "buffer" else texels


def _in_view(texels: Array, plan: Plan) -> Array:
    memory = memory_of(texels, plan).reshape(plan.stream_length)  # as_strided checks no bounds.
    return as_strided(memory[plan.offset :], plan.shape, [each * texels.itemsize for each in plan.strides])


def _fills_lanes_in_order(plan: Plan) -> bool:
    return plan.channels == tuple(range(len(plan.channels)))


def _matching_boxes(stream: Array, by_group: Array, plan: Plan) -> Iterator[tuple[Array, Array]]:
    """Pairs of equal-shaped views, of the stream and of the tensor, that cover every element once."""
    term_sizes = plan.arrangement.term_sizes
    padded = stream.reshape(term_sizes).transpose(plan.pattern.term_order)
    runs_by_group = [
        _runs(size, [term_sizes[place] for place in places])
        for size, places in zip(by_group.shape, plan.pattern.group_terms, strict=True)
    ]
    for runs in product(*runs_by_group):
        in_stream = _view(padded, [digit for _, digits in runs for digit in digits])
        yield in_stream, _view(by_group, [span for span, _ in runs]).reshape(in_stream.shape)


def _view(array: Array, box: list[slice]) -> Array:
    return array[tuple(box)] if box else array


def _runs(size: int, radices: Sequence[int]) -> list[tuple[slice, list[slice]]]:
    """Cut range(size) into runs that are boxes in mixed radix: the whole blocks, then what is left."""
    if not radices:
        return [(slice(None), [])]
    runs, start = [], 0
    fixed: list[slice] = []
    for place in range(len(radices)):
        lower = radices[place + 1 :]
        count = (size - start) // prod(lower)
        stop = start + count * prod(lower)
        if count:
            runs.append((slice(start, stop), [*fixed, slice(count), *[slice(None)] * len(lower)]))
        fixed.append(slice(count, count + 1))
        start = stop
    return runs
