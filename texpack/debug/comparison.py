"""Finds the first slot whose bits are wrong, and says where it is in both the tensor and the texture."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..layouts.pattern import LANE_LETTERS
from ..layouts.planning import Plan, Slot
from ..layouts.shapes import Shape
from ..reference.packing import encode
from ..storage import Array, bits


@dataclass(frozen=True)
class Mismatch:
    plan: Plan
    count: int
    slot: Slot
    index: Shape | None  # None where the slot holds no element
    got: str
    wanted: str

    def __str__(self) -> str:
        x, y, layer, lane = self.slot
        what = f"index {self.index}" if self.index is not None else f"no index ({self._kind_of_gap()})"
        texel = f"({x}, {y}) of layer {layer}" if self.plan.is_layered else f"({x}, {y})"
        return (
            f"{self.count} wrong, the first at {what}, texel {texel}, lane {LANE_LETTERS[lane]}: "
            f"got {self.got}, wanted {self.wanted}"
        )

    def _kind_of_gap(self) -> str:
        x, y, layer, lane = self.slot
        spare = spare_slots(self.plan).reshape(self.plan.layers, *self.plan.texels_shape[-3:])
        return "spare" if spare[layer, y, x, lane] else "padding"


def spare_slots(plan: Plan) -> Array:
    """True for each slot that the layout leaves unspecified."""
    if plan.layout.gaps_are_spare:
        return ~data_slots(plan)
    spare = np.ones(plan.texels_shape, bool)
    spare.reshape(-1, plan.lanes)[: plan.stream_length, plan.channels] = False
    return spare


def data_slots(plan: Plan) -> Array:
    """True for each slot that holds an element."""
    return encode(np.ones(plan.shape, bool), plan)


def compare_texels(got: Array, wanted: Array, plan: Plan) -> Mismatch | None:
    """Both have the plan's texels_shape and type."""
    if (found := _first_difference(got, wanted)) is None:
        return None
    count, where = found
    layer, y, x, lane = (0, *where)[-4:]
    index = plan.index_at(x, y, lane, layer)
    return Mismatch(plan, count, Slot(x, y, layer, lane), index, _show(got, where), _show(wanted, where))


def compare_tensors(got: Array, wanted: Array, plan: Plan) -> Mismatch | None:
    """Both have the plan's shape and type."""
    if (found := _first_difference(got, wanted)) is None:
        return None
    count, index = found
    return Mismatch(plan, count, plan.locate(index), index, _show(got, index), _show(wanted, index))


def _first_difference(got: Array, wanted: Array) -> tuple[int, Shape] | None:
    differs = bits(got) != bits(wanted)
    if not (count := int(np.count_nonzero(differs))):
        return None
    return count, tuple(int(i) for i in np.unravel_index(differs.argmax(), got.shape))


def _show(values: Array, where: Shape) -> str:
    return f"{values[where]!s} (0x{int(bits(values)[where]):0{2 * values.itemsize}x})"
