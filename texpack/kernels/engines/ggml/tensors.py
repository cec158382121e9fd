"""Tensors as ggml describes them: always four axes, with the fastest first."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

from ....errors import InputError, RankError
from ....layouts.planning import Plan
from ....layouts.shapes import Shape, ceil_div
from ..hosting import Task, foreign

RANK = 4
_SIDE = 512  # of the square that a dispatch is folded into
_SOURCES = {
    "data_a": 0,
    "data_s": 0,
    "rope_data_a": 0,
    "data_b": 1,
    "rope_data_pos": 1,
    "data_c": 2,
    "rope_data_ff": 2,
}


class GgmlTensor(NamedTuple):
    ne: Shape
    nb: Shape  # in elements, or in blocks
    offset: int = 0
    block: int = 1  # the values in one

    @staticmethod
    def of(planned: Plan) -> GgmlTensor:
        if len(planned.shape) > RANK:
            raise RankError(
                f"ggml's tensors have at most {RANK} axes; got shape {planned.shape}.", option="shapes"
            )
        try:
            strides = planned.strides[::-1]
        except InputError:
            raise foreign(planned, "ggml", "strided or ggml_, or webgpu_buffer") from None
        block, missing = planned.layout.blocks.values if planned.layout.blocks else 1, RANK - len(strides)
        outer = (planned.shape[0] * strides[-1] if strides else 1,) * missing
        nb = tuple(max(each // block, 1) for each in (*strides, *outer))
        return GgmlTensor((*planned.shape[::-1], *[1] * missing), nb, planned.offset, block)

    @property
    def size(self) -> int:
        return prod(self.ne)

    @property
    def rows(self) -> int:
        return prod(self.ne[1:])

    def members(self, number: int) -> dict[str, int]:
        """Such as ne10 and nb13."""
        pairs = (("ne", self.ne), ("nb", self.nb))
        return {f"{kind}{number}{axis}": each for kind, values in pairs for axis, each in enumerate(values)}

    def divisions(self, number: int) -> dict[str, int]:
        """What a shader needs to take a flat index apart."""
        members = dict[str, int]()
        for axes in ("012", "01", "0"):
            members |= fast_division(f"ne{number}_{axes}", prod(self.ne[: len(axes)]))
        shifts = (
            members[f"ne{number}_{axes}L"] << 8 * place for place, axes in enumerate(("012", "01", "0"))
        )
        return members | {f"ne{number}_Ls": sum(shifts)}


def fast_division(name: str, divisor: int) -> dict[str, int]:
    """The quotient of n is (n + the high word of n * mp) >> L."""
    shift = (divisor - 1).bit_length()
    return {f"{name}mp": 2**32 * (2**shift - divisor) // divisor + 1, f"{name}L": shift}


def folded(count: int, per_group: int = 1) -> Shape:
    """The work groups for so many elements or rows."""
    rows = ceil_div(count, _SIDE)
    return ceil_div(min(count, _SIDE), per_group), min(rows, _SIDE), ceil_div(rows, _SIDE)


def sources_of(inputs: Mapping[str, Plan]) -> tuple[Plan, Plan | None, Plan | None]:
    """By ggml's names for them, or else in the order given."""
    by_number = {_SOURCES.get(name, number): each for number, (name, each) in enumerate(inputs.items())}
    return by_number.get(0) or next(iter(inputs.values())), by_number.get(1), by_number.get(2)


class Operands:
    """As in ggml, a missing second source is the first once more."""

    def __init__(self, task: Task) -> None:
        a, b, c = sources_of(task.inputs)
        self.task, self.has_b, self.has_c = task, b is not None, c is not None
        self.a, self.b, self.d = (GgmlTensor.of(each) for each in (a, b or a, task.output))
        self.format = a.layout.name.removeprefix("ggml_") if a.layout.blocks else ""
        self.b_is_indices = b is not None and b.dtype.kind != "f"
        # Shaders that go by element use the invocation's position, and those that go by row their group's.
        self.goes_by_group = "WorkgroupId" in task.facts.built_ins

    def given(self, name: str, default: Any) -> Any:
        """A member that others follow from."""
        return next(
            (each.item() for own, each in self.task.uniforms.items() if own.rpartition(".")[2] == name),
            default,
        )

    def offsets(self, *widths: int) -> dict[str, int]:
        """The bits of misalign_offsets for each source and for the result, the highest first."""
        tensors, word = (self.a, self.b, self.d) if len(widths) == 3 else (self.a, self.d), 0
        for tensor, width in zip(tensors, widths, strict=True):
            offset = 0 if tensor is self.b and not self.has_b else tensor.offset
            if offset >> width:
                raise InputError(f"ggml has {width} bits for this offset, and it is {offset}.")
            word = word << width | offset
        return {"misalign_offsets": word}
