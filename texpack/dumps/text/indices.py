"""Whether the numbers in labels count up. Only then is nothing lost when they are dropped."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from ...storage import Array
from .numerals import NotANumber, as_doubles, pattern
from .vocabulary import COORDINATES


@np.errstate(invalid="ignore")
def first_out_of_order(words: list[str], count: int, label: str) -> int | None:
    """Among `count` labels like this one, whose numbers are the words."""
    try:
        table = as_doubles(words)
    except NotANumber:  # A range such as `0..3` counts by its start.
        table = as_doubles([re.split(r"[^0-9]", word)[0] or "0" for word in words])
    table = table.reshape(count, -1)
    steps = np.diff(table, axis=0)
    is_time = (table % 1 != 0).any(axis=0) & (steps >= 0).all(axis=0)
    table, steps = table[:, ~is_time], steps[:, ~is_time]
    if not steps.any() or any(counts_up(table[:, order]) for order in _orders(label, table.shape[1])):
        return None
    return 1 + int((steps != steps[0]).any(axis=1).argmax())


def _orders(label: str, count: int) -> Iterable[list[int]]:
    """Which index may change fastest. In `(x, y)` the first may. In subscripts that would be a transpose."""
    names = [name.lower() for name in pattern(r"([a-z]+)\W*I").findall(label)]
    places = list(range(count))
    if len(names) == count and {"x", "y"} <= set(names) <= set(COORDINATES):
        return [sorted(places, key=lambda place: COORDINATES.index(names[place]))]
    return [places] if "[" in label else [places, places[::-1]]


def counts_up(indices: Array) -> bool:
    """Whether the rows go through a grid in even steps, with the last column changing fastest."""
    axes = [np.unique(column, return_inverse=True) for column in indices.T]
    if any(len(np.unique(np.diff(values))) > 1 for values, _ in axes):
        return False
    place, in_order = np.zeros(len(indices)), np.arange(len(indices))
    for values, ranks in axes:
        if np.array_equal(ranks, in_order):  # One index counts the rows, and the others only repeat it.
            return True
        place = place * len(values) + ranks
    return np.array_equal(place, in_order)
