"""Runs kernels in a process of their own. No driver stops a shader on request, but a process can be ended."""

from __future__ import annotations

import base64
import os
import pickle
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .._support.processes import Child, NoAnswer
from ..errors import DeviceError, TexpackError
from ..storage import Array
from . import open_backend
from .base import Binding, Info, Job, Program, Runner, Stage

_START_SECONDS = 60
_START = "import sys; sys.path[:] = sys.argv[1:]; from texpack.backends.isolation import serve; serve()"


class IsolatedRunner(Runner):
    """The same device in another process. A call raises NoAnswer if it hangs or the driver crashes."""

    def __init__(self, info: Info, timeout: float) -> None:
        self.info, self.timeout = info, timeout
        self._child: Child | None = None

    def compile(self, source: str, stage: Stage) -> Program:
        return _RemoteProgram(self, source, stage, *self.ask(source, stage, None))

    def ask(self, source: str, stage: Stage, job: Job | None) -> Any:
        """Every request holds the source, so a new process can follow one that was ended."""
        if self._child is None:
            self._child = Child([sys.executable, "-c", _START, *map(str, sys.path)])
            try:
                self._exchange((self.info.api, self.info.request), _START_SECONDS)
            except NoAnswer as error:
                raise DeviceError(f"The process that timeout= needs did not start. {error}") from None
        return self._exchange((source, stage, job), self.timeout)

    def _exchange(self, request: object, timeout: float) -> Any:
        assert self._child is not None
        try:
            reply = _decode(self._child.ask(_encode(request), timeout))
        except NoAnswer:
            self._child = None
            raise
        if isinstance(reply, TexpackError):
            raise reply
        return reply

    def close(self) -> None:
        if self._child:
            self._child.close(patience=0)
            self._child = None


@dataclass
class _RemoteProgram(Program):
    runner: IsolatedRunner
    source: str
    stage: Stage
    bindings: Mapping[str, Binding]
    local_size: tuple[int, ...]

    def run(self, job: Job) -> Mapping[str, Array]:
        return dict(self.runner.ask(self.source, self.stage, job))


def serve() -> None:
    """The first request names the device. Each other one compiles, and runs its job if it has one."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Drivers print.
    compiled = None
    for request in map(_decode, sys.stdin.buffer):
        reply: object = None
        try:
            if compiled is None:
                runner = open_backend(*request)
                assert isinstance(runner, Runner)
                compiled = lru_cache(maxsize=32)(runner.compile)
            else:
                source, stage, job = request
                program = compiled(source, stage)
                reply = program.run(job) if job else (program.bindings, program.local_size)
        except TexpackError as error:
            reply = error
        replies.write(_encode(reply) + b"\n")
        replies.flush()


def _encode(message: object) -> bytes:
    return base64.b64encode(pickle.dumps(message))


def _decode(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line))
