"""Other ways to address a view. One explains a dump that was written so, or a kernel that reads so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..judging.comparison import Comparison
from ..judging.masks import Finder
from ..layouts import registry
from ..layouts.layout import Layout
from ..layouts.planning import Plan
from ..layouts.shapes import Shape, row_major_strides
from ..storage import Array
from .causes import Cause

OFFSET_IGNORED, STRIDES_IGNORED = "offset_ignored", "strides_ignored"


@dataclass(frozen=True)
class Addressing:
    """What is taken for a view's offset and strides."""

    ignores_offset: bool = False
    ignores_strides: bool = False
    axis: int | None = None  # Only this one is taken to follow on from the next. It counts from the end.

    def places(self, plan: Plan) -> Array:
        """Of each element."""
        shape, strides = plan.shape, list(plan.strides)
        if self.ignores_strides and self.axis is None:
            strides = list(row_major_strides(shape))
        elif self.axis is not None and -self.axis <= len(shape):
            strides[self.axis] = 1 if self.axis == -1 else strides[self.axis + 1] * shape[self.axis + 1]
        return _places(shape, strides, 0 if self.ignores_offset else plan.offset)

    def read(self, memory: Array, plan: Plan) -> Array:
        """Outside the buffer there are zeros."""
        places, flat = self.places(plan), memory.reshape(-1)
        return np.where(places < flat.size, flat.take(places, mode="clip"), flat.dtype.type(0))

    def causes(self, subject: str, details: dict[str, object]) -> tuple[Cause, ...]:
        """`subject` is as in "The kernel reads x"."""
        how = "as if it were contiguous: its strides are"
        if self.axis == -1:
            how = "as if its rows were contiguous: the stride of its last axis is"
        elif self.axis is not None:
            how = f"as if axis {self.axis} followed on from the next: its stride is"
        offset = Cause(
            OFFSET_IGNORED, f"{subject} from the start of the buffer: its offset is ignored.", details
        )
        strides = Cause(STRIDES_IGNORED, f"{subject} {how} ignored.", {**details, "axis": self.axis})
        return (offset,) * self.ignores_offset + (strides,) * self.ignores_strides


@dataclass(frozen=True, kw_only=True)
class Borrowed(Addressing):
    """A kernel takes them from another of its tensors."""

    name: str
    lender: Plan

    def places(self, plan: Plan) -> Array:
        takes_strides = self.ignores_strides and len(plan.shape) == len(self.lender.shape)
        strides = self.lender.strides if takes_strides else plan.strides
        return _places(plan.shape, strides, self.lender.offset if self.ignores_offset else plan.offset)

    def causes(self, subject: str, details: dict[str, object]) -> tuple[Cause, ...]:
        parts = " and ".join(["offset"] * self.ignores_offset + ["strides"] * self.ignores_strides)
        sentence = f"{subject} with the {parts} of {self.name}."
        return (Cause("other_view", sentence, {**details, "lender": self.name}),)


def _places(shape: Shape, strides: Sequence[int], offset: int) -> Array:
    steps = (each * stride for each, stride in zip(np.indices(shape, sparse=True), strides, strict=True))
    return np.asarray(sum(steps, offset))


def addressings(rank: int) -> Iterator[Addressing]:
    """The plainest first."""
    yield Addressing(ignores_offset=True)
    for ignores_offset in (False, True):
        for axis in (None, *range(-1, -rank - 1, -1)):
            yield Addressing(ignores_offset, True, axis)


def explanations_of(comparison: Comparison) -> list[tuple[Cause, ...]]:
    plan, tensor, memory = comparison.own_plan, comparison.tensor, comparison.values.reshape(-1)
    if np.unique(tensor.reshape(-1)[:1000]).size < min(tensor.size, 2) or not tensor.any():
        return []
    for each in addressings(len(plan.shape)):
        places = each.places(plan)
        if (
            places.max() < memory.size
            and not comparison.rules.differ(memory[places.ravel()], tensor.ravel()).any()
        ):
            return [each.causes("The tensor was written", {})]
    if other := view_that_holds(memory, tensor):
        return [
            (
                Cause(
                    "other_layout",
                    f"The dump holds the tensor as {other}.",
                    {"layout": str(other), "order": None},
                ),
            )
        ]
    return []


def view_that_holds(memory: Array, tensor: Array) -> Layout | None:
    """From where the first element lies, and its neighbour along each axis. They must not lie there twice."""
    shape: Shape = tensor.shape
    steps = [step * (size > 1) for size, step in zip(shape, row_major_strides(shape), strict=True)]
    if tensor.size < 2 * (len(shape) + 1) or tensor.size > memory.size:  # Any places would do.
        return None
    hits = Finder(memory).find(tensor.reshape(-1)[[0, *steps]])
    if any(len(each) != 1 for each in hits):
        return None
    offset, strides = hits[0][0], tuple(each[0] - hits[0][0] for each in hits[1:])
    places = _places(shape, strides, offset)
    if min(strides) < 0 or places.max() >= memory.size or memory[places].tobytes() != tensor.tobytes():
        return None
    layout = registry.layout("strided", offset=offset, strides=strides)
    return layout if np.unique(places).size == tensor.size else None
