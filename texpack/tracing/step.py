"""Step: one recorded op with its verdict, and why it is wrong if it is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..debug.causes import Cause
from ..debug.report import Report
from ..storage import Array
from .captures import Op, Value
from .evidence import Witnesses, has_dirty_padding
from .findings import Finding, Judgement
from .ort_runs import FETCH, WHOLE_MODEL

_MAX_MAKERS = 5
_HALF_OVERFLOW = "A value passed 65504, the most that a float16 texture holds. In float32 the op is right."
_WITNESSES = {
    "reference": "the CPU reference",
    "replay": "a replay on this machine",
    "upload": "the values on the CPU",
    "download": "what the GPU held",
    FETCH: "the recorded results",
    WHOLE_MODEL: "the model of --onnx",
}


class Examination(NamedTuple):
    """The comparison that decides an op's verdict, with its explanation."""

    op: Op
    finding: Finding
    report: Report
    values: Finding | None = None  # of the same pass, if the checker found the fault

    @property
    def pass_number(self) -> int | None:
        """Of the pass that gave the result, from 0."""
        return next(
            (number for number, draw in enumerate(self.op.passes) if draw is self.finding.made_by), None
        )

    def describe(self) -> list[str]:
        lines, witness = [], _WITNESSES.get(self.op.engine) or _WITNESSES.get(self.finding.witness)
        if (number := self.pass_number) is not None:
            name, place = self.op.passes[number].name, f"{number + 1} of {len(self.op.passes)}"
            role = "that gave the result" if witness else "at fault"
            lines.append(f"The pass {role}: {place}{f', {name}' if name else ''}")
        if not witness:
            return [*lines, *self.report.diagnosis()]
        return [*lines, f"Against {witness}: {str(self.report).removeprefix('FAILED ')}"]


def _was_written(finding: Finding, judgement: Judgement) -> bool:
    """A draw that replays wrote each texel. A dispatch wrote at least what it changed."""
    one, output = finding.made_by, finding.output
    if not (
        one and one.is_dispatch and isinstance(output, Value) and finding.answer and finding.got is not None
    ):
        return judgement.replayed > 0 and not (one and one.is_dispatch)
    before = next(
        one.inputs[name] for name, each in one.outputs.items() if each and each.blob == output.gpu_blob
    )
    return before is None or bool(
        (output.numpy(before.texels()) != output.numpy())[finding.answer.differs(finding.got)].any()
    )


class _Trace(Protocol):
    """What a step needs of the trace that it is in."""

    def witnesses(self) -> AbstractContextManager[Witnesses]: ...
    def __iter__(self) -> Iterator[Step]: ...


class Step:
    """One op. Its tensors and its report are worked out when they are asked for, and are not kept."""

    def __init__(self, trace: _Trace, number: int, recorded: Op, name: str, judgement: Judgement) -> None:
        self.trace, self.number, self.recorded = trace, number, recorded
        self.op, self.name = recorded.op or "op", name
        self.doubt = judgement.accident or judgement.no_reference  # why it cannot be called right
        self.verdict = "wrong" if judgement.wrong else "unjudged" if self.doubt else "right"
        errors = (each.error for each in judgement.findings)
        self.error = None if self.verdict == "unjudged" else max(errors, default=0.0)
        self.replayed, self.reasons, self.unchecked = (
            judgement.replayed,
            judgement.reasons,
            judgement.unchecked,
        )
        self.has_bad_upload = bool(
            judgement.wrong and any(each.kind == "bad_upload" for each in judgement.wrong.causes)
        )
        self.has_dirty_padding = any(has_dirty_padding(each.texture) for each in recorded.outputs if each)

    @property
    def inputs(self) -> dict[str, Array]:
        """An op's by its engine's names. A lone pass has its textures or buffers, by its shader's."""
        if not self.recorded.engine:
            return {
                name: each.tensor()
                for one in self.recorded.passes[:1]
                for name, each in one.inputs.items()
                if each
            }
        return {name: value.numpy() for name, value in self.recorded.inputs.items() if value}

    @property
    def outputs(self) -> list[Array]:
        if not self.recorded.engine:
            return [each.tensor() for one in self.recorded.passes for each in one.outputs.values() if each]
        return [value.numpy() for value in self.recorded.outputs if value]

    @property
    def report(self) -> Report | None:
        """None if the op is unjudged."""
        examination = None if self.verdict == "unjudged" else self.examine()
        return examination and examination.report

    @property
    def causes(self) -> list[Cause]:
        return report.causes if self.verdict == "wrong" and (report := self.report) is not None else []

    def examine(self) -> Examination | None:
        """None if nothing was compared."""
        with self.trace.witnesses() as witnesses:
            judgement = witnesses.judge(self.recorded)
            if not judgement.findings:
                return None
            finding = judgement.wrong or judgement.findings[-1]
            report = finding.report()
            # The tolerance has allowed for rounding.
            explanations = [each for each in report.explanations if each[0].kind != "rounding_noise"]
            if _was_written(finding, judgement):
                explanations = [each for each in explanations if each[0].kind != "unwritten"]
            if (
                finding.is_wrong
                and finding.witness == "replay"
                and finding.made_by
                and (stray := witnesses.passes.stray_read_in(finding.made_by, finding))
            ):
                explanations = [(stray,)]
            elif finding.is_wrong and finding.witness == "replay":
                sentence = (
                    "The browser's GPU and this machine give other results for the same shader and inputs."
                )
                explanations = [(Cause("device_differs", sentence), *each) for each in explanations or [()]]
            elif finding.is_wrong and not finding.causes:
                if witnesses.overflows_half(self.recorded, finding):
                    finding = replace(finding, causes=(Cause("half_overflow", _HALF_OVERFLOW),))
                    explanations = [finding.causes]
                elif dirty := witnesses.with_clean_padding(self.recorded, finding):
                    report = replace(report, notes=[])
                    explanations = [(self._dirtied({each.blob for each in dirty}),)]
        compared = (each for each in judgement.findings if each.answer and each.made_by is finding.made_by)
        values = next(compared, None) if finding.witness == "checker" else None
        return Examination(self.recorded, finding, replace(report, explanations=explanations), values)

    def _dirtied(self, blobs: set[Any]) -> Cause:
        makers = [
            step
            for step in islice(self.trace, self.number)
            if any(draw.output and draw.output.blob in blobs for draw in step.recorded.passes)
        ][-_MAX_MAKERS:]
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
            return {"shape": value.shape, "layout": value.layout} if value else None

        return {
            "step": self.number,
            **{
                name: getattr(self, name)
                for name in ("op", "name", "verdict", "replayed", "reasons", "has_dirty_padding")
            },
            "error": "inf" if self.error == np.inf else self.error,
            "draws": len(self.recorded.passes),
            "inputs": {name: described(value) for name, value in self.recorded.inputs.items()},
            "outputs": list(map(described, self.recorded.outputs)),
        }

    def __repr__(self) -> str:
        return f"<{self.title}: {self.verdict}>"
