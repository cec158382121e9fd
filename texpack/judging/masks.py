"""Whole-texture masks, and ways to visit and search large arrays in parts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from .._support.vocabulary import DATA, PADDING
from ..layouts.planning import Plan
from ..reference.packing import encode
from ..storage import FLOAT32, Array, bits

CHUNK = 1 << 16  # Small enough for the cache, and for a hopeless pass to end early.


def slot_kinds(plan: Plan, is_known: Array | None = None) -> Array:
    """SPARE, PADDING or DATA for each slot. An element that is not known counts as spare."""
    if plan.layout.blocks:
        is_held = np.arange(plan.nbytes) < plan.stream_length
        return (is_held * np.uint8(DATA)).reshape(plan.texels_shape)
    marks: Array = (
        np.full(plan.shape, DATA, np.uint8) if is_known is None else is_known.view(np.uint8) * np.uint8(DATA)
    )
    if plan.layout.gaps_are_spare or plan.stream_length * len(plan.channels) == plan.size:
        return encode(marks, plan)
    # The reference leaves zero in the gaps, so mark by difference from PADDING and then add that back.
    marks ^= np.uint8(PADDING)
    kinds = encode(marks, plan)
    stream = kinds.reshape(-1, plan.lanes)[: plan.stream_length]
    for lanes in [slice(None)] if len(plan.channels) == plan.lanes else plan.channels:
        stream[:, lanes] ^= PADDING
    return kinds


def marginals(mask: Array) -> list[Array]:
    """For each axis, the indices at which anything is true."""
    found = []
    for size in mask.shape:
        rows = mask.reshape(size, -1)
        found.append(np.flatnonzero(rows.any(axis=1)))
        mask = np.asarray(rows.any(axis=0))
    return found


def first_true(mask: Array, count: int) -> list[int]:
    """The first flat positions that are true, without listing them all."""
    flat, found = mask.reshape(-1), [-1]
    while len(found) <= count and (rest := flat[found[-1] + 1 :]).size and rest[step := int(rest.argmax())]:
        found.append(found[-1] + 1 + step)
    return found[1:]


@lru_cache(maxsize=64)
def spread(count: int, most: int) -> Array:
    """All of range(count) if that is few, or else its start and a seeded random choice."""
    if count <= 2 * most:
        return np.arange(count)
    return np.union1d(np.arange(most // 8), np.random.default_rng(0).integers(0, count, most))


def some_of(mask: Array, most: int) -> Array:
    """About `most` of the flat positions that are true, from all over the mask."""
    flat = mask.reshape(-1)
    count = int(np.count_nonzero(flat))
    if count > max(CHUNK, 16 * most):
        positions = np.sort(np.random.default_rng(0).integers(0, flat.size, most * flat.size // count))
        return positions[flat[positions]]
    positions = np.flatnonzero(flat)
    return positions if count <= most else positions[spread(count, most)]


def some_where(is_chosen: Callable[..., Array], most: int, *arrays: Array) -> Array:
    """`some_of(is_chosen(*arrays))`, without a pass over everything where the chosen are common."""
    if arrays[0].size > CHUNK:
        positions = spread(arrays[0].size, 16 * most)
        positions = positions[is_chosen(*(array.reshape(-1)[positions] for array in arrays))]
        if positions.size >= most:
            return positions[spread(positions.size, most)]
    return some_of(by_chunks(is_chosen, *arrays), most)


def chunks(*arrays: Array) -> Iterator[list[Array]]:
    """Arrays of one size, flat and side by side."""
    flats = [array.reshape(-1) for array in arrays]
    for start in range(0, flats[0].size, CHUNK):
        yield [flat[start : start + CHUNK] for flat in flats]


def by_chunks(function: Callable[..., Array], *arrays: Array) -> Array:
    """`function(*arrays)` for one that works slot by slot, without its large temporaries."""
    if arrays[0].size <= CHUNK:
        return function(*arrays)
    result = np.empty(arrays[0].shape, function(*(array.flat[:1] for array in arrays)).dtype)
    for target, *parts in chunks(result, *arrays):
        target[:] = function(*parts)
    return result


MAX_HITS = 4
_CHUNK = 1 << 17  # small enough to stay in the cache while every value is looked for


class Finder:
    def __init__(self, tensor: Array) -> None:
        self._tensor = tensor
        self._flat = bits(tensor.reshape(-1))
        self._hits: dict[int, list[int]] = {}

    def find(self, values: Array) -> list[list[int]]:
        """For each value, the first few flat indices that have its bits."""
        keys = bits(values).tolist()
        missing: dict[int, list[int]] = {key: [] for key in keys if key not in self._hits}
        self._hits |= missing
        for start in range(0, self._flat.size if missing else 0, _CHUNK):
            chunk = self._flat[start : start + _CHUNK]
            low, high = int(chunk.min()), int(chunk.max())
            for key, hits in missing.items():
                if len(hits) < MAX_HITS and low <= key <= high:
                    hits += (start + np.flatnonzero(chunk == key)[: MAX_HITS - len(hits)]).tolist()
        return [self._hits[key] for key in keys]

    def find_nearest(self, values: Array) -> list[list[int]]:
        """The same for values with noise, in a tensor so small that the right one is among the nearest."""
        flat = self._tensor.reshape(-1)
        if flat.dtype.kind != "f" or flat.size > 8 * _CHUNK:
            return [[] for _ in values]
        flat, count = flat.astype(FLOAT32, copy=False), min(MAX_HITS, flat.size)
        return [np.argpartition(abs(flat - value), count - 1)[:count].tolist() for value in values]
