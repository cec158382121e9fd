"""Finds a shift or a stride of any size, by trying all at once on a few telling values.

No value need be distinct or exact: a run of zeros and ones serves as well.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..judging.masks import spread
from ..storage import FLOAT32, Array
from .noise import Gauge

_EDGES = 48
_WINDOWS = [64 << 2 * step for step in range(8)]
_CHUNK = 1 << 17
_BATCH = 16
_MAX_SURVIVORS = 1024  # of one chunk
_MAX_FRUITFUL_CHUNKS = 4  # Periodic data has survivors everywhere.
_RESULTS = 3


class _Probes(NamedTuple):
    """Under an option `n` of at least `least`, each value lies at `base + step * n`."""

    values: Array
    bases: Array
    steps: Array
    least: Array


def shifts(got: Array, wanted: Array, is_data: Array | None, direction: int, gauge: Gauge) -> list[int]:
    """The arrays are flat. A later shift keeps the start of the data, and an earlier one its end."""
    places = _edges(wanted[::direction], None if is_data is None else is_data[::direction], gauge)
    places = places if direction == 1 else wanted.size - 1 - places
    probes = _Probes(wanted[places], places, np.full_like(places, direction), np.zeros_like(places))
    return [direction * by for by in _sift(got, probes, wanted.size, gauge)]


def strides(
    got: Array, wanted: Array, is_data: Array | None, row: int, gauge: Gauge
) -> list[tuple[int, bool]]:
    """Possible strides, each with whether the writer or the reader used it."""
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
        found += [(stride, on_write) for stride in _sift(spaced, probes, stop, gauge, skipped=row)]
    return found


def _edges(values: Array, is_data: Array | None, gauge: Gauge) -> Array:
    """Positions on both sides of the largest steps near the start, the largest first."""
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


def _sift(haystack: Array, probes: _Probes, stop: int, gauge: Gauge, skipped: int = 0) -> list[int]:
    """The options from 1 up to `stop` that fit best."""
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
    """While most options are left, a pass over a slice is quicker than picking them out."""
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
    """The options that no probe refutes, and their costs, best first."""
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
