"""Runs kernels in a process of their own. No driver stops a shader on request, but a process can be ended."""

from __future__ import annotations

import base64
import os
import pickle
import sys
from typing import Any

from .._support.processes import Child, NoAnswer
from ..errors import DeviceError, TexpackError
from ..storage import Array
from .device import Device
from .kernel_bindings import Job
from .kernels import KernelRunner

_START_SECONDS = 60
_START = "import sys; sys.path[:] = sys.argv[1:]; from texpack.gl.isolation import serve; serve()"


class IsolatedRunner:
    """A KernelRunner whose `run` raises NoAnswer if the shader does not end, or the driver crashes."""

    def __init__(self, device: Device, timeout: float) -> None:
        self.device, self.timeout = device, timeout
        self._child: Child | None = None

    def run(self, job: Job) -> Array:
        if self._child is None:
            self._child = Child([sys.executable, "-c", _START, *map(str, sys.path)])
            try:
                self._ask((self.device.index, self.device.renderer), _START_SECONDS)
            except NoAnswer as error:
                raise DeviceError(f"The process that timeout= needs did not start. {error}") from None
        return self._ask(job, self.timeout)

    def _ask(self, request: object, timeout: float) -> Array:
        assert self._child is not None
        try:
            reply: Array | TexpackError = _decode(self._child.ask(_encode(request), timeout))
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


def serve() -> None:
    """The first request names the device, and the others are jobs."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Drivers print.
    runner = None
    for request in map(_decode, sys.stdin.buffer):
        reply: object = None
        try:
            if runner is None:
                runner = KernelRunner(Device(*request))
            else:
                reply = runner.run(request)
        except TexpackError as error:
            reply = error
        replies.write(_encode(reply) + b"\n")
        replies.flush()


def _encode(message: object) -> bytes:
    return base64.b64encode(pickle.dumps(message))


def _decode(line: bytes) -> Any:
    return pickle.loads(base64.b64decode(line))
