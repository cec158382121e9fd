"""When two values count as the same."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np

from .._support.validation import as_choice, as_whole
from ..errors import InputError
from ..storage import Array, bits
from .masks import by_chunks


@dataclass(frozen=True)
class Rules:
    """Equal bits always match. A tolerance also makes all NaNs equal, and -0 equal to 0."""

    ulps: int = 0
    atol: float = 0
    rtol: float = 0
    equal_nan: bool = False
    equal_zeros: bool = False
    checks_padding: bool = True

    def __post_init__(self) -> None:
        as_whole(self.ulps, "ulps")
        for name in ("atol", "rtol"):
            if not isinstance(value := getattr(self, name), Real) or not 0 <= float(value) < np.inf:
                raise InputError(f"{name} must be a number, 0 or more; got {value!r}.")

    @property
    def has_tolerance(self) -> bool:
        return bool(self.ulps or self.atol or self.rtol)

    def describe(self) -> str:
        return ", ".join(
            f"{name}={value:.3g}" for name in ("rtol", "atol", "ulps") if (value := getattr(self, name))
        )

    def differ(self, got: Array, wanted: Array) -> Array:
        """Both have one shape and one type."""
        if self.has_tolerance or self.equal_nan or self.equal_zeros:
            return by_chunks(self._differ_in_value, got, wanted)
        differs: Array = bits(got) != bits(wanted)
        return differs

    def _differ_in_value(self, got: Array, wanted: Array) -> Array:
        differs: Array = bits(got) != bits(wanted)
        return differs & ~self._are_close(got, wanted) if differs.any() else differs

    def is_dirty(self, padding: Array) -> Array:
        """No tolerance applies to padding, which is written and not computed."""
        is_dirty: Array = (padding if self.has_tolerance or self.equal_zeros else bits(padding)) != 0
        return is_dirty

    def _are_close(self, got: Array, wanted: Array) -> Array:
        with np.errstate(all="ignore"):
            close: Array = np.zeros(got.shape, bool)
            if self.has_tolerance or self.equal_nan:
                close |= np.isnan(got) & np.isnan(wanted)
            if self.has_tolerance or self.equal_zeros:
                close |= got == wanted
            if self.has_tolerance:
                exact = wanted.astype(np.float64)
                within = abs(got - exact) <= self.atol + self.rtol * abs(exact)
                if self.ulps:
                    within |= abs(_ordinal(got) - _ordinal(wanted)) <= self.ulps
                close |= within & np.isfinite(got) & np.isfinite(wanted)
        return close


def checks_padding(padding: str) -> bool:
    return as_choice(padding, "padding", ("zero", "ignore")) == "zero"


def _ordinal(values: Array) -> Array:
    """Numbers the values of a type so that neighbours differ by one."""
    if values.dtype.kind != "f":
        return values.astype(np.int64)
    steps = bits(np.abs(values)).astype(np.int64)
    return np.where(np.signbit(values), -steps, steps)
