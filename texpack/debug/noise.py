"""Measures errors, and tells rounding noise from errors that are merely small."""

from __future__ import annotations

from dataclasses import dataclass
from math import floor, log10
from typing import NamedTuple

import numpy as np

from ..storage import FLOAT32, Array, bits
from .causes import Cause
from .masks import by_chunks, chunks, some_of, some_where
from .precision import HALF_TINY, are_halves
from .rules import Rules

# ResNet-18 in float16 on a GPU, 13 layers deep, has errors of up to 1.1e-2, and three quarters below 1.1e-3.
LIMIT, _TYPICAL_LIMIT = 2e-2, 3e-3
# A few steps of float32, and one of float16. Below these, noise needs no particular form.
FLOOR, _HALF_FLOOR = 4e-6, 1e-3
_TAIL = 64  # the largest error over the typical one; it is up to 17 in that network
_SAMPLE = 512


class Noise(NamedTuple):
    """No error exceeds `level * (abs(wanted) + scale)`."""

    level: float
    scale: float = 0
    is_half: bool = False  # float16 holds the dump's values, which is unlikely to be chance

    def tolerance(self) -> dict[str, float]:
        return {"rtol": _rounded_up(self.level), "atol": _rounded_up(self.level * self.scale)}

    def describe(self) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in self.tolerance().items())

    def causes(self) -> tuple[Cause, ...]:
        sentence = f"The values are right but for rounding noise. They pass with {self.describe()}."
        noise = Cause("rounding_noise", sentence, self.tolerance())
        sentence = "Every value in the dump is a float16, so the engine stored or computed them in float16."
        return (noise, Cause("half_precision", sentence)) if self.is_half else (noise,)

    def is_far_above(self, other: Noise) -> bool:
        """A story that leaves much less noise has explained something that was no noise."""
        return self.level > max(4 * other.level, FLOOR)


SILENCE = Noise(0)


@dataclass(frozen=True)
class Gauge:
    """An error counts against the value plus `scale`, since a sum near zero has the noise of its terms."""

    scale: float
    limit: float  # Values with a larger error are not the same value.

    @staticmethod
    def of(tensor: Array, rules: Rules) -> Gauge:
        values = tensor.flat[some_where(lambda values: values != 0, _SAMPLE, tensor)]
        # Distinct values only, and a bound from the small ones: a mask's -1e9 must not hide the rest.
        sizes = np.unique(abs(values[np.isfinite(values)].astype(np.float64)))
        scale = min(sizes[(sizes.size - 1) * 3 // 4], 1000 * sizes[sizes.size // 10]) if sizes.size else 0
        scale = min(max(float(scale), 1e-37), 1e30)
        return Gauge(
            scale, min(max(LIMIT * (tensor.dtype.kind == "f"), rules.rtol + rules.atol / scale), 0.5)
        )

    def errors(self, got: Array, wanted: Array) -> Array:
        """From 0 to 1. The arrays may broadcast."""
        work = np.promote_types(got.dtype, FLOAT32)
        got, wanted = got.astype(work, copy=False), wanted.astype(work, copy=False)
        errors: Array = abs(got - wanted)
        errors /= abs(wanted) + work.type(self.scale)
        if np.isnan(errors.max(initial=0)):
            errors[(got == wanted) | (np.isnan(got) & np.isnan(wanted))] = 0
        return np.fmin(errors, 1, out=errors)

    def exceed(self, got: Array, wanted: Array, level: float) -> Array:
        return by_chunks(lambda *parts: self.errors(*parts) > level, got, wanted)

    def noise(self, got: Array, wanted: Array, among: Array) -> Noise | None:
        """The noise in the slots that `among` marks, or None if their errors are anything else."""
        if got.dtype.kind != "f":
            return None
        level = 0.0
        for values, right, is_chosen in chunks(got, wanted, among):
            if (level := max(level, float((self.errors(values, right) * is_chosen).max()))) > LIMIT:
                return None
        if not level:
            return None
        sample = some_where(
            lambda ours, theirs, mask: mask & ((ours != 0) | (theirs != 0)), _SAMPLE, got, wanted, among
        )
        wrong = some_where(
            lambda ours, theirs, mask: mask & (abs(ours - theirs) > 0), _SAMPLE, got, wanted, among
        )
        is_half = are_halves(got.flat[np.concatenate([sample, wrong])])
        if _are_miscounted(got.flat[wrong], wanted.flat[wrong], is_half):
            return None
        if level > (_HALF_FLOOR if is_half else FLOOR) and not self._has_the_form_of_noise(
            got.flat[sample], wanted.flat[sample], level, is_half
        ):
            return None
        is_news = is_half and got.dtype == FLOAT32 and np.unique(bits(got.flat[wrong])).size >= 4
        return Noise(level, self.scale, is_news)

    def outliers(self, got: Array, wanted: Array, is_wrong: Array, among: Array) -> Array | None:
        """The wrong slots that stand out, if most are wrong only by noise and some by more."""
        sample = some_of(is_wrong, _SAMPLE)
        errors = self.errors(got.flat[sample], wanted.flat[sample])
        if got.dtype.kind != "f" or not sample.size or (usual := float(np.median(errors))) > _TYPICAL_LIMIT:
            return None
        stands_out: Array = is_wrong & self.exceed(got, wanted, min(max(_TAIL * usual, FLOOR), LIMIT))
        return stands_out if stands_out.any() and self.noise(got, wanted, among & ~stands_out) else None

    def _has_the_form_of_noise(self, got: Array, wanted: Array, level: float, is_half: bool) -> bool:
        # A value that saturates at 1 or 6 is exact in any precision.
        is_computed = np.isfinite(wanted) & ~((got == wanted) & (wanted == np.rint(wanted)))
        got, wanted = (array[is_computed].astype(np.float64) for array in (got, wanted))
        errors, gaps = self.errors(got, wanted), got - wanted
        loud = errors[errors >= level / _TAIL]
        if not loud.size or loud.size < errors.size / 4 or np.median(loud) > _TYPICAL_LIMIT:
            return False
        # Small values may be quite wrong, and yet have small errors beside the large ones.
        is_sizeable = abs(wanted) > (HALF_TINY if is_half else 0)
        is_spoilt = is_sizeable & (abs(gaps) > abs(wanted) / 10)
        if np.count_nonzero(is_spoilt) > 1 + np.count_nonzero(is_sizeable) / 16:
            return False
        distinct, firsts = np.unique(wanted, return_index=True)
        if distinct.size > 2 and gaps.std() > wanted.std() / 4:
            return False  # Values this close together could be anywhere.
        return not _is_smooth(gaps[firsts][:: 1 + distinct.size // 256])


def _are_miscounted(got: Array, wanted: Array, is_half: bool) -> bool:
    """Rounding does not turn one whole number into another, where the type holds them all."""
    is_small = abs(wanted) < (2048 if is_half else 2.0**24)
    return bool((is_small & (got == np.rint(got)) & (wanted == np.rint(wanted))).all())


def _is_smooth(gaps: Array) -> bool:
    """An error that follows the value comes from another formula. `gaps` are in the order of the values."""
    return gaps.size >= 12 and bool(np.median(abs(np.diff(gaps))) < np.median(abs(gaps)) / 8)


def _rounded_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten, with room for the gauge's own rounding."""
    power = floor(log10(value))
    return next(step for digit in (1, 2, 5, 10, 20) if (step := float(f"{digit}e{power}")) > 1.01 * value)
