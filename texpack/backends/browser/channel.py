"""Channel: a server on loopback, and the one page that asks it for work.

The page posts its answer to the last message, and the response, which may be long in coming, is the next one.
Each is the length of a JSON text in four bytes, that text, and raw data.
"""

from __future__ import annotations

import json
import queue
import secrets
import socketserver
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import DeviceLostError

MAX_TEXT_BYTES = 4 << 20  # of an answer, besides the data that was asked for
_FILES = {"": ("page.html", "text/html"), "page.js": ("page.js", "text/javascript")}


class Message(NamedTuple):
    fields: Any
    data: bytes | memoryview = b""

    def encode(self) -> bytes:
        text = json.dumps(self.fields, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)  # Typed arrays must be aligned.
        return b"".join([len(text).to_bytes(4, "little"), text, self.data])

    @staticmethod
    def decode(body: bytes) -> Message:
        end = 4 + int.from_bytes(body[:4], "little")
        return Message(json.loads(body[4:end]), memoryview(body)[end:])


class TokenServer(socketserver.ThreadingTCPServer):
    """An HTTP server that starts on construction and requires its random token in every request."""

    daemon_threads = True

    def __init__(self, handler: type[TokenHandler], host: str = "127.0.0.1") -> None:
        super().__init__((host, 0), handler)
        self.token = secrets.token_urlsafe(24)
        self.url = f"http://{host}:{self.server_address[1]}/{self.token}/"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Ignore broken connections. The caller notices that the page has gone."""


class TokenHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: TokenServer

    def after_token(self) -> str | None:
        """What follows the token in the path. None without it."""
        token, _, name = self.path.removeprefix("/").partition("/")
        return name if secrets.compare_digest(token.encode(), self.server.token.encode()) else None

    def respond(
        self,
        body: bytes,
        content_type: str,
        status: int = HTTPStatus.OK,
        headers: dict[str, str] | None = None,
    ) -> None:
        self.send_response(status)
        usual = {"Content-Type": content_type, "Content-Length": str(len(body)), "Cache-Control": "no-store"}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        """Do not log requests."""


class Channel(TokenServer):
    def __init__(self) -> None:
        self.max_request_bytes = MAX_TEXT_BYTES
        self.turn = threading.Semaphore()  # One answer is due at a time, so a second page cannot join in.
        self.to_page: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.from_page: queue.SimpleQueue[bytes | DeviceLostError] = queue.SimpleQueue()
        super().__init__(_ChannelHandler)

    def send(self, message: Message, answer_bytes: int) -> None:
        self.max_request_bytes = MAX_TEXT_BYTES + answer_bytes
        self.turn.release()
        self.to_page.put(message.encode())

    def receive(self, seconds: float) -> Message | None:
        """The page's next message, starting with its greeting. None if it does not arrive in time."""
        try:
            body = self.from_page.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(body, DeviceLostError):
            raise body
        try:
            return Message.decode(body)
        except ValueError as error:
            raise DeviceLostError(f"The browser's answer is garbled: {error}.") from None

    def lose(self, why: str) -> None:
        self.from_page.put(DeviceLostError(why))

    def close(self) -> None:
        self.lose("The browser has been closed.")
        self.to_page.put(b"")
        super().close()


class _ChannelHandler(TokenHandler):
    server: Channel

    def do_GET(self) -> None:
        if (name := self.after_token()) in _FILES:
            file, content_type = _FILES[name]
            self.respond((Path(__file__).parent / file).read_bytes(), content_type)
        elif name == "alive":  # It is never answered, so its connection lasts as long as the page.
            with suppress(OSError):
                self.rfile.read(1)
            self.close_connection = True
            self.server.lose("The browser or its page closed in mid-run.")
        else:
            self.send_error(HTTPStatus.FORBIDDEN)

    def do_POST(self) -> None:
        channel, length = self.server, self.headers.get("Content-Length", "")
        if self.after_token() != "exchange":
            self.send_error(HTTPStatus.FORBIDDEN)
        elif not length.isdecimal() or int(length) > channel.max_request_bytes:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        elif not channel.turn.acquire(blocking=False):
            self.send_error(HTTPStatus.CONFLICT)
        elif len(body := self.rfile.read(int(length))) == int(length):
            channel.from_page.put(body)
            self.respond(channel.to_page.get(), "application/octet-stream")
