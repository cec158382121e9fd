"""Shades for the size of errors, each for a tenth of the one before."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..storage import Array

# From the smallest errors to the largest. The page's style sheet has the same.
COLOURS = ((255, 237, 160), (254, 194, 96), (247, 133, 60), (215, 48, 39), (115, 0, 30))


class Shading(NamedTuple):
    levels: Array  # 0 where a slot is right, and otherwise 1 more than its place in COLOURS
    names: tuple[str, ...]  # one for each colour

    @staticmethod
    @np.errstate(all="ignore")
    def of(values: Array, wanted: Array, wrong: Array) -> Shading:
        """NaN and infinity get the darkest shade."""
        errors = abs(values[wrong].astype(np.float64) - wanted[wrong])
        largest = errors[np.isfinite(errors)].max(initial=0) or 1
        bounds = largest / 10.0 ** np.arange(len(COLOURS))[::-1]
        levels = np.zeros(wrong.shape, np.uint8)
        levels[wrong] = 1 + np.searchsorted(bounds[:-1], errors)
        return Shading(levels, tuple(f"up to {bound:.2g}" for bound in bounds))
