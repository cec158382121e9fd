"""Readbacks: reads textures through pixel buffers and fences, so that nobody waits for the GPU."""

from __future__ import annotations

import ctypes
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from ...errors import DeviceError, TexpackError
from ...storage import Array
from ..base import Spec
from .backend import GLBackend
from .surfaces import check_error
from .textures import GLTexture

MAX_IN_FLIGHT = 4
_POLL_SECONDS = 0.0005
_COMMANDS_COMPLETE, _FLUSH, _TIMEOUT_EXPIRED, _WAIT_FAILED = 0x9117, 1, 0x911B, 0x911D


class FrameFuture(Future[Any]):
    """A concurrent.futures.Future that can also be awaited. Querying it polls the GPU."""

    def __init__(self, poll: Callable[[], object] = lambda: None) -> None:
        super().__init__()
        self._poll = poll

    def done(self) -> bool:
        if not super().done():
            self._poll()
        return super().done()

    def result(self, timeout: float | None = None) -> Any:
        self._wait(timeout)
        return super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._wait(timeout)
        return super().exception(0)

    def _wait(self, timeout: float | None) -> None:
        start = time.monotonic()
        while not self.done() and (timeout is None or time.monotonic() - start < timeout):
            time.sleep(_POLL_SECONDS)

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio  # Whoever awaits has loaded it, and every command would otherwise pay for it.

        try:
            while not self.done():
                yield from asyncio.sleep(_POLL_SECONDS).__await__()
        except asyncio.CancelledError:
            self.cancel()
            raise
        if self.cancelled():
            raise asyncio.CancelledError
        return self.result()


class _Flight(NamedTuple):
    future: FrameFuture
    buffer: GLTexture
    fence: int
    spec: Spec
    finish: Callable[[Array], Any]


class Readbacks:
    """The reads in flight on one device, guarded by its lock.

    Futures are completed outside the lock, as they run users' callbacks.
    """

    def __init__(self, backend: GLBackend) -> None:
        self.session = backend.session
        self._flights: deque[_Flight] = deque()
        self._idle: list[GLTexture] = []
        self._is_watched = False

    def make_room(self) -> None:
        while len(self._flights) >= MAX_IN_FLIGHT and not self.poll():
            time.sleep(_POLL_SECONDS)

    def start(self, source: GLTexture, spec: Spec, finish: Callable[[Array], Any]) -> FrameFuture:
        """Reads `spec` from the source's corner. `finish` makes the result from those texels."""
        future = FrameFuture(self.poll)
        with self.session as session:
            buffer = self._buffer(spec)
            source.surface.read_corner_into(buffer.surface.texture, spec)
            fence = session.gl.typed("glFenceSync", ctypes.c_void_p)(_COMMANDS_COMPLETE, 0)
            session.gl.glFlush()
            self._flights.append(_Flight(future, buffer, fence, spec, finish))
            # A user's own context is current in their thread, and so no other can look at its fences.
            if not self._is_watched and not session.is_borrowed:
                self._is_watched = True
                threading.Thread(target=self._watch, name="texpack readbacks").start()
        return future

    def poll(self) -> bool:
        """Complete the frames that the GPU has finished, oldest first. Returns whether there were any."""
        progress = False
        while landed := self._land():
            flight, outcome = landed
            progress = True
            if flight.future.set_running_or_notify_cancel():
                try:
                    if isinstance(outcome, Exception):
                        raise outcome
                    result = flight.finish(outcome)
                except BaseException as error:
                    flight.future.set_exception(error)
                    if not isinstance(error, Exception):
                        raise
                else:
                    flight.future.set_result(result)
        return progress

    def close(self) -> None:
        """Complete the frames in flight, and release the buffers."""
        while self._flights:
            if not self.poll():
                time.sleep(_POLL_SECONDS)
        while self._idle:
            self._idle.pop().release()

    def _buffer(self, spec: Spec) -> GLTexture:
        if self._idle and (buffer := self._idle.pop()):
            if buffer.spec.nbytes >= spec.nbytes:
                return buffer
            buffer.release()
        return GLTexture.allocate(self.session, spec._replace(kind="buffer"))

    def _land(self) -> tuple[_Flight, Array | Exception] | None:
        session = self.session
        with session.current.lock:
            if not self._flights:
                return None
            flight = self._flights[0]
            try:
                with session:
                    outcome: Array | Exception | None = self._texels(flight)
            except (MemoryError, TexpackError) as error:
                outcome = error
            if outcome is None:
                return None
            self._idle.append(self._flights.popleft().buffer)
            return flight, outcome

    def _texels(self, flight: _Flight) -> Array | None:
        session, fence = self.session, ctypes.c_void_p(flight.fence)
        status = session.gl.typed("glClientWaitSync", ctypes.c_uint)(fence, _FLUSH, ctypes.c_uint64(0))
        if status == _TIMEOUT_EXPIRED:
            return None
        session.gl.glDeleteSync(fence)
        if status == _WAIT_FAILED:
            raise DeviceError("The driver lost a frame's fence. The GL context may have been lost.")
        texels = np.empty(flight.spec.shape, flight.spec.dtype)
        if not flight.future.cancelled():
            flight.buffer.surface.texture.read_into(texels, size=texels.nbytes)
            check_error(session.context, "reading", flight.buffer.spec)
        return texels

    def _watch(self) -> None:
        """Poll in the background, for callbacks and concurrent.futures.wait, which never query the future."""
        while True:
            time.sleep(2 * _POLL_SECONDS)
            self.poll()
            with self.session.current.lock:
                if not self._flights:
                    self._is_watched = False
                    return
