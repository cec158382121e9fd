"""Runs the user's code on given inputs, and has the judge compare what comes out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .._support.vocabulary import DATA, plural
from ..debug.causes import Cause
from ..failures.attempts import Attempt
from ..failures.json_forms import array_from_json, array_to_json, plan_from_json, plan_to_json
from ..judging.answers import Answer, Judge, Tensors
from ..judging.rules import Rules
from ..layouts.planning import Plan
from ..reference.blocks import as_blocks
from ..reference.packing import Dequantised, decode, encode
from ..storage import FLOAT32, Array, convert
from .executors import Accident, Executor
from .operands import changed_gaps
from .runs import Run

_NEAR_MISS = 0.02


@dataclass(frozen=True, kw_only=True)
class KernelAttempt(Attempt):
    """An attempt that can be made again. Its comparison is of the first output that is wrong."""

    run: Run
    judge: Judge
    output: str
    poisons: tuple[float, ...] = ()  # One of these gave its texels.

    @property
    def label(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.run.params.items())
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
            | (
                {"bytes": array_to_json(encode(self.inputs[name], plan).ravel())}
                if plan.layout.blocks
                else {}
            )
            for name, plan in self.run.inputs.items()
        ]
        self.judge.widen_fully()
        answers = {name: _answer_to_json(answer) for name, answer in self.judge.answers.items()}
        return {**self.run.to_json(), "inputs": inputs, "answers": answers}


def make_attempt(executor: Executor, run: Run, inputs: Tensors, judge: Judge) -> KernelAttempt:
    """With the first poison under which the code fails, if there is one."""
    try:
        return judged(executor.runs_to_their_end(run, inputs), run, inputs, judge)
    except Accident as accident:
        return failed_by(accident.cause, run, inputs, judge)


def judged(runs: Iterable[Tensors], run: Run, inputs: Tensors, judge: Judge) -> KernelAttempt:
    passed: dict[str, bytes] = {}
    for number, results in enumerate(runs):
        poisons = run.poisons[max(number - 1, 0) : number + 1]  # The first may have had two runs.
        for name, texels in results.items():
            if passed.get(name) != (contents := texels.tobytes()):
                last = KernelAttempt(
                    inputs, judge.compare(name, texels), run=run, judge=judge, output=name, poisons=poisons
                )
                if last.fault:
                    return last
                if cause := _in_gaps(name, texels, run):
                    return failed_by(cause, run, inputs, judge)
                passed[name] = contents
    return last


def _in_gaps(name: str, texels: Array, run: Run) -> Cause | None:
    """Only a compute shader is given the buffer that it writes into."""
    plan = run.outputs[name]
    if not (
        plan.layout.view and run.module and run.facts.is_compute and len(places := changed_gaps(texels, plan))
    ):
        return None
    sentence = (
        f"The shader changed {plural(len(places), 'element')} outside the view {name}, "
        f"where other tensors lie. The first is element {places[0]} of the buffer."
    )
    return Cause("writes_outside", sentence, {"output": name, "element": int(places[0])})


def failed_by(cause: Cause, run: Run, inputs: Tensors, judge: Judge) -> KernelAttempt:
    name, answer = next(iter(judge.answers.items()))
    empty = Attempt.without_texels(inputs, answer.expected, answer.plan, answer.rules, cause)
    return KernelAttempt(inputs, empty.comparison, cause, run=run, judge=judge, output=name)


def input_from_json(fields: dict[str, Any], plan: Plan) -> Array:
    if form := plan.layout.blocks:
        memory = convert(array_from_json(fields["bytes"]), plan.dtype).reshape(plan.nbytes)
        return Dequantised.of(as_blocks(memory, form, plan.shape), form, plan.shape)
    return convert(array_from_json(fields["tensor"]), plan.dtype).reshape(plan.shape)


def _answer_to_json(answer: Answer) -> dict[str, Any]:
    """The slack is rounded up."""
    slack = np.nextafter(answer.slack.astype(FLOAT32), np.where(answer.slack, np.inf, 0).astype(FLOAT32))
    return {
        **plan_to_json(answer.plan),
        "expected": array_to_json(answer.expected),
        "rules": asdict(answer.rules),
        "slack": array_to_json(slack),
    }


def answer_from_json(fields: dict[str, Any]) -> Answer:
    plan = plan_from_json(fields)
    expected = convert(array_from_json(fields["expected"]), plan.plain.dtype).reshape(plan.shape)
    return Answer(
        plan,
        expected,
        Rules(**fields["rules"]),
        np.broadcast_to(array_from_json(fields["slack"]), plan.shape),
    )
