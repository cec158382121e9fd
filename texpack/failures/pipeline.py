"""Tries a subject on every case, then shrinks, explains and saves its smallest failure."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from .._support.progress import Progress
from .._support.vocabulary import plural
from ..debug.diagnosis import Explanation
from ..errors import InputError, InputTypeError
from . import failure_files
from .attempts import Attempt, LeftOut, Subject, label_of
from .report import SweepReport
from .shrinking import Shapes, Shrinker, bulk

SHRINK_SECONDS = 20
_SECOND_OPINIONS = 4
_LARGE_SIZE = 10
_TELLING_SIZE = 48  # elements: enough to rule out chance, and still quick to diagnose

Folder = str | os.PathLike[str] | None
Stage = Sequence[tuple[Subject, Shapes]]  # the smallest first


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

    def just_below(self, shapes: Shapes) -> Shapes | None:
        """For a failure that shrinking left large: the nearest shapes that pass."""
        sizes = sum(shapes, ())
        smaller = [
            other
            for other, fault in self.faults.items()
            if not fault
            and list(map(len, other)) == list(map(len, shapes))
            and all(mine >= theirs for mine, theirs in zip(sizes, sum(other, ()), strict=True))
        ]
        return max(smaller, key=bulk) if smaller and max(sizes, default=0) >= _LARGE_SIZE else None

    def explain(self, shapes: Shapes) -> SweepReport:
        """Many causes fit a tiny failure, so larger ones of its kind give a second opinion."""
        subject, smallest = self.subject, self.failures[shapes]
        report = SweepReport.of(smallest, [], subject.explain)
        larger = [
            each
            for each in self.failures.values()
            if each is not smallest and _symptom(each) == _symptom(smallest)
        ]
        if smallest.accident or not larger:
            return report
        for other in sorted(larger, key=_tellingness)[:_SECOND_OPINIONS]:
            if (second := SweepReport.of(other, [], subject.explain)).explanations:
                break
        return report.informed_by(second)

    def save(self, shapes: Shapes, explanations: list[Explanation], folder: Folder) -> Path:
        attempt = self.failures[shapes]
        recipe, renderer = self.subject.recipe(attempt), self.subject.renderer
        return failure_files.save(
            failure_files.SavedFailure(recipe, attempt.comparison, explanations, renderer), folder
        )


def sweep(stages: Iterable[Stage], shrink: bool | None, save_to: Folder) -> SweepReport:
    """It ends with the first stage that fails, or at a time-out, as each more would cost as much."""
    if not isinstance(save_to, str | os.PathLike | None):
        raise InputTypeError(f"save_to= takes the path of a folder; got {save_to!r}.")
    searches: dict[int, Search] = {}
    tried: dict[Shapes, None] = {}
    failing: list[tuple[Search, Shapes]] = []
    with Progress("Checking") as progress:
        for stage in stages:
            for subject, shapes in progress.track(stage):
                search = searches.setdefault(id(subject), Search(subject))
                with suppress(LeftOut):
                    search.record(shapes, attempt := subject.attempt(shapes))
                    tried[shapes] = None
                    if attempt.fault:
                        failing.append((search, shapes))
                    if attempt.fault == "timeout":
                        break
            if failing:
                return _failure(failing, list(tried), [shapes for _, shapes in stage], shrink, save_to)
    report = SweepReport.of(attempt, [])
    return replace(report, cases=len(tried), renderer=subject.renderer, notes=subject.notes(attempt))


def _failure(
    failing: list[tuple[Search, Shapes]],
    tried: list[Shapes],
    stage: list[Shapes],
    shrink: bool | None,
    save_to: Folder,
) -> SweepReport:
    search, start = failing[0]
    subject, first, failed = search.subject, search.failures[start], len({shapes for _, shapes in failing})
    cases, notes = list(dict.fromkeys(tried + stage)), []
    if failing[-1][0].faults[failing[-1][1]] == "timeout" and len(cases) > len(tried):
        notes.append(f"The time-out ended the sweep before {len(cases) - len(tried)} more.")
    if other := next((each for each in search.failures.values() if each.fault != first.fault), None):
        notes.append(f"A failure of another kind ({other.fault}) is at {other.label}.")
    if shrink is None and not (shrink := len(cases) > 1 or not subject.is_made_for(first)):
        notes.append("Not shrunk: the shader seems to hard-code this shape. Pass shrink=True to try anyway.")
    smallest, is_final = search.shrink(start, cases, SHRINK_SECONDS) if shrink else (start, False)
    if smallest != start:
        notes.append(f"It was shrunk from {first.label}.")
    attempt, report = search.failures[smallest], search.explain(smallest)
    if is_final and (below := search.just_below(smallest)):
        failing_label, passing_label = (label_of(attempt.inputs, each) for each in (smallest, below))
        notes.append(f"It needs large sizes: it fails at {failing_label}, and {passing_label} passes.")
    tally = f"{failed} of {plural(len(tried), 'shape')} failed"
    report = replace(
        report,
        cases=len(tried),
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


def _symptom(attempt: Attempt) -> tuple[str | None, bool]:
    """A NaN and a small error are not one bug."""
    got, slots = attempt.comparison.got, attempt.comparison.slots
    return attempt.fault, got is not None and slots is not None and bool(np.isnan(got[slots.wrong]).any())
