"""The lock that serialises threads' calls on a device."""

from __future__ import annotations

import threading

from ..._support import fork, interrupts
from ...errors import DeviceError

_PATIENCE = 0.05  # seconds between looks for Ctrl-C and for a deadlock
_awaited_by: dict[int | None, DeviceLock] = {}


class DeviceLock:
    """A re-entrant lock that defers Ctrl-C while held, and raises DeviceError on a deadlock.

    A time-out could not tell a deadlock from another thread's long turn, so it follows who waits for whom.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.owner: int | None = None
        self._depth = 0

    def __enter__(self) -> None:
        fork.refuse_inherited_driver()  # First, as the lock may have been held at the fork.
        interrupts.hold()
        thread = threading.get_ident()
        if self.owner != thread:
            try:
                self._wait(thread)
            except BaseException:
                interrupts.let_go()
                raise
            self.owner = thread
        self._depth += 1

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if not self._depth:
            self.owner = None
            self._lock.release()
        interrupts.let_go()

    def _wait(self, thread: int) -> None:
        if self._lock.acquire(blocking=False):
            return
        _awaited_by[thread] = self
        try:
            while not self._lock.acquire(timeout=_PATIENCE):
                if self._leads_back_to(thread):
                    raise DeviceError(
                        "Two threads each hold a device and wait for the other's.",
                        "Leave `with device.current():` before using another device.",
                    )
                interrupts.deliver()
        finally:
            _awaited_by.pop(thread, None)

    def _leads_back_to(self, thread: int) -> bool:
        owner, waits = self.owner, _awaited_by.copy()
        while owner != thread and owner in waits:
            owner = waits.pop(owner).owner
        return owner == thread
