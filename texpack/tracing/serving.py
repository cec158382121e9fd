"""Serves a page with the recorder in it, and streams what that sends to a file."""

from __future__ import annotations

import json
import mimetypes
import re
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from http import HTTPStatus
from pathlib import Path
from secrets import compare_digest
from typing import Any, BinaryIO
from urllib.parse import quote, unquote, urlsplit

from .._support.processes import Process
from ..backends.browser.channel import TokenHandler, TokenServer
from ..backends.browser.launching import SOFTWARE_FLAGS, START_SECONDS, find_browser, started
from ..errors import DeviceError, InputError
from .recording import MAX_BYTES, MAX_RECORD_BYTES, START, encode_record

_PARTS = ("recording", "page", "webgl", "tfjs", "ort")
_RECORDER, _INBOX = "/__texpack__/recorder.js", "/__texpack__/records"
_DRAW, _END = b'{"type":"draw"', b'{"type":"end"}'
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}
# A script before the doctype would put the page into quirks mode.
_PROLOGUE = re.compile(rb"(?:\xef\xbb\xbf)?(?:(?:\s|<!--.*?-->)*<!doctype[^>]*>)?", re.IGNORECASE | re.DOTALL)
_POLICY = re.compile(rb"""(http-equiv\s*=\s*["']?)(?=content-security-policy)""", re.IGNORECASE)
# A worker's every module comes with the recorder.
_OPENING = '(() => {\n"use strict";\nif (globalThis.texpackNote) return;\n\n'
_GRACE_SECONDS = 30


def recorder_script(**settings: Any) -> str:
    """Without a `url` it keeps the recording, and offers it for download."""
    parts = (
        Path(__file__).with_name("recorder").joinpath(f"{name}.js").read_text("utf-8") for name in _PARTS
    )
    given = f"globalThis.texpackSettings = {json.dumps(settings)};\n" if settings else ""
    return given + _OPENING + "\n".join(parts) + "})();\n"


class _PageServer(TokenServer):
    def __init__(self, host: str, page: Path, query: str, file: BinaryIO, script: str) -> None:
        self.folder, self.start, self.file = page.parent.resolve(), f"/{quote(page.name)}{query}", file
        self.script = script.encode()
        self.writer: str | None = None  # the one page that records
        self.last_heard: float | None = None
        self.has_drawn = self.has_ended = False
        super().__init__(_PageHandler, host)


class _PageHandler(TokenHandler):
    """The token moves to a cookie, since a page may ask for paths from the root."""

    server: _PageServer

    def do_GET(self) -> None:
        if self.after_token() is not None:
            cookie = f"{self._cookie_name}={self.server.token}; Path=/; HttpOnly; SameSite=Lax"
            self.respond(
                b"", "text/plain", HTTPStatus.FOUND, {"Location": self.server.start, "Set-Cookie": cookie}
            )
        elif not self._has_cookie():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif (path := urlsplit(self.path).path) == _RECORDER:
            self.server.last_heard = time.monotonic()
            self.respond(self.server.script, "text/javascript")
        elif (file := self._file(unquote(path))) is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._send(file, is_page=path == urlsplit(self.server.start).path)

    def do_POST(self) -> None:
        server, length = self.server, self.headers.get("Content-Length", "")
        path, _, writer = self.path.partition("?")
        if not self._has_cookie() or path != _INBOX:
            self.send_error(HTTPStatus.FORBIDDEN)
        elif server.has_ended or server.writer not in (None, writer):
            self.send_error(HTTPStatus.CONFLICT)
        elif not length.isdecimal() or int(length) > min(
            2 * MAX_RECORD_BYTES, MAX_BYTES - server.file.tell()
        ):
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        elif len(body := self.rfile.read(int(length))) == int(length):
            server.writer, server.last_heard = writer, time.monotonic()
            server.file.write(body)
            self.respond(b"", "text/plain")
            server.has_drawn |= _DRAW in body
            server.has_ended = body.endswith(_END)

    @property
    def _cookie_name(self) -> str:
        return f"texpack{self.server.server_address[1]}"

    def _has_cookie(self) -> bool:
        wanted = f"{self._cookie_name}={self.server.token}".encode()
        return any(
            compare_digest(part.strip().encode(), wanted)
            for part in self.headers.get("Cookie", "").split(";")
        )

    def _file(self, path: str) -> Path | None:
        """Only within the folder, even through a link, and never a dotfile."""
        try:
            file = (self.server.folder / path.lstrip("/")).resolve()
            parts = (*file.relative_to(self.server.folder).parts, *re.split(r"[/\\]", path))
            return file if file.is_file() and not any(part.startswith(".") for part in parts) else None
        except (OSError, RuntimeError, ValueError):
            return None

    def _send(self, file: Path, is_page: bool) -> None:
        body = file.read_bytes()
        if is_page and (prologue := _PROLOGUE.match(body)):
            body = prologue[0] + f'<script src="{_RECORDER}"></script>'.encode() + body[prologue.end() :]
            body = _POLICY.sub(rb"\1x-", body)  # It could forbid the recorder to post.
        elif self.headers.get("Sec-Fetch-Dest") == "worker":
            body = self.server.script + body
        self.respond(
            body, _TYPES.get(file.suffix) or mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        )


def record(
    page: str,
    path: Path,
    *,
    browser: str | None = None,
    announce: Callable[[str], None] | None = None,
    host: str = "127.0.0.1",
    is_online: bool = False,
    seconds: float = 120,
    quiet_seconds: float = 2,
) -> None:
    """With `announce`, which is given the URL, it waits for any browser. `page` may end in a query."""
    file, mark, query = (page, "", "") if Path(page).exists() else page.partition("?")
    if not Path(file).is_file() or Path(file).name.startswith("."):
        raise InputError(f"Cannot serve {file}: it is not a file, or it is a dotfile.")
    executable = None if announce else find_browser(browser)
    script = recorder_script(url=_INBOX, quietSeconds=quiet_seconds, seconds=None if announce else seconds)
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb", buffering=0) as output:
        with closing(_PageServer(host, Path(file), mark + quote(query, "&=%+"), output, script)) as server:
            if announce:
                announce(server.url)
            with (
                started(executable, SOFTWARE_FLAGS, server.url, is_online)
                if executable
                else nullcontext() as process
            ):
                problem = _await_the_end(server, process, seconds + _GRACE_SECONDS)
        if not server.has_ended:
            records = {"type": "problem", "text": problem}, {"type": "end"}
            output.write((b"" if output.tell() else START) + b"".join(map(encode_record, records)))


def _await_the_end(server: _PageServer, process: Process | None, patience: float) -> str:
    """Why it did not come, if so. A person may take any time to open the page, or to start its model."""
    deadline = time.monotonic() + START_SECONDS
    while not server.has_ended:
        time.sleep(0.05)
        if process and server.last_heard is None and (not process.is_running or time.monotonic() > deadline):
            raise DeviceError(f"The browser did not open the page. {process.last_words()}", option="browser")
        if process and not process.is_running:
            return "The browser closed in mid-run, so the rest is missing."
        if (process or server.has_drawn) and time.monotonic() > (server.last_heard or deadline) + patience:
            return f"The page hung: it sent nothing for {patience:g} s."
    return ""
