"""Which accesses happen before which, by Vulkan's memory model: through barriers, or through atomics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...storage import Array
from ..events import DEVICE, SUBGROUP, WORK_GROUP, Access, Barrier, LaneGrid


class Clocks(NamedTuple):
    """For one kind of memory and each invocation, the time up to which accesses are ordered."""

    fenced: Array  # by its own last memory barrier
    widely_fenced: Array  # likewise, with the whole device as the scope
    in_group: Array  # before what it does now, for all in its work group
    in_subgroup: Array


class Event(NamedTuple):
    access: Access
    time: int
    clocks: Mapping[str, Clocks]  # as they were then, by space


class Ordering:
    def __init__(self, grid: LaneGrid) -> None:
        self._grid, self._time = grid, 0
        self._never = Clocks(*[np.zeros(grid.size, np.int32)] * 4)
        self._clocks: dict[str, Clocks] = {}
        self._atomics: list[Event] = []

    def record(self, access: Access) -> Event:
        self._time += 1
        event = Event(access, self._time, self._clocks)
        if access.scope:
            self._atomics.append(event)
        return event

    def clocks_at(self, event: Event, space: str) -> Clocks:
        return event.clocks.get(space, self._never)

    def pass_barrier(self, barrier: Barrier) -> None:
        """Waiting orders memory only up to the last memory barrier, which may be this one."""
        self._time += 1
        grid, mask, self._clocks = self._grid, barrier.mask, dict(self._clocks)
        for space in barrier.spaces | self._clocks.keys():
            clocks = self._clocks.get(space, self._never)
            if space in barrier.spaces:
                clocks = clocks._replace(fenced=np.where(mask, np.int32(self._time), clocks.fenced))
            if space in barrier.spaces and barrier.scope == DEVICE:
                clocks = clocks._replace(widely_fenced=np.where(mask, clocks.fenced, clocks.widely_fenced))
            if barrier.waits_for == WORK_GROUP:
                latest = clocks.fenced.reshape(grid.group_count, -1).max(1).repeat(grid.group_size)
                clocks = clocks._replace(in_group=np.where(mask, latest, clocks.in_group))
            elif barrier.waits_for == SUBGROUP:
                is_first = grid.local % grid.subgroup_size == 0
                latest = np.maximum.reduceat(clocks.fenced, np.flatnonzero(is_first))[is_first.cumsum() - 1]
                clocks = clocks._replace(in_subgroup=np.where(mask, latest, clocks.in_subgroup))
            self._clocks[space] = clocks

    def hands_over(self, first: Event, giver: int, second: Event, taker: int) -> bool:
        """Whether an atomic write released the first access, and a later one acquired it for the second."""
        space, group = first.access.memory.space, self._grid.group
        fence = "fenced" if group[giver] == group[taker] else "widely_fenced"

        def follows(earlier: Event, lanes: Array | int, later: Event, others: Array | int) -> Array:
            """By program order or a barrier, with a memory barrier on the way."""
            waited = max(int(each.in_group[others].max()) for each in (self._never, *later.clocks.values()))
            fenced = getattr(self.clocks_at(later, space), fence)
            is_ordered = (lanes == others) | ((group[lanes] == group[others]) & (earlier.time < waited))
            return np.asarray(is_ordered & (np.maximum(fenced[lanes], fenced[others]) > earlier.time))

        released: dict[tuple[int, int], tuple[int, int]] = {}  # for each place, the first release of it
        for event in (each for each in self._atomics if first.time < each.time < second.time):
            access = event.access
            lanes, offsets = access.lanes, access.flat(access.offsets)
            for row in (
                np.flatnonzero(follows(first, giver, event, lanes)) if access.stored is not None else ()
            ):
                released.setdefault((id(access.memory), offsets[row]), (event.time, lanes[row]))
            for row in np.flatnonzero(follows(event, lanes, second, taker)):
                if released.get((id(access.memory), offsets[row]), (second.time, 0)) < (
                    event.time,
                    lanes[row],
                ):
                    return True
        return False
