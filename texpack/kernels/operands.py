"""Operand: a tensor on its way to a shader, and what lies around it there."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._support.vocabulary import SPARE
from ..backends.base import POISON_BYTE, Spec
from ..judging.masks import slot_kinds
from ..layouts.blocks.formats import INTERLEAVED
from ..layouts.blocks.places import arrays_of
from ..layouts.planning import Plan
from ..storage import Array, DType, bits


class Operand(NamedTuple):
    """A tensor's texels. Whether they become a texture or a buffer is up to the shader."""

    spec: Spec
    texels: Array
    stream_length: int | None  # of a buffer layout, whose memory ends there
    beyond: Any = None  # what to put past the end of a buffer, if anything

    @property
    def memory(self) -> Array:
        return self.texels.reshape(-1, self.spec.lanes)[: self.stream_length]


def fill_value(dtype: DType) -> Any:
    """What the output holds beforehand. It is not NaN, so that it is told apart from the inputs' poison."""
    return np.full(dtype.itemsize, POISON_BYTE, np.uint8).view(dtype)[0]


def split_fields(operand: Operand, plan: Plan) -> Iterator[tuple[str, Operand]]:
    """Of blocks whose fields each have an array of their own."""
    if (form := plan.layout.blocks) and form.arrangement != INTERLEAVED:
        for name, span in arrays_of(form, plan.shape).items():
            yield name, operand._replace(texels=operand.memory[span], stream_length=span.stop - span.start)


def with_gaps_marked(texels: Array, before: Array, plan: Plan) -> Array:
    """A view's result, with the fill value in exactly those gaps that hold what they did `before`."""
    if not plan.layout.view:
        return texels
    before = before.reshape(-1)[: texels.size].reshape(texels.shape)
    marks = np.where(bits(texels) == bits(before), fill_value(plan.dtype), 0)
    return np.where(slot_kinds(plan) == SPARE, marks.astype(plan.dtype), texels)


def changed_gaps(marked: Array, plan: Plan) -> Array:
    """Their places in the buffer."""
    return np.flatnonzero((slot_kinds(plan) == SPARE) & (marked != fill_value(plan.dtype)))
