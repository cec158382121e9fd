"""Records a page, in a headless browser or in whichever one a person opens, until it is done or stopped."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .._support.processes import Process
from ..backends.browser.launching import (
    FAKE_CAMERA_FLAGS,
    SOFTWARE_FLAGS,
    START_SECONDS,
    WEBGPU_FLAGS,
    find_browser,
    started,
)
from ..errors import DeviceError, InputError
from .page_server import PageServer, recorder_script
from .recording import START, encode_record

__all__ = ["QUIET_SECONDS", "TIMEOUT_SECONDS", "record", "recorder_script", "split_query"]

QUIET_SECONDS, TIMEOUT_SECONDS = 2.0, 120.0
_POLL_SECONDS, _SAY_SECONDS = 0.05, 3
_LEAVING_SECONDS = 5  # for a closed page's last words, or its next load
_ANSWER_SECONDS, _FINISH_SECONDS = (
    10,
    60,
)  # of silence, before and after a page has answered the order to stop


def split_query(page: str) -> tuple[Path, str]:
    """The file, and its query with the question mark."""
    file, mark, query = (page, "", "") if Path(page).exists() else page.partition("?")
    return Path(file), mark + quote(query, "&=%+")


def record(
    page: str,
    path: Path,
    *,
    browser: str | None = None,
    announce: Callable[[str], None] | None = None,
    say: Callable[[str], None] = lambda status: None,
    host: str = "127.0.0.1",
    is_online: bool = False,
    seconds: float | None = None,
    quiet_seconds: float | None = None,
) -> set[Path]:
    """Returns the files that the page used. Ctrl-C ends the recording, and is not raised.

    With `announce`, which is given the URL, it waits for any browser, and the two times have no defaults.
    `say` is told what is being waited for.
    """
    file, query = split_query(page)
    if not file.is_file() or file.name.startswith("."):
        raise InputError(f"Cannot serve {file}: it is not a file, or it is a dotfile.")
    if not announce:
        seconds, quiet_seconds = seconds or TIMEOUT_SECONDS, quiet_seconds or QUIET_SECONDS
    with open(path, "wb") as output:
        output.write(START)
        with ExitStack() as stack:
            server = PageServer(
                host, file, query, output, quietSeconds=quiet_seconds, isHeadless=not announce
            )
            stack.enter_context(closing(server))
            server.deadline = seconds and time.monotonic() + seconds
            process = None
            if announce:
                announce(server.url)
            else:
                flags = SOFTWARE_FLAGS + WEBGPU_FLAGS + FAKE_CAMERA_FLAGS
                process = stack.enter_context(started(find_browser(browser), flags, server.url, is_online))
            problems = _Session(server, process, seconds, say).run()
        for fields in [*({"type": "problem", "text": text} for text in problems), {"type": "end"}]:
            output.write(encode_record(fields))
    return server.served


class _Session:
    """`process` is the headless browser, if there is one."""

    def __init__(
        self, server: PageServer, process: Process | None, seconds: float | None, say: Callable[[str], None]
    ) -> None:
        self._server, self._process, self._seconds, self._say = server, process, seconds, say
        self._said, self._said_at = "", time.monotonic()

    def run(self) -> list[str]:
        """Returns what the page could not report itself."""
        problems = []
        try:
            if self._process:
                self._await_the_page(self._process)
            ending = self._await_a_reason_to_end()
        except KeyboardInterrupt:
            ending = {"isByUser": not self._process}
            if self._process:
                problems.append("The recording was interrupted, so the rest is missing.")
        self._server.ending = ending
        with suppress(KeyboardInterrupt):
            self._await_the_rest()
        loads = self._server.loads
        if not loads:
            problems.append("No browser opened the page.")
        elif self._process and not any(load.state == "done" or load.is_open for load in loads):
            problems.append("The page closed, or went to one that is not recorded.")
        for load in (load for load in loads if load.state == "working"):
            what = "did not answer when it was told to stop" if load.is_open else "was closed or reloaded"
            problems.append(f"The page {what}, so its last work may be missing.")
        return problems

    def _await_the_page(self, process: Process) -> None:
        """The time that a browser takes to start is not the page's."""
        limit = time.monotonic() + START_SECONDS
        while not self._server.loads:
            self._server.deadline = self._seconds and time.monotonic() + self._seconds
            if not process.is_running or time.monotonic() > limit:
                problem = f"The browser did not open the page. {process.last_words()}"
                raise DeviceError(problem, option="browser")
            self._pause("Waiting for the browser to start.")

    def _await_a_reason_to_end(self) -> dict[str, Any]:
        server = self._server
        while not any(load.state == "done" for load in server.loads):
            open_loads = [load for load in server.loads if load.is_open]
            if server.deadline and time.monotonic() > server.deadline:
                return {"problem": f"The page did not go quiet within {self._seconds:g} s."}
            if self._process and not open_loads and self._silence > _LEAVING_SECONDS:
                break
            self._pause(
                f"Recording: {open_loads[-1].status or 'the page is starting.'}"
                if open_loads
                else "Waiting for a browser to open the page."
            )
        return {}

    def _await_the_rest(self) -> None:
        server = self._server
        ordered_at = server.last_heard = time.monotonic()
        while working := [load for load in server.loads if load.state == "working"]:
            patience = _FINISH_SECONDS if server.last_heard > ordered_at else _ANSWER_SECONDS
            if self._silence > (patience if any(load.is_open for load in working) else 1):
                return
            self._pause("Waiting for the page to send the rest. Ctrl-C judges what has come.")

    @property
    def _silence(self) -> float:
        return time.monotonic() - self._server.last_heard

    def _pause(self, status: str) -> None:
        if status != self._said and time.monotonic() > self._said_at + _SAY_SECONDS:
            self._said, self._said_at = status, time.monotonic()
            self._say(status)
        time.sleep(_POLL_SECONDS)
