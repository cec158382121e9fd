"""SweepReport: the result of trying a user's code on many shapes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from html import escape
from pathlib import Path
from typing import Any

from .._support.vocabulary import command_line, plural
from ..debug.checking import report_on
from ..debug.diagnosis import Explanation
from ..debug.report import Report, SlotTally
from ..layouts.shapes import Shape
from .attempts import Attempt

_MAX_EXPLANATIONS = 3


@dataclass(frozen=True, repr=False, eq=False)
class SweepReport(Report):
    """The fields of a Report describe the smallest failing case, or else the last case."""

    shapes: dict[str, Shape] = field(default_factory=dict)  # of that case's inputs
    cases: int = 1
    failed: int = 0
    renderer: str | None = None
    replay_file: Path | None = None
    warnings: list[str] = field(default_factory=list, kw_only=True)  # why a pass may mean little
    unchecked: str = field(default="", kw_only=True)  # why the checker did not see a compute shader
    _headline: str = ""
    _has_texels: bool = True

    @staticmethod
    def of(
        attempt: Attempt,
        first: list[Explanation],
        explain: Callable[[Attempt, list[Explanation]], list[Explanation]] | None = None,
    ) -> SweepReport:
        """`first` go before the debugger's explanations, which `explain` may add to or overrule."""
        comparison = attempt.comparison
        if attempt.accident:
            unknown = (
                SlotTally(False, None, comparison.plan.size),
                SlotTally(False, None, 0),
                SlotTally(True, None, 0),
            )
            report = Report(comparison.plan, *unknown, [], [(attempt.accident,)], "", [], comparison)
        else:
            report = report_on(comparison)
        if explain and attempt.fault:
            better = explain(attempt, report.explanations)[:_MAX_EXPLANATIONS]
            notes = [] if better and not report.explanations else report.notes  # They say why none was found.
            report = replace(report, explanations=better, notes=notes)
        report = replace(report, explanations=[*first, *report.explanations][:_MAX_EXPLANATIONS])
        return SweepReport(
            **{member.name: getattr(report, member.name) for member in fields(report)},
            shapes={name: tensor.shape for name, tensor in attempt.inputs.items()},
            failed=int(not report.ok),
            _headline=f"at {attempt.label}",
            _has_texels=attempt.accident is None,
        )

    def __repr__(self) -> str:
        where = f" on {self.renderer}" if self.renderer else ""
        if self.ok:
            return "\n".join(
                [
                    f"PASSED {plural(self.cases, 'shape')}{where}"
                    + (f", but {self.unchecked}" if self.unchecked else ""),
                    *(f"Warning: {w}" for w in self.warnings),
                    *(f"Note: {n}" for n in self.notes),
                ]
            )
        _, *details = super().__repr__().split("\n")
        lines = [f"FAILED {self._headline}{where}"]
        if self._has_texels:
            lines.append(f"Output {self.plan.title}: {self._verdicts()}")
        replay = (
            [f"Replay: {command_line('texpack', 'replay', self.replay_file)}"] if self.replay_file else []
        )
        return "\n".join(lines + details + replay)

    def _repr_html_(self) -> str:
        if not self.ok:
            return super()._repr_html_()
        headline, *rest = map(escape, repr(self).split("\n"))
        warned = f", with {plural(len(self.warnings), 'warning')}" if self.warnings else ""
        return f"<details><summary>{headline}{warned}</summary>{'<br>'.join(rest)}</details>"

    def to_dict(self) -> dict[str, Any]:
        """A Report's plain values for JSON, with the counts of the sweep."""
        extra = {
            name: getattr(self, name)
            for name in ("shapes", "cases", "failed", "renderer", "warnings", "unchecked")
        }
        return {**super().to_dict(), **extra, "replay_file": self.replay_file and str(self.replay_file)}
