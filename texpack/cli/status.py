"""Exit statuses, and the stream that escapes output. It imports no numpy, to keep `--version` fast."""

from __future__ import annotations

from collections.abc import Callable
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
    """Stands in for standard output and error, so that no command can print a control character.

    With `outlives_its_reader`, a closed pipe does not stop the command, which still has files to write.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self.unescaped = stream  # None if it was closed before the start
        self.outlives_its_reader = self.is_broken = False

    def write(self, text: str) -> int:
        self._call(lambda stream: stream.write(printable(text)))
        return len(text)

    def flush(self) -> None:
        self._call(lambda stream: stream.flush())

    def _call(self, action: Callable[[TextIO], object]) -> None:
        try:
            if self.unescaped and not self.is_broken:
                action(self.unescaped)
        except BrokenPipeError:
            self.is_broken = True
            if not self.outlives_its_reader:
                raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped, name)
