"""Judge: the right answer for one set of inputs, and the verdict on what the code gave."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from .._support.vocabulary import DATA
from ..errors import InputError
from ..failures.attempts import Attempt
from ..failures.json_forms import array_from_json, array_to_json, plan_from_json, plan_to_json
from ..judging.comparison import Comparison
from ..judging.rules import Rules
from ..layouts.planning import Plan
from ..reference.packing import decode
from ..shaders.loop_probes import CUT_SHORT
from ..storage import FLOAT16, FLOAT32, Array, convert
from .execution import Accident, Executor
from .launch import Launch, Tensors

NEARLY_THE_LARGEST_HALF = 65400
_SMALLEST_HALF = 2.0**-24
_NEAR_MISS = 0.02


@dataclass
class Answer:
    """What one output must hold. Each element may be off by its `slack`, or else by what the rules allow."""

    plan: Plan
    expected: Array
    rules: Rules
    slack: Array = field(default_factory=lambda: np.zeros(()))  # infinite where an element is not judged

    def excuses(self, got: Array) -> Array:
        with np.errstate(all="ignore"):
            wanted = self.expected.astype(np.float64)
            is_near = np.isfinite(wanted) & (abs(got - wanted) <= self.slack + self.rules.rtol * abs(wanted))
            is_excused: Array = np.isinf(self.slack) | (is_near & (self.slack > 0))
            if got.dtype == FLOAT16 and self.rules.has_tolerance:
                # A target may saturate or overflow, and may truncate a denormal.
                is_huge = np.minimum(abs(wanted), got * np.sign(wanted)) >= NEARLY_THE_LARGEST_HALF
                is_excused = is_excused | is_huge | (abs(got - wanted) <= _SMALLEST_HALF)
        return is_excused

    def differs(self, got: Array) -> Array:
        return np.asarray(
            self.rules.differ(got.reshape(-1), self.expected.reshape(-1)).reshape(got.shape)
            & ~self.excuses(got)
        )

    def to_json(self) -> dict[str, Any]:
        slack = array_to_json(
            np.nextafter(self.slack.astype(FLOAT32), np.where(self.slack, np.inf, 0).astype(FLOAT32))
        )
        return {
            **plan_to_json(self.plan),
            "expected": array_to_json(self.expected),
            "rules": asdict(self.rules),
            "slack": slack,
        }

    @staticmethod
    def from_json(fields: dict[str, Any]) -> Answer:
        plan = plan_from_json(fields)
        expected = convert(array_from_json(fields["expected"]), plan.dtype).reshape(plan.shape)
        return Answer(
            plan,
            expected,
            Rules(**fields["rules"]),
            np.broadcast_to(array_from_json(fields["slack"]), plan.shape),
        )


@dataclass(frozen=True, kw_only=True)
class Trial(Attempt):
    """An attempt that can be made again. Its comparison is of the first output that is wrong."""

    launch: Launch
    judge: Judge
    output: str

    @property
    def label(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.launch.params.items())
        return f"{super().label} with {params}" if params else super().label

    @property
    def got(self) -> Array:
        assert self.comparison.got is not None
        return decode(self.comparison.got, self.comparison.plan)

    def tolerance_note(self) -> str:
        comparison, rules = self.comparison, self.comparison.rules
        stated = rules.describe()
        note = f"The tolerance is {stated}" if stated else "Bits are compared, with no tolerance"
        slack = self.judge.answers[self.output].slack
        note += (
            ", and more where the reference is sensitive."
            if stated and (slack[np.isfinite(slack)] > 0).any()
            else "."
        )
        if self.fault and comparison.got is not None and comparison.slots is not None:
            is_wrong = comparison.slots.wrong & (comparison.slots.kinds == DATA)
            got, wanted = (
                array[is_wrong].astype(np.float64) for array in (comparison.got, comparison.wanted)
            )
            with np.errstate(all="ignore"):
                worst = np.max(abs(got - wanted) / abs(wanted), initial=0)
            if 0 < worst < _NEAR_MISS:
                note += f" The largest relative error is {worst:.2g}."
        return note

    def to_json(self) -> dict[str, Any]:
        inputs = [
            {"name": name, **plan_to_json(plan), "tensor": array_to_json(self.inputs[name])}
            for name, plan in self.launch.inputs.items()
        ]
        with suppress(InputError):
            while self.judge.widen():  # A fix may be off in other places than this result was.
                pass
        answers = {name: answer.to_json() for name, answer in self.judge.answers.items()}
        return {**self.launch.to_json(), "inputs": inputs, "answers": answers}


class Judge:
    """`slacks` are worked out only as far as a result needs them, since each calls the reference."""

    def __init__(
        self, inputs: Tensors, answers: dict[str, Answer], slacks: Iterable[Mapping[str, Array]] = ()
    ) -> None:
        self.inputs, self.answers, self._slacks = inputs, answers, iter(slacks)

    def attempt(self, executor: Executor, launch: Launch) -> Trial:
        """With the first poison under which the code fails, if there is one."""
        passed: dict[str, bytes] = {}
        try:
            if executor.cuts_loops_short(launch, self.inputs):  # Even right values would prove nothing.
                raise Accident("loop_limit", CUT_SHORT)
            for results in executor.runs(launch, self.inputs):
                for name, texels in results.items():
                    if passed.get(name) != (contents := texels.tobytes()):
                        trial = self.verdict(launch, name, texels)
                        if trial.fault:
                            return trial
                        passed[name] = contents
        except Accident as accident:
            name, answer = next(iter(self.answers.items()))
            empty = Attempt.without_texels(
                self.inputs, answer.expected, answer.plan, answer.rules, accident.cause
            )
            return Trial(
                self.inputs, empty.comparison, accident.cause, launch=launch, judge=self, output=name
            )
        return trial

    def widen(self) -> bool:
        slacks = next(self._slacks, None)
        for name, slack in (slacks or {}).items():
            self.answers[name].slack = np.asarray(np.maximum(self.answers[name].slack, slack))
        return slacks is not None

    def verdict(self, launch: Launch, name: str, texels: Array) -> Trial:
        """An element that is excused is expected as it came out, so the debugger sees only the wrong ones."""
        answer = self.answers[name]

        def against(expected: Array) -> Trial:
            comparison = Comparison(texels, expected, answer.plan, answer.rules, may_refold=False)
            return Trial(self.inputs, comparison, launch=launch, judge=self, output=name)

        trial = against(answer.expected)
        if trial.fault != "data":
            return trial
        got = trial.got
        while answer.differs(got).any() and self.widen():
            pass
        return against(np.where(answer.excuses(got), got, answer.expected))
