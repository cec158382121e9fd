"""An undefined value is a fault once it reaches a branch, an address or a result, as in Memcheck."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ...languages.places import Place
from ...storage import Array
from ..events import Detector, Finding, Found, Origin
from ..memory import Memory
from ..values import UNSET, Value
from . import strays

_FIXES = {"uninitialised": "Give it a value first, on every path.", "reads_outside": strays.FIX}


@dataclass
class UndefinedValues(Detector):
    results: Mapping[Memory, Array] = field(
        default_factory=dict
    )  # for each output, its bytes that are judged
    _origins: list[Origin] = field(default_factory=list)

    def on_undefined(self, origin: Origin) -> None:
        self._origins.append(origin)

    def on_use(self, value: Value, mask: Array, place: Place, use: str) -> None:
        if number := int((value.origins() * mask).max()):
            raise Found(self._finding(self._origins[number - 1], f"decides {use}", place))

    def finish(self) -> None:
        for memory, is_judged in self.results.items():
            if memory.origins is not None:
                origins = memory.origins[np.flatnonzero(is_judged[: memory.size]) // memory.cell]
                if len(reached := origins[(origins > 0) & (origins < UNSET)]):
                    raise Found(self._finding(self._origins[reached[0] - 1], "reaches the result"))
        for origin in self._origins:
            if origin.is_suspect:
                self.warnings[origin.kind, origin.place] = self._finding(origin, "does no harm here")

    def _finding(self, origin: Origin, outcome: str, used_at: Place | None = None) -> Finding:
        who, what = self.grid.name(origin.lane), f"`{origin.variable}`"
        if origin.kind == "uninitialised":
            summary = f"An uninitialised value of {what} {outcome}."
        else:
            summary = f"A value from outside {what} {outcome}."
        remarks = [(origin.place, f"{who} {origin.deed}")]
        if used_at and used_at != origin.place:
            remarks.append((used_at, f"that value {outcome}"))
        return Finding(origin.kind, summary, tuple(remarks), _FIXES[origin.kind], origin.variable, (who,))
