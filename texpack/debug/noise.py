"""Measures errors, and tells rounding noise from errors that are merely small."""

from __future__ import annotations

from dataclasses import dataclass
from math import floor, log10
from typing import NamedTuple

import numpy as np

from ..judging.masks import by_chunks, chunks, some_of, some_where
from ..judging.rules import Rules
from ..storage import FLOAT32, Array, bits
from .causes import Cause
from .precision import HALF_TINY, are_halves

# A few steps of float32, and one of float16. Below these, noise needs no particular form.
FLOOR, _HALF_FLOOR = 4e-6, 1e-3
_SAMPLE = 512


class Noise(NamedTuple):
    """Rounding noise in which no error exceeds `level * (abs(wanted) + scale)`."""

    level: float
    scale: float = 0
    held_in: str = ""  # float16 or bfloat16, if that holds more of the dump's values than chance would
    rms: float = 0  # of the errors, where there are enough to compare by it

    def tolerance(self) -> dict[str, float]:
        return {"rtol": _rounded_up(self.level), "atol": _rounded_up(self.level * self.scale)}

    def describe(self) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in self.tolerance().items())

    def causes(self) -> tuple[Cause, ...]:
        sentence = f"The values are right but for rounding noise. They pass with {self.describe()}."
        noise = Cause("rounding_noise", sentence, self.tolerance())
        sentence = f"Every value in the dump is a {self.held_in}, so the engine stored or computed them so."
        return (
            (noise, Cause("half_precision", sentence, {"dtype": self.held_in})) if self.held_in else (noise,)
        )

    def is_far_above(self, other: Noise) -> bool:
        """Whether `other` is so much smaller that this cannot have been only noise."""
        return self.level > FLOOR and (self.level > 4 * other.level or self.rms > 1.3 * other.rms > 0)


SILENCE = Noise(0)


@dataclass(frozen=True)
class Gauge:
    """Measures errors relative to `abs(wanted) + scale`, since a sum near zero has the noise of its terms."""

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
            scale, min(max(LIMIT if tensor.dtype.kind == "f" else 0, rules.rtol + rules.atol / scale), 0.5)
        )

    def errors(self, got: Array, wanted: Array) -> Array:
        """Relative errors, capped at 1. The arrays may broadcast."""
        work = np.promote_types(got.dtype, FLOAT32)
        got, wanted = got.astype(work, copy=False), wanted.astype(work, copy=False)
        errors: Array = abs(got - wanted)
        errors /= abs(wanted) + work.type(self.scale)
        if np.isnan(errors.max(initial=0)):
            errors[(got == wanted) | (np.isnan(got) & np.isnan(wanted))] = 0
        return np.fmin(errors, 1, out=errors)

    def exceed(self, got: Array, wanted: Array, level: float) -> Array:
        return by_chunks(lambda *parts: self.errors(*parts) > level, got, wanted)

    def noise(self, got: Array, wanted: Array, among: Array, is_strict: bool = True) -> Noise | None:
        """The noise in the slots that `among` marks, or None if their errors are anything else.

        Unless it `is_strict`, values that are small beside the others may drown in it.
        """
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
        values = got.flat[np.concatenate([sample, wrong])]
        is_half = are_halves(values)
        if are_miscounted(got.flat[wrong], wanted.flat[wrong], is_half):
            return None
        held_in = ""
        if got.dtype == FLOAT32 and np.unique(bits(got.flat[wrong])).size >= 4:
            held_in = "bfloat16" if not (bits(values) & 0xFFFF).any() else "float16" if is_half else ""
        errors = self.errors(got.flat[sample], wanted.flat[sample])
        noise = Noise(
            level, self.scale, held_in, float(np.sqrt(np.mean(errors**2))) if errors.size >= 128 else 0
        )
        if level <= (_HALF_FLOOR if is_half else FLOOR):
            return noise
        has_form = self._has_its_form(got.flat[sample], wanted.flat[sample], noise, is_half, is_strict)
        return noise if has_form and not _is_smooth_in_space(got, wanted, among, sample) else None

    def outliers(self, got: Array, wanted: Array, is_wrong: Array, among: Array) -> Array | None:
        """The slots with errors far above the rest, if the rest are only noise."""
        sample = some_of(is_wrong, _SAMPLE)
        errors = self.errors(got.flat[sample], wanted.flat[sample])
        if got.dtype.kind != "f" or not sample.size or (usual := float(np.median(errors))) > TYPICAL_LIMIT:
            return None
        stands_out: Array = is_wrong & self.exceed(got, wanted, min(max(TAIL * usual, FLOOR), LIMIT))
        return (
            stands_out
            if stands_out.any() and self.noise(got, wanted, among & ~stands_out, is_strict=False)
            else None
        )

    def _has_its_form(self, got: Array, wanted: Array, noise: Noise, is_half: bool, is_strict: bool) -> bool:
        is_computed = looks_computed(got, wanted)
        can_be_exact = are_halves(wanted)  # Then a step of float16 is as fine as the errors get.
        got, wanted = (array[is_computed].astype(np.float64) for array in (got, wanted))
        gaps = got - wanted
        return is_spread(self.errors(got, wanted), noise.level) and not (
            (not (is_half and can_be_exact) and spares_a_part(gaps, wanted, noise.level))
            or (is_strict and spoils_small_values(gaps, wanted, is_half))
            or (noise.held_in != "bfloat16" and wanted.any() and is_biased(gaps, wanted))
            or follows_the_values(gaps, wanted)
        )


