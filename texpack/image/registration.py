"""Finds which part of a frame a tensor shows, by correlating one channel of each, from coarse to fine."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..storage import Array

_CELLS = 10  # along each side of the tensor, in the coarse search
_SIZE_STEP, _SMALLEST_SHARE, _MOST_DISTORTION = 1.1, 1 / 6, 2.2
_REFINEMENTS = ((16, 10), (40, 3), (128, 1))  # cells along a side, and how many guesses go in

Edges = tuple[float, float, float, float]  # left, top, right and bottom


class Guess(NamedTuple):
    likeness: float  # a correlation
    view: int
    edges: Edges


class _Sums:
    """A summed-area table, for the mean of any cell."""

    def __init__(self, plane: Array) -> None:
        self.height, self.width = plane.shape
        self._table = np.pad(plane.cumsum(axis=1, dtype=np.float64).cumsum(axis=0), [(1, 0), (1, 0)])

    def cells(self, edges: Edges, columns: int, rows: int) -> Array:
        (x, across), (y, down) = (
            np.divmod(np.linspace(start, stop, count + 1).clip(0, side - 1e-9), 1)
            for start, stop, count, side in (
                (*edges[::2], columns, self.width),
                (*edges[1::2], rows, self.height),
            )
        )
        places, flat = (y[:, None] * (self.width + 1) + x).astype(int), self._table.ravel()
        top, bottom = (
            flat[at] + (flat[at + 1] - flat[at]) * across for at in (places, places + self.width + 1)
        )
        return np.asarray(np.diff(np.diff(top + (bottom - top) * down[:, None], axis=0), axis=1))

    def whole(self, columns: int, rows: int) -> Array:
        return self.cells((0, 0, self.width, self.height), columns, rows)


def _unit(cells: Array) -> Array:
    centred = cells.ravel() - cells.mean()
    return np.asarray(centred / (np.linalg.norm(centred) or 1))


def find(frame: Array, views: Sequence[Array]) -> Guess:
    """The best guess at the part that is shown.

    `views` holds the tensor with each possible rotation undone.
    """
    sums, tensors = _Sums(frame), [_Sums(view) for view in views]
    guesses = _coarse(sums, tensors)
    for cells, count in _REFINEMENTS:
        guesses = [_refined(guess, sums, tensors[guess.view], cells) for guess in sorted(guesses)[-count:]]
    return guesses[0]


def _coarse(frame: _Sums, tensors: list[_Sums]) -> list[Guess]:
    """The best place for each size, in steps of half a cell."""
    templates = np.stack([_unit(each.whole(_CELLS, _CELLS)) for each in tensors], axis=1)
    shares = _SIZE_STEP ** -np.arange(np.log(1 / _SMALLEST_SHARE) / np.log(_SIZE_STEP))
    aspects, guesses = np.array([each.width / each.height for each in tensors]), []
    for width, height in product(frame.width * shares, frame.height * shares):
        suits = abs(np.log(width / height / aspects)) <= np.log(_MOST_DISTORTION)
        if not suits.any():
            continue
        step_x, step_y = width / (2 * _CELLS), height / (2 * _CELLS)
        columns, rows = int(frame.width / step_x + 1e-6), int(frame.height / step_y + 1e-6)
        halves = frame.cells((0, 0, columns * step_x, rows * step_y), columns, rows)
        cells = halves[:-1, :-1] + halves[1:, :-1] + halves[:-1, 1:] + halves[1:, 1:]
        cells = ((cells - cells.mean()) / (cells.std() or 1)).astype(np.float32)
        windows = sliding_window_view(cells, (2 * _CELLS - 1,) * 2)[..., ::2, ::2]
        flat = windows.reshape(-1, _CELLS**2)
        spread = np.einsum("ij,ij->i", flat, flat) - flat.sum(axis=1) ** 2 / _CELLS**2
        likeness = flat @ templates.astype(np.float32) * suits / np.sqrt(spread.clip(1e-2))[:, None]
        y, x, view = np.unravel_index(likeness.argmax(), (*windows.shape[:2], len(tensors)))
        left, top = x * step_x, y * step_y
        guesses.append(Guess(float(likeness.max()), int(view), (left, top, left + width, top + height)))
    return guesses or [Guess(0, 0, (0, 0, frame.width, frame.height))]


def _refined(guess: Guess, frame: _Sums, tensor: _Sums, cells: int) -> Guess:
    """Improve a guess by moving one edge at a time, in decreasing steps."""
    counts = min(cells, tensor.width), min(cells, tensor.height)
    template, limits = _unit(tensor.whole(*counts)), (frame.width, frame.height) * 2

    def tried(edges: Array) -> Guess:
        left, top, right, bottom = edges.clip(0, limits).tolist()
        likeness = float(_unit(frame.cells((left, top, right, bottom), *counts)) @ template)
        return Guess(
            likeness if min(right - left, bottom - top) >= 2 else -1, guess.view, (left, top, right, bottom)
        )

    best = tried(np.array(guess.edges))
    cell = np.tile(np.subtract(guess.edges[2:], guess.edges[:2]) / counts, 2)
    for share in (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)[: 5 if cells == _REFINEMENTS[-1][0] else 2]:
        for _ in range(4):
            before = best
            for move in (*np.diag(share * cell), *np.diag(-share * cell)):
                best = max(best, tried(best.edges + move), key=lambda each: each.likeness)
            if best is before:
                break
    return best
