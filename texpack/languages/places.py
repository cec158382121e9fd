"""Place: a line of a user's source."""

from __future__ import annotations

from typing import NamedTuple


class Place(NamedTuple):
    file: str  # empty for a text that has none
    line: int
    code: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else f"line {self.line}"


NOWHERE = Place("", 0, "")
