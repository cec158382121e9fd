"""Trace and Step: a recording with the verdict on each op."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np

from .._support.progress import Progress
from .._support.vocabulary import command_line, plural
from ..debug.causes import Cause
from ..debug.comparison import Comparison
from ..debug.report import Report
from ..device import DeviceLike, as_device
from ..errors import DeviceError, InputError, InputTypeError
from ..failures import failure_files
from ..kernels.execution import KernelExecutor
from ..kernels.judging import Answer, Judge, Trial
from ..shaders.kernels import OUTPUT
from ..storage import Array
from .judging import Finding, Judges, Verdict, has_dirty_padding
from .onnx_reference import OnnxReference
from .recording import Op, Recording, Value
from .redrawing import as_kernel

_MAX_TOLD = 5
_WITNESSES = {
    "reference": "the CPU reference",
    "replay": "a replay on this machine",
    "upload": "the values on the CPU",
}


def _some_of(ops: list[str]) -> str:
    names = list(dict.fromkeys(ops))
    return ", ".join(names[:_MAX_TOLD]) + (" and more" if names[_MAX_TOLD:] else "")


class Step:
    """One op. Its tensors and its report are worked out when they are asked for, and are not kept."""

    def __init__(self, trace: Trace, number: int, recorded: Op, verdict: Verdict) -> None:
        self.trace, self.number, self.recorded = trace, number, recorded
        self.op, self.name = recorded.op, recorded.name
        self.verdict = "wrong" if verdict.wrong else "right" if verdict.has_reference else "unjudged"
        self.error = max((each.error for each in verdict.findings), default=None)
        self.replayed, self.reasons = verdict.replayed, verdict.reasons
        self.has_dirty_padding = any(has_dirty_padding(each.texture) for each in recorded.outputs if each)

    @property
    def inputs(self) -> dict[str, Array]:
        """An op's by its engine's names. For a lone draw they are its textures, by sampler."""
        if not self.recorded.engine:
            return {name: each.tensor() for name, each in self.recorded.draws[0].inputs.items() if each}
        return {name: value.numpy() for name, value in self.recorded.inputs.items() if value}

    @property
    def outputs(self) -> list[Array]:
        if not self.recorded.engine:
            return [draw.output.tensor() for draw in self.recorded.draws if draw.output]
        return [value.numpy() for value in self.recorded.outputs if value]

    @property
    def report(self) -> Report | None:
        """None if the op is unjudged."""
        return None if self.verdict == "unjudged" else self.examine()[1]

    @property
    def causes(self) -> list[Cause]:
        return report.causes if self.verdict == "wrong" and (report := self.report) is not None else []

    def examine(self) -> tuple[Finding | None, Report | None]:
        """The comparison that decides, or else the last, with its explanation."""
        with self.trace.judges() as judges:
            verdict = judges.judge(self.recorded)
            if not verdict.findings:
                return None, None
            finding = verdict.wrong or verdict.findings[-1]
            report = finding.report()
            if verdict.replayed:  # Then each texel was written.
                report = replace(
                    report, explanations=[each for each in report.explanations if each[0].kind != "unwritten"]
                )
            if finding.is_wrong and finding.judge == "replay":
                sentence = (
                    "The browser's GPU and this machine give other results for the same shader and inputs."
                )
                causes = (Cause("device_differs", sentence),)
                return finding, replace(
                    report, explanations=[causes + each for each in report.explanations or [()]]
                )
            if finding.is_wrong and judges.overflows_half(self.recorded, finding):
                sentence = (
                    "A value passed 65504, the most that a float16 texture holds. In float32 the op is right."
                )
                finding = replace(finding, causes=(Cause("half_overflow", sentence),))
                return finding, finding.report()
            if finding.is_wrong and (dirty := judges.with_clean_padding(self.recorded, finding)):
                return finding, replace(
                    report, explanations=[(self._dirtied({each.blob for each in dirty}),)], notes=[]
                )
        return finding, report

    def _dirtied(self, blobs: set[Any]) -> Cause:
        makers = [
            step
            for step in self.trace[: self.number]
            if any(draw.output and draw.output.blob in blobs for draw in step.recorded.draws)
        ][-_MAX_TOLD:]
        sentence = "The result is right once the inputs' padding is zeroed."
        if makers:
            sentence += f" It was dirtied by {' and '.join(step.title for step in makers)}."
        return Cause(
            "reads_padding",
            sentence,
            {"dirtied_by": [{"step": each.number, "op": each.op, "name": each.name} for each in makers]},
        )

    @property
    def title(self) -> str:
        return (
            f"{self.op} {self.name!r} (step {self.number})"
            if self.name
            else f"{self.op} (step {self.number})"
        )

    def describe(self) -> list[str]:
        inputs = [f"Input {name}: {value}" for name, value in self.recorded.inputs.items() if value]
        return inputs + [f"Output: {value}" for value in self.recorded.outputs if value]

    def to_dict(self) -> dict[str, Any]:
        def described(value: Value | None) -> dict[str, Any] | None:
            return {"shape": value.shape, "layout": value.texture and value.texture.layout} if value else None

        return {
            "step": self.number,
            **{
                name: getattr(self, name)
                for name in ("op", "name", "verdict", "replayed", "reasons", "has_dirty_padding")
            },
            "error": "inf" if self.error == np.inf else self.error,
            "draws": len(self.recorded.draws),
            "inputs": {name: described(value) for name, value in self.recorded.inputs.items()},
            "outputs": list(map(described, self.recorded.outputs)),
        }

    def __repr__(self) -> str:
        return f"<{self.title}: {self.verdict}>"


class Trace(Sequence[Step]):
    """The steps of a recording, in order."""

    def __init__(self, recording: Recording, onnx: OnnxReference | None, device: DeviceLike | None) -> None:
        self.recording, self.renderer, self._device = recording, recording.renderer, device
        self.replay_file: Path | None = None
        self._has_model = onnx is not None
        self._executor: KernelExecutor | None = None
        self._judges = Judges(self._local_executor, recording.renderer, onnx)
        with self.judges() as judges, Progress("Judging") as progress:
            self._steps = [
                Step(self, number, op, judges.judge(op))
                for number, op in enumerate(progress.track(recording.ops))
            ]

    @contextmanager
    def judges(self) -> Iterator[Judges]:
        """Their programs last for the `with`."""
        try:
            yield self._judges
        finally:
            if self._executor:
                self._executor.close()

    def _local_executor(self) -> KernelExecutor:
        try:
            self._executor = self._executor or KernelExecutor(as_device(self._device), None)
        except DeviceError as error:
            raise InputError(error.problem) from None
        return self._executor

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    @property
    def first_wrong(self) -> Step | None:
        return next((step for step in self if step.verdict == "wrong"), None)

    @property
    def problems(self) -> list[str]:
        """Why the recording may not be the whole run, or why it shows nothing."""
        problems = [*dict.fromkeys(self.recording.problems), *filter(None, [self.recording.damage])]
        if not any(op.draws or op.source for op in self.recording.ops):
            return problems or ["The page never drew into a WebGL texture."]
        nodes = [step for step in self if step.recorded.engine == "ort"]
        if self._has_model and nodes and all(step.verdict == "unjudged" for step in nodes):
            problems.append(f"No op could be judged, as {nodes[0].reasons[0]}.")
        if not any(step.replayed or step.verdict != "unjudged" for step in self):
            problems.append("No op could be judged, and no draw replayed.")
        return problems

    @property
    def ok(self) -> bool:
        return not self.first_wrong and not self.problems

    def __bool__(self) -> bool:
        return self.ok

    @cached_property
    def _first_failure(self) -> tuple[Finding | None, Report | None]:
        return self.first_wrong.examine() if self.first_wrong else (None, None)

    def save_failure(self, folder: str | os.PathLike[str] | None = None) -> Path | None:
        """The first wrong op's pass, as a kernel's failure file. None if no one pass gives its result."""
        finding, report = self._first_failure
        if (
            not (finding and finding.answer and finding.draw and finding.draw.output)
            or report is None
            or finding.causes
        ):
            return None
        comparison, target = finding.comparison, finding.draw.output
        with suppress(InputError), self.judges():
            if target.plan.size != comparison.plan.size:
                return None
            known, shape = finding.answer, target.plan.shape
            slack = np.broadcast_to(known.slack, known.plan.shape).reshape(shape)
            answer = Answer(target.plan, known.expected.reshape(shape), known.rules, slack)
            launch, tensors = as_kernel(finding.draw, target.plan)
            seen = Comparison(
                target.fitted(target.texels()),
                comparison.tensor.reshape(shape),
                answer.plan,
                answer.rules,
                False,
            )
            trial = Trial(tensors, seen, launch=launch, judge=Judge(tensors, {OUTPUT: answer}), output=OUTPUT)
            recipe = {"subject": "kernel", "timeout": None, **trial.to_json()}
            self.replay_file = failure_files.save(
                failure_files.SavedFailure(recipe, seen, report.explanations, self.renderer), folder
            )
        return self.replay_file

    def _pass_of_failure(self) -> int | None:
        finding, step = self._first_failure[0], self.first_wrong
        draws = step.recorded.draws if step else []
        return next((number for number, draw in enumerate(draws) if finding and draw is finding.draw), None)

    def summary(self) -> list[str]:
        counts, draws = (
            Counter(step.verdict for step in self),
            sum(len(op.draws) for op in self.recording.ops),
        )
        replayed = sum(step.replayed for step in self)
        lines = [
            f"{plural(len(self), 'op')}: {counts['right']} right, {counts['wrong']} wrong, "
            f"{counts['unjudged']} unjudged. {replayed} of {plural(draws, 'draw')} replayed.",
            f"Recorded on {self.renderer or 'no device'}",
        ]
        by_reason: dict[str, list[str]] = {}
        for step in self:
            for reason in dict.fromkeys(step.reasons):
                by_reason.setdefault(reason, []).append(step.op)
        for reason, ops in sorted(by_reason.items(), key=lambda item: -len(item[1]))[:_MAX_TOLD]:
            lines.append(f"Note: for {plural(len(ops), 'op')} ({_some_of(ops)}), {reason}.")
        lines += [f"Not recorded: {omission}" for omission in self.recording.omissions[:_MAX_TOLD]]
        if dirty := sum(step.has_dirty_padding for step in self):
            lines.append(f"Note: {plural(dirty, 'op')} left dirty padding, which is no fault by itself.")
        return lines + [f"Problem: {problem}" for problem in self.problems[:_MAX_TOLD]]

    def _headline(self) -> str:
        """Where no op is wrong."""
        if self.problems:
            return "INCOMPLETE"
        if not any(step.verdict == "right" and step.recorded.engine for step in self):
            return "REPLAYED ALIKE, with no op judged"
        unjudged = [step.op for step in self if step.verdict == "unjudged"]
        limits = [f"{plural(len(unjudged), 'op')} unjudged ({_some_of(unjudged)})"] if unjudged else []
        if self.recording.omissions:
            limits.append("work that may not have been recorded")
        return f"PASSED, with {' and '.join(limits)}" if limits else "PASSED"

    def __repr__(self) -> str:
        step, (finding, report) = self.first_wrong, self._first_failure
        if step is None or finding is None:
            return "\n".join([self._headline(), *self.summary()])
        lines = [f"FAILED: the first wrong op is {step.title}", *step.describe()]
        if (number := self._pass_of_failure()) is not None and finding.draw:
            name = f", {finding.draw.name}" if finding.draw.name else ""
            lines.append(f"The pass that gave the result: {number + 1} of {len(step.recorded.draws)}{name}")
        lines.append(f"Against {_WITNESSES[finding.judge]}: {str(report).removeprefix('FAILED ')}")
        if self.replay_file:
            lines.append(f"Replay: {command_line('texpack', 'replay', self.replay_file)}")
        return "\n".join([*lines, "", *self.summary()])

    def to_dict(self) -> dict[str, Any]:
        first, (finding, report) = None, self._first_failure
        if self.first_wrong and finding and report is not None:
            told = report.to_dict()
            first = self.first_wrong.to_dict() | {
                key: told[key] for key in ("causes", "max_abs_error", "max_rel_error", "mismatches")
            }
            first |= {
                "judge": finding.judge,
                "pass": self._pass_of_failure(),
                "file": self.replay_file and str(self.replay_file),
            }
        counts = Counter(step.verdict for step in self)
        return {
            "ok": self.ok,
            "renderer": self.renderer,
            "first_wrong": first,
            **{verdict: counts[verdict] for verdict in ("right", "wrong", "unjudged")},
            "problems": self.problems,
            "omissions": self.recording.omissions,
            "steps": [step.to_dict() for step in self],
        }


def load_trace(
    path: str | os.PathLike[str],
    *,
    onnx: str | os.PathLike[str] | None = None,
    device: DeviceLike | None = None,
    allow_damage: bool = False,
) -> Trace:
    """Judge a recording of `texpack trace`. That runs the recording's shaders on your GPU.

    Args:
        path: The recording.
        onnx: The model that ONNX Runtime Web ran, as the reference for its ops.
        device: Where draws are replayed. By default it is `Device.default()`.
        allow_damage: Open a file that is cut or altered, as far as it is sound.

    >>> try:
    ...     print(load_trace("run.trace").first_wrong)
    ... except FileNotFoundError:
    ...     print("Record one with: texpack trace page.html -o run.trace")
    Record one with: texpack trace page.html -o run.trace
    """
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"load_trace takes the path of a recording; got {path!r:.200}.")
    recording = Recording(path)
    if recording.damage and not allow_damage:
        raise InputError(recording.damage, "allow_damage=True opens what came before.", option="allow_damage")
    return Trace(recording, OnnxReference(onnx) if onnx else None, device)
