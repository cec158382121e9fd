"""Values that became NaN or infinite."""

from __future__ import annotations

import numpy as np

from .._support.vocabulary import plural
from ..storage import Array
from . import evidence
from .causes import Cause
from .precision import HALF_MAX


def cause_of(got: Array, wanted: Array, is_lost: Array, is_kept: Array) -> Cause:
    """It says so if they are just the largest values or the smallest, as after an overflow."""
    count, nans, kept = (int(np.count_nonzero(mask)) for mask in (is_lost, is_lost & np.isnan(got), is_kept))
    what = "NaN" if nans == count else "infinite" if not nans else f"NaN ({nans}) or infinite"
    details: dict[str, float] = {"count": count, "nan": nans, "inf": count - nans}
    ending = ", and the others are right" if kept else ""
    if evidence.of_choice(count, count + kept) >= evidence.ENOUGH:
        (low, high), (least, most) = (_span(wanted[mask]) for mask in (is_lost, is_kept))
        if low > most:
            ending, details["low"] = f": all that should be {low:.7g} or more", low
        elif high < least:
            ending, details["high"] = f": all that should be {high:.7g} or less", high
    details = {name: value for name, value in details.items() if np.isfinite(value)}  # JSON has no infinity.
    return Cause("non_finite", f"{plural(count, 'value')} became {what}{ending}.", details)


def _span(values: Array) -> tuple[float, float]:
    return float(str(np.fmin.reduce(values))), float(str(np.fmax.reduce(values)))


def overflowed_half(got: Array, wanted: Array) -> Array:
    """GPUs give infinity or the largest float16. Noise may carry a value over the edge."""
    is_large = abs(wanted) > 0.99 * HALF_MAX
    is_at_the_end = (abs(got) == HALF_MAX) | np.isinf(got)
    overflowed: Array = is_large & is_at_the_end & (np.signbit(got) == np.signbit(wanted))
    return overflowed
