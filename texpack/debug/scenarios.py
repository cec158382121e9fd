"""Scenario: one possible explanation of a dump, and the texels that it predicts."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from .._support.vocabulary import DATA
from ..judging.masks import slot_kinds
from ..layouts.planning import Plan
from ..layouts.slots import classify
from ..reference.packing import encode
from ..storage import Array
from .causes import Cause
from .remaps import Lookup, Remap, resized


class Rarity(IntEnum):
    """Breaks ties between scenarios that fit equally: lower wins. The user's own engine is COMMON."""

    COMMON = 0
    OTHER_ENGINE = 1
    OTHER_SIZES = 2
    OTHER_ENGINE_WITH_OPTIONS = 3
    OTHER_FACTORS = 4


@dataclass(frozen=True, eq=False)
class Scenario:
    """The tensor went through `before`, was packed by `plan`, went through `after`, and became `got`."""

    got: Array  # (texels, lanes)
    plan: Plan
    premises: tuple[Cause, ...] = ()  # what it takes to read the dump this way at all
    before: Remap | Lookup | None = None
    after: tuple[Remap | Lookup, ...] = ()
    has_own_extent: bool = True  # The dump is as wide and high as this scenario would make it.
    rarity: Rarity = Rarity.COMMON

    @property
    def causes(self) -> tuple[Cause, ...]:
        remaps = (self.before, *self.after)
        return (*self.premises, *(remap.cause for remap in remaps if remap and remap.cause))

    @property
    def slot_count(self) -> int:
        return self.plan.layers * self.plan.height * self.plan.width * self.plan.lanes

    def predict_at(self, tensor: Array, texels: Array) -> tuple[Array, Array]:
        """The values and kinds of some texels. A slot that may hold anything counts as spare."""
        slots = texels[:, None] * self.plan.lanes + np.arange(self.plan.lanes)
        is_known = np.ones(slots.shape, bool)
        for remap in reversed(self.after):
            slots, reads = remap.sources(slots, self.slot_count)
            is_known &= reads
        kinds, elements = classify(self.plan, slots)
        is_data = kinds == DATA
        if self.before:
            elements, reads = self.before.sources(elements, tensor.size)
            is_known &= reads | ~is_data
        return np.where(
            is_data & is_known, tensor.reshape(-1)[elements], tensor.dtype.type(0)
        ), kinds * is_known

    def predict(self, tensor: Array) -> tuple[Array, Array]:
        """Like `predict_at`, for every texel."""
        is_known = None
        if self.before:
            flats = (tensor.reshape(-1), np.ones(tensor.size, bool))
            tensor, is_known = (
                self.before.apply(flat, tensor.size).reshape(self.plan.shape) for flat in flats
            )
        values, kinds = encode(tensor, self.plan).reshape(-1), slot_kinds(self.plan, is_known).reshape(-1)
        for remap in self.after:
            length = self.got.size if remap is self.after[-1] else self.slot_count
            values, kinds = remap.apply(values, length), remap.apply(kinds, length)
        return resized(values, self.got.size).reshape(self.got.shape), resized(kinds, self.got.size).reshape(
            self.got.shape
        )
