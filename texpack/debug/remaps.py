"""Faults of addressing. Each says where every position of a flat array took its value from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._support.vocabulary import plural
from ..judging.masks import CHUNK
from ..layouts.planning import Plan
from ..layouts.shapes import Shape, ceil_div, row_major_strides
from ..layouts.steps import follow, strided
from ..reference.packing import copy_strided
from ..storage import Array
from .causes import Cause
from .layout_candidates import AXIS_ORDERS


@dataclass(frozen=True)
class Remap:
    """A strided view: the source read with `sizes` and `strides`, starting at `offset`.

    A position that reads outside the source, or lies past `columns` in its row, may hold anything.
    """

    cause: Cause | None
    sizes: Shape
    strides: Shape
    offset: int = 0
    columns: int | None = None
    wraps: bool = False

    def sources(self, positions: Array, count: int) -> tuple[Array, Array]:
        """The source position of each position, and whether it lies within the `count` source values."""
        sources, is_known = follow(strided(self.sizes, self.strides, self._limits, self.offset), positions)
        sources = sources % count if self.wraps else sources
        is_known = is_known & (positions < prod(self.sizes)) & (sources >= 0) & (sources < count)
        return sources * is_known, is_known

    def apply(self, source: Array, length: int) -> Array:
        """The first `length` positions at once, with zero where nothing is read."""
        if self.wraps:
            return resized(np.roll(source, -self.offset), length)
        if self.columns and (rows := ceil_div(length, self.sizes[1])) < self.sizes[0]:
            # The rest would be cut off.
            return replace(self, sizes=(rows, self.sizes[1])).apply(source, length)
        reaches = [(limit - 1) * stride for limit, stride in zip(self._limits, self.strides, strict=True)]
        before = max(-self.offset - sum(min(reach, 0) for reach in reaches), 0)
        after = max(self.offset + sum(max(reach, 0) for reach in reaches) + 1 - source.size, 0)
        if before + after > 2 * source.size:
            return _looked_up(self, source, length)
        padded = np.pad(source, (before, after)) if before + after else source
        byte_strides = [stride * padded.strides[0] for stride in self.strides]
        result = np.zeros(self.sizes, source.dtype)
        copy_strided(
            result[..., : self.columns],
            as_strided(padded[before + self.offset :], self._limits, byte_strides),
        )
        return resized(result.reshape(-1), length)

    @property
    def _limits(self) -> Shape:
        return (*self.sizes[:-1], self.columns or self.sizes[-1])


@dataclass(frozen=True)
class Lookup:
    """A remap that no strides describe. `where` gives the source of each position, or -1."""

    cause: Cause
    where: Callable[[Array], Array]

    def sources(self, positions: Array, count: int) -> tuple[Array, Array]:
        sources = self.where(positions)
        is_known = (sources >= 0) & (sources < count)
        return sources * is_known, is_known

    def apply(self, source: Array, length: int) -> Array:
        return _looked_up(self, source, length)


def _looked_up(remap: Remap | Lookup, source: Array, length: int) -> Array:
    result = np.zeros(length, source.dtype)
    for start in range(0, length, CHUNK):
        sources, is_known = remap.sources(np.arange(start, min(start + CHUNK, length)), source.size)
        np.copyto(result[start : start + CHUNK], source[sources], where=is_known)
    return result


def resized(flat: Array, length: int) -> Array:
    return flat[:length] if flat.size >= length else np.pad(flat, (0, length - flat.size))


def flipped(plan: Plan) -> Remap:
    row = plan.width * plan.lanes
    cause = Cause("rows_flipped", "The texture's rows are reversed: it is upside down.")
    return Remap(
        cause, (plan.layers, plan.height, row), (plan.height * row, -row, 1), (plan.height - 1) * row
    )


def mirrored(shape: Shape, axis: int) -> Remap:
    strides = row_major_strides(shape)
    offset, strides[axis] = (shape[axis] - 1) * strides[axis], -strides[axis]
    return Remap(
        Cause("axis_reversed", f"The tensor is reversed along axis {axis}.", {"axis": axis}),
        shape,
        tuple(strides),
        offset,
    )


def repeated(shape: Shape, axis: int, index: int) -> Remap:
    strides = row_major_strides(shape)
    offset, strides[axis] = index * strides[axis], 0
    sentence = (
        f"Index {index} of axis {axis} stands in for all {shape[axis]}: the index along that axis is ignored."
    )
    return Remap(
        Cause("axis_repeated", sentence, {"axis": axis, "index": index}), shape, tuple(strides), offset
    )


def shifted(count: int, by: int, wraps: bool, plan: Plan | None = None) -> Remap:
    """A shift of this plan's slots, or without a plan of the tensor's elements."""
    distance = abs(by)
    if plan is None:
        what = f"tensor is shifted {plural(distance, 'element')}"
    elif plan.is_buffer:
        what = f"buffer is shifted {_elements_and_bytes(distance, plan)}"
    else:
        what = f"stream is shifted {plural(distance, 'slot')}"
        if plan.lanes > 1 and by % plan.lanes == 0:
            what += f" ({plural(distance // plan.lanes, 'texel')})"
    sentence = f"The {what} {'later' if by > 0 else 'earlier'}{', wrapping around' if wraps else ''}."
    cause = Cause("shifted", sentence, {"by": by, "unit": "slot" if plan else "element", "wraps": wraps})
    return Remap(cause, (count,), (1,), -by, wraps=wraps)


def _elements_and_bytes(count: int, plan: Plan) -> str:
    return f"{plural(count, 'element')} ({plural(count * plan.dtype.itemsize, 'byte')})"


def restrided(row: int, stride: int, on_write: bool, plan: Plan, in_texture: bool) -> Remap:
    """Rows of `row` values, of the texture or the tensor, were written or read `stride` apart."""
    count = prod(plan.texels_shape) if in_texture else plan.size
    scale = plan.lanes if in_texture and stride % plan.lanes == 0 else 1
    unit = "element" if not in_texture else "texel" if scale == plan.lanes else "slot"
    if plan.is_buffer:
        rows = f"tensor's runs of {plural(row, 'element')}"
    else:
        rows = "texture's rows" if in_texture else "tensor's rows"
    sentence = (
        f"The {rows} have stride {stride // scale}, expected {row // scale}: "
        f"they were {'written' if on_write else 'read'} {plural(stride // scale, unit)} apart."
    )
    details = {"stride": stride // scale, "expected": row // scale, "unit": unit, "on_write": on_write}
    cause = Cause("row_stride", sentence, details)
    if on_write:
        return Remap(cause, (ceil_div(count, row), stride), (row, 1), columns=min(row, stride))
    return Remap(cause, (ceil_div(count, row), row), (stride, 1))


def transposed(shape: Shape, order: Shape, is_cause: bool = True) -> Remap:
    strides = row_major_strides(shape)
    moved = [axis for axis in range(len(order)) if order[axis] != axis]
    name = AXIS_ORDERS.get(len(shape), {}).get(order)
    if len(moved) == 2:
        sentence = f"Axes {moved[0]} and {moved[1]} of the tensor were transposed."
    else:
        sentence = f"The tensor's axes were transposed to {order}{f', {name}' if name else ''}."
    cause = Cause("axes_swapped", sentence, {"order": order, "axes": tuple(moved)}) if is_cause else None
    return Remap(cause, tuple(shape[axis] for axis in order), tuple(strides[axis] for axis in order))


def misindexed(shape: Shape, strides: Shape) -> Remap:
    """Each index was multiplied by another axis's stride."""
    right = row_major_strides(shape)
    axes = tuple(axis for axis in range(len(shape)) if strides[axis] != right[axis] and shape[axis] > 1)
    if len(axes) == 2 and [strides[axis] for axis in axes] == [right[axis] for axis in axes[::-1]]:
        sentence = f"The indices of axes {axes[0]} and {axes[1]} were exchanged, but their strides were not."
    else:
        uses = [f"axis {axis} has stride {strides[axis]}, expected {right[axis]}" for axis in axes]
        sentence = f"Indices were exchanged, but their strides were not: {'; '.join(uses)}."
    return Remap(Cause("axes_swapped", sentence, {"axes": axes, "strides": strides}), shape, strides)
