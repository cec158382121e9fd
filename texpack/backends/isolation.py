"""Runs users' shaders in a worker process. No driver stops a shader on request, but a process can be ended.

Compiling may take minutes, so inside `with compiling():` a call's time limit does not count.
"""

from __future__ import annotations

import os
import pickle
import sys
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from math import prod
from typing import IO, Any

from .._support.processes import Child, NoAnswer
from ..errors import DeviceError, DeviceLostError, ReleasedError, TexpackError
from ..languages.bindings import TARGET, Binding
from ..storage import Array
from .base import CompiledShader, Info, Job, Request, Runner, Stage, local_size_with

BASE_SECONDS, COMPILE_SECONDS = 30, 300
_INVOCATIONS_A_SECOND = 100_000  # what a busy software driver manages, with barriers
_START_SECONDS, _MAX_PROGRAMS = 60, 32
_START = "import sys; sys.path[:] = sys.argv[1:]; from texpack.backends.isolation import serve; serve()"
_COMPILING, _COMPILED = b"compiling", b"compiled"


class TimedOut(NoAnswer):
    def __init__(self, seconds: float) -> None:
        super().__init__("timeout", f"did not end within {seconds:g} s")


def default_seconds(invocations: int) -> int:
    return BASE_SECONDS + invocations // _INVOCATIONS_A_SECOND


def _write(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8, "little") + message)
    pipe.flush()


class _BinaryChild(Child):
    """Each message starts with its length."""

    def _send(self, request: bytes) -> None:
        """A worker always reads, so no thread is needed. If it has died, no reply comes."""
        assert self._process.stdin is not None
        with suppress(OSError, ValueError):
            _write(self._process.stdin, request)

    @staticmethod
    def read_message(pipe: IO[bytes]) -> bytes:
        length = int.from_bytes(pipe.read(8), "little")
        message = pipe.read(length)
        return message if len(message) == length else b""


class Worker:
    """A process that holds the device which `module` opens. After a hang or a crash, the next takes over."""

    def __init__(self, module: str, request: Request) -> None:
        self._opening, self._lock = (module, request), threading.RLock()
        self._child: Child | None = None
        self._owner = os.getpid()
        self.is_closed = False

    def start(self) -> Info:
        """Does nothing if the process is there."""
        with self._lock:
            if self.is_closed:
                raise ReleasedError("The device has been released.")
            if self._child is None or self._owner != os.getpid():
                self._child = _BinaryChild([sys.executable, "-c", _START, *map(str, sys.path)])
                self._owner = os.getpid()
                self._end = weakref.finalize(self, _end_if_ours, self._child, self._owner)
                try:
                    self._info: Info = self._exchange(self._opening, _START_SECONDS)
                except NoAnswer as error:
                    raise DeviceError(f"The process that runs shaders did not start. {error}") from None
                except TexpackError:
                    self._stop()
                    raise
            return self._info

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...], seconds: float) -> Any:
        """`function(backend, *arguments)`, over there. Raises TimedOut, or NoAnswer for a crash."""
        with self._lock:
            self.start()
            try:
                return self._exchange((function, arguments), seconds)
            except NoAnswer as error:
                raise TimedOut(seconds) if error.kind == "timeout" else error from None

    def _exchange(self, request: object, seconds: float) -> Any:
        child = self._child
        assert child is not None
        message = pickle.dumps(request, pickle.HIGHEST_PROTOCOL)
        try:
            message = child.ask(message, seconds)
            while message == _COMPILING:
                _await_compiler(child)
                message = child.next_reply(seconds)
        except BaseException:  # After Ctrl-C too, or the late answer would be taken for the next.
            self._stop()
            raise
        reply = pickle.loads(message)
        if isinstance(reply, DeviceLostError):
            self._stop()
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


def _await_compiler(child: Child) -> None:
    try:
        child.next_reply(COMPILE_SECONDS)
    except NoAnswer as error:
        if error.kind != "timeout":
            raise
        problem = f"The driver did not finish compiling within {COMPILE_SECONDS} s, so the shader never ran."
        raise DeviceError(problem) from None


