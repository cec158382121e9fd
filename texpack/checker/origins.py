"""Origins: numbers for the reasons why values are undefined."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..languages.places import Place
from ..storage import Array

_MAX_NUMBERS = 1 << 23  # Each keeps an index alive.
_MAX_ORIGINS = 1 << 14

Deed = Callable[[int], str]  # what a lane did, such as "reads x at index -1"


class UndefinedOrigin(NamedTuple):
    kind: str
    deed: Deed
    variable: str
    place: Place
    lane: int  # the first that did it
    is_suspect: bool = True  # even if nothing comes of it

    @property
    def key(self) -> tuple[str, str, Place]:
        return self.kind, self.variable, self.place


class Origins:
    """A number tells the event and the lane, so a finding names the very read that did the harm."""

    def __init__(self, lanes: int) -> None:
        self._lanes, self._events = lanes, list[UndefinedOrigin]()
        self._first: dict[tuple[str, str, Place], int] = {}

    def add(self, origin: UndefinedOrigin) -> Array:
        """A number for each lane. After very many events, the first on the same line stands for the rest."""
        count = len(self._events)
        if origin.key in self._first and count > min(_MAX_ORIGINS, _MAX_NUMBERS // self._lanes):
            first = self._first[origin.key]
            return np.array([1 + first * self._lanes + self._events[first].lane], np.int32)
        self._first.setdefault(origin.key, count)
        self._events.append(origin)
        return np.arange(self._lanes, dtype=np.int32) + (1 + count * self._lanes)

    def __getitem__(self, number: int) -> UndefinedOrigin:
        event, lane = divmod(int(number) - 1, self._lanes)
        return self._events[event]._replace(lane=lane)

    @property
    def first_on_each_line(self) -> list[UndefinedOrigin]:
        return [self._events[each] for each in self._first.values()]
