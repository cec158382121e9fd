"""Place: a line of a user's source."""

from __future__ import annotations

import re
from typing import NamedTuple


class Place(NamedTuple):
    file: str  # empty for a text that has none
    line: int
    code: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else f"line {self.line}"


NOWHERE = Place("", 0, "")

UNNAMED = "the source"
_ORIGIN = re.compile(r'(?://)?#line (\d+)(?: "(.*)")?')


def places_of(text: str) -> list[Place]:
    """Where each line of a preprocessed text came from."""
    places, file, number = [], "", 1
    for line in text.split("\n"):
        places.append(Place("" if file == UNNAMED else file, number, line.strip()))
        origin = _ORIGIN.match(line)
        file, number = (origin[2] or file, int(origin[1])) if origin else (file, number + 1)
    return places
