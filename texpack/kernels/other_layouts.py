"""Layouts that a kernel may take its tensors to have, in place of their own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..layouts import registry
from ..layouts.families import BUILT_IN
from ..layouts.layout import Layout
from ..layouts.planning import Plan
from ..reference.packing import decode, encode
from ..storage import Array
from .awkward_shapes import allowed_plan

_SPATIAL_AXES = {3: "HW", 4: "HW", 5: "DHW"}


@dataclass(frozen=True)
class OtherLayout:
    """The tensor's axes are put in `order`, and then it is packed by `layout`."""

    layout: Layout
    order: tuple[int, ...]
    name: str  # as a sentence has it

    def plan(self, own: Plan) -> Plan | None:
        if len(own.shape) != len(self.order):
            return None
        return allowed_plan(tuple(own.shape[axis] for axis in self.order), self.layout, own.max_texture_size)

    def misread(self, tensor: Array, own: Plan) -> Array | None:
        """What a kernel sees that reads this layout from texels of the `own` one."""
        if (other := self.plan(own)) is None:
            return None
        return _reinterpreted(tensor, own, other).transpose(np.argsort(self.order))

    def miswritten(self, tensor: Array, own: Plan) -> Array | None:
        """What comes back in its `own` layout from a kernel that writes this one, if it differs."""
        if tensor.shape != own.shape or own.plain != own or (other := self.plan(own)) is None:
            return None
        result = _reinterpreted(tensor.transpose(self.order), other, own)
        return None if result.tobytes() == tensor.tobytes() else result


def channel_orders(own: Plan) -> Iterator[OtherLayout]:
    """The same layout, with the channels at the other end."""
    rank = len(own.shape)
    if spatial := _SPATIAL_AXES.get(rank):
        start = rank - len(spatial) - 1
        batch, axes = "N" * start, tuple(range(rank))
        first, last = f"{batch}C{spatial}", f"{batch}{spatial}C"
        yield OtherLayout(
            own.layout, (*axes[:start], axes[-1], *axes[start:-1]), f"{first} in place of {last}"
        )
        yield OtherLayout(
            own.layout, (*axes[:start], *axes[start + 1 :], start), f"{last} in place of {first}"
        )


def built_in_layouts(own: Plan) -> Iterator[OtherLayout]:
    """Those for the same kind of memory, the plainest first, and then each with its channels moved."""
    alike = [
        planned
        for name in BUILT_IN
        if (planned := allowed_plan(own.shape, registry.layout(name)))
        and planned.layout != own.layout
        and planned.layout.kind == own.layout.kind
        and (planned.lanes == own.lanes or own.layout.kind == "buffer")
    ]
    layouts = [each.layout for each in sorted(alike, key=lambda each: len(each.pattern.terms))]
    for layout in layouts:
        yield OtherLayout(layout, tuple(range(len(own.shape))), f"{layout} in place of {own.layout}")
    for moved in channel_orders(own):
        for layout in layouts:
            yield OtherLayout(layout, moved.order, f"{layout} in place of {own.layout}, and {moved.name}")


def _reinterpreted(tensor: Array, packed_by: Plan, read_by: Plan) -> Array:
    """A buffer is read by offset and a texture by coordinates. Outside either there are zeros."""
    source, texels = (
        encode(np.ascontiguousarray(tensor), packed_by),
        np.zeros(read_by.texels_shape, tensor.dtype),
    )
    target = texels
    if "buffer" in (packed_by.layout.kind, read_by.layout.kind) or source.ndim != target.ndim:
        source, target = source.reshape(-1), texels.reshape(-1)
    box: Any = tuple(map(slice, np.minimum(source.shape, target.shape)))
    target[box] = source[box]
    return decode(texels, read_by)
