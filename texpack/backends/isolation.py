"""Runs kernels in a process of their own. No driver stops a shader on request, but a process can be ended."""

from __future__ import annotations

import base64
import os
import pickle
import sys
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from .._support.processes import Child, NoAnswer
from ..errors import DeviceError, ReleasedError, TexpackError
from ..storage import Array
from .base import Binding, Info, Job, Program, Request, Runner, Stage

DEFAULT_TIMEOUT = 30
_START_SECONDS, _MAX_PROGRAMS = 60, 32
_START = "import sys; sys.path[:] = sys.argv[1:]; from texpack.backends.isolation import serve; serve()"


class Worker:
    """A process that holds the device which `module` opens. After a hang or a crash, the next takes over."""

    def __init__(self, module: str, request: Request) -> None:
        self._opening, self._lock = (module, request), threading.RLock()
        self._child: Child | None = None
        self.is_closed = False

    def start(self) -> Info:
        child = self._child = Child([sys.executable, "-c", _START, *map(str, sys.path)])
        self._owner = os.getpid()
        self._end = weakref.finalize(self, _end_if_ours, child, self._owner)
        try:
            info: Info = self._exchange(self._opening, _START_SECONDS)
        except NoAnswer as error:
            raise DeviceError(f"The process that runs the kernel did not start. {error}") from None
        except TexpackError:
            self._stop()
            raise
        return info

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float) -> Any:
        """`function(backend, *arguments)`, over there."""
        with self._lock:
            if self.is_closed:
                raise ReleasedError("The device has been released.")
            if self._child is None or self._owner != os.getpid():
                self.start()
            return self._exchange((function, arguments), timeout)

    def _exchange(self, request: object, timeout: float) -> Any:
        assert self._child is not None
        try:
            reply = _decode(self._child.ask(_encode(request), timeout))
        except BaseException:  # After Ctrl-C too, or the late answer would be taken for the next.
            self._stop()
            raise
        if isinstance(reply, TexpackError):
            raise reply
        return reply

    def _stop(self) -> None:
        if self._child:
            self._child = None
            self._end()

    def close(self) -> None:
        """Another thread's call ends with NoAnswer."""
        self.is_closed = True
        self._stop()


def _end_if_ours(child: Child, owner: int) -> None:
    if owner == os.getpid():
        child.close(patience=0)


@dataclass
class IsolatedRunner(Runner):
    """A device in a worker. A call raises NoAnswer if it hangs or the driver crashes."""

    worker: Worker
    info: Info
    timeout: float = DEFAULT_TIMEOUT

    def compile(self, source: str, stage: Stage) -> Program:
        """Every request holds the source, so a new process can follow one that was ended."""
        return _RemoteProgram(self, source, stage, *self.worker.call(_reflect, (source, stage), self.timeout))

    @property
    def is_closed(self) -> bool:
        return self.worker.is_closed

    def close(self) -> None:
        self.worker.close()


@dataclass
class _RemoteProgram(Program):
    runner: IsolatedRunner
    source: str
    stage: Stage
    bindings: Mapping[str, Binding]
    local_size: tuple[int | str, ...]

    def run(self, job: Job) -> Mapping[str, Array]:
        return dict(self.runner.worker.call(_run, (self.source, self.stage, job), self.runner.timeout))


_programs: OrderedDict[tuple[str, Stage], Program] = OrderedDict()  # of a worker, the last used at the end


def _compiled(runner: Runner, *key: Any) -> Program:
    _programs[key] = _programs.pop(key) if key in _programs else runner.compile(*key)
    if len(_programs) > _MAX_PROGRAMS:
        _programs.popitem(last=False)[1].release()
    return _programs[key]


def _reflect(runner: Runner, source: str, stage: Stage) -> tuple[Any, ...]:
    program = _compiled(runner, source, stage)
    return program.bindings, program.local_size


def _run(runner: Runner, source: str, stage: Stage, job: Job) -> Mapping[str, Array]:
    return _compiled(runner, source, stage).run(job)


def serve() -> None:
    """The first request names the device, and each other one a function to call."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Drivers print.
    backend = None
    for first, second in map(_decode, sys.stdin.buffer):
        try:
            if backend is None:
                backend = import_module(first).open_backend(second)
                reply = backend.info
            else:
                reply = first(backend, *second)
        except TexpackError as error:
            reply = error
        replies.write(_encode(reply) + b"\n")
        replies.flush()


def _encode(message: object) -> bytes:
    return base64.b64encode(pickle.dumps(message))


def _decode(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line))
