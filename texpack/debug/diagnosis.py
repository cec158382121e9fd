"""Searches for the simplest scenarios that reproduce a wrong dump."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from .._support.vocabulary import DATA
from ..judging.comparison import Comparison
from .causes import Cause
from .evidence import Variety
from .hypotheses import Hypotheses
from .noise import FLOOR, Gauge
from .readings import LARGE, DumpReading, readings
from .residuals import dirt_cause
from .scenarios import Rarity, Scenario
from .value_changes import channel_scalings
from .verification import ScenarioMatch, Verifier, quietest

Explanation = tuple[Cause, ...]

_SMALL = 32  # elements
_MAX_FAULTS = 3
_MAX_ALTERNATIVES = 3
_MIN_CONFIRMATIONS, _MAX_CONFIRMATIONS = 4, 60
# A move that fits as well comes before these: reversed ascending data also has a factor of -1.
_LAST_RESORTS = {"unwritten": 1, "scaled": 2, "clamped": 3, "non_finite": 3}


class Diagnosis(NamedTuple):
    explanations: list[Explanation]  # the best, and any others that are as simple and account for as much
    notes: list[str]


def diagnose(comparison: Comparison) -> Diagnosis:
    if not comparison.own_plan.size or not comparison.dump.size:
        return Diagnosis([], [])
    if (slots := comparison.slots) is not None and not slots.counts[DATA]:  # Only the padding is wrong.
        got = comparison.got if comparison.original is None else comparison.original
        assert got is not None
        return Diagnosis(
            [(dirt_cause(got.reshape(-1, comparison.plan.lanes), slots.wrong, comparison.plan),)], []
        )
    variety = Variety.of(comparison.tensor)
    search = _ScenarioSearch(comparison.dump.size)
    search.run(list(readings(comparison, variety)))
    if not (best := _best(search.findings)):
        is_poor = not variety.is_varied or comparison.tensor.size < _SMALL
        is_blind = is_poor and (search.has_weak_findings or (variety.share >= 0.9 and not variety.is_varied))
        return Diagnosis([], [variety.doubt()] if is_blind else [])
    noise, notes = best[0].noise, []
    if noise.level and best[0].causes[0].kind != "rounding_noise":
        half = f", and {noise.held_in} holds every value" if noise.held_in else ""
        notes.append(
            f"Apart from that, the values differ by rounding noise, within {noise.describe()}{half}."
        )
    if variety.is_constant and "count" in best[0].causes[0].details and best[0].causes[0].kind == "unwritten":
        notes.append(variety.doubt())  # A shift or a stride leaves the same gap.
    return Diagnosis([finding.causes for finding in best], notes)


class _ScenarioSearch:
    """Tests scenarios in order of their number of faults: first on a sample, then on the whole dump."""

    def __init__(self, size: int) -> None:
        self.is_large = size > LARGE
        self.attempts = min(max(LARGE // size, _MIN_CONFIRMATIONS), _MAX_CONFIRMATIONS)
        self.waiting: list[tuple[ScenarioMatch, Verifier]] = []
        self.seen: set[tuple[Cause, ...]] = set()
        self.findings: list[ScenarioMatch] = []
        self.has_weak_findings = False

    def run(self, all_readings: list[tuple[DumpReading, Verifier]]) -> None:
        searches = [(Hypotheses(reading), verifier) for reading, verifier in all_readings]
        searches.sort(
            key=lambda search: not search[0].plain.premises
        )  # With a fault already, they are cheap.
        for faults in range(_MAX_FAULTS + 1):
            for scenarios, verifier in _batches(searches, faults):
                self.waiting += [
                    (found, verifier) for scenario in scenarios for found in verifier.screen(scenario)
                ]
                if self.is_large:  # What accounts for most of a large dump is no accident.
                    self._confirm(lambda found: found.coverage >= 0.5)
                    if any(map(_is_final, self.findings)):
                        return
            self._confirm(partial(_has_at_most, faults))
            # What is much quieter need not wait: a factor for one channel can look like noise.
            self._confirm(lambda found: any(known.is_outdone_by(found) for known in self.findings))
            if any(found.faults <= faults and (faults or _is_final(found)) for found in self.findings):
                return

    def _confirm(self, is_ready: Callable[[ScenarioMatch], bool]) -> None:
        ready = [entry for entry in self.waiting if is_ready(entry[0])]
        self.waiting = [entry for entry in self.waiting if not is_ready(entry[0])]
        if not ready:
            return
        screened = [found for found, _ in ready]
        ready.sort(key=lambda entry: (any(map(entry[0].is_outdone_by, screened)), _rank(entry[0])))
        for found, verifier in ready:
            if self.attempts and found.causes not in self.seen and self._could_matter(found):
                self.attempts -= 1
                self.seen.add(found.causes)
                for confirmed in verifier.confirm(found):
                    self.has_weak_findings |= confirmed.is_weak
                    self.findings += [] if confirmed.is_weak else [confirmed]

    def _could_matter(self, screened: ScenarioMatch) -> bool:
        return all(
            known.is_outdone_by(screened) or (not self.is_large and screened.faults <= known.faults)
            for known in self.findings
        )


def _has_at_most(faults: int, finding: ScenarioMatch) -> bool:
    return finding.faults <= faults


def _is_final(finding: ScenarioMatch) -> bool:
    """Whether the search may stop. Not at rounding noise, since a small fault can look like it."""
    return finding.causes[0].kind != "rounding_noise" or finding.noise.level <= FLOOR


def _batches(
    searches: list[tuple[Hypotheses, Verifier]], faults: int
) -> Iterator[tuple[Iterable[Scenario], Verifier]]:
    for hypotheses, verifier in searches:
        if 0 <= (left := faults - len(hypotheses.plain.premises)) <= 2:
            yield from ((scenarios, verifier) for scenarios in hypotheses.with_faults(left))
        plain = hypotheses.plain
        if faults == 1 and verifier.unharmed is not None:
            for cause, tensor, fitted in channel_scalings(plain.got, hypotheses.reading.tensor, plain.plan):
                gauge = Gauge.of(tensor, verifier.rules)
                yield (
                    [replace(plain, premises=(cause,))],
                    replace(verifier, source=tensor, gauge=gauge, fitted=fitted),
                )


class _Rank(NamedTuple):
    """A sort key, lowest first. Findings with equal `fit` explain the dump equally well."""

    fit: tuple[int, bool, float, bool]
    rarity: Rarity
    resort: int


def _rank(finding: ScenarioMatch) -> _Rank:
    kinds = [cause.kind for cause in finding.causes]
    is_contrived = {"shifted", "unwritten"} <= set(kinds)  # A long shift gives the same by itself.
    fit = (finding.faults, is_contrived, -finding.coverage, not finding.scenario.has_own_extent)
    return _Rank(fit, finding.scenario.rarity, max((_LAST_RESORTS.get(kind, 0) for kind in kinds), default=0))


def _best(findings: list[ScenarioMatch]) -> list[ScenarioMatch]:
    if not findings:
        return []
    first, *others = sorted(quietest(findings), key=_rank)
    by_kinds: dict[frozenset[str], ScenarioMatch] = {}
    for finding in (first, *(other for other in others if _is_worth_hearing(other, first))):
        by_kinds.setdefault(frozenset(cause.kind for cause in finding.causes), finding)
    return list(by_kinds.values())[:_MAX_ALTERNATIVES]


def _is_worth_hearing(other: ScenarioMatch, first: ScenarioMatch) -> bool:
    kinds, best = [cause.kind for cause in other.causes], first.causes[0].kind
    if other.faults != first.faults or other.scenario.has_own_extent < first.scenario.has_own_extent:
        return False
    # A wrong stride often amounts to another layout or shape, and an offset in ascending data to a shift.
    if (kinds == ["row_stride"] and best in ("other_layout", "other_shape")) or (
        kinds == ["shifted"] and best == "scaled"
    ):
        return True
    rarest = Rarity.OTHER_ENGINE_WITH_OPTIONS if first.scenario.rarity else Rarity.OTHER_SIZES
    return _rank(other).fit == _rank(first).fit and other.scenario.rarity <= rarest
