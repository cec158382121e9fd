"""The values that the judge accepts in each slot of a kernel's output.

They are found by asking the judge, so a page needs no rule of its own to agree with a replay.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..layouts.planning import Plan
from ..reference.packing import encode
from ..storage import Array, bits, cast
from .answers import Judge

LAST_RANK = 0xFFFFFFFF
_SIGN = np.uint32(1 << 31)
_TWO_NANS = (0x7FD00000, 0xFFE00000)  # They differ in float16 too.


class Ranges(NamedTuple):
    """Arrays of the plan's texels_shape. A rank numbers 32-bit words in the order of their values."""

    lowest: Array
    highest: Array
    any_nan: Array


def as_texels(words: Array, plan: Plan) -> Array:
    """A browser reads every type as 32 bits. Integers stay wide, so that one out of range cannot wrap."""
    values = words.view(f"{plan.dtype.kind}4")
    return cast(values, plan.dtype) if plan.dtype.kind == "f" else values


@np.errstate(all="ignore")
def accepted(judge: Judge, name: str) -> Ranges:
    answer = judge.answers[name]
    plan, kind = answer.plan, answer.plan.dtype.kind

    def is_accepted(words: Array) -> Array:
        slots = judge.compare(name, as_texels(words, plan)).slots
        assert slots is not None
        return ~slots.wrong

    right = _ranks(bits(encode(answer.expected, plan).astype(f"{kind}4")), kind)
    lowest, highest = (
        _furthest(right, end, lambda ranks: is_accepted(_words(ranks, kind))) for end in (0, LAST_RANK)
    )
    first, second = (is_accepted(np.full(right.shape, nan, np.uint32)) for nan in _TWO_NANS)
    return Ranges(lowest, highest, first & second & (kind == "f"))


def _furthest(start: Array, end: int, is_accepted: Callable[[Array], Array]) -> Array:
    """Bisects every slot at once, for the last rank that is accepted on the way from `start` to `end`."""
    good, bad = start.astype(np.int64), np.full(start.shape, end + 1 if end else -1)
    while (is_open := abs(good - bad) > 1).any():
        middle = np.where(is_open, (good + bad) // 2, good)
        is_good = is_accepted(middle.astype(np.uint32))
        good, bad = np.where(is_good, middle, good), np.where(is_good, bad, middle)
    return good.astype(np.uint32)


def _ranks(words: Array, kind: str) -> Array:
    if kind == "f":
        return np.where(words & _SIGN, ~words, words | _SIGN)
    return words ^ _SIGN if kind == "i" else words


def _words(ranks: Array, kind: str) -> Array:
    if kind == "f":
        return np.where(ranks & _SIGN, ranks ^ _SIGN, ~ranks)
    return ranks ^ _SIGN if kind == "i" else ranks
