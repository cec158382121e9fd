"""Other processes, which may crash or hang, and must never outlive texpack."""

from __future__ import annotations

import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

from ..errors import InputError, printable

MAX_LINE_BYTES = 1 << 30
_STDERR_BYTES = 2000
_GRACE_SECONDS = 1


class NoAnswer(Exception):
    """A child process did not reply.

    `kind` is "crash", "timeout" or "garbled_reply". The message ends with the child's standard error.
    """

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Process:
    """A subprocess that is killed with all its descendants. Only the tail of its output is kept."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        talks: bool = False,
        folder: str = "",
    ) -> None:
        """Start the process.

        `talks` opens pipes to its standard input and output. `folder` is deleted if texpack is killed.
        """
        pipe, ends = subprocess.PIPE, subprocess.PIPE if talks else subprocess.DEVNULL
        try:
            self._process = subprocess.Popen(
                command, stdin=ends, stdout=ends, stderr=pipe, env=environment, start_new_session=True
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(f"Cannot start {command[0]!r}: {reason}.") from None
        # Its session keeps it from our signals, so a shell ends it if we die without closing it.
        self._guard = None
        if os.name == "posix":
            script = f'read _; kill -s KILL -- -{self._process.pid}; [ "$0" ] && sleep 1 && rm -rf -- "$0"'
            orders = ["/bin/sh", "-c", script, folder]
            self._guard = subprocess.Popen(
                orders, stdin=pipe, stderr=subprocess.DEVNULL, start_new_session=True
            )
        self._stderr = b""
        self._is_ended = False
        self._threads: list[threading.Thread] = []
        self._attend(self._listen, self._process.stderr)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def end(self) -> None:
        """Ask the process to terminate, so that it can clean up, and then kill it."""
        if self._is_ended:
            return
        self._is_ended = True
        try:
            if self.is_running and sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGTERM)
                self._wait(_GRACE_SECONDS)
        finally:
            self._kill()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def last_words(self) -> str:
        said = printable(self._stderr.decode(errors="replace").strip())
        return f"Its standard error ends:\n{said}" if said else "Its standard error is empty."

    def ending(self) -> str:
        if (status := self._process.returncode) is None:
            return "closed its output"
        return f"exited with status {status}" if status >= 0 else f"was killed ({signal.strsignal(-status)})"

    def _wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def _kill(self) -> None:
        with suppress(OSError):
            if sys.platform != "win32":
                os.killpg(self._process.pid, signal.SIGKILL)
            elif self.is_running:
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._process.pid)], capture_output=True)
        self._process.kill()
        if self._guard:
            with self._guard:
                self._guard.kill()
        self._process.wait()

    def _attend(self, job: Callable[[IO[bytes]], None], pipe: IO[bytes] | None) -> None:
        """Serve a pipe in its own thread, which is the only portable way to wait on one."""
        self._threads.append(threading.Thread(target=job, args=(pipe,), daemon=True))
        self._threads[-1].start()

    def _listen(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                self._stderr = (self._stderr + chunk)[-_STDERR_BYTES:]


class Child(Process):
    """A process that answers requests. Each message is one line, unless a subclass frames them otherwise."""

    def __init__(self, command: Sequence[str]) -> None:
        super().__init__(command, talks=True)
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._attend(self._write, self._process.stdin)
        self._attend(self._read, self._process.stdout)

    def ask(self, request: bytes, timeout: float) -> bytes:
        self._send(request)
        return self.next_reply(timeout)

    def next_reply(self, timeout: float) -> bytes:
        """Wait for the next non-blank reply. If none comes, the child is killed."""
        try:
            reply = self._replies.get(timeout=min(timeout, threading.TIMEOUT_MAX))
        except queue.Empty:
            raise self.fail("timeout", f"No answer came in {timeout:g} s") from None
        if not reply:
            self._wait(_GRACE_SECONDS)
            raise self.fail("crash", f"The process {self.ending()} without answering")
        return reply

    def _send(self, request: bytes) -> None:
        self._requests.put(request + b"\n")

    @staticmethod
    def read_message(pipe: IO[bytes]) -> bytes:
        """Read one message. Returns empty bytes once the pipe is closed."""
        return pipe.readline(MAX_LINE_BYTES)

    def fail(self, kind: str, what: str) -> NoAnswer:
        self.close(patience=0)
        return NoAnswer(kind, f"{what}. {self.last_words()}")

    def close(self, patience: float = _GRACE_SECONDS) -> str:
        """Close the child's input, wait briefly, and kill it.

        Returns a message if it exited with an error.
        """
        self._requests.put(None)
        try:
            self._wait(patience)
            has_failed = (self._process.returncode or 0) > 0
        finally:
            self.end()
        return f"{self.ending()}. {self.last_words()}" if has_failed else ""

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while (request := self._requests.get()) is not None:
                pipe.write(request)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            # A child that only talks is cut off, or its lines would fill the memory.
            while (message := self.read_message(pipe)) and self._replies.qsize() < 16:
                if not message.isspace():
                    self._replies.put(message)
        self._replies.put(b"")
