"""Runs the suite in several processes, each of which opens the same device."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from .._support.processes import NoAnswer
from ..backends import BACKENDS
from ..backends.base import Backend
from ..backends.isolation import Worker
from ..device import Device, device_of
from ..errors import DeviceError, DeviceLostError
from ..failures.json_forms import layout_from_json
from . import suite
from .cases.case import Case, Failure
from .runner import DeviceTarget, Outcome, Result, run_case

CASES_FOR_A_JOB = 1500  # Fewer are done before another process has started and compiled.
MAX_JOBS = 64
_BATCH, _BATCH_SECONDS = 32, 600
_THREADS = "LP_NUM_THREADS"

_Answer = tuple[Outcome, str, float]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def drawing_without_threads() -> Iterator[None]:
    """Turn off llvmpipe's threads for devices opened here. Waking them is slower than a small draw."""
    is_free = _THREADS not in os.environ
    os.environ.setdefault(_THREADS, "0")
    try:
        yield
    finally:
        if is_free:
            del os.environ[_THREADS]


class _Helper:
    """Runs cases in a helper process."""

    cases: dict[str, Case] = {}  # noqa: RUF012  There is one of it in a process.
    device: Device | None = None

    @classmethod
    def prepare(cls, backend: Backend, selection: Sequence[Any], seed: int) -> None:
        names = [each if isinstance(each, str) else layout_from_json(each) for each in selection]
        cls.cases = {case.name: case for case in suite.build(names, seed)}

    @classmethod
    def run(cls, backend: Backend, names: Sequence[str]) -> list[_Answer]:
        cls.device = cls.device or device_of(backend)
        results = (run_case(cls.cases[name], cls.device) for name in names)
        return [(result.outcome, result.message, result.seconds) for result in results]


def run_with_helpers(
    cases: Sequence[Case], target: DeviceTarget, helpers: int, selection: Sequence[Any], seed: int
) -> Generator[Result, None, None]:
    """In any order. This process starts from the front and the others from the back, to compile less twice.

    `selection` and `seed` build the suite again: a group's name, or a layout as JSON.
    """
    waiting = deque(cases[start : start + _BATCH] for start in range(0, len(cases), _BATCH))
    answered: SimpleQueue[tuple[Sequence[Case], list[_Answer]]] = SimpleQueue()

    def feed(worker: Worker) -> None:
        try:
            worker.call(_Helper.prepare, (selection, seed), _BATCH_SECONDS)
        except (DeviceError, NoAnswer):  # A GPU may allow no further context. The others do its share.
            return
        for batch in _taken(waiting.pop):
            answered.put((batch, _answers(worker, batch)))

    def take_answers() -> Iterator[Result]:
        while not answered.empty():
            yield from (_as_result(*pair, target) for pair in zip(*answered.get(), strict=True))

    with ThreadPoolExecutor(helpers) as threads, ExitStack() as workers:
        module, request = BACKENDS[target.info.api].module, target.info.request
        feeding = [
            threads.submit(feed, workers.enter_context(closing(Worker(module, request))))
            for _ in range(helpers)
        ]
        workers.callback(waiting.clear)
        for batch in _taken(waiting.popleft):
            yield from target.run(batch)
            yield from take_answers()
        for each in feeding:
            each.result()
        yield from take_answers()


def _taken(take: Callable[[], Sequence[Case]]) -> Iterator[Sequence[Case]]:
    """Yield batches until none is left. `take` must be atomic, since other threads call it too."""
    with suppress(IndexError):
        while True:
            yield take()


def _answers(worker: Worker, batch: Sequence[Case]) -> list[_Answer]:
    try:
        return list(worker.call(_Helper.run, ([case.name for case in batch],), _BATCH_SECONDS))
    except NoAnswer as error:
        raise DeviceLostError(
            f"A process of --jobs ended at or after case {batch[0].name}. {error}"
        ) from None


def _as_result(case: Case, answer: _Answer, target: DeviceTarget) -> Result:
    """Convert a helper's answer to a Result.

    A failed case is run again here to get its texels, and stays failed even if it then passes.
    """
    outcome, message, seconds = answer
    if outcome != "failed":
        return Result(case, outcome, message, seconds)
    again = next(target.run([case]))
    return again if again.failure else Result(case, outcome, message, seconds, Failure(message))
