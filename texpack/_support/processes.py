"""Child: another process that answers a line with a line, and that may crash or hang."""

from __future__ import annotations

import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from ..errors import InputError, printable

MAX_LINE_BYTES = 1 << 30
_STDERR_BYTES = 2000
_GRACE_SECONDS = 1


class NoAnswer(Exception):
    """`kind` is "crash", "timeout" or "garbled_reply". The message ends with the child's standard error."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Child:
    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        try:
            # In a session of its own, so that what it starts can be ended with it.
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(f"Cannot start {command[0]!r}: {reason}.") from None
        # Its session keeps it from our signals, so a shell ends it if we die without closing it.
        self._guard = None
        if os.name == "posix":
            orders = ["/bin/sh", "-c", f"read _; kill -s KILL -- -{self._process.pid}"]
            self._guard = subprocess.Popen(
                orders, stdin=pipe, stderr=subprocess.DEVNULL, start_new_session=True
            )
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._stderr = b""
        # A pipe can block in either direction, and only a thread can wait on one on every system.
        jobs = (
            (self._write, self._process.stdin),
            (self._read, self._process.stdout),
            (self._listen, self._process.stderr),
        )
        self._threads = [threading.Thread(target=job, args=(pipe,), daemon=True) for job, pipe in jobs]
        for thread in self._threads:
            thread.start()

    def ask(self, line: bytes, timeout: float) -> bytes:
        """The next line that is not blank. Without one the child is ended."""
        self._requests.put(line + b"\n")
        try:
            reply = self._replies.get(timeout=min(timeout, threading.TIMEOUT_MAX))
        except queue.Empty:
            raise self.fail("timeout", f"No answer came in {timeout:g} s") from None
        if not reply:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)
            raise self.fail("crash", f"The process {self._ending()} without answering")
        return reply

    def fail(self, kind: str, what: str) -> NoAnswer:
        self.close(patience=0)
        return NoAnswer(kind, f"{what}. {self._last_words()}")

    def close(self, patience: float = _GRACE_SECONDS) -> str:
        """Close its input, give it a moment to leave, and then end it. If it left with an error, say so."""
        self._requests.put(None)
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
        finally:
            with suppress(OSError):
                if hasattr(os, "killpg"):
                    os.killpg(self._process.pid, signal.SIGKILL)
                else:
                    self._process.kill()
            if self._guard:
                with self._guard:
                    self._guard.kill()
            self._process.wait()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        return f"{self._ending()}. {self._last_words()}" if self._process.returncode > 0 else ""

    def _last_words(self) -> str:
        said = printable(self._stderr.decode(errors="replace").strip())
        return f"Its standard error ends:\n{said}" if said else "Its standard error is empty."

    def _ending(self) -> str:
        if (status := self._process.returncode) is None:
            return "closed its output"
        return f"exited with status {status}" if status >= 0 else f"was killed ({signal.strsignal(-status)})"

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while (request := self._requests.get()) is not None:
                pipe.write(request)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            # A child that only talks is cut off, or its lines would fill the memory.
            while (line := pipe.readline(MAX_LINE_BYTES)) and self._replies.qsize() < 16:
                if line.strip():
                    self._replies.put(line)
        self._replies.put(b"")

    def _listen(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                self._stderr = (self._stderr + chunk)[-_STDERR_BYTES:]
