"""The error that Vulkan, GLSL and WGSL allow a shader's arithmetic and its built-in functions."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt

from ..storage import FLOAT16, FLOAT32

# float16 needs two steps of the type, as a render target may truncate where numpy rounds.
DEFAULT_RTOL = {FLOAT32: 1e-5, FLOAT16: 2e-3}

# Each has the error in float32 and in float16, from Vulkan's appendix "Precision and Operation of SPIR-V
# Instructions" and WGSL's "Floating Point Accuracy". Other functions stay within the default tolerance.
_ULPS_OF_ATAN = 4096 * 2.0**-23, 5 * 2.0**-10
_RELATIVE = dict.fromkeys(("atan", "atan2", "asin", "acos"), _ULPS_OF_ATAN) | {"tan": (2.0**-11, 2.0**-7)}
_ABSOLUTE = {
    **dict.fromkeys(("sin", "cos", "tan"), (2.0**-11, 2.0**-7)),
    **dict.fromkeys(("asin", "acos"), (_ULPS_OF_ATAN[0], 3.91e-3)),
    "tanh": (1e-5, 1e-5),
}
_LOOSEST_SUM = 1e-3


@dataclass(frozen=True)
class Arithmetic:
    is_half: bool = False
    functions: frozenset[str] = frozenset()
    may_overflow_half: bool = False  # Some values pass through float16, even if none is computed in it.

    @property
    def rounding(self) -> float:
        """The relative error of a short calculation."""
        return DEFAULT_RTOL[FLOAT16 if self.is_half else FLOAT32]

    @property
    def relative(self) -> float:
        """The same, with its functions."""
        return max(self.rounding, self._worst(_RELATIVE))

    @property
    def absolute(self) -> float:
        """The error of its functions, on a scale where their values are about 1."""
        return self._worst(_ABSOLUTE)

    @property
    def reasons(self) -> list[str]:
        """What makes it looser than float32's arithmetic."""
        functions = sorted(self.functions & (_RELATIVE.keys() | _ABSOLUTE.keys()))
        return ["float16 arithmetic", *functions] if self.is_half else functions

    def _worst(self, errors: dict[str, tuple[float, float]]) -> float:
        return max((errors[name][self.is_half] for name in self.functions & errors.keys()), default=0)


def error_of_a_sum(terms: float, is_even: bool) -> float:
    """The relative error of adding so many float32 values one by one.

    For distinct terms of about one size the roundings are a random walk. Others may all round one way.
    """
    random_walk = sqrt(terms) * 2.0**-22
    return min(random_walk if is_even else max(random_walk, terms * 2.0**-26), _LOOSEST_SUM)
