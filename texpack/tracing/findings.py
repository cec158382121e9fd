"""What one witness says of an op, and what all of them do."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..debug.causes import Cause
from ..debug.checking import report_on
from ..debug.report import Report
from ..judging import recorded
from ..judging.answers import Answer, Judge, Tensors
from ..judging.comparison import Comparison
from ..judging.rules import Rules
from ..languages.base import OUTPUT
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..reference.packing import decode
from ..storage import FLOAT32, Array
from .captures import Capture, Pass, Value


@dataclass
class Finding:
    """One comparison with a witness."""

    witness: str  # "reference", "replay", "upload", "checker" or "browser"
    comparison: Comparison
    made_by: Pass | None = None
    causes: tuple[Cause, ...] = ()  # that are known without the debugger
    answer: Answer | None = None
    got: Array | None = None  # the tensor that was held against the answer
    output: Value | str | None = None  # the op's, or by its name the pass's

    @cached_property
    def is_wrong(self) -> bool:
        return bool(self.causes or self.comparison.fault)

    @property
    def is_blind(self) -> bool:
        """Whether it passed only because no element is defined, or all are smaller than their tolerance."""
        return self.answer is not None and self.got is not None and self.answer.is_blind_to(self.got)

    @cached_property
    def error(self) -> float:
        return np.inf if self.answer is None or self.got is None else self.answer.error(self.got)

    def report(self) -> Report:
        report = report_on(self.comparison)
        if not self.causes:
            return report
        return replace(report, data=replace(report.data, ok=False), explanations=[self.causes])


@dataclass
class Judgement:
    """All that the witnesses say of one op."""

    findings: list[Finding] = field(default_factory=list)
    no_reference: str = ""  # why, if it has none
    accident: str = ""  # of a replay
    unchecked: str = ""  # why the checker did not see one of its shaders
    replayed: int = 0
    reasons: list[str] = field(default_factory=list)  # why a witness could not speak

    @property
    def wrong(self) -> Finding | None:
        """A bad pass comes first, since it explains a bad op."""
        return next((each for each in self.findings if each.is_wrong), None)


def compared(
    witness: str, made_by: Pass | None, texels: Array, answer: Answer, slacks: Iterable[Tensors] = ()
) -> Finding:
    comparison = Judge({OUTPUT: answer}, slacks).compare(OUTPUT, texels)
    return Finding(witness, comparison, made_by, answer=answer, got=decode(texels, answer.plan))


def copied(witness: str, made_by: Pass | None, texture: Capture, wanted: Array) -> Finding:
    answer = recorded.for_a_copy(wanted, texture.plan, texture.format)
    return compared(witness, made_by, texture.fitted(texture.texels()), answer)


def dense(shape: Shape) -> Plan:
    """For values that have no texture of their own."""
    return plan(shape, "tfjs_dense", max_texture_size=1 << 20)


def without_texels(witness: str, cause: Cause, made_by: Pass | None = None, shape: Shape = (1,)) -> Finding:
    comparison = Comparison(np.zeros(0, FLOAT32), np.zeros(shape, FLOAT32), dense(shape), Rules(), False)
    return Finding(witness, comparison, made_by, (cause,))
