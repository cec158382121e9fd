"""A barrier that only part of a work group reaches."""

from __future__ import annotations

from ..events import WORK_GROUP, Barrier, Detection, Detector, Found

FIX = "Move the barrier out of the branch or the loop, and do not return before it."


class DivergentBarriers(Detector):
    def on_barrier(self, barrier: Barrier) -> None:
        if barrier.waits_for != WORK_GROUP or barrier.mask.all():
            return
        grid, by_group = self.grid, barrier.mask.reshape(self.grid.group_count, -1)
        if (is_split := by_group.any(1) & ~by_group.all(1)).any():
            group = int(is_split.argmax())
            start, arrived = group * grid.group_size, by_group[group]
            present, absent = (
                grid.name(start + int(arrived.argmax())),
                grid.name(start + int(arrived.argmin())),
            )
            raise Found(
                Detection(
                    "barrier_divergence",
                    f"Only {arrived.sum()} of a work group's {grid.group_size} invocations reach a barrier.",
                    ((barrier.place, f"{present} waits here, and {absent} does not"),),
                    FIX,
                    invocations=(present, absent),
                )
            )
