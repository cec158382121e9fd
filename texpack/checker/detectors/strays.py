"""A write outside an array. A read there only gives an undefined value."""

from __future__ import annotations

from ..events import Detection, Detector, Found
from ..origins import UndefinedOrigin

FIX = "Check the index against the length first, or correct how it is computed."


class StrayWrites(Detector):
    def on_stray_write(self, origin: UndefinedOrigin) -> None:
        who = self.grid.name(origin.lane)
        summary, remark = (
            f"The shader writes outside `{origin.variable}`.",
            (origin.place, f"{who} {origin.deed(origin.lane)}"),
        )
        raise Found(Detection(origin.kind, summary, (remark,), FIX, origin.variable, (who,)))
