"""ModelExecutor: checks inputs and limits, and runs a model in a worker process that can be stopped."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count, islice
from math import prod
from typing import Any

from .._support.processes import NoAnswer
from .._support.validation import as_integers, as_timeout
from ..backends import worker_for
from ..backends.base import Backend
from ..backends.isolation import TimedOut, Worker, compiling, default_seconds
from ..device import DeviceLike, as_device, device_of, opengl_of
from ..errors import DeviceError, InputError, InputTypeError, TooLargeError
from ..storage import Array
from . import flow, tensors
from .flow import Use
from .parts import Program
from .runner import ModelRunner
from .tensors import Snapshot

_MAX_OBSTACLES_TOLD = 10
_numbers = count()
_living: weakref.WeakValueDictionary[int, ModelExecutor] = weakref.WeakValueDictionary()
_runners: dict[int, ModelRunner] = {}  # in a worker, by the executor's number


def _run_in_worker(
    backend: Backend,
    number: int,
    living: Collection[int],
    model: tuple[Sequence[str], Sequence[Program]] | None,
    job: tuple[Any, ...],
) -> tuple[list[Array], list[str]] | None:
    """Run a job, and return the memories and warnings.

    None asks for `model`, which the worker then caches.
    """
    for gone in _runners.keys() - living:
        del _runners[gone]
    doubts = []
    if model:
        with compiling():
            _runners[number] = ModelRunner(*model, device_of(backend))
        doubts = _runners[number].doubts
    if number not in _runners:
        return None
    return _runners[number].run(*job), doubts


class ModelExecutor:
    """Runs a model. The constructor refuses one that cannot run, and makes no GL call."""

    def __init__(self, shaders: Sequence[str], programs: Sequence[Program], dynamic_batch: bool) -> None:
        if obstacles := list(islice(flow.obstacles(programs), _MAX_OBSTACLES_TOLD)):
            raise InputError("\n  ".join(["This model cannot run:", *obstacles]))
        self.shaders, self.programs, self.dynamic_batch = shaders, programs, dynamic_batch
        self.shared = flow.shared_objects(programs)
        self._number = next(_numbers)
        _living[self._number] = self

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
        seconds, chosen, job = as_timeout(timeout), as_device(device), (memories, items, wanted)
        with worker_for(opengl_of(chosen, "A compiled model"), is_required=seconds is not None) as worker:
            if worker:
                results, doubts = self._run_in(worker, job, seconds or default_seconds(items * self._threads))
            else:
                runner = ModelRunner(self.shaders, self.programs, chosen)
                results, doubts = runner.run(*job), runner.doubts
        for doubt in doubts:  # TFLite runs such a program too.
            warnings.warn(doubt, stacklevel=1)
        return [Snapshot(*use, memory) for use, memory in zip(wanted, results, strict=True)]

    @property
    def _threads(self) -> int:
        return sum(prod(each.number_workgroups) * prod(each.workgroup_size) for each in self.programs)

    def _run_in(self, worker: Worker, job: tuple[Any, ...], seconds: float) -> Any:
        def call(model: object) -> Any:
            return worker.call(_run_in_worker, (self._number, set(_living), model, job), seconds)

        try:
            return call(None) or call((self.shaders, self.programs))
        except TimedOut as error:
            raise DeviceError(f"The model {error}.", option="timeout") from None
        except NoAnswer as error:
            raise DeviceError(f"The driver crashed. {error}") from None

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
