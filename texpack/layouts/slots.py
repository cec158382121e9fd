"""What many slots of a plan hold, at once. A slot's number is its place in `texels.ravel()`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..storage import Array
from ..vocabulary import DATA, PADDING, SPARE
from .steps import follow

if TYPE_CHECKING:
    from .planning import Plan


def classify(plan: Plan, slots: Array) -> tuple[Array, Array]:
    """Each slot's kind, and the flat index of its element (0 where it has none)."""
    if not plan.size:
        return np.full(slots.shape, SPARE, np.uint8), np.zeros_like(slots)
    texel, lane = np.divmod(slots, plan.lanes)
    channel = np.array([plan.channels.index(n) if n in plan.channels else -1 for n in range(plan.lanes)])[
        lane
    ]
    in_stream = (channel >= 0) & (texel >= 0) & (texel < plan.stream_length)
    element, is_data = follow(plan.position_to_element, texel * len(plan.channels) + channel)
    is_data &= in_stream
    gaps = SPARE if plan.layout.gaps_are_spare else PADDING
    return np.where(is_data, DATA, in_stream * gaps).astype(np.uint8), element * is_data


def slots_of(plan: Plan, elements: Array) -> Array:
    texel, channel = np.divmod(follow(plan.element_to_position, elements)[0], len(plan.channels))
    slots: Array = texel * plan.lanes + np.take(plan.channels, channel)
    return slots


def count_kinds(plan: Plan) -> tuple[int, int, int]:
    """How many slots are spare, padding and data."""
    padding = 0 if plan.layout.gaps_are_spare else plan.stream_length * len(plan.channels) - plan.size
    return plan.layers * plan.height * plan.width * plan.lanes - padding - plan.size, padding, plan.size
