"""Tries a subject on every case, then shrinks, explains and saves its smallest failure."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from math import prod
from pathlib import Path

from .._support.vocabulary import plural
from ..debug.diagnosis import Explanation
from ..errors import InputError, InputTypeError
from . import failure_files
from .attempts import Attempt, Subject
from .report import SweepReport
from .shrinking import Shapes, Shrinker

SHRINK_SECONDS = 20
_SECOND_OPINIONS = 4
_TELLING_SIZE = 48  # elements: enough to rule out chance, and still quick to diagnose

Folder = str | os.PathLike[str] | None


class Search:
    """What is known of one subject. No shape is tried twice."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.faults: dict[Shapes, str | None] = {}
        self.failures: dict[Shapes, Attempt] = {}

    def record(self, shapes: Shapes, attempt: Attempt) -> None:
        self.faults[shapes] = attempt.fault
        if attempt.fault:
            self.failures[shapes] = attempt

    def shrink(self, start: Shapes, examples: Iterable[Shapes], seconds: float) -> tuple[Shapes, bool]:
        """The smallest shapes like the examples that fail as `start` does, and whether the time sufficed."""

        def fails_alike(shapes: Shapes) -> bool:
            if shapes not in self.faults:
                try:
                    self.record(shapes, self.subject.attempt(shapes))
                except InputError:  # The reference or a layout does not take these shapes.
                    return False
            return self.faults[shapes] == self.faults[start]

        shrinker = Shrinker(examples, seconds)
        return shrinker.shrink(start, fails_alike), not shrinker.is_out_of_time

    def explain(self, shapes: Shapes) -> SweepReport:
        """Many causes fit a tiny failure, so larger ones of its kind give a second opinion."""
        subject, smallest = self.subject, self.failures[shapes]
        report = SweepReport.of(smallest, subject.explain(smallest))
        larger = [
            each for each in self.failures.values() if each.fault == smallest.fault and each is not smallest
        ]
        if smallest.accident or not larger:
            return report
        for other in sorted(larger, key=_tellingness)[:_SECOND_OPINIONS]:
            if (second := SweepReport.of(other, subject.explain(other))).explanations:
                break
        return report.informed_by(second)

    def save(self, shapes: Shapes, explanations: list[Explanation], folder: Folder) -> Path:
        attempt = self.failures[shapes]
        recipe, renderer = self.subject.recipe(attempt), self.subject.renderer
        return failure_files.save(
            failure_files.SavedFailure(recipe, attempt.comparison, explanations, renderer), folder
        )


def sweep(subject: Subject, cases: list[Shapes], shrink: bool | None, save_to: Folder) -> SweepReport:
    """`cases` are sorted, the smallest first. A time-out ends the sweep, as each more would cost as much."""
    if not isinstance(save_to, str | os.PathLike | None):
        raise InputTypeError(f"save_to= takes the path of a folder; got {save_to!r}.")
    search = Search(subject)
    for shapes in cases:
        search.record(shapes, attempt := subject.attempt(shapes))
        if attempt.fault == "timeout":
            break
    if search.failures:
        return _failure(search, cases, shrink, save_to)
    report = SweepReport.of(attempt, [])
    return replace(report, cases=len(cases), renderer=subject.renderer, notes=subject.notes(attempt))


def _failure(search: Search, cases: list[Shapes], shrink: bool | None, save_to: Folder) -> SweepReport:
    subject, tried, failed = search.subject, len(search.faults), len(search.failures)
    start, first = next(iter(search.failures.items()))
    notes = []
    if tried < len(cases):
        notes.append(f"The time-out ended the sweep before {len(cases) - tried} more.")
    if other := next((each for each in search.failures.values() if each.fault != first.fault), None):
        notes.append(f"A failure of another kind ({other.fault}) is at {other.label}.")
    if shrink is None and not (shrink := len(cases) > 1 or not subject.is_made_for(first)):
        notes.append("Not shrunk: the shader seems to hard-code this shape. Pass shrink=True to try anyway.")
    smallest, is_final = search.shrink(start, cases, SHRINK_SECONDS) if shrink else (start, False)
    if smallest != start:
        notes.append(f"It was shrunk from {first.label}.")
    attempt, report = search.failures[smallest], search.explain(smallest)
    tally = f"{failed} of {plural(tried, 'shape')} failed"
    report = replace(
        report,
        cases=tried,
        failed=failed,
        renderer=subject.renderer,
        notes=[*report.notes, *notes, *subject.notes(attempt)],
        _headline=f"at {attempt.label}, the smallest failing shape{'' if is_final else ' tried'}; {tally}",
    )
    try:
        return replace(report, replay_file=search.save(smallest, report.explanations, save_to))
    except InputError as error:
        return replace(report, notes=[*report.notes, f"The failure was not saved. {error}"])


def _tellingness(attempt: Attempt) -> tuple[int, int]:
    """Best is a shape of moderate size that has no axis of 1, and no two alike."""
    shapes = [tensor.shape for tensor in attempt.inputs.values()]
    doubts = sum(len(shape) - len(set(shape) - {1}) + (len(shape) < 2) for shape in shapes)
    return doubts, abs(max(map(prod, shapes)) - _TELLING_SIZE)