def _is_smooth_in_space(got: Array, wanted: Array, among: Array, slots: Array) -> bool:
    """Whether errors four slots apart are alike, as when a smooth image is sampled slightly off."""
    slots = slots[slots + 4 < got.size]
    slots = slots[among.flat[slots + 4] & (wanted.flat[slots] != wanted.flat[slots + 4])]
    here, there = (got.flat[places].astype(np.float64) - wanted.flat[places] for places in (slots, slots + 4))
    return are_alike(here, there)


def _rounded_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten, with room for the gauge's own rounding."""
    power = floor(log10(value))
    return next(step for digit in (1, 2, 5, 10, 20) if (step := float(f"{digit}e{power}")) > 1.01 * value)


# ResNet-18 in float16 on a GPU, 13 layers deep, has errors of up to 1.1e-2, and three quarters below 1.1e-3.
LIMIT, TYPICAL_LIMIT = 2e-2, 3e-3
TAIL = 64  # the largest error over the typical one; it is up to 17 in that network
_MOST_BIAS = 2.5e-3  # what a few truncations to float16 can add up to


def are_miscounted(got: Array, wanted: Array, is_half: bool) -> bool:
    """Whether whole numbers became other whole numbers that the type holds. Rounding never does that."""
    is_small = abs(wanted) < (2048 if is_half else 2.0**24)
    return bool((is_small & (got == np.rint(got)) & (wanted == np.rint(wanted))).all())


def looks_computed(got: Array, wanted: Array) -> Array:
    """Mark values that should show noise. Whole and saturated values can be exact in any precision."""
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
    """Whether too many values are exact for noise of this level."""
    is_quiet = (abs(gaps) <= level / 2000 * abs(wanted)) & (wanted != 0)
    return level > 1e-4 and int(np.count_nonzero(is_quiet)) > 2 + gaps.size / 8


def spoils_small_values(gaps: Array, wanted: Array, is_half: bool) -> bool:
    """Whether many small values are over 10% off, which the gauge's scale would hide."""
    is_sizeable = abs(wanted) > (HALF_TINY if is_half else 0)
    is_spoilt = is_sizeable & (abs(gaps) > abs(wanted) / 10)
    return bool(np.count_nonzero(is_spoilt) > 1 + np.count_nonzero(is_sizeable) / 16)


def is_biased(gaps: Array, wanted: Array) -> bool:
    return gaps.size >= 32 and bool(abs(np.median(gaps[wanted != 0] / wanted[wanted != 0])) > _MOST_BIAS)


def follows_the_values(gaps: Array, wanted: Array) -> bool:
    """Whether errors depend on the values, as with a wrong formula, or are as large as their spread."""
    distinct, firsts = np.unique(wanted, return_index=True)
    if distinct.size <= 2:
        return gaps.size >= 4 and np.unique(gaps).size == 1
    in_order = gaps[firsts][:: 1 + distinct.size // 256]
    return bool(gaps.std() > 0.7 * wanted.std()) or are_alike(in_order[1:], in_order[:-1])


def are_alike(gaps: Array, neighbours: Array) -> bool:
    return gaps.size >= 12 and bool(np.median(abs(gaps - neighbours)) < np.median(abs(gaps)) / 8)
