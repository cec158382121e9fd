"""Two invocations touch one cell, at least one of them to write, and nothing orders them.

Accesses are logged, and compared at the end or at a barrier that orders them all. It is enough to compare
each access with the nearest writes to its cell.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...storage import Array
from ..events import DEVICE, WORK_GROUP, Access, Barrier, Detection, Detector, Found, LaneGrid
from ..machine import OverBudget
from ..memory import SHARED, Memory
from ..values import unsigned
from .ordering import Event, Ordering

_MAX_LOGGED = 1 << 21  # scalars; comparing them takes about 150 bytes for each
_MAX_HANDOVERS = 2000
HARMLESS = "Several invocations store the same value in {}, which is a harmless race."
ACROSS_GROUPS = "No barrier orders two work groups. Give each its own elements, or use an atomic operation."
IN_ONE_STEP = "Give each invocation its own element, let only one write, or use an atomic operation."
_IN_SHARED_MEMORY = (
    "Put barrier(), or in WGSL workgroupBarrier(), between the two. A memory barrier alone waits for nobody."
)
_IN_A_BUFFER = (
    "Put memoryBarrier() and barrier(), or in WGSL storageBarrier(), between the two, "
    "or use an atomic operation."
)


class _Rows(NamedTuple):
    """One for each cell that an invocation touched."""

    cell: Array
    lane: Array
    event: Array  # its number in the log
    value: Array

    def chosen(self, rows: Array) -> _Rows:
        return _Rows(*(column[rows] for column in self))


class Races(Detector):
    def __init__(self, grid: LaneGrid) -> None:
        super().__init__(grid)
        self._ordering = Ordering(grid)
        self._logs: defaultdict[Memory, list[Event]] = defaultdict(list)
        self._logged: defaultdict[Memory, int] = defaultdict(int)

    def on_access(self, access: Access) -> None:
        if access.memory.is_output:
            self._logs[access.memory].append(self._ordering.record(access))
            self._logged[access.memory] += len(access.offsets) * len(access.mask)
            if self._logged[access.memory] > 4 * _MAX_LOGGED:
                raise OverBudget

    def on_barrier(self, barrier: Barrier) -> None:
        self._ordering.pass_barrier(barrier)
        if barrier.waits_for == WORK_GROUP and SHARED in barrier.spaces and barrier.mask.all():
            for memory in [each for each in self._logs if each.space == SHARED]:
                self._compare(memory)

    def finish(self) -> None:
        for memory in list(self._logs):
            self._compare(memory)

    def _compare(self, memory: Memory) -> None:
        log = self._logs.pop(memory)
        del self._logged[memory]
        writes = np.array([each.access.stored is not None for each in log])
        if not writes.any() or (rows := _contended(memory, log, writes)) is None:
            return
        scopes = np.array([each.access.scope or "" for each in log])[rows.event]
        is_write, is_atomic = writes[rows.event], scopes != ""
        first, second = np.concatenate(
            [*_pairs(rows.cell, is_write & ~is_atomic), *_pairs(rows.cell, is_write & is_atomic)], 1
        )
        is_in_group = self.grid.group[rows.lane[first]] == self.grid.group[rows.lane[second]]
        is_wide = (scopes[first] == DEVICE) & (scopes[second] == DEVICE)
        is_safe = (is_atomic[first] & is_atomic[second] & (is_in_group | is_wide)) | self._are_ordered(
            log, rows, first, second
        )
        first, second = first[~is_safe], second[~is_safe]
        is_harmless = _are_harmless(rows, is_write & ~is_atomic, is_atomic, first, second, self.grid.size)
        order = np.lexsort((rows.lane[second], rows.event[second], is_harmless))
        for count, pair in enumerate(order[: np.count_nonzero(~is_harmless) + 1]):
            ends = [(log[rows.event[row]], int(rows.lane[row])) for row in (first[pair], second[pair])]
            if count > _MAX_HANDOVERS:
                raise OverBudget
            if not self._ordering.hands_over(*ends[0], *ends[1]):
                finding = self._finding(ends, int(rows.cell[first[pair]]), bool(is_harmless[pair]))
                if not is_harmless[pair]:
                    raise Found(finding)
                self.warnings.setdefault((memory.name, ends[1][0].access.place), finding)

    def _are_ordered(self, log: list[Event], rows: _Rows, first: Array, second: Array) -> Array:
        grid, space = self.grid, log[0].access.memory.space
        earlier, later, events = rows.lane[first], rows.lane[second], rows.event[second]
        in_group, in_subgroup = np.zeros((2, len(second)), np.int32)
        order = np.argsort(events, kind="stable")
        for pairs in np.split(order, np.flatnonzero(np.diff(events[order])) + 1) if len(order) else ():
            clocks = self._ordering.clocks_at(log[events[pairs[0]]], space)
            in_group[pairs], in_subgroup[pairs] = (
                clocks.in_group[later[pairs]],
                clocks.in_subgroup[later[pairs]],
            )
        time = np.array([each.time for each in log])[rows.event[first]]
        return np.asarray(
            (earlier == later)
            | ((grid.group[earlier] == grid.group[later]) & (time < in_group))
            | ((grid.subgroup(earlier) == grid.subgroup(later)) & (time < in_subgroup))
        )

    def _finding(self, ends: list[tuple[Event, int]], cell: int, is_harmless: bool) -> Detection:
        grid, (first, giver), (second, taker) = self.grid, *ends
        memory = first.access.memory
        within = memory.size // grid.group_count if memory.space == SHARED else memory.size
        element = cell * memory.cell % within // max(first.access.itemsize, memory.cell)
        where = f"word {element} of `{memory.name}`"
        who = grid.name(giver), grid.name(taker)
        remarks = (
            (first.access.place, f"{who[0]} {_deed(first.access)} {where}"),
            (second.access.place, f"{who[1]} {_deed(second.access)} it, with nothing to order the two"),
        )
        if is_harmless:
            summary = HARMLESS.format(f"`{memory.name}`")
            return Detection("race", summary, remarks, "Let one of them store it.", memory.name, who)
        if first.access.is_implied or second.access.is_implied:
            fix = "Give each invocation a whole vector, or declare an array of scalars."
        elif grid.group[giver] != grid.group[taker]:
            fix = ACROSS_GROUPS
        elif first.time == second.time:
            fix = IN_ONE_STEP
        else:
            fix = _IN_SHARED_MEMORY if memory.space == SHARED else _IN_A_BUFFER
        return Detection("race", f"Two invocations race on `{memory.name}`.", remarks, fix, memory.name, who)


def _deed(access: Access) -> str:
    if access.is_implied:
        return "stores another component of its vector, and in WGSL may rewrite"
    deed = "reads" if access.stored is None else "writes"
    return f"atomically {deed}" if access.scope else deed


def _contended(memory: Memory, log: list[Event], writes: Array) -> _Rows | None:
    """The accesses to cells that one invocation writes and another touches, by cell and then by time."""
    parts = []
    for event in log:
        access = event.access
        cells = memory.cells(access.flat(access.offsets), access.itemsize)
        parts.append((cells.ravel(), access.lanes if len(cells) == 1 else np.tile(access.lanes, len(cells))))
    cell, lane = map(np.concatenate, zip(*parts, strict=True))
    event_of = np.arange(len(log)).repeat([len(each[0]) for each in parts])
    writer, is_write = np.full(len(memory.bytes) // memory.cell, -1, np.int32), writes[event_of]
    writer[cell[is_write]] = lane[is_write]
    if not (is_foreign := (writer[cell] != lane) & (writer[cell] >= 0)).any():
        return None
    if len(cell) > _MAX_LOGGED:
        raise OverBudget
    values = [
        np.zeros(len(cells), np.uint64)
        if (stored := event.access.stored) is None
        else np.resize(unsigned(event.access.flat(stored)).astype(np.uint64), len(cells))
        for event, (cells, _) in zip(log, parts, strict=True)
    ]
    rows = _Rows(cell, lane, event_of, np.concatenate(values)).chosen(np.isin(cell, cell[is_foreign]))
    return rows.chosen(np.argsort(rows.cell, kind="stable"))


def _pairs(cell: Array, is_partner: Array) -> Iterator[Array]:
    """Each row with the partner before it and after it, and with the first and last of its cell."""
    rows, partners = np.arange(len(cell)), np.flatnonzero(is_partner)
    if not len(partners):
        return
    choices = (
        np.searchsorted(partners, rows) - 1,
        np.searchsorted(partners, rows, "right"),
        np.searchsorted(cell[partners], cell),
        np.searchsorted(cell[partners], cell, "right") - 1,
    )
    for choice in choices:
        other = partners.take(choice, mode="clip")
        yield np.sort([rows, other], axis=0)[:, (cell[other] == cell) & (other != rows)]


def _are_harmless(
    rows: _Rows, is_store: Array, is_atomic: Array, first: Array, second: Array, lanes: int
) -> Array:
    """Stores of one value are. So is a read of it by an invocation that has stored it too."""
    is_same = is_store[first] & is_store[second] & (rows.value[first] == rows.value[second])
    stores = np.flatnonzero(is_store)
    differs = (np.diff(rows.value[stores]) != 0) & (np.diff(rows.cell[stores]) == 0)
    is_settled = ~np.isin(rows.cell, [*rows.cell[stores[1:][differs]], *rows.cell[is_atomic]])
    _, earliest, owner = np.unique(rows.cell * lanes + rows.lane, return_index=True, return_inverse=True)
    has_stored = is_settled & is_store[earliest[owner]]
    return np.asarray(is_same | (has_stored[first] & has_stored[second]))
