"""Faults within a texel: lanes that are permuted, or that hold another lane's value."""

from __future__ import annotations

from functools import cache
from itertools import permutations

import numpy as np

from .._support.vocabulary import DATA, LANE_LETTERS, PADDING
from ..storage import Array
from .causes import Cause

LaneMap = tuple[int, ...]  # which predicted lane each lane of the dump holds


def better_maps(closeness: Array, kinds: Array) -> list[LaneMap]:
    """The best permutation, and the best map with copies, where they beat leaving the lanes alone.

    `closeness` is (texels, lanes of the dump, predicted lanes), from 0 to 1.
    """
    data, padding = ((closeness * (kinds == kind)[:, None]).sum(axis=0) for kind in (DATA, PADDING))
    lanes, options = np.arange(len(data)), _permutations(len(data))
    hits, zeros = (table[lanes, options].sum(axis=1) for table in (data, padding))
    best = int(np.argmax(hits + zeros / (zeros.max() + 1) / 1000))
    maps = [tuple(options[best].tolist())] if hits[best] > hits[0] else []

    # A copy is judged where it spoils data, and there a source that is padding counts too.
    scores = (closeness * (kinds == DATA)[:, :, None]).sum(axis=0) * (kinds == DATA).any(axis=0)
    sources = np.where(scores.max(axis=1) > scores[lanes, lanes], scores.argmax(axis=1), lanes)
    return [*maps, tuple(sources.tolist())] if has_copies(tuple(sources.tolist())) else maps


def correlated(got: Array, wanted: Array, is_data: Array) -> list[LaneMap]:
    """The permutation under which each lane correlates with its source, even if values were scaled."""
    is_usable = is_data.all(axis=1) & np.isfinite(got).all(axis=1) & np.isfinite(wanted).all(axis=1)
    if np.count_nonzero(is_usable) < 8:
        return []
    ours, theirs = (
        array[is_usable] - array[is_usable].mean(axis=0, dtype=np.float64) for array in (got, wanted)
    )
    squares = (ours.T @ theirs) ** 2 / np.outer((ours**2).sum(axis=0), (theirs**2).sum(axis=0))
    lanes = tuple(squares.argmax(axis=1).tolist())
    is_clear = (squares.max(axis=1) > 0.99).all() and not has_copies(lanes) and lanes != tuple(sorted(lanes))
    return [lanes] if is_clear else []


def has_copies(lanes: LaneMap) -> bool:
    return len(set(lanes)) < len(lanes)


@cache
def _permutations(lanes: int) -> Array:
    """Every order of the lanes, sorted by how many lanes it moves."""
    return np.array(
        sorted(permutations(range(lanes)), key=lambda order: sum(map(int.__ne__, order, range(lanes))))
    )


def mapped(texels: Array, lanes: LaneMap) -> Array:
    result = np.empty_like(texels)
    for start in range(0, len(texels), 1 << 14):  # Each lane is a pass, so stay within the cache.
        rows = slice(start, start + (1 << 14))
        for lane, source in enumerate(lanes):
            result[rows, lane] = texels[rows, source]
    return result


def cause_of(lanes: LaneMap, is_buffer: bool) -> Cause:
    order, right = "".join(LANE_LETTERS[lane] for lane in lanes), LANE_LETTERS[: len(lanes)]
    moved = [(own, held) for own, held in zip(right, order, strict=True) if own != held]
    sentence = _sentence_for_buffer(lanes) if is_buffer else _sentence_for_texture(lanes, order, moved)
    if has_copies(lanes):
        return Cause("lane_copied", sentence, {"order": order, "lane": moved[0][0], "source": moved[0][1]})
    return Cause("lanes_swapped", sentence, {"order": order})


def _sentence_for_texture(lanes: LaneMap, order: str, moved: list[tuple[str, str]]) -> str:
    if has_copies(lanes):
        what = ", and ".join(f"lane {own} holds lane {held}'s value" for own, held in moved)
    elif len(moved) == 2:
        what = f"lanes {moved[0][0]} and {moved[1][0]} are swapped"
    else:
        what = "the lanes are permuted"
    return f"{what[0].upper()}{what[1:]}: texels hold {order}, expected {LANE_LETTERS[: len(lanes)]}."


def _sentence_for_buffer(lanes: LaneMap) -> str:
    moved = [(own, held) for own, held in enumerate(lanes) if own != held]
    if has_copies(lanes):
        what = ", and ".join(f"element {own} holds element {held}'s value" for own, held in moved)
    elif len(moved) == 2:
        what = f"elements {moved[0][0]} and {moved[1][0]} are swapped"
    else:
        what = f"the elements come in the order {', '.join(map(str, lanes))}"
    return f"In each group of {len(lanes)} in the buffer, {what}."
