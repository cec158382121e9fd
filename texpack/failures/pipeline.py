"""Tries a subject on every case, then shrinks, explains and saves its smallest failure."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from .._support.progress import Progress
from .._support.vocabulary import plural
from ..errors import InputError, InputTypeError, SkippedCase
from .attempts import Attempt, Subject, label_of
from .report import SweepReport
from .search import Folder, Search, Shrunk
from .shrinking import Shapes

__all__ = ["SHRINK_SECONDS", "Folder", "sweep"]

SHRINK_SECONDS = 20
_MORE_CASES = 24

Stage = Sequence[tuple[Subject, Shapes]]  # the smallest first


def sweep(stages: Iterable[Stage], shrink: bool | None, save_to: Folder) -> SweepReport:
    """It stops at the first failure, but for a few more cases of that stage, to confirm a cause on."""
    if not isinstance(save_to, str | os.PathLike | None):
        raise InputTypeError(f"save_to= takes the path of a folder; got {save_to!r}.")
    searches: dict[int, Search] = {}
    tried: dict[Shapes, None] = {}
    failing: list[tuple[Search, Shapes]] = []

    def screen(subject: Subject, shapes: Shapes) -> Attempt | None:
        search = searches.setdefault(id(subject), Search(subject))
        with suppress(SkippedCase):
            search.record(shapes, attempt := subject.screen(shapes))
            tried[shapes] = None
            failing.extend([(search, shapes)] if attempt.fault else [])
            return attempt
        return None

    attempt = None
    with Progress("Checking") as progress:
        for stage in stages:
            for place, (subject, shapes) in enumerate(progress.track(stage)):
                if (attempt := screen(subject, shapes) or attempt) and attempt.fault:
                    later = [each for own, each in stage[place + 1 :] if own is subject]
                    spread = later[:: -(len(later) // _MORE_CASES + 1)]
                    while spread and not (attempt and attempt.fault == "timeout"):  # Each would take as long.
                        attempt = screen(subject, spread.pop(0))
                    return _failure(failing, list(tried), [each for _, each in stage], shrink, save_to)
    assert attempt  # Only cases that a sweep adds may be skipped.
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
    if first.accident:
        search.forget_inconclusive(but=start)
    if other := next((each for each in search.failures.values() if each.fault != first.fault), None):
        notes.append(f"A failure of another kind ({other.fault}) is at {other.label}.")
    if shrink is None and not (shrink := len(cases) > 1 or not subject.is_made_for(first)):
        notes.append("Not shrunk: the shader seems to hard-code this shape. Pass shrink=True to try anyway.")
    if shrink:
        search.grow(start)
    smallest, is_final, unaligned = (
        search.shrink(start, cases, SHRINK_SECONDS) if shrink else Shrunk(start, False)
    )
    if smallest != start:
        notes.append(f"It was shrunk from {first.label}.")
    if unaligned:
        notes.append(f"It also fails at {search.failures[unaligned].label}, but perhaps for another reason.")
    attempt, report = search.failures[smallest], search.explain(smallest, start)
    if is_final and (below := search.just_below(smallest)):
        failing_label, passing_label = (label_of(attempt.inputs, each) for each in (smallest, below))
        notes.append(f"No smaller shape failed: it fails at {failing_label}, and {passing_label} passes.")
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
