"""Bench: what all the cases of one check share, and what a pass says of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError
from ..failures.shrinking import Shapes
from ..judging.rules import Rules
from ..layouts.layout import Layout
from ..layouts.shapes import Shape
from ..storage import DType
from . import tolerance
from .execution import Executor
from .growth import LONG
from .inputs import InputMaker
from .launch import Launch
from .reach import Reach
from .shapes import Selection


@dataclass
class Bench:
    executor: Executor
    complete: Callable[[Launch], Launch]  # adds the user's source and settings to the plans
    reference: Callable[..., Any]
    inputs: dict[str, Layout]
    outputs: dict[str, Layout]
    dtypes: dict[str, DType]
    extents: Mapping[str, Any]
    maker: InputMaker
    rules: Rules
    has_default_tolerance: bool
    effort: str
    reach: Reach
    limit: int
    selection: Selection
    untyped_outputs: set[str]  # that storage= does not name, until the first case has asked the shader
    rounds_at_jumps: dict[str, bool] = field(default_factory=dict)  # by parameters

    @property
    def is_quick(self) -> bool:
        return self.effort == "quick"

    def named(self, shapes: Shapes) -> dict[str, Shape]:
        return dict(zip(self.inputs, shapes, strict=True))

    def require_a_real_test(self) -> None:
        if not self.reach.judged:
            problem = "The reference is nowhere finite, so nothing was checked."
            raise InputError(problem, "Give values= that suit it.", option="values")
        has_non_zero = any(value != 0 for value in self.reach.constants.values())
        if self.is_quick and self.has_default_tolerance and has_non_zero and not self.reach.could_fail:
            problem = "Every expected value is within the tolerance of zero, so zeros would pass."
            raise InputError(problem, "Give rtol=.", option="rtol")

    def notes_on_a_pass(self) -> list[str]:
        reached, untried = {}, [*self.executor.untried]
        if self.selection.has_users_names and self.selection.templates:
            template = self.selection.templates[0]
            reached, least = template.largest_sizes(self.reach.shapes), next(template.small_sizes())
            layouts = " and ".join(dict.fromkeys(map(str, self.inputs.values())))
            untried += [
                f"{name} past {size}, which {layouts} cannot hold"
                for name, size in reached.items()
                if size < LONG and template.case(least | {name: size + 1}) is None
            ]
        sizes = ", ".join(f"{name} up to {size:,}" for name, size in reached.items())
        return [self.reach.tried(sizes, self._tolerance()), *self.reach.untried(untried)]

    def _tolerance(self) -> str:
        if not self.has_default_tolerance:
            if not (stated := self.rules.describe()):
                return "Bits are compared, with no tolerance."
            more = "" if self.is_quick else ", and for large shapes or special values at least the default"
            return f"The tolerance is {stated}{more}."
        types = {self.dtypes[name] for name in self.outputs}
        if not (levels := [f"{level:g}" for dtype, level in tolerance.DEFAULTS.items() if dtype in types]):
            return "Integers are compared exactly."
        more = "as much of the values' scale" if self.is_quick else "more where the reference is sensitive"
        return f"The tolerance is rtol={' or '.join(levels)}, and {more}."
