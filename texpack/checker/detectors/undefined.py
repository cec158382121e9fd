"""An undefined value is a fault once it reaches a branch, an address or a result, as in Memcheck."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...languages.places import Place
from ...storage import Array
from ..events import Detection, Detector, Found, LaneGrid
from ..memory import Memory
from ..origins import Origins, UndefinedOrigin
from ..values import UNSET, LaneValue
from . import strays

FIXES = {"uninitialised": "Give it a value first, on every path.", "reads_outside": strays.FIX}


class UndefinedValues(Detector):
    def __init__(self, grid: LaneGrid, origins: Origins, results: Mapping[Memory, Array]) -> None:
        """`results` marks the bytes of each output that are judged."""
        super().__init__(grid)
        self._origins, self._results = origins, results

    def on_use(self, value: LaneValue, mask: Array, place: Place, use: str) -> None:
        if number := int((value.origins() * mask).max()):
            raise Found(self._finding(self._origins[number], f"decides {use}", place))

    def finish(self) -> None:
        for memory, is_judged in self._results.items():
            if memory.origins is not None:
                origins = memory.origins[np.flatnonzero(is_judged[: memory.size]) // memory.cell]
                if len(reached := origins[(origins > 0) & (origins < UNSET)]):
                    raise Found(
                        replace(
                            self._finding(self._origins[reached[0]], "reaches the result"), is_in_result=True
                        )
                    )
        for origin in self._origins.first_on_each_line:
            if origin.is_suspect:
                self.warnings[origin.kind, origin.place] = self._finding(origin, "does no harm here")

    def _finding(self, origin: UndefinedOrigin, outcome: str, used_at: Place | None = None) -> Detection:
        who, what = self.grid.name(origin.lane), f"`{origin.variable}`"
        if origin.kind == "uninitialised":
            summary = f"An uninitialised value of {what} {outcome}."
        else:
            summary = f"A value from outside {what} {outcome}."
        remarks = [(origin.place, f"{who} {origin.deed(origin.lane)}")]
        if used_at and used_at != origin.place:
            remarks.append((used_at, f"that value {outcome}"))
        return Detection(origin.kind, summary, tuple(remarks), FIXES[origin.kind], origin.variable, (who,))
