"""Proposes scenarios in which the memory or the tensor was shifted, or has a wrong stride.

`guessed` tries common mistakes, and the distances at which a few wrong values occur in the tensor. That also
works beside other faults. `scanned` tries every size at once on a few values next to edges in the data. It
needs no distinct or exact values, but reads the whole dump.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from .._support.vocabulary import DATA
from ..judging.masks import spread
from ..layouts import steps
from ..layouts.planning import Plan
from ..layouts.shapes import ceil_div
from ..layouts.slots import classify, slots_of
from ..reference.packing import decode
from ..storage import FLOAT32, Array
from . import remaps
from .noise import Gauge
from .readings import DumpReading
from .remaps import Lookup, Remap
from .scenarios import Scenario

_NEAR = (1, -1, 2, -2, 3, -3, 4, -4, 8, -8)
_ALIGNMENTS = (2, 4, 8, 16, 32, 64, 256)

_Flips = tuple[Remap | Lookup, ...]
_Pairs = list[tuple[int, int]]  # a place, and the place where its value belongs
_Strides = Iterable[tuple[int, bool]]  # each with whether the writer or the reader used it
_EDGES = 48
_WINDOWS = [64 << 2 * step for step in range(8)]
_CHUNK = 1 << 17
_BATCH = 16
_MAX_SURVIVORS = 1024  # of one chunk
_MAX_FRUITFUL_CHUNKS = 4  # Periodic data has survivors everywhere.
_RESULTS = 3


def guessed(reading: DumpReading, earlier: _Flips = (), later: _Flips = ()) -> Iterator[Scenario]:
    """Likely shifts and strides, applied after the `earlier` flips and before the `later` ones."""
    plan, count, (slots, elements) = reading.plain.plan, reading.plain.slot_count, reading.strays
    places = _undo(later, slots, count)
    pairs = _zip(places, _undo(earlier, slots_of(plan, elements), count))
    # With lanes swapped as well, a stray value is off by less than a texel.
    texel_pairs = [(slot - slot % plan.lanes, home - home % plan.lanes) for slot, home in pairs]
    row = reading.own_plan.width * plan.lanes
    strides = _guess_strides(pairs + texel_pairs, row, plan.lanes, count) if _has_rows(reading) else []
    yield from _in_texture(reading, earlier, later, _guess_shifts(pairs + texel_pairs, count, [row]), strides)
    if not earlier:
        kinds, places = classify(plan, places)
        pairs = _zip(places[kinds == DATA], elements[kinds == DATA])
        by_row = {row: _guess_strides(pairs, row, 1, plan.size) for row in _rows(reading)}
        yield from _in_tensor(reading, later, _guess_shifts(pairs, plan.size, list(plan.shape[-1:])), by_row)


def scanned(reading: DumpReading, earlier: _Flips = (), later: _Flips = ()) -> Iterator[Iterator[Scenario]]:
    """Like `guessed`, but from a scan of every size. It yields one batch for each pass over the dump."""
    plan, gauge, tensor = reading.plain.plan, reading.gauge, reading.tensor.reshape(-1)
    got, row = reading.plain.got.reshape(-1), reading.own_plan.width * plan.lanes
    got = later[0].apply(got, got.size) if later else got
    wanted, kinds = (
        array.reshape(-1) for array in replace(reading.plain, after=earlier).predict(reading.tensor)
    )
    is_data = kinds == DATA
    for direction in (1, -1):
        yield _in_texture(reading, earlier, later, _scan_shifts(got, wanted, is_data, direction, gauge), [])
    if _has_rows(reading):
        yield _in_texture(reading, earlier, later, [], _scan_strides(got, wanted, is_data, row, gauge))
    if not earlier:
        del wanted, kinds, is_data
        got = decode(got.reshape(plan.texels_shape), plan).reshape(-1)
        for direction in (1, -1):
            yield _in_tensor(reading, later, _scan_shifts(got, tensor, None, direction, gauge), {})
        yield _in_tensor(
            reading, later, [], {row: _scan_strides(got, tensor, None, row, gauge) for row in _rows(reading)}
        )


def shifted_too(reading: DumpReading, scenario: Scenario) -> Iterator[Scenario]:
    """Add a shift to a scenario that already has another layout or axis order."""
    slots, elements = reading.strays
    if scenario.got.size != reading.plain.got.size or not slots.size:
        return
    if scenario.before:
        if (order := (scenario.before.cause or scenario.premises[-1]).details.get("order")) is None:
            return
        elements = steps.follow(steps.untransposed(reading.own_plan.shape, order), elements)[0]
    by, votes = Counter((slots - slots_of(scenario.plan, elements)).tolist()).most_common(1)[0]
    if votes >= 2 and 0 < abs(by) <= scenario.slot_count // 2:
        for shift in _both_shifts(scenario.slot_count, by, scenario.plan):
            yield replace(scenario, after=(shift,))


def padded_rows(reading: DumpReading) -> Iterator[Scenario]:
    """A dump that is too long may have a row pitch. The last row may lack its padding."""
    plan, size = reading.own_plan, reading.plain.got.size
    rows, row = plan.layers * plan.height, plan.width * plan.lanes
    for stride, rest in {divmod(size, rows), divmod(size - row, max(rows - 1, 1))}:
        if stride > row and rows > 1 and not rest:
            yield replace(reading.plain, after=(remaps.restrided(row, stride, True, plan, in_texture=True),))


def _in_texture(
    reading: DumpReading, earlier: _Flips, later: _Flips, shifts: list[int], strides: _Strides
) -> Iterator[Scenario]:
    plan, row = reading.plain.plan, reading.own_plan.width * reading.own_plan.lanes
    moves = [remaps.restrided(row, *stride, plan, in_texture=True) for stride in strides]
    moves += [shift for by in shifts for shift in _both_shifts(reading.plain.slot_count, by, plan)]
    return (replace(reading.plain, after=(*earlier, move, *later)) for move in moves)


def _in_tensor(
    reading: DumpReading, later: _Flips, shifts: list[int], by_row: dict[int, list[tuple[int, bool]]]
) -> Iterator[Scenario]:
    plan = reading.plain.plan
    moves = [
        remaps.restrided(row, *stride, plan, in_texture=False)
        for row, strides in by_row.items()
        for stride in strides
    ]
    moves += [shift for by in shifts for shift in _both_shifts(plan.size, by)]
    return (replace(reading.plain, before=move, after=later) for move in moves)


def _both_shifts(count: int, by: int, plan: Plan | None = None) -> list[Remap]:
    """The shift with and without wrapping. A shift that wraps is given as the shorter way round."""
    shortest = by if abs(by) <= count // 2 else by - count * (1 if by > 0 else -1)
    return [remaps.shifted(count, shortest, True, plan), remaps.shifted(count, by, False, plan)]


def _has_rows(reading: DumpReading) -> bool:
    """Whether the dump has several rows of texels, between which a stride could be wrong."""
    plan = reading.plain.plan
    return not plan.is_buffer and reading.own_plan.width * plan.lanes < reading.plain.slot_count


def _rows(reading: DumpReading) -> list[int]:
    shape = reading.own_plan.shape
    rows = dict.fromkeys(prod(shape[axis:]) for axis in range(len(shape) - 1, 0, -1))
    return [row for row in rows if row != prod(shape)]


def _undo(flips: _Flips, slots: Array, count: int) -> Array:
    """Map slots back through a flip, which is its own inverse."""
    return flips[0].sources(slots, count)[0] if flips else slots


def _zip(places: Array, homes: Array) -> _Pairs:
    return list(zip(np.asarray(places).tolist(), np.asarray(homes).tolist(), strict=True))


def _guess_shifts(pairs: _Pairs, count: int, rows: list[int]) -> list[int]:
    votes = Counter((place - home + count // 2) % count - count // 2 for place, home in pairs)
    options = [*(by for by, _ in votes.most_common(4)), *_NEAR, *rows, *(-row for row in rows)]
    return sorted({by for by in options if 0 < abs(by) <= count // 2}, key=lambda by: (abs(by), -by))


def _guess_strides(pairs: _Pairs, row: int, unit: int, count: int) -> list[tuple[int, bool]]:
    found: Counter[tuple[int, bool]] = Counter()
    for place, home in pairs:
        for on_write, (spaced, compact) in ((True, (place, home)), (False, (home, place))):
            number, column = divmod(compact, row)
            if number and (spaced - column) % number == 0:
                found[(spaced - column) // number, on_write] += 1
    usual = [row + unit, row - unit, *(ceil_div(row, size * unit) * size * unit for size in _ALIGNMENTS)]
    options = [option for option, _ in found.most_common(4)]
    options += [(stride, on_write) for stride in usual for on_write in (True, False)]
    return [option for option in dict.fromkeys(options) if 0 < option[0] < count and option[0] != row]


class _Probes(NamedTuple):
    """Values to look for. A shift or stride `n` of at least `least` puts each at `base + step * n`."""

    values: Array
    bases: Array
    steps: Array
    least: Array


def _scan_shifts(got: Array, wanted: Array, is_data: Array | None, direction: int, gauge: Gauge) -> list[int]:
    """The shifts that fit flat arrays best. It probes the end of the data that such a shift keeps."""
    places = _edges(wanted[::direction], None if is_data is None else is_data[::direction], gauge)
    places = places if direction == 1 else wanted.size - 1 - places
    probes = _Probes(wanted[places], places, np.full_like(places, direction), np.zeros_like(places))
    return [direction * by for by in _best_options(got, probes, wanted.size, gauge)]


def _scan_strides(
    got: Array, wanted: Array, is_data: Array | None, row: int, gauge: Gauge
) -> list[tuple[int, bool]]:
    """The strides that fit best, each with a flag: True if the writer used it, False for the reader."""
    first = slice(min(row, 1024))
    is_near = gauge.errors(got[first], wanted[first]) <= gauge.limit
    keeps_first_row = (is_near if is_data is None else is_near | ~is_data[first]).all()
    found = []
    for on_write, compact, spaced in ((True, wanted, got), (False, got, wanted)):
        places = row + _edges(
            compact[row:], is_data[row:] if on_write and is_data is not None else None, gauge
        )
        numbers, columns = np.divmod(places, row)
        # Rows that are written too close together overwrite each other's ends.
        probes = _Probes(compact[places], columns, numbers, columns + 1 if on_write else 0 * columns)
        stop = spaced.size if keeps_first_row else row
        found += [(stride, on_write) for stride in _best_options(spaced, probes, stop, gauge, skipped=row)]
    return found


def _edges(values: Array, is_data: Array | None, gauge: Gauge) -> Array:
    """Positions on both sides of the largest jumps in value near the start, the largest first."""
    for window in _WINDOWS:
        head = values[:window]
        places = np.arange(head.size) if is_data is None else np.flatnonzero(is_data[:window])
        head = head[places]
        steps = gauge.errors(head[1:], head[:-1])
        if window >= values.size or np.count_nonzero(steps > gauge.limit) >= _EDGES // 2:
            break
    changes = np.flatnonzero(steps > steps.max(initial=0) / 64)[: 16 * _EDGES]
    heights = np.nan_to_num(abs(head[changes + 1].astype(np.float64) - head[changes]))
    chosen = changes[np.argsort(-heights, kind="stable")[:_EDGES]]
    return np.array(list(dict.fromkeys(places[np.stack([chosen, chosen + 1], 1)].flat)), int)


def _best_options(haystack: Array, probes: _Probes, stop: int, gauge: Gauge, skipped: int = 0) -> list[int]:
    """The shifts or strides from 1 up to `stop` that fit the probes best."""
    crowd = haystack[spread(haystack.size, 1024)]
    shares = (gauge.errors(crowd, probes.values[:, None]) <= gauge.limit).mean(axis=1)
    # The rarest values first. Those about as rare keep their order, with both sides of each edge.
    order = np.argsort(np.ceil(np.log2(shares + 1e-9) / 4), kind="stable")
    probes = _Probes(*(column[order] for column in probes))
    scored: list[tuple[float, int]] = []
    fruitful = 0
    for start in range(1, stop if order.size else 0, _CHUNK):
        options = _first_survivors(haystack, probes, start, min(start + _CHUNK, stop), gauge)
        options, costs = _survivors(haystack, probes, options[options != skipped], gauge)
        scored += zip(costs[:_RESULTS].tolist(), options[:_RESULTS].tolist(), strict=True)
        fruitful += bool(options.size)
        if fruitful == _MAX_FRUITFUL_CHUNKS or (
            0 < options.size <= _RESULTS and costs[0] < gauge.limit * order.size / 8
        ):
            break
    return [option for _, option in sorted(scored)[:_RESULTS]]


def _first_survivors(haystack: Array, probes: _Probes, start: int, stop: int, gauge: Gauge) -> Array:
    """Rule out most options with the first probes. Comparing whole slices is faster than indexing."""
    is_left = np.ones(stop - start, bool)
    for value, base, step, least in zip(*(column[:_BATCH].tolist() for column in probes), strict=True):
        first = max(start, least)
        if first >= stop or not 0 <= base + step * first < haystack.size or not np.isfinite(value):
            continue
        seen = haystack[base + step * first :: step][: stop - first]
        forward = 1 if step > 0 else -1  # numpy compares several at once only in this direction.
        seen = seen[::forward].astype(np.promote_types(seen.dtype, FLOAT32), copy=False)
        room = 1.1 * gauge.limit * (abs(value) + gauge.scale)
        is_near = (seen >= value - room) & (seen <= value + room)
        is_left[first - start :][: seen.size] &= is_near[::forward]
        if np.count_nonzero(is_left) <= _MAX_SURVIVORS:
            break
    return start + np.flatnonzero(is_left)


def _survivors(haystack: Array, probes: _Probes, options: Array, gauge: Gauge) -> tuple[Array, Array]:
    """The options that fit every probe, with their costs, best first."""
    costs = np.zeros(options.size)
    for first in range(0, probes.values.size, _BATCH):
        if not options.size:
            break
        values, bases, steps, least = (column[first : first + _BATCH] for column in probes)
        places = bases + steps * options[:, None]
        is_seen = (places >= 0) & (places < haystack.size) & (options[:, None] >= least)
        errors = gauge.errors(haystack[places * is_seen], values) * is_seen
        # A probe that is out of sight refutes nothing, but is worth less than one that fits.
        costs += (errors + ~is_seen * max(gauge.limit / 2, 1e-9)).sum(axis=1)
        left = np.flatnonzero((errors <= gauge.limit).all(axis=1))
        left = left[np.argsort(costs[left], kind="stable")[:_MAX_SURVIVORS]]
        options, costs = options[left], costs[left]
    return options, costs