def _end_if_ours(child: Child, owner: int) -> None:
    if owner == os.getpid():
        child.close(patience=0)


@dataclass
class IsolatedRunner(Runner):
    """A device in a worker. A call raises NoAnswer if it hangs or the driver crashes."""

    worker: Worker
    info: Info
    timeout: float | None = None  # seconds for a run; by default they grow with its invocations

    def compile(self, source: str, stage: Stage) -> CompiledShader:
        """Every request holds the source, so a new process can follow one that was ended."""
        return _RemoteProgram(self, source, stage, *self.worker.call(_reflect, (source, stage), BASE_SECONDS))

    @property
    def is_closed(self) -> bool:
        return self.worker.is_closed

    def close(self) -> None:
        self.worker.close()


@dataclass
class _RemoteProgram(CompiledShader):
    runner: IsolatedRunner
    source: str
    stage: Stage
    bindings: Mapping[str, Binding]
    local_size: tuple[int | str, ...]

    def run(self, job: Job) -> Mapping[str, Array]:
        if self.stage == "fragment":
            invocations = prod(job.resources[TARGET].spec.size)
        else:
            invocations = prod(job.groups) * prod(local_size_with(self, job.uniforms))
        seconds = self.runner.timeout or default_seconds(invocations)
        results, self.remarks = self.runner.worker.call(_run, (self.source, self.stage, job), seconds)
        return dict(results)


# The rest runs in the worker.

# Each program, with the variants of it that have run. The last used is at the end.
_programs: OrderedDict[tuple[str, Stage], tuple[CompiledShader, set[object]]] = OrderedDict()


def _compiled(runner: Runner, *key: Any) -> tuple[CompiledShader, set[object]]:
    if key not in _programs:
        with compiling():
            _programs[key] = runner.compile(*key), set()
    _programs.move_to_end(key)
    if len(_programs) > _MAX_PROGRAMS:
        _programs.popitem(last=False)[1][0].release()
    return _programs[key]


def _reflect(runner: Runner, source: str, stage: Stage) -> tuple[Any, ...]:
    program, _ = _compiled(runner, source, stage)
    return program.bindings, program.local_size


def _run(runner: Runner, source: str, stage: Stage, job: Job) -> tuple[Any, ...]:
    program, variants = _compiled(runner, source, stage)
    if (variant := _variant(program, job)) not in variants:
        with compiling():
            program.warm_up(job)
        variants.add(variant)
    return program.run(job), program.remarks


def _variant(program: CompiledShader, job: Job) -> object:
    """What makes a driver compile again: constants, formats, and on llvmpipe sides that are powers of two."""
    constants = [
        (name, value.tobytes())
        for name, value in job.uniforms.items()
        if program.bindings[name].kind == "constant"
    ]
    textures = [
        (name, spec.format, spec.lanes, *(side.bit_count() == 1 for side in spec.size))
        for name, (spec, _) in job.resources.items()
        if spec.kind != "buffer"
    ]
    return (*constants, *textures, job.drawn)


@contextmanager
def compiling() -> Iterator[None]:
    """None of the user's code may run inside. The time limit starts afresh afterwards."""
    _write(_replies(), _COMPILING)
    try:
        yield
    finally:
        _write(_replies(), _COMPILED)


@cache
def _replies() -> IO[bytes]:
    """The real standard output. What a driver prints goes to standard error."""
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return pipe


def serve() -> None:
    """The first request names the device, and each other one a function to call."""
    _replies()
    backend = None
    with ExitStack() as held:
        while request := _BinaryChild.read_message(sys.stdin.buffer):
            try:
                first, second = pickle.loads(request)
                if backend is None:
                    backend = import_module(first).open_backend(second)
                    held.enter_context(backend.held())  # Switching contexts would be a third of a small run.
                    reply = backend.info
                else:
                    reply = first(backend, *second)
            except TexpackError as error:
                reply = error
            _write(_replies(), pickle.dumps(reply, pickle.HIGHEST_PROTOCOL))
