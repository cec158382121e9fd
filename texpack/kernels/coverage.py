"""Coverage: what a sweep has tried and what it has not, so that a pass says how much it means."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError, TexpackError
from ..failures.shrinking import Shapes
from ..judging.answers import Tensors
from ..judging.arithmetic import DEFAULT_RTOL
from ..storage import Array, DType
from .arguments import Check
from .attempts import KernelAttempt
from .infinities import INFINITIES
from .larger_shapes import LONG
from .user_functions import Reference

_MAX_TOLD = 3


@dataclass
class Coverage:
    check: Check
    shapes: set[Shapes] = field(default_factory=set)  # that passed
    kinds: dict[str, None] = field(default_factory=dict)
    view_styles: dict[str, None] = field(default_factory=dict)
    smallest: float = np.inf
    largest: float = 0
    most_elements: int = 1
    judged: int = 0
    unjudged: int = 0
    has_refolded: bool = False
    has_one_result: bool = True  # in every case, by the default dispatch, which then is one work group
    has_run_at_half_precision: bool = False
    allowed_for: dict[str, None] = field(default_factory=dict)  # what in the shader loosened the tolerance
    mattered: set[str] = field(default_factory=set)
    constants: dict[str, float | None] = field(default_factory=dict)  # None once an output has varied
    omitted: dict[str, None] = field(default_factory=dict)  # whole kinds of case
    left_out: dict[str, str] = field(default_factory=dict)  # the first case for each reason

    def record(self, attempt: KernelAttempt, kind: str, reference: Reference) -> None:
        if not attempt.fault:
            self.shapes.add(tuple(tensor.shape for tensor in attempt.inputs.values()))
        if kind != INFINITIES or any(np.isinf(each).any() for each in attempt.inputs.values()):
            self.kinds[kind] = None
        is_default = attempt.run.facts.is_compute and attempt.run.workgroups is None
        self.has_one_result &= is_default and all(each.size == 1 for each in attempt.run.outputs.values())
        self.has_run_at_half_precision |= attempt.run.at_half_precision
        for tensor in attempt.inputs.values():
            sizes = abs(tensor[np.isfinite(tensor) & (tensor != 0)].astype(np.float64))
            self.smallest, self.largest = sizes.min(initial=self.smallest), sizes.max(initial=self.largest)
        for planned in (*attempt.run.inputs.values(), *attempt.run.outputs.values()):
            self.most_elements = max(self.most_elements, planned.size)
        for name, answer in attempt.judge.answers.items():
            judged = answer.expected[answer.is_judged]
            self.judged += judged.size
            self.unjudged += answer.expected.size - judged.size
            if judged.size and (constant := self.constants.setdefault(name, float(judged[0]))) is not None:
                self.constants[name] = constant if _are_same(judged, np.array(constant)) else None
        if not attempt.fault:
            self._probe_inputs(attempt.inputs, reference)

    def _probe_inputs(self, inputs: Tensors, reference: Reference) -> None:
        """An input matters if the result changes when its values are moved, or replaced by one of them."""
        names = [name for name in inputs if name not in self.mattered]
        if not names or not (expected := reference.tried(inputs)):
            return
        for name in names:
            tensor = inputs[name]
            for other in (
                np.roll(tensor, 1),
                np.full_like(tensor, tensor.max()),
                np.full_like(tensor, tensor.min()),
                np.asarray(tensor + 1) if _are_same(tensor, tensor.max()) else tensor,
            ):
                result = reference.tried({**inputs, name: np.asarray(other)}, expected)
                if result is None or not all(_are_same(result[each], expected[each]) for each in expected):
                    self.mattered.add(name)
                    break

    def leave_out(self, what: str, why: TexpackError) -> None:
        reason = " ".join(why.problem.split())[:160]
        if all(_gist(reason) != _gist(other) for other in self.left_out):
            self.left_out[reason] = what

    def warnings(self) -> list[str]:
        lines = []
        for name, value in self.constants.items():
            if value is not None and (self.judged > 1 or not value):
                whose = f" of {name}" if len(self.constants) > 1 else ""
                lines.append(
                    f"Every expected value{whose} was {value or 'zero'}, a constant. Give other values=."
                )
        for name in self.check.inputs:
            if name not in self.mattered:
                lines.append(f"Input {name} never mattered to the reference, so a kernel could ignore it.")
        return lines

    def require_a_real_test(self) -> None:
        if not self.judged:
            problem = "The reference is nowhere finite, so nothing was checked."
            raise InputError(problem, "Give values= that suit it.", option="values")

    def notes(self, result_types: Collection[DType], untried: Iterable[str]) -> list[str]:
        """For a pass."""
        untried, choice = list(untried), self.check.shapes
        if choice.has_users_names and choice.templates:
            template = choice.templates[0]
            reached, least = template.largest_sizes(self.shapes), next(template.small_sizes())
            layouts = " and ".join(dict.fromkeys(map(str, self.check.inputs.values())))
            untried += [
                f"{name} past {size}, which {layouts} cannot hold"
                for name, size in reached.items()
                if size < LONG and template.case(least | {name: size + template.steps[name]}) is None
            ]
        if self.has_one_result:
            untried.append("more than one work group, as the result is one value (workgroups= sets more)")
        return [self._tried(self._tolerance(result_types)), *self._untried(untried)]

    def reach(self, cases: Collection[Shapes]) -> str:
        """Their largest sizes, by the user's names if there are any."""
        choice = self.check.shapes
        if choice.has_users_names and choice.templates:
            reached = choice.templates[0].largest_sizes(cases)
            if reached:
                return ", ".join(f"{name} up to {size:,}" for name, size in reached.items())
        return f"axes up to {max((size for shapes in cases for size in sum(shapes, ())), default=1):,}"

    def _tolerance(self, result_types: Collection[DType]) -> str:
        if not self.check.has_default_tolerance:
            if not (stated := self.check.rules.describe()):
                return "Bits are compared, with no tolerance."
            return f"The tolerance is {stated}, and for large shapes or special values at least the default."
        if not (levels := [f"{level:g}" for dtype, level in DEFAULT_RTOL.items() if dtype in result_types]):
            return "Integers are compared exactly."
        more = f" and for the shader's {', '.join(self.allowed_for)}" if self.allowed_for else ""
        return (
            f"The tolerance is rtol={' or '.join(levels)}, and more where the reference is sensitive{more}."
        )

    def _tried(self, tolerance: str) -> str:
        ways = [f"{self.reach(self.shapes)}, and up to {self.most_elements:,} elements"]
        ways.append(
            f"{', '.join(self.kinds)}, of sizes {min(self.smallest, self.largest):.2g} to {self.largest:.5g}"
        )
        if self.view_styles:
            ways.append(", ".join(self.view_styles))
        if self.has_refolded:
            ways.append("refolded textures")
        if self.has_run_at_half_precision:
            ways.append("mediump variables at half precision")
        return f"Tried {'; '.join(ways)}. {tolerance}"

    def _untried(self, others: list[str]) -> list[str]:
        refused = [f"{what} ({reason.removesuffix('.')})" for reason, what in self.left_out.items()]
        parts = [*self.omitted, *others, *refused[:_MAX_TOLD]]
        if self.unjudged:
            share = self.unjudged / (self.judged + self.unjudged)
            parts.append(f"{100 * share:.2g}% of the results, where the reference is not finite or overflows")
        return [f"Not tried: {'; '.join(parts)}."] if parts else []


def _are_same(first: Array, second: Array) -> bool:
    return bool(((first == second) | ((first != first) & (second != second))).all())


def _gist(reason: str) -> str:
    return "".join(letter for letter in reason if letter.isalpha())
