"""Runs cases and keeps their results."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ..debug.checking import report_on
from ..debug.report import Report
from ..errors import DeviceLimitError
from ..gl.device import Device, under_test
from .checks import Case, Failure
from .known_failures import KnownFailures

Outcome = Literal["passed", "failed", "skipped", "known_failures"]
OUTCOMES: tuple[Outcome, ...] = ("passed", "failed", "skipped", "known_failures")
MAX_EXPLAINED = 20


class Result(NamedTuple):
    case: Case
    outcome: Outcome
    message: str
    seconds: float
    report: Report | None = None  # the diagnosis of a failure

    @property
    def diagnosis(self) -> list[str]:
        return [] if self.report is None else self.report.diagnosis()


def run_case(case: Case, device: Device, known: KnownFailures | None = None, explain: bool = False) -> Result:
    start = time.perf_counter()
    outcome: Outcome
    report = None
    try:
        with under_test(device, case.with_constants):
            case.check(device)
        outcome, message = "passed", ""
    except DeviceLimitError as error:
        outcome, message = "skipped", str(error)
    except Exception as error:  # Whatever stops one case is its failure, and the rest still run.
        outcome = "known_failures" if known is not None and case.name in known else "failed"
        message = str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}"
        if explain and outcome == "failed" and isinstance(error, Failure) and error.comparison:
            report = report_on(error.comparison)
    return Result(case, outcome, message, time.perf_counter() - start, report)


def run_cases(cases: Iterable[Case], device: Device, known: KnownFailures) -> list[Result]:
    """A broken driver fails thousands of cases alike, so only the first few are diagnosed."""
    results, explained = [], 0
    for case in cases:
        results.append(run_case(case, device, known, explain=explained < MAX_EXPLAINED))
        explained += results[-1].report is not None
    return results


def count(results: Iterable[Result]) -> dict[Outcome, int]:
    counts = Counter(result.outcome for result in results)
    return {outcome: counts[outcome] for outcome in OUTCOMES}


def by_layout(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.case.layout.name, []).append(result)
    return groups
