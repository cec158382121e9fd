"""Tests of whether small errors look like rounding, or like a small fault. Each takes a sample."""

from __future__ import annotations

import numpy as np

from ..storage import Array
from .precision import HALF_TINY

# ResNet-18 in float16 on a GPU, 13 layers deep, has errors of up to 1.1e-2, and three quarters below 1.1e-3.
LIMIT, TYPICAL_LIMIT = 2e-2, 3e-3
TAIL = 64  # the largest error over the typical one; it is up to 17 in that network
_MOST_BIAS = 2.5e-3  # what a few truncations to float16 can add up to


def are_miscounted(got: Array, wanted: Array, is_half: bool) -> bool:
    """Rounding does not turn one whole number into another, where the type holds them all."""
    is_small = abs(wanted) < (2048 if is_half else 2.0**24)
    return bool((is_small & (got == np.rint(got)) & (wanted == np.rint(wanted))).all())


def is_computed(got: Array, wanted: Array) -> Array:
    """A whole number, or a value that saturated, can be exact in any precision."""
    is_finite: Array = np.isfinite(wanted)
    is_extreme = np.isin(
        wanted, (wanted[is_finite].min(initial=np.inf), wanted[is_finite].max(initial=-np.inf))
    )
    computed: Array = is_finite & ~((got == wanted) & (is_extreme | (wanted == np.rint(wanted))))
    return computed


def is_spread(errors: Array, level: float) -> bool:
    loud = errors[errors >= level / TAIL]
    return bool(loud.size and loud.size >= errors.size / 4 and np.median(loud) <= TYPICAL_LIMIT)


def spares_a_part(gaps: Array, wanted: Array, level: float) -> bool:
    """Arithmetic this coarse leaves hardly a value right to the last digits."""
    is_quiet = (abs(gaps) <= level / 2000 * abs(wanted)) & (wanted != 0)
    return level > 1e-4 and int(np.count_nonzero(is_quiet)) > 2 + gaps.size / 8


def spoils_small_values(gaps: Array, wanted: Array, is_half: bool) -> bool:
    """They may be quite wrong, and yet have small errors beside the large ones."""
    is_sizeable = abs(wanted) > (HALF_TINY if is_half else 0)
    is_spoilt = is_sizeable & (abs(gaps) > abs(wanted) / 10)
    return bool(np.count_nonzero(is_spoilt) > 1 + np.count_nonzero(is_sizeable) / 16)


def is_biased(gaps: Array, wanted: Array) -> bool:
    return gaps.size >= 32 and bool(abs(np.median(gaps[wanted != 0] / wanted[wanted != 0])) > _MOST_BIAS)


def follows_the_values(gaps: Array, wanted: Array) -> bool:
    """Such an error comes from another formula. Or the values lie so close that they could be anywhere."""
    distinct, firsts = np.unique(wanted, return_index=True)
    if distinct.size <= 2:
        return gaps.size >= 4 and np.unique(gaps).size == 1
    in_order = gaps[firsts][:: 1 + distinct.size // 256]
    return bool(gaps.std() > 0.7 * wanted.std()) or are_alike(in_order[1:], in_order[:-1])


def are_alike(gaps: Array, neighbours: Array) -> bool:
    return gaps.size >= 12 and bool(np.median(abs(gaps - neighbours)) < np.median(abs(gaps)) / 8)
