"""PageServer: serves a page's folder with the recorder in it, and appends what that sends to a file."""

from __future__ import annotations

import json
import mimetypes
import re
import select
import threading
import time
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from secrets import compare_digest
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from ..backends.browser.channel import TokenHandler, TokenServer
from .recording import MAX_BYTES, MAX_RECORD_BYTES

_PARTS = (
    *("recording", "bar", "pending", "page", "children", "ops", "webgl", "buffers", "webgpu"),
    *("tfjs", "ort", "ort_graphs", "ort_wasm", "session"),
)
_OWN = "/__texpack__/"
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}
# A script before the doctype would put the page into quirks mode.
_PAGE_PROLOGUE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:(?:\s|<!--.*?-->)*<!doctype[^>]*>)?", re.IGNORECASE | re.DOTALL
)
# These count only at the start of a script.
_SCRIPT_PROLOGUE = re.compile(
    rb"""(?:\xef\xbb\xbf)?(?:#![^\n]*\n)?(?:(?:\s|//[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*["']use strict["'])?"""
)
_POLICY = re.compile(rb"""(http-equiv\s*=\s*["']?)(?=content-security-policy)""", re.IGNORECASE)
# A worker's every module comes with the recorder.
_OPENING = '(() => {\n"use strict";\nif (globalThis.texpackNote) return;\n\n'
_ROOM_FOR_THE_END = 1 << 16


def recorder_script(**settings: Any) -> str:
    """Without a `url` it keeps the recording, and offers it for download."""
    parts = (
        Path(__file__).with_name("recorder").joinpath(f"{name}.js").read_text("utf-8") for name in _PARTS
    )
    given = f"globalThis.texpackSettings = {json.dumps(settings)};\n" if settings else ""
    return given + _OPENING + "\n".join(parts) + "})();\n"


@dataclass
class Load:
    """One load of the page. Its state is "working" until it has sent everything, then "left" or "done"."""

    state: str = "working"
    status: str = ""  # in words, for a person
    received: int = 0  # bytes
    is_open: bool = True


class PageServer(TokenServer):
    def __init__(self, host: str, page: Path, query: str, file: BinaryIO, **settings: Any) -> None:
        self.folder, self.start = page.parent.resolve(), f"/{quote(page.name)}{query}"
        self.script = recorder_script(url=_OWN, **settings).encode()
        self.served: set[Path] = set()
        self.deadline: float | None = None
        self.ending: dict[str, Any] | None = None  # Setting it tells every load to stop.
        self.is_used = False  # whether a person has worked a control, in any load of the page
        self.last_heard = time.monotonic()
        self._loads: dict[str, Load] = {}
        self._file: BinaryIO | None = file
        self._lock = threading.Lock()
        super().__init__(_Handler, host)

    @property
    def loads(self) -> list[Load]:
        with self._lock:
            return list(self._loads.values())

    def load(self, name: str) -> Load:
        with self._lock:
            return self._loads.setdefault(name, Load())

    def append(self, load: Load, start: int, records: bytes) -> HTTPStatus:
        """`start` counts the load's bytes before these. What has come before is not written again."""
        with self._lock:
            if self._file is None or start > load.received:
                return HTTPStatus.CONFLICT
            new = memoryview(records)[load.received - start :]
            if self._file.tell() + len(new) > MAX_BYTES - _ROOM_FOR_THE_END:
                return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            self._file.write(new)
            load.received += len(new)
            self.last_heard = time.monotonic()
            return HTTPStatus.OK

    def close(self) -> None:
        with self._lock:
            self._file = None
        self.ending = self.ending or {}
        super().close()


class _Handler(TokenHandler):
    """The token moves to a cookie, since a page may ask for paths from the root."""

    server: PageServer

    def do_GET(self) -> None:
        path, fields = self._path_and_fields()
        if self.after_token() is not None:
            cookie = f"{self._cookie_name}={self.server.token}; Path=/; HttpOnly; SameSite=Lax"
            self.respond(
                b"", "text/plain", HTTPStatus.FOUND, {"Location": self.server.start, "Set-Cookie": cookie}
            )
        elif not self._has_cookie():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif path == f"{_OWN}recorder.js":
            self.respond(self.server.script, "text/javascript")
        elif path == f"{_OWN}ending" and "load" in fields:
            self._send_ending(self.server.load(fields["load"]))
        elif (file := self._file(unquote(path))) is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._send(file)

    def do_POST(self) -> None:
        server, length = self.server, self.headers.get("Content-Length", "")
        path, fields = self._path_and_fields()
        if not self._has_cookie() or path != f"{_OWN}records":
            self.send_error(HTTPStatus.FORBIDDEN)
        elif not (length.isdecimal() and fields.get("start", "").isdecimal() and "load" in fields):
            self.send_error(HTTPStatus.BAD_REQUEST)
        elif int(length) > 2 * MAX_RECORD_BYTES:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        elif len(body := self.rfile.read(int(length))) == int(length):
            load, start = server.load(fields["load"]), int(fields["start"])
            status, state = server.append(load, start, body), fields.get("state", "working")
            # A batch may be overtaken by the last words of a page that is leaving.
            if status == HTTPStatus.OK and (state != "working" or load.state == "working"):
                load.state, load.status = state, fields.get("status", "")
            server.is_used |= fields.get("isUsed") == "true"
            left = server.deadline and server.deadline - time.monotonic()
            answer = {"secondsLeft": left, "isUsed": server.is_used}
            self.respond(json.dumps(answer).encode(), "application/json", status)

    def _send_ending(self, load: Load) -> None:
        """The request stays open until then, so a connection that closes is a page that has gone."""
        while self.server.ending is None:
            if select.select([self.connection], [], [], 0.05)[0]:
                load.is_open, self.close_connection = False, True
                self.server.last_heard = time.monotonic()
                return
        self.respond(json.dumps(self.server.ending).encode(), "application/json")

    def _path_and_fields(self) -> tuple[str, dict[str, str]]:
        url = urlsplit(self.path)
        return url.path, dict(parse_qsl(url.query))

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

    def _send(self, file: Path) -> None:
        self.server.served.add(file)
        body = file.read_bytes()
        kind = _TYPES.get(file.suffix) or mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        if kind == "text/html" and "text/html" in self.headers.get("Accept", ""):  # fetch() accepts */*
            body = _inserted(f'<script src="{_OWN}recorder.js"></script>'.encode(), _PAGE_PROLOGUE, body)
            body = _POLICY.sub(rb"\1x-", body)  # It could forbid the recorder to post.
        elif self.headers.get("Sec-Fetch-Dest") == "worker":
            body = _inserted(b";" + self.server.script, _SCRIPT_PROLOGUE, body)
        self.respond(body, kind)


def _inserted(addition: bytes, prologue: re.Pattern[bytes], body: bytes) -> bytes:
    end = found.end() if (found := prologue.match(body)) else 0
    return body[:end] + addition + body[end:]
