"""Executor: checks a run's inputs and limits, and keeps a runner for each device."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from .._support.processes import NoAnswer
from .._support.validation import as_integers, as_timeout
from ..backends import BACKENDS
from ..backends.base import Backend
from ..backends.isolation import Worker
from ..device import Device, DeviceLike, as_device, device_of, opengl_of
from ..errors import DeviceError, InputError, InputTypeError, TooLargeError
from ..storage import Array
from . import flow, tensors
from .flow import Use
from .parts import Program
from .runner import ModelRunner
from .tensors import Snapshot

_MAX_OBSTACLES_TOLD = 10
_MAX_DEVICES = 4  # that a model keeps its programs on, and so keeps alive


def _run_once(
    backend: Backend, shaders: Sequence[str], programs: Sequence[Program], *job: Any
) -> tuple[list[Snapshot], list[str]]:
    """In a worker, whose warnings must travel too."""
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always")
        return ModelRunner(shaders, programs, device_of(backend)).run(*job), [
            str(each.message) for each in doubts
        ]


class Executor:
    """Only a model that can run gets one, and making it takes no GL call."""

    def __init__(self, shaders: Sequence[str], programs: Sequence[Program], dynamic_batch: bool) -> None:
        if obstacles := list(islice(flow.obstacles(programs), _MAX_OBSTACLES_TOLD)):
            raise InputError("\n  ".join(["This model cannot run:", *obstacles]))
        self.shaders, self.programs, self.dynamic_batch = shaders, programs, dynamic_batch
        self.shared = flow.shared_objects(programs)
        self._runners: dict[Device, ModelRunner] = {}

    def known(self, ids: Any) -> tuple[int, ...]:
        ids = as_integers(ids, "Global ids")
        if unknown := [global_id for global_id in ids if global_id not in self.shared]:
            raise InputError(f"The model has no object {unknown[0]}. Its ids are {list(self.shared)!s:.200}.")
        return tuple(ids)

    def endings(self, ids: Any) -> list[Use]:
        return [self.shared[global_id].last for global_id in self.known(ids)]

    def writes(self) -> list[Use]:
        return sorted(
            (use for each in self.shared.values() for use in each.writes), key=lambda use: use.program
        )

    def run(
        self,
        feeds: Mapping[int, Any],
        inputs: Iterable[int],
        wanted: list[Use],
        device: DeviceLike | None,
        timeout: float | None = None,
    ) -> list[Snapshot]:
        memories, items = self._memories(feeds, inputs)
        if (size := items * sum(use.object.nbytes for use in wanted)) > flow.MAX_TOTAL_BYTES:
            raise TooLargeError(
                f"The results would take {size} bytes, and the limit is {flow.MAX_TOTAL_BYTES}."
            )
        if (seconds := as_timeout(timeout)) is None:
            return self._runner(as_device(device)).run(memories, items, wanted)
        info = opengl_of(as_device(device), "A compiled model").info
        with closing(Worker(BACKENDS[info.api].module, info.request)) as worker:
            try:
                snapshots, doubts = worker.call(
                    _run_once, (self.shaders, self.programs, memories, items, wanted), seconds
                )
            except NoAnswer as error:
                is_late = error.kind == "timeout"
                problem = (
                    f"The model did not end within {seconds:g} s."
                    if is_late
                    else f"The driver crashed. {error}"
                )
                raise DeviceError(problem, option="timeout") from None
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=1)
        return list(snapshots)

    def _memories(self, feeds: Mapping[int, Any], inputs: Iterable[int]) -> tuple[dict[int, Array], int]:
        """Each feed's memory, and the number of batch items."""
        if not isinstance(feeds, Mapping):
            raise InputTypeError("Give the inputs by global id, as in {0: array}.")
        objects = {global_id: self.shared[global_id].first.object for global_id in self.known(feeds)}
        for global_id in self.known(inputs):
            if global_id not in objects:
                raise InputError(
                    f"Input {global_id}, of size {self.shared[global_id].first.object.size}, was not given."
                )
        memories = {i: tensors.memory_of(feeds[i], each, self.dynamic_batch) for i, each in objects.items()}
        counts = {i: memories[i].nbytes // each.nbytes for i, each in objects.items()}
        if len(set(counts.values())) > 1:
            raise InputError(
                f"Every input must hold as many batch items, but by global id they hold {counts}."
            )
        return memories, max(counts.values(), default=1)

    def _runner(self, device: Device) -> ModelRunner:
        with device.backend.held():  # so that two threads compile once
            runner = self._runners.pop(device, None) or ModelRunner(self.shaders, self.programs, device)
            self._runners[device] = runner
            for oldest in list(self._runners)[:-_MAX_DEVICES]:
                self._runners.pop(oldest, None)
            return runner
