"""Tries a subject on every case, then shrinks, explains and saves its smallest failure."""

from __future__ import annotations

import os
from dataclasses import replace
from math import prod

from .._support.vocabulary import plural
from ..errors import InputError, InputTypeError
from . import failure_files
from .attempts import Attempt, Subject
from .report import SweepReport
from .shrinking import Shapes, Shrinker

SHRINK_SECONDS = 20
_SECOND_OPINIONS = 4
_TELLING_SIZE = 48  # elements: enough to rule out chance, and still quick to diagnose


def sweep(
    subject: Subject, cases: list[Shapes], shrink: bool | None, save_to: str | os.PathLike[str] | None
) -> SweepReport:
    """`cases` are sorted, the smallest first. A time-out ends the sweep, as each more would cost as much."""
    if not isinstance(save_to, str | os.PathLike | None):
        raise InputTypeError(f"save_to= takes the path of a folder; got {save_to!r}.")
    failures: dict[Shapes, Attempt] = {}
    faults: dict[Shapes, str | None] = {}
    for shapes in cases:
        attempt = subject.attempt(shapes)
        faults[shapes] = attempt.fault
        if attempt.fault:
            failures[shapes] = attempt
        if attempt.fault == "timeout":
            break
    tried, failed = len(faults), len(failures)
    if not failures:
        report = SweepReport.of(attempt, [])
        return replace(report, cases=tried, renderer=subject.renderer, notes=subject.notes(attempt))
    tally = f"{failed} of {plural(tried, 'shape')} failed"
    notes = [f"The time-out ended the sweep before {len(cases) - tried} more."] * (len(cases) > tried)
    start = next(iter(failures))
    fault = faults[start]
    notes += [
        f"A failure of another kind ({a.fault}) is at {a.label}."
        for a in failures.values()
        if a.fault != fault
    ][:1]

    def fails(shapes: Shapes) -> bool:
        if shapes not in faults:
            try:
                smaller = subject.attempt(shapes)
            except InputError:  # The reference or a layout does not take these shapes.
                return False
            faults[shapes] = smaller.fault
            if smaller.fault:
                failures[shapes] = smaller
        return faults[shapes] == fault

    if shrink is None and not (shrink := len(cases) > 1 or not subject.is_made_for(failures[start])):
        notes.append("It was not shrunk, as the source holds one of its sizes. shrink=True does so anyway.")
    shrinker = Shrinker(cases, SHRINK_SECONDS)
    smallest = shrinker.shrink(start, fails) if shrink else start
    attempt = failures[smallest]
    report = _explained(subject, attempt, [other for other in failures.values() if other.fault == fault])
    notes += [f"It was shrunk from {failures[start].label}."] * (smallest != start)
    is_final = shrink and not shrinker.is_out_of_time
    report = replace(
        report,
        cases=tried,
        failed=failed,
        renderer=subject.renderer,
        notes=[*report.notes, *notes, *subject.notes(attempt)],
        _headline=f"at {attempt.label}, the smallest failing shape{'' if is_final else ' tried'}; {tally}",
    )
    try:
        failure = failure_files.SavedFailure(
            subject.recipe(attempt), attempt.comparison, report.explanations, subject.renderer
        )
        return replace(report, replay_file=failure_files.save(failure, save_to))
    except InputError as error:
        return replace(report, notes=[*report.notes, f"The failure was not saved. {error}"])


def _explained(subject: Subject, smallest: Attempt, alike: list[Attempt]) -> SweepReport:
    report = SweepReport.of(smallest, subject.explain(smallest))
    if smallest.accident:
        return report
    larger = sorted((other for other in alike if other is not smallest), key=_tellingness)
    for other in larger[:_SECOND_OPINIONS]:
        if (second := SweepReport.of(other, subject.explain(other))).explanations:
            return report.informed_by(second)
    return report.informed_by(second) if larger else report


def _tellingness(attempt: Attempt) -> tuple[int, int]:
    """Best is a shape of moderate size that has no axis of 1, and no two alike."""
    shapes = [tensor.shape for tensor in attempt.inputs.values()]
    doubts = sum(len(shape) - len(set(shape) - {1}) + (len(shape) < 2) for shape in shapes)
    return doubts, abs(max(map(prod, shapes)) - _TELLING_SIZE)
