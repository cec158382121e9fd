"""Trace: a recording with the verdict on each op, and on the whole."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, overload

from .._support.progress import Progress
from .._support.vocabulary import command_line, plural
from ..device import DeviceLike, as_device, opened
from ..errors import CannotJudge, DeviceError, InputError, InputTypeError
from ..failures import failure_files
from ..kernels.executors import ShaderExecutor
from .captures import Op, Pass
from .evidence import Witnesses
from .onnx_reference import OnnxReference
from .ort_runs import FETCH, WHOLE_MODEL
from .recording import Recording
from .saving import as_failure
from .step import Examination, Step

_MAX_TOLD = 5


def _some_of(ops: list[str]) -> str:
    names = list(dict.fromkeys(ops))
    return ", ".join(names[:_MAX_TOLD]) + (" and more" if names[_MAX_TOLD:] else "")


def _grouped(reasons: Iterable[tuple[str, str]]) -> list[str]:
    """A clause for each reason, with the ops that it holds for. The commonest comes first."""
    by_reason: dict[str, list[str]] = {}
    for op, reason in reasons:
        by_reason.setdefault(reason, []).append(op)
    return [
        f"{plural(len(ops), 'op')} ({_some_of(ops)}): {reason.rstrip('.')}."
        for reason, ops in sorted(by_reason.items(), key=lambda item: (-len(item[1]), item[0]))
    ]


class Trace(Sequence[Step]):
    """The steps of a recording, in order."""

    def __init__(self, recording: Recording, onnx: OnnxReference | None, device: DeviceLike | None) -> None:
        self.recording, self.renderer, self._device = recording, recording.renderer, device
        self.replay_file: Path | None = None
        self.no_replay = ""  # why save_failure wrote no file
        self._users, self._open, self._onnx = 0, ExitStack(), onnx
        self._executors: dict[str, ShaderExecutor | str] = {}  # by kind of pass; or why there is none
        self._witnesses, self._steps = Witnesses(self._local_executor, recording.renderer, onnx), list[Step]()
        with self.witnesses() as witnesses, Progress("Judging") as progress:
            for op in filter(self._is_worth_judging, progress.track(recording.ops)):
                step = Step(self, len(self), op, onnx.name_of(op) if onnx else op.name, witnesses.judge(op))
                if op.engine != FETCH or step.verdict != "right":  # As for any download.
                    self._steps.append(step)

    def _is_worth_judging(self, op: Op) -> bool:
        """A wrong op makes the whole model wrong too."""
        if op.engine != WHOLE_MODEL:
            return True
        return bool(self._onnx and self._onnx.crc == op.model_crc) and all(
            step.verdict != "wrong" for step in self
        )

    @contextmanager
    def witnesses(self) -> Iterator[Witnesses]:
        """Their programs last for the outermost `with`."""
        self._users += 1
        try:
            yield self._witnesses
        finally:
            self._users -= 1
            if not self._users:
                self._executors.clear()
                self._open.close()

    def _local_executor(self, one: Pass) -> ShaderExecutor:
        if one.noun not in self._executors:
            try:
                device = (
                    self._open.enter_context(opened(None, "wgpu"))
                    if one.is_dispatch
                    else as_device(self._device)
                )
                self._executors[one.noun] = self._open.enter_context(closing(ShaderExecutor(device, None)))
            except DeviceError as error:
                self._executors[one.noun] = str(error) if one.is_dispatch else error.problem
        if isinstance(executor := self._executors[one.noun], str):
            raise CannotJudge(executor)
        return executor

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    @cached_property
    def first_wrong(self) -> Step | None:
        return next((step for step in self if step.verdict == "wrong"), None)

    @cached_property
    def problems(self) -> list[str]:
        """Every reason to think that some of the page's work was not seen, or not judged."""
        recording = self.recording
        problems = [*recording.problems, *filter(None, [recording.damage])]
        problems += [f"Not recorded: {omission}" for omission in recording.omissions]
        if recording.pending:
            problems.append(f"More work may follow: the page still waited for {_some_of(recording.pending)}.")
        if not recording.has_work:
            problems.append("The page never drew into a WebGL texture, and made no WebGPU dispatch.")
        models = {op.model_crc for op in recording.ops} - {None}
        if self._onnx and models and self._onnx.crc not in models:
            problems.append(
                "The file of --onnx is none of those that the page ran, so the two were not compared."
            )
        doubts = ((step.op, step.doubt) for step in self if step.verdict == "unjudged")
        problems += [f"Not judged: {each}" for each in _grouped(doubts)]
        return list(dict.fromkeys(problems))

    @property
    def verdict(self) -> str:
        """The one verdict that every report and the exit status give: "passed", "failed" or "incomplete"."""
        return "failed" if self.first_wrong else "incomplete" if self.problems else "passed"

    @property
    def ok(self) -> bool:
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        return self.ok

    @cached_property
    def first_failure(self) -> Examination | None:
        return self.first_wrong.examine() if self.first_wrong else None

    def save_failure(self, folder: str | os.PathLike[str] | None = None) -> Path | None:
        """Save the first wrong op's pass as a kernel's failure file. Otherwise `no_replay` says why not."""
        if self.first_failure:
            try:
                self.replay_file = failure_files.save(as_failure(self.first_failure, self.renderer), folder)
            except (CannotJudge, InputError) as error:
                self.no_replay = error.problem
        return self.replay_file

    @property
    def replay_command(self) -> str:
        return command_line("texpack", "replay", self.replay_file) if self.replay_file else ""

    def summary(self) -> list[str]:
        counts = Counter(step.verdict for step in self)
        passes = Counter(each.noun for op in self.recording.ops for each in op.passes) or {"draw": 0}
        replayed = sum(step.replayed for step in self)
        verdicts = ", ".join(f"{counts[each]} {each}" for each in ("right", "wrong", "unjudged"))
        every_pass = " and ".join(plural(count, noun) for noun, count in passes.items())
        lines = [
            f"{plural(len(self), 'op')}: {verdicts}. {replayed} of {every_pass} replayed.",
            f"Recorded on {self.renderer or 'no device'}",
        ]
        lines += self.problems[: 2 * _MAX_TOLD]
        if more := self.problems[2 * _MAX_TOLD :]:
            lines.append(f"And {plural(len(more), 'more problem')}.")
        others = ((step.op, each) for step in self for each in set(step.reasons) - {step.doubt})
        lines += [f"Note: for {each}" for each in _grouped(others)[:_MAX_TOLD]]
        if dirty := sum(step.has_dirty_padding for step in self):
            lines.append(f"Note: {plural(dirty, 'op')} left dirty padding, which is no fault by itself.")
        return lines

    @property
    def headline(self) -> str:
        if step := self.first_wrong:
            if step.has_bad_upload:
                return f"FAILED: the first fault is in an upload for {step.title}"
            return f"FAILED: the first wrong op is {step.title}"
        if self.verdict == "incomplete":
            return "INCOMPLETE: no op was found wrong, but not all the work was seen and judged"
        unchecked = sum(bool(step.unchecked) for step in self)
        stopped = ", up to where the page was stopped" * self.recording.was_stopped
        return f"PASSED{stopped}" + f", but not checked for races in {plural(unchecked, 'op')}" * bool(
            unchecked
        )

    def __repr__(self) -> str:
        lines = [self.headline]
        if self.first_wrong and self.first_failure:
            lines += [*self.first_wrong.describe(), *self.first_failure.describe()]
            if self.replay_file or self.no_replay:
                lines.append(
                    f"Replay: {self.replay_command}" if self.replay_file else f"No replay: {self.no_replay}"
                )
            lines.append("")
        return "\n".join([*lines, *self.summary()])

    def to_dict(self) -> dict[str, Any]:
        first = None
        if self.first_wrong and (failure := self.first_failure):
            told = failure.report.to_dict()
            first = {
                **self.first_wrong.to_dict(),
                **{key: told[key] for key in ("causes", "max_abs_error", "max_rel_error", "mismatches")},
                "judge": failure.finding.witness,
                "pass": failure.pass_number,
                "file": self.replay_file and str(self.replay_file),
                "no_replay": self.no_replay or None,
            }
        counts = Counter(step.verdict for step in self)
        return {
            "verdict": self.verdict,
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
        onnx: The model that ONNX Runtime Web ran. On WebGL it is the reference for the ops, and on WebGPU for
            the whole.
        device: Where WebGL's draws are replayed. By default it is `Device.default()`.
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
