"""How unlikely it is that a scenario fits by chance, in bits."""

from __future__ import annotations

from math import lgamma, log, log2
from typing import NamedTuple

import numpy as np

from .._support.vocabulary import LANE_LETTERS
from ..judging.masks import some_of, spread
from ..storage import Array
from .causes import Cause
from .noise import Gauge

# About a hundred scenarios are tried for one fault, so chance passes this for fewer than 1 dump in 100.
ENOUGH = 14
_FOR_ANOTHER_FAULT = 6
CANNOT_TELL = "This data cannot tell one cause from another, or from chance"
_SEARCHED_AT_EVERY_SIZE = ("shifted", "row_stride")


class Variety(NamedTuple):
    """How varied a tensor's values are. Uniform data fits many scenarios by chance."""

    commonest: float
    share: float  # of the elements that have that value
    is_varied: bool  # Then a scenario that fits is believed, however small the tensor.

    @staticmethod
    def of(tensor: Array) -> Variety:
        values, counts = np.unique(tensor.flat[spread(tensor.size, 1024)], return_counts=True)
        commonest, share = values[counts.argmax()], counts.max() / counts.sum()
        if share == 1:  # A sample can miss the few other values.
            others = tensor != commonest if commonest == commonest else tensor == tensor
            share = 1 - np.count_nonzero(others) / tensor.size
        return Variety(float(commonest), float(share), bool(counts.max() == 1 or share <= 1 / 4))

    @property
    def is_constant(self) -> bool:
        return self.share == 1 and not self.is_varied

    def doubt(self) -> str:
        """A note that says why no cause is named, and what data would help."""
        if self.is_constant:
            reason = f"every expected value is {self.commonest:g}"
        elif not self.is_varied:
            reason = f"{min(self.share, 0.99):.0%} of the expected values are {self.commonest:g}"
        else:
            reason = "it has too few values"
        return (
            f"{CANNOT_TELL}: {reason}. "
            "Distinct values, such as tp.ascending(shape), in a shape of some dozens of elements would."
        )


def needed(claims: tuple[Cause, ...], faults: int, slots: int) -> float:
    """The bits of evidence that a claim needs. It grows with the number of scenarios that were tried."""
    searches = sum(cause.kind in _SEARCHED_AT_EVERY_SIZE for cause in claims)
    return ENOUGH + _FOR_ANOTHER_FAULT * (faults - 1) + searches * max(log2(slots) - 4, 0)


def fewest_values(claims: tuple[Cause, ...]) -> int:
    """How many values a scenario must predict in varied data. Copies fit by chance, and need more."""
    copies = sum(
        sum(map(str.__ne__, cause.details["order"], LANE_LETTERS))
        if cause.kind == "lane_copied"
        else cause.kind == "axis_repeated"
        for cause in claims
    )
    return max(3 * len(claims) - 2, 2 * copies + 2 * len(claims) - 2)


def of_values(got: Array, is_foretold: Array, gauge: Gauge, level: float, fitted: int = 0) -> float:
    """The evidence from predicted values, in bits.

    Rare values count more; each fitted parameter costs one.
    """
    count = int(np.count_nonzero(is_foretold))
    if count <= fitted:
        return 0
    values, crowd = got.flat[some_of(is_foretold, 64)], got.flat[spread(got.size, 2048)]
    alike = np.count_nonzero(gauge.errors(crowd, values[:, None]) <= 2 * level, axis=1)
    surprises = np.log2(crowd.size / np.maximum(alike, 1))
    return float(surprises.mean() * count - fitted * surprises.max())


def of_choice(chosen: int, among: int) -> float:
    """The evidence, in bits, from predicting exactly which `chosen` of `among` slots are wrong."""
    return (lgamma(among + 1) - lgamma(chosen + 1) - lgamma(max(among - chosen, 0) + 1)) / log(2)
