"""The default tolerance of a kernel's check. Its absolute part follows the size of the values."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from .._support.vocabulary import DATA
from ..errors import InputError
from ..failures.attempts import Attempt
from ..storage import FLOAT16, FLOAT32, Array

# float16 needs two steps of the type, as a render target may truncate where numpy rounds.
DEFAULTS = {FLOAT32: 1e-5, FLOAT16: 2e-3}
_ENOUGH_VALUES = 16
_NUDGE, _NUDGES = 2.0**-12, 4
_NEAR_MISS = 0.02


def typical_size(expected: Array) -> float:
    """A few values may all be small by chance, and then say nothing of the errors in making them."""
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)].astype(np.float64))
    median = float(np.median(sizes)) if sizes.size else 0.0
    return median if sizes.size >= _ENOUGH_VALUES else max(median, 1)


@np.errstate(all="ignore")
def sensitivity(reference: Callable[[dict[str, Array]], Array], inputs: dict[str, Array]) -> float:
    """How far the result moves when every input is nudged. For a sum that cancels, it is the terms' size."""
    random, moves = np.random.default_rng(0), [0.0]

    def nudged(tensor: Array) -> Array:
        if tensor.dtype.kind != "f":
            return tensor
        return np.asarray(tensor * (1 + _NUDGE * random.choice((-1, 1), tensor.shape)), FLOAT32)

    with suppress(InputError, ValueError):
        result = reference(inputs).astype(np.float64)
        for _ in range(_NUDGES):
            moved = abs(reference({name: nudged(tensor) for name, tensor in inputs.items()}) - result)
            moves.append(float(np.median(np.nan_to_num(moved, posinf=0))) / _NUDGE)
    return max(moves)


def note_on(attempt: Attempt) -> str:
    comparison, rules = attempt.comparison, attempt.comparison.rules
    stated = ", ".join(
        f"{name}={value:.3g}" for name in ("rtol", "atol", "ulps") if (value := getattr(rules, name))
    )
    note = f"The tolerance is {stated}." if stated else "Bits are compared, with no tolerance."
    if attempt.fault and comparison.got is not None and comparison.slots is not None:
        is_wrong = comparison.slots.wrong & (comparison.slots.kinds == DATA)
        got, wanted = (array[is_wrong].astype(np.float64) for array in (comparison.got, comparison.wanted))
        with np.errstate(all="ignore"):
            worst = np.max(abs(got - wanted) / abs(wanted), initial=0)
        if 0 < worst < _NEAR_MISS:
            note += f" The largest relative error is {worst:.2g}."
    return note
