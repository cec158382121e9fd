"""The tolerance of a result whose reference was recorded once, as in a trace.

There is no function to call again, so the recorded shaders are run on nudged inputs instead.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..layouts.planning import Plan
from ..storage import Array
from .answers import NEARLY_THE_LARGEST_HALF, SMALLEST_NORMAL_HALF, Answer, Tensors
from .arithmetic import DEFAULT_RTOL, Arithmetic
from .nudging import NUDGES, Evaluate, moves
from .rules import Rules

_ROUNDING, _HALF_ROUNDING = DEFAULT_RTOL.values()
_OP, _OP_IN_HALF = 1e-4, 1e-2  # An op may take many passes.
_SMALLEST_NORMAL = 2.0**-126
_LARGEST_EXACT_HALF = 2048
_SHARE_OF_TERMS, _DRIFT = 0.02, 3e-7
_STEPS_OF_ONE = 2e-6  # what exp(x) - 1 and its like lose
_POWER_OF_ZERO = 1e-9  # pow goes through log2, and some devices take log2(0) for -127.
_EXPONENTIAL = frozenset(("exp", "log", "tanh", "sinh", "asinh", "acosh", "atanh"))


def for_an_op(wanted: Array, plan: Plan, is_whole: bool, is_half: bool) -> Answer:
    """Engines keep integers as floats, and so round large ones in float16."""
    if not is_whole:
        return _answer(wanted, plan, _OP_IN_HALF if is_half else _OP)
    is_rounded = is_half and abs(wanted.astype(float)).max() > _LARGEST_EXACT_HALF
    return _answer(wanted, plan, _HALF_ROUNDING if is_rounded else 1e-7, 0.25)


def for_a_copy(wanted: Array, plan: Plan, format: str, rtol: float = 0) -> Answer:
    """As far as a texture of that format can hold it."""
    if format == "unorm8":
        return _answer(wanted, plan, rtol, 1 / 250)
    if format != "float16":
        return _answer(wanted, plan, rtol)
    answer = _answer(wanted, plan, _HALF_ROUNDING, SMALLEST_NORMAL_HALF)
    return replace(answer, slack=np.where(abs(answer.expected) >= NEARLY_THE_LARGEST_HALF, np.inf, 0))


def for_a_replay(wanted: Array, plan: Plan, format: str, was_on_hardware: bool) -> Answer:
    return for_a_copy(wanted, plan, format, _OP if was_on_hardware else _ROUNDING)


def _answer(wanted: Array, plan: Plan, rtol: float, atol: float = _SMALLEST_NORMAL) -> Answer:
    rules = Rules(0, atol, rtol) if plan.dtype.kind == "f" else Rules()
    return Answer(plan, wanted.astype(plan.dtype).reshape(plan.shape), replace(rules, checks_padding=False))


@dataclass(kw_only=True)
class Allowance:
    """How far each element of one result may be off. A large one never loosens a small one's test."""

    name: str
    wanted: Array
    arithmetic: Arithmetic
    operands: list[Array]  # the op's inputs that are floats
    nudgeable: Tensors  # all the measured values that its shaders read
    evaluate: Evaluate  # runs the shaders with some of those changed
    may_cancel: bool
    rounds_at_jumps: bool
    rounds_positions: bool

    def slacks(self) -> Iterator[Tensors]:
        """An element's slack is the largest of them all. The later ones run shaders."""
        yield {self.name: np.where(self._is_undefined(), np.inf, self._floor())}
        if "pow" in self.arithmetic.functions:
            yield {self.name: _POWER_OF_ZERO * (self.wanted == 0)}
        level = _OP_IN_HALF if self.arithmetic.is_half else _OP
        if (start := self.evaluate({})) is None:
            yield {self.name: np.asarray(level * self._typical_size())}
            return
        for seed in range(2 * NUDGES):
            for move in moves(self.evaluate, self.nudgeable, start, level, seed, self.rounds_at_jumps):
                yield {self.name: np.nan_to_num(move[self.name], posinf=0)}

    def _is_undefined(self) -> Array:
        """Shading languages do not define what gives NaN elsewhere, nor log(0) and its like."""
        is_infinite = np.isinf(self.wanted)
        is_new = is_infinite.any() and all(np.isfinite(each).all() for each in self.operands)
        return np.asarray(np.isnan(self.wanted) | (is_infinite & is_new))

    def _floor(self) -> float:
        # Shaders compute in float32 even where their textures are float16.
        functions = replace(self.arithmetic, is_half=False)
        gain = max(1, float(np.median(_sizes(self.wanted))))  # of a sine, as in a Fourier transform
        floors = [SMALLEST_NORMAL_HALF if self.arithmetic.is_half else 0, 2 * gain * functions.absolute]
        if functions.relative > _OP:
            floors.append(2 * functions.relative)
        if self.may_cancel and functions.functions & _EXPONENTIAL:
            floors.append(_STEPS_OF_ONE)
        if self.rounds_positions:
            floors.append(_DRIFT * max(self.wanted.shape, default=1) * _sizes(self.wanted).max())
        return max(floors)

    def _typical_size(self) -> float:
        """Where no shader can be run again, the typical sizes of the result and of the inputs must do."""
        terms = max((float(np.median(_sizes(each))) for each in self.operands), default=0)
        sizes = _sizes(self.wanted)
        return float(np.median(sizes)) + _SHARE_OF_TERMS * min(terms, float(sizes.max()))


def _sizes(values: Array) -> Array:
    """Of those that are finite and not zero. With none, a single zero."""
    sizes = abs(values[np.isfinite(values) & (values != 0)].astype(np.float64))
    return sizes if sizes.size else np.zeros(1)
