"""Reach: what a sweep has tried and what it has not, so that a pass says how much it means."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..failures.shrinking import Shapes
from ..storage import Array
from .judging import Trial
from .launch import Tensors
from .reference import Reference

_MAX_TOLD = 3


@dataclass
class Reach:
    probes_inputs: bool = True
    shapes: set[Shapes] = field(default_factory=set)  # that passed
    kinds: dict[str, None] = field(default_factory=dict)
    smallest: float = np.inf
    largest: float = 0
    longest_axis: int = 1
    most_elements: int = 1
    judged: int = 0
    unjudged: int = 0
    could_fail: bool = False  # whether any expected value lay outside the tolerance around zero
    has_refolded: bool = False
    has_run_as_es: bool = False
    mattered: set[str] = field(default_factory=set)
    constants: dict[str, float | None] = field(default_factory=dict)  # None once an output has varied
    omitted: dict[str, None] = field(default_factory=dict)  # whole kinds of case
    left_out: dict[str, str] = field(default_factory=dict)  # the first case for each reason

    def record(self, trial: Trial, kind: str, reference: Reference) -> None:
        if not trial.fault:
            self.shapes.add(tuple(tensor.shape for tensor in trial.inputs.values()))
        self.kinds[kind] = None
        self.has_run_as_es |= trial.launch.as_es
        for tensor in trial.inputs.values():
            sizes = abs(tensor[np.isfinite(tensor) & (tensor != 0)].astype(np.float64))
            self.smallest, self.largest = sizes.min(initial=self.smallest), sizes.max(initial=self.largest)
        for planned in (*trial.launch.inputs.values(), *trial.launch.outputs.values()):
            self.longest_axis = max((self.longest_axis, *planned.shape))
            self.most_elements = max(self.most_elements, planned.size)
        for name, answer in trial.judge.answers.items():
            judged = answer.expected[np.broadcast_to(np.isfinite(answer.slack), answer.expected.shape)]
            self.judged += judged.size
            self.unjudged += answer.expected.size - judged.size
            self.could_fail = self.could_fail or not (abs(judged) <= 2 * answer.rules.atol).all()
            if judged.size and (constant := self.constants.setdefault(name, float(judged[0]))) is not None:
                self.constants[name] = constant if _are_same(judged, np.array(constant)) else None
        if self.probes_inputs and not trial.fault:
            self._probe_inputs(trial.inputs, reference)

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
                np.asarray(tensor + 1) if _are_same(tensor, tensor.max()) else tensor,
            ):
                result = reference.tried({**inputs, name: np.asarray(other)}, expected)
                if result is None or not all(_are_same(result[each], expected[each]) for each in expected):
                    self.mattered.add(name)
                    break

    def leave_out(self, what: str, why: InputError) -> None:
        reason = " ".join(why.problem.split())[:160]
        if all(_gist(reason) != _gist(other) for other in self.left_out):
            self.left_out[reason] = what

    def warnings(self, inputs: list[str]) -> list[str]:
        lines = []
        for name, value in self.constants.items():
            if value is not None and (self.judged > 1 or not value):
                whose = f" of {name}" if len(self.constants) > 1 else ""
                lines.append(
                    f"Every expected value{whose} was {value or 'zero'}, a constant. Give other values=."
                )
        for name in inputs if self.probes_inputs else ():
            if name not in self.mattered:
                lines.append(f"Input {name} never mattered to the reference, so a kernel could ignore it.")
        return lines

    def tried(self, sizes: str, tolerance: str) -> str:
        sizes = sizes or f"axes up to {self.longest_axis:,}"
        ways = [f"{sizes}, and up to {self.most_elements:,} elements"]
        ways.append(
            f"{', '.join(self.kinds)}, of sizes {min(self.smallest, self.largest):.2g} to {self.largest:.5g}"
        )
        if self.has_refolded:
            ways.append("refolded textures")
        if self.has_run_as_es:
            ways.append("mediump variables at half precision")
        return f"Tried {'; '.join(ways)}. {tolerance}"

    def untried(self, others: list[str]) -> list[str]:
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
