"""Scenarios of a shift or a stride, in the texture or in the tensor.

Their sizes come from three places: the usual suspects; single values that turn up elsewhere, which works
among other faults; and the sieve, which works on any data, but must read the whole dump.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import prod

import numpy as np

from .._support.vocabulary import DATA
from ..layouts import steps
from ..layouts.planning import Plan
from ..layouts.shapes import ceil_div
from ..layouts.slots import classify, slots_of
from ..reference.packing import decode
from ..storage import Array
from . import remaps, sieve
from .clues import Clues
from .remaps import Lookup, Remap
from .scenarios import Scenario

_NEAR = (1, -1, 2, -2, 3, -3, 4, -4, 8, -8)
_ALIGNMENTS = (2, 4, 8, 16, 32, 64, 256)

_Flips = tuple[Remap | Lookup, ...]
_Pairs = list[tuple[int, int]]  # a place, and the place where its value belongs
_Strides = Iterable[tuple[int, bool]]  # each with whether the writer or the reader used it


def guessed(clues: Clues, earlier: _Flips = (), later: _Flips = ()) -> Iterator[Scenario]:
    """A move that comes between these flips."""
    plan, count, (slots, elements) = clues.plain.plan, clues.plain.slot_count, clues.strays
    places = _undo(later, slots, count)
    pairs = _zip(places, _undo(earlier, slots_of(plan, elements), count))
    # With lanes swapped as well, a clue is off by less than a texel.
    texel_pairs = [(slot - slot % plan.lanes, home - home % plan.lanes) for slot, home in pairs]
    row = clues.own_plan.width * plan.lanes
    strides = _strides(pairs + texel_pairs, row, plan.lanes, count) if _has_rows(clues) else []
    yield from _in_texture(clues, earlier, later, _shifts(pairs + texel_pairs, count, [row]), strides)
    if not earlier:
        kinds, places = classify(plan, places)
        pairs = _zip(places[kinds == DATA], elements[kinds == DATA])
        by_row = {row: _strides(pairs, row, 1, plan.size) for row in _rows(clues)}
        yield from _in_tensor(clues, later, _shifts(pairs, plan.size, list(plan.shape[-1:])), by_row)


def sifted(clues: Clues, earlier: _Flips = (), later: _Flips = ()) -> Iterator[Iterator[Scenario]]:
    """The same from the sieve, in a batch for each of its passes."""
    plan, gauge, tensor = clues.plain.plan, clues.gauge, clues.tensor.reshape(-1)
    got, row = clues.plain.got.reshape(-1), clues.own_plan.width * plan.lanes
    got = later[0].apply(got, got.size) if later else got
    wanted, kinds = (array.reshape(-1) for array in replace(clues.plain, after=earlier).predict(clues.tensor))
    is_data = kinds == DATA
    for direction in (1, -1):
        yield _in_texture(clues, earlier, later, sieve.shifts(got, wanted, is_data, direction, gauge), [])
    if _has_rows(clues):
        yield _in_texture(clues, earlier, later, [], sieve.strides(got, wanted, is_data, row, gauge))
    if not earlier:
        del wanted, kinds, is_data
        got = decode(got.reshape(plan.texels_shape), plan).reshape(-1)
        for direction in (1, -1):
            yield _in_tensor(clues, later, sieve.shifts(got, tensor, None, direction, gauge), {})
        yield _in_tensor(
            clues, later, [], {row: sieve.strides(got, tensor, None, row, gauge) for row in _rows(clues)}
        )


def shifted_too(clues: Clues, scenario: Scenario) -> Iterator[Scenario]:
    """A shift on top of another layout, or another order of the axes."""
    slots, elements = clues.strays
    if scenario.got.size != clues.plain.got.size or not slots.size:
        return
    if scenario.before:
        if (order := (scenario.before.cause or scenario.premises[-1]).details.get("order")) is None:
            return
        elements = steps.follow(steps.untransposed(clues.own_plan.shape, order), elements)[0]
    by, votes = Counter((slots - slots_of(scenario.plan, elements)).tolist()).most_common(1)[0]
    if votes >= 2 and 0 < abs(by) <= scenario.slot_count // 2:
        for shift in _both_shifts(scenario.slot_count, by, scenario.plan):
            yield replace(scenario, after=(shift,))


def padded_rows(clues: Clues) -> Iterator[Scenario]:
    """A dump that is too long may have a row pitch. The last row may lack its padding."""
    plan, size = clues.own_plan, clues.plain.got.size
    rows, row = plan.layers * plan.height, plan.width * plan.lanes
    for stride, rest in {divmod(size, rows), divmod(size - row, max(rows - 1, 1))}:
        if stride > row and rows > 1 and not rest:
            yield replace(clues.plain, after=(remaps.restrided(row, stride, True, plan, in_texture=True),))


def _in_texture(
    clues: Clues, earlier: _Flips, later: _Flips, shifts: list[int], strides: _Strides
) -> Iterator[Scenario]:
    plan, row = clues.plain.plan, clues.own_plan.width * clues.own_plan.lanes
    moves = [remaps.restrided(row, *stride, plan, in_texture=True) for stride in strides]
    moves += [shift for by in shifts for shift in _both_shifts(clues.plain.slot_count, by, plan)]
    return (replace(clues.plain, after=(*earlier, move, *later)) for move in moves)


def _in_tensor(
    clues: Clues, later: _Flips, shifts: list[int], by_row: dict[int, list[tuple[int, bool]]]
) -> Iterator[Scenario]:
    plan = clues.plain.plan
    moves = [
        remaps.restrided(row, *stride, plan, in_texture=False)
        for row, strides in by_row.items()
        for stride in strides
    ]
    moves += [shift for by in shifts for shift in _both_shifts(plan.size, by)]
    return (replace(clues.plain, before=move, after=later) for move in moves)


def _both_shifts(count: int, by: int, plan: Plan | None = None) -> list[Remap]:
    """The shift with and without wrapping. A shift that wraps is given as the shorter way round."""
    shortest = by if abs(by) <= count // 2 else by - count * (1 if by > 0 else -1)
    return [remaps.shifted(count, shortest, True, plan), remaps.shifted(count, by, False, plan)]


def _has_rows(clues: Clues) -> bool:
    """Whether the dump has several rows of texels, between which a stride could be wrong."""
    plan = clues.plain.plan
    return not plan.is_buffer and clues.own_plan.width * plan.lanes < clues.plain.slot_count


def _rows(clues: Clues) -> list[int]:
    shape = clues.own_plan.shape
    rows = dict.fromkeys(prod(shape[axis:]) for axis in range(len(shape) - 1, 0, -1))
    return [row for row in rows if row != prod(shape)]


def _undo(flips: _Flips, slots: Array, count: int) -> Array:
    """A flip is its own inverse."""
    return flips[0].sources(slots, count)[0] if flips else slots


def _zip(places: Array, homes: Array) -> _Pairs:
    return list(zip(np.asarray(places).tolist(), np.asarray(homes).tolist(), strict=True))


def _shifts(pairs: _Pairs, count: int, rows: list[int]) -> list[int]:
    votes = Counter((place - home + count // 2) % count - count // 2 for place, home in pairs)
    options = [*(by for by, _ in votes.most_common(4)), *_NEAR, *rows, *(-row for row in rows)]
    return sorted({by for by in options if 0 < abs(by) <= count // 2}, key=lambda by: (abs(by), -by))


def _strides(pairs: _Pairs, row: int, unit: int, count: int) -> list[tuple[int, bool]]:
    found: Counter[tuple[int, bool]] = Counter()
    for place, home in pairs:
        for on_write, (spread, compact) in ((True, (place, home)), (False, (home, place))):
            number, column = divmod(compact, row)
            if number and (spread - column) % number == 0:
                found[(spread - column) // number, on_write] += 1
    usual = [row + unit, row - unit, *(ceil_div(row, size * unit) * size * unit for size in _ALIGNMENTS)]
    options = [option for option, _ in found.most_common(4)]
    options += [(stride, on_write) for stride in usual for on_write in (True, False)]
    return [option for option in dict.fromkeys(options) if 0 < option[0] < count and option[0] != row]
