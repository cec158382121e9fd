"""A write outside an array. A read there only gives an undefined value."""

from __future__ import annotations

from ..events import Detector, Finding, Found
from ..origins import Origin

FIX = "Check the index against the length first, or correct how it is computed."


class StrayWrites(Detector):
    def on_stray_write(self, origin: Origin) -> None:
        who = self.grid.name(origin.lane)
        summary, remark = (
            f"The shader writes outside `{origin.variable}`.",
            (origin.place, f"{who} {origin.deed(origin.lane)}"),
        )
        raise Found(Finding(origin.kind, summary, (remark,), FIX, origin.variable, (who,)))
