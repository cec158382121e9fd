"""How a command ends, and what guards its output. `texpack --version` needs no more, so it has no numpy."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, TextIO

from ..errors import printable


class Status(IntEnum):
    PASSED = 0
    MISMATCH = 1
    BAD_INPUT = 2
    NO_DEVICE = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class PrintableStream:
    """Stands in for standard output and error, so that no command can print a control character."""

    def __init__(self, stream: TextIO | None) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        if self.stream:  # None if it was closed before the start
            self.stream.write(printable(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
