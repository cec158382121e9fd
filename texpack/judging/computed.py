"""The tolerance of a result whose reference can be called again, as in a sweep.

It comes from the reference and from the shader's arithmetic, and never from the result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ..errors import CannotJudge
from ..layouts.planning import Plan
from ..storage import FLOAT16, FLOAT32, Array, cast
from .answers import NEARLY_THE_LARGEST_HALF, SMALLEST_NORMAL_HALF, Answer, Judge, Tensors
from .arithmetic import DEFAULT_RTOL, Arithmetic, error_of_a_sum
from .nudging import NUDGES, gaps, moves, sizes
from .rules import Rules

_REDRAWS = 3
_FEW_STEPS = 5e-7  # of float32
_DRIFT, _LONG_AXIS, _REDRAWS_FOR_DRIFT = 4e-7, 16, 8
_LOOSEST_LEVEL = 0.01


class Callback(Protocol):
    """The reference."""

    def tried(self, inputs: Tensors, like: Tensors | None = None) -> Tensors | None: ...
    def casts_out_of_range(self, inputs: Tensors) -> bool: ...


@dataclass(kw_only=True)
class Tolerance:
    """For one case."""

    reference: Callback
    inputs: Tensors
    expected: Tensors
    plans: Mapping[str, Plan]  # of the outputs
    arithmetic: Arithmetic
    rules: Rules
    is_default: bool  # The user has stated no tolerance.
    is_added: (
        bool  # The sweep added this case, with sizes or values that a stated tolerance was not meant for.
    )
    judges_non_finite: bool  # The user's own values may be there to test NaN.
    has_even_values: bool  # distinct, and of about one size
    rounds_positions: bool  # along long axes, as a resize does
    judges_jumps: Callable[
        [], bool
    ]  # The inputs stand on ties on purpose, and the reference gets there exactly.
    terms: Tensors = field(default_factory=dict)  # the sizes of those that an input was itself computed from
    ordinary_inputs: Callable[[int], Tensors]  # others of these shapes, by number
    large_inputs: Callable[[int], Tensors] | None  # likewise, if this case has large values

    def judge(self) -> Judge:
        return Judge({name: self._answer(name) for name in self.plans}, self._slacks())

    def _answer(self, name: str) -> Answer:
        plan, exact, rules = self.plans[name], self.expected[name], self.rules
        expected, is_float = cast(exact, dtype := plan.plain.dtype), dtype.kind == "f"
        default = max(DEFAULT_RTOL[dtype], self.arithmetic.relative) if is_float else 0
        if self.is_default:
            rules = replace(rules, rtol=default)
        elif self.is_added:
            rules = replace(
                rules, rtol=max(rules.rtol, default) if rules.has_tolerance else 0, equal_zeros=True
            )
        is_unjudged = ~np.isfinite(exact) if is_float else expected != exact
        if self.is_added and self.arithmetic.may_overflow_half:
            is_unjudged |= abs(exact) >= NEARLY_THE_LARGEST_HALF
        if self.judges_non_finite or not is_unjudged.any():
            return Answer(plan, expected, rules)
        # What is not finite may spill into the padding beside it.
        return Answer(plan, expected, replace(rules, checks_padding=False), np.where(is_unjudged, np.inf, 0))

    def _slacks(self) -> Iterator[Tensors]:
        """Each costs a call of the reference or two. An element's slack is the largest of them all."""
        if self.is_added:
            yield from self._undefined_for_integers()
        if not (self.is_default or (self.is_added and self.rules.has_tolerance)):
            return
        if self.large_inputs and self.arithmetic.is_half:
            yield from self._overflowing_terms()
        for number in range(NUDGES):
            yield from self._moves(number)
            yield from self._rounded_terms(number)
            if number < _REDRAWS:
                yield from self._floors(self.ordinary_inputs(number))
            if (
                number < _REDRAWS and self.large_inputs
            ):  # A result may cancel terms that are as large as it can be.
                share = _FEW_STEPS + 2 * self.arithmetic.absolute
                for reach in self._reaches(self.large_inputs(number)):
                    yield {name: share * size + self._drift * size.max() for name, size in reach.items()}
            if not number:
                yield from self._floors(self.inputs)
                yield from self._own_error()
                yield {name: self._sum_error * sizes(self.expected[name]) for name in self._floats}
        # Among thousands of elements, some are small in each of a few draws.
        for number in range(_REDRAWS, _REDRAWS_FOR_DRIFT if self._drift else 0):
            yield from self._floors(self.ordinary_inputs(number))

    @cached_property
    def _floats(self) -> list[str]:
        return [name for name, each in self.expected.items() if each.dtype.kind == "f"]

    @cached_property
    def _level(self) -> float:
        """The relative error that each step may have."""
        level, rules = self.arithmetic.rounding, self.rules
        if any(each.plain.dtype.kind == "f" for each in self.plans.values()):
            level = max(level, rules.rtol, rules.atol, rules.ulps * 2.0**-23)
        return min(level, _LOOSEST_LEVEL)

    @cached_property
    def _drift(self) -> float:
        """The share of an element's possible size by which a rounded position may move it."""
        longest = max(
            size for each in (*self.inputs.values(), *self.expected.values()) for size in (1, *each.shape)
        )
        return _DRIFT * longest if self.rounds_positions and longest >= _LONG_AXIS else 0

    @cached_property
    def _sum_error(self) -> float:
        """How many terms a result has shows in how many results one NaN spoils."""
        terms, results = 1.0, sum(each.size for each in self.expected.values())
        for name, tensor in self.inputs.items():
            probe = tensor.astype(FLOAT32)
            probe.flat[tensor.size // 2] = np.nan
            result = self.reference.tried({**self.inputs, name: probe}, self.expected) or {}
            spoiled = sum(np.count_nonzero(np.isnan(result[n]) > np.isnan(self.expected[n])) for n in result)
            terms = max(terms, tensor.size * int(spoiled) / results)
        return error_of_a_sum(terms, self.has_even_values)

    def _moves(self, seed: int) -> Iterator[Tensors]:
        def evaluate(nudged: Tensors) -> Tensors | None:
            return self.reference.tried(self.inputs | nudged, self.expected)

        level = max(self._level, self.arithmetic.relative, 2 * self._sum_error)
        return moves(evaluate, self._numbers, self.expected, level, seed, self._allows_jumps)

    @cached_property
    def _allows_jumps(self) -> bool:
        return not self.judges_jumps()

    @cached_property
    def _numbers(self) -> Tensors:
        """The inputs to nudge. Integers count too, unless the reference treats them as indices."""
        floats = {name: each for name, each in self.inputs.items() if each.dtype.kind == "f"}
        if len(floats) == len(self.inputs):
            return floats
        nearly = {name: np.asarray(each * (1 - 1e-12)) for name, each in self.inputs.items()}
        result = self.reference.tried(nearly, self.expected)
        is_smooth = result and all(
            each.dtype.kind == "f"
            and np.allclose(result[name], each, 0.1, 1e-3 * sizes(each).max(), equal_nan=True)
            for name, each in self.expected.items()
        )
        return self.inputs if is_smooth else floats

    def _floors(self, inputs: Tensors) -> Iterator[Tensors]:
        """exp(x) - 1 and sin(x) have an absolute error. It follows how large an element can be."""

        def floor(name: str, size: Array) -> Array:
            rounding = self._level * np.minimum(size, 1) + self._drift * size
            functions = self.arithmetic.absolute * np.maximum(2 * size, min(2 * size.max(), 1.01))
            is_half = self.plans[name].dtype == FLOAT16
            flushed = np.minimum(DEFAULT_RTOL[FLOAT16] * size, SMALLEST_NORMAL_HALF) if is_half else 0
            return np.asarray(np.maximum(np.maximum(rounding, functions), flushed))

        for reach in self._reaches(inputs):
            yield {name: floor(name, size) for name, size in reach.items()}

    def _reaches(self, inputs: Tensors) -> Iterator[Tensors]:
        """The size of each element for these inputs, and for their negatives."""
        negated = {
            name: np.asarray(-each) if each.dtype.kind != "u" else each for name, each in inputs.items()
        }
        for variant in (inputs, negated):
            if result := self.reference.tried(variant, self.expected):
                yield {name: sizes(result[name]) for name in self._floats}

    def _own_error(self) -> Iterator[Tensors]:
        """The reference rounds too, and may overflow on its way to a finite result."""
        if result := _in_type(np.float64, self.reference, self.inputs, self.expected):
            yield {
                name: np.nan_to_num(1.01 * gaps(result[name], self.expected[name]), nan=np.inf, posinf=np.inf)
                for name in result
            }

    def _rounded_terms(self, seed: int) -> Iterator[Tensors]:
        random, step = np.random.default_rng(seed), 2.0**-10 if self.arithmetic.is_half else 2.0**-23
        moved = {
            name: self.inputs[name] + step * each * random.choice((-1, 1), each.shape)
            for name, each in self.terms.items()
        }
        if moved and (result := self.reference.tried(self.inputs | moved, self.expected)):
            yield {name: sizes(gaps(result[name], self.expected[name])) for name in result}

    def _overflowing_terms(self) -> Iterator[Tensors]:
        """Terms that are too large for float16 may cancel. Without their signs they do not."""
        unsigned = {name: np.asarray(abs(each)) for name, each in self.inputs.items()}
        if result := self.reference.tried(unsigned, self.expected):
            yield {
                name: np.where(sizes(result[name]) < NEARLY_THE_LARGEST_HALF, 0, np.inf) for name in result
            }

    def _undefined_for_integers(self) -> Iterator[Tensors]:
        """numpy wraps around and divides by zero quietly, where a shader need not do the same."""
        if len(self._floats) < len(self.expected) and self.reference.casts_out_of_range(self.inputs):
            raise CannotJudge("The reference casts a value to an integer type that cannot hold it.")
        if all(each.dtype.kind == "f" for each in self.inputs.values()):
            return
        for dtype in (np.int64, np.float64):
            wider = {
                name: each if each.dtype.kind == "f" else each.astype(dtype)
                for name, each in self.inputs.items()
            }
            for name, result in (self.reference.tried(wider, self.expected) or {}).items():
                has_wrapped = gaps(result, self.expected[name]) > 1e-3 * sizes(result) + 0.5
                yield {name: np.where(has_wrapped if dtype is np.int64 else ~np.isfinite(result), np.inf, 0)}


def _in_type(dtype: type, reference: Callback, inputs: Tensors, like: Tensors) -> Tensors:
    wider = {name: each.astype(dtype) if each.dtype.kind == "f" else each for name, each in inputs.items()}
    return reference.tried(wider, like) or {}


def rounds_at_jumps(reference: Callback, inputs: Tensors) -> bool:
    """Whether it reaches a jump inexactly, as round(x / 0.1) does. Then either side is right."""
    expected = reference.tried(inputs) or {}
    return any(
        (gaps(result.astype(np.float64), expected[name]) > 1e-3 * sizes(expected[name]).max() + 1e-6).any()
        for dtype in ((np.float64, np.longdouble) if expected else ())
        for name, result in _in_type(dtype, reference, inputs, expected).items()
    )
