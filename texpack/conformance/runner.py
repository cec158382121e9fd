"""Runs cases and keeps their results."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from ..backends import reopening
from ..debug.checking import report_on
from ..debug.report import Report
from ..device import Device, mover_of
from ..errors import DeviceLimitError, DeviceLostError, Unsupported
from ..layouts.shapes import Shape
from .cases.case import Case, Failure
from .known_failures import KnownFailures

Outcome = Literal["passed", "failed", "skipped", "known_failures"]
OUTCOMES: tuple[Outcome, ...] = ("passed", "failed", "skipped", "known_failures")
MAX_EXPLAINED = 20


class Result(NamedTuple):
    case: Case
    outcome: Outcome
    message: str
    seconds: float
    failure: Failure | None = None
    report: Report | None = None  # the diagnosis of a failure
    smallest: Shape | None = None  # that fails in the same way
    file: Path | None = None

    @property
    def diagnosis(self) -> list[str]:
        lines = [] if self.report is None else self.report.diagnosis()
        if self.smallest is not None:
            lines.append(f"smallest failing shape: {self.smallest}")
        return lines + ([f"saved as: {self.file}"] if self.file is not None else [])


class Target(Protocol):
    """What the cases are run on."""

    name: str
    renderer: str
    version: str

    @property
    def settings(self) -> dict[str, object]:
        """What a failure file needs to open such a target again."""

    def run(self, cases: Iterable[Case]) -> Iterator[Result]: ...


def judge(case: Case, check: Callable[[], None]) -> Result:
    start = time.perf_counter()
    try:
        check()
    except (DeviceLimitError, Unsupported) as error:
        return Result(case, "skipped", str(error), time.perf_counter() - start)
    except DeviceLostError:
        raise
    except Exception as error:  # Whatever stops one case is its failure, and the rest still run.
        name = type(error).__name__
        failure = error if isinstance(error, Failure) else Failure(f"{name}: {error}", kind=name)
        return Result(case, "failed", str(failure), time.perf_counter() - start, failure.with_traceback(None))
    return Result(case, "passed", "", time.perf_counter() - start)


def run_case(case: Case, device: Device) -> Result:
    def check() -> None:
        with mover_of(device).under_test(case.with_constants):
            case.check(device)

    return judge(case, check)


class DeviceTarget:
    """texpack's own shaders, on any back end."""

    def __init__(self, device: Device) -> None:
        self.device, self.info = device, device.backend.info
        self.name, self.renderer, self.version = self.info.api, device.renderer, device.version

    @property
    def settings(self) -> dict[str, object]:
        return reopening(self.info)

    def run(self, cases: Iterable[Case]) -> Iterator[Result]:
        if self.info.useful_threads == 1:
            return (run_case(case, self.device) for case in cases)
        return self._run_in_threads(iter(cases), self.info.useful_threads)

    def _run_in_threads(self, cases: Iterator[Case], threads: int) -> Iterator[Result]:
        """Run cases in a thread pool. Only a few are queued ahead, so that the progress bar is accurate."""
        pool = ThreadPoolExecutor(threads)
        try:
            futures = (pool.submit(run_case, case, self.device) for case in cases)
            running = deque(islice(futures, 4 * threads))
            while running:
                yield running.popleft().result()
                running += islice(futures, 1)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def diagnosed(found: Iterable[Result], known: KnownFailures) -> list[Result]:
    """Mark known failures, and diagnose the first few others. A broken driver fails thousands alike."""
    results, explained = [], 0
    for result in found:
        if result.failure and result.case.name in known:
            result = result._replace(outcome="known_failures", failure=None)
        elif result.failure and result.failure.comparison and explained < MAX_EXPLAINED:
            result, explained = result._replace(report=report_on(result.failure.comparison)), explained + 1
        results.append(result)
    return results


def count(results: Iterable[Result]) -> dict[Outcome, int]:
    counts = Counter(result.outcome for result in results)
    return {outcome: counts[outcome] for outcome in OUTCOMES}


def by_layout(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.case.layout.name, []).append(result)
    return groups
