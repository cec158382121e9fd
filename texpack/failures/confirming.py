"""A cause is named only if it also holds on another, larger failure. Many fit one small case by chance."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

from ..debug.causes import Cause
from ..debug.diagnosis import Explanation
from ..debug.evidence import CANNOT_TELL
from .attempts import Attempt
from .report import SweepReport

TELLING_SIZE = 64  # elements; below this a wrong index looks like a shift, a flip or a transposition
_IDEAL_SIZE = 300  # elements; beyond this, diagnosis only gets slower
_BEYOND_CHANCE = 6  # elements
_MANY_WRONG = 16
_READABLE_SIZE = 48  # elements, for the case whose figures a cause quotes
_SECOND_OPINIONS = 2
# These were seen, or shown by running the code again, and are not fitted to the numbers.
_OBSERVED = (
    *("dirty_padding", "wrong_size", "reads_spare", "reads_padding", "reads_outside", "uninitialised"),
    *("not_repeatable", "loop_limit", "folded_dispatch", "mediump"),
    *("large_values", "special_values", "half_accumulator"),
)
_SUBJECTS, _AMOUNTS = ("input", "axis"), ("by", "factor", "offset", "order", "layout")


def size_of(attempt: Attempt) -> int:
    return max(prod(tensor.shape) for tensor in attempt.inputs.values())


def confirmed(
    attempt: Attempt, others: Iterable[Attempt], diagnose: Callable[[Attempt], SweepReport]
) -> SweepReport:
    """The attempt's report, with the causes that one larger failure shares with it or with a third.

    `others` fail in the same way. If none is larger, there is only the attempt's own evidence.
    """
    report = diagnose(attempt)
    if attempt.accident:
        return report
    own = _plausible(report)
    larger = [each for each in others if size_of(each) > size_of(attempt)]
    if not larger:
        return replace(report, explanations=own if size_of(attempt) >= _BEYOND_CHANCE else _observed(own))
    witness, *rest = sorted(larger, key=lambda each: _doubts(each, attempt))
    theirs = _plausible(diagnose(witness))
    readable = sorted(
        (each for each in larger if each is not witness),
        key=lambda each: (_ambiguity(each), abs(size_of(each) - _READABLE_SIZE)),
    )[:1]
    for third in [attempt, *readable, *rest[:_SECOND_OPINIONS]] if theirs else ():
        found = _plausible(diagnose(third))
        if shared := [each for each in found if _is_among(each, theirs, _SUBJECTS + _AMOUNTS)]:
            return _with_causes(report, shared, None if third is attempt else third)
        if alike := [each for each in theirs if is_among(each, found)]:
            return _with_causes(report, alike, witness)
    if not _observed(own):  # The witness may have a short axis where the fault needs a long one.
        for longer in (max(larger, key=length) for length in (_shortest_axis, _longest_row)):
            if seen := _observed(diagnose(longer).explanations):
                return _with_causes(report, seen, longer)
    notes = [each for each in report.notes if not each.startswith(CANNOT_TELL)]  # Better data did not help.
    return replace(report, explanations=_observed(own), notes=notes)


def _shortest_axis(attempt: Attempt) -> int:
    return min(min(tensor.shape, default=1) for tensor in attempt.inputs.values())


def _longest_row(attempt: Attempt) -> int:
    return max(prod(tensor.shape[-1:]) for tensor in attempt.inputs.values())


def _with_causes(report: SweepReport, found: list[Explanation], seen_at: Attempt | None) -> SweepReport:
    before = f"(Seen at {seen_at.label}.) " if seen_at else ""
    explanations = [tuple(replace(cause, sentence=f"{before}{cause}") for cause in each) for each in found]
    notes = report.notes if report.explanations else []  # They say why none was found.
    return replace(report, explanations=explanations, notes=notes)


def _plausible(report: SweepReport) -> list[Explanation]:
    """What a long shift leaves behind may hold anything, so it fits at every size and explains little."""

    def is_long(cause: Cause) -> bool:
        return (
            cause.kind == "shifted"
            and not cause.details["wraps"]
            and 3 * abs(cause.details["by"]) > report.plan.size
        )

    return [each for each in report.explanations if not any(map(is_long, each))]


def _observed(explanations: Iterable[Explanation]) -> list[Explanation]:
    parts = (tuple(cause for cause in each if cause.kind in _OBSERVED) for each in explanations)
    return [*dict.fromkeys(filter(None, parts))]


def is_among(explanation: Explanation, others: Sequence[Explanation]) -> bool:
    """Amounts may differ, since a stride or a factor may follow the shape."""
    return _is_among(explanation, others, _SUBJECTS)


def _is_among(explanation: Explanation, others: Sequence[Explanation], details: Sequence[str]) -> bool:
    def gist(causes: Explanation) -> set[tuple[str, ...]]:
        return {(cause.kind, *(_rounded(cause.details.get(name)) for name in details)) for cause in causes}

    return gist(explanation) in map(gist, others)


def _rounded(detail: Any) -> str:
    return f"{detail:.3g}" if isinstance(detail, float) else str(detail)


def _doubts(witness: Attempt, small: Attempt) -> tuple[bool, int, int, float]:
    """The best witness is not huge, but larger along each axis, with distinct sizes and many wrong slots."""
    size, slots = size_of(witness), witness.comparison.slots
    wrong = min(int(slots.wrong.sum()), _MANY_WRONG) if slots else 0
    not_larger = sum(
        mine <= theirs
        for name, tensor in witness.inputs.items()
        for mine, theirs in zip(tensor.shape[::-1], small.inputs[name].shape[::-1], strict=False)
        if theirs > 1
    )
    distance = max(size / _IDEAL_SIZE, _IDEAL_SIZE / size)
    return size < TELLING_SIZE, not_larger + _ambiguity(witness), -wrong, distance


def _ambiguity(attempt: Attempt) -> int:
    """An axis of 1, or two alike, lets one fault look like another."""
    shapes = [tensor.shape for tensor in attempt.inputs.values()]
    return sum(len(shape) - len(set(shape) - {1}) + (len(shape) < 2) for shape in shapes)
