"""How far each element of a result may be off. It comes from the reference, and never from the result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..storage import FLOAT16, FLOAT32, Array
from .launch import Tensors
from .reference import Reference

# float16 needs two steps of the type, as a render target may truncate where numpy rounds.
DEFAULTS = {FLOAT32: 1e-5, FLOAT16: 2e-3}
SMALLEST_NORMAL_HALF = 2.0**-14
_NUDGES, _REDRAWS = 4, 3
_FARTHER = 16
_FEW_STEPS = 5e-7  # of float32
_ENOUGH_VALUES = 16


def _gaps(first: Array, second: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(abs(first.astype(np.float64) - second))


def _sizes(tensor: Array) -> Array:
    return np.asarray(np.nan_to_num(abs(tensor.astype(np.float64)), nan=0, posinf=0))


@dataclass
class Sensitivity:
    """Each way in which rounding could move the reference's result for these inputs."""

    reference: Reference
    inputs: Tensors
    expected: Tensors
    level: float  # the relative error that the arithmetic may have
    drift: float  # the share of an element's possible size that a rounded position may move it by
    judges_jumps: Callable[
        [], bool
    ]  # The inputs stand on ties on purpose, and the reference gets there exactly.
    redraws: Callable[[int], Tensors]  # ordinary inputs of these shapes
    half_outputs: frozenset[str]

    def slacks(self, large_redraws: Callable[[int], Tensors] | None) -> Iterator[Tensors]:
        """Each costs a call of the reference or two. The tolerance is the largest of them all."""
        for number in range(_NUDGES):
            yield from self._moves(number)
            if number < _REDRAWS:
                yield from self._floors(self.redraws(number))
            if (
                number < _REDRAWS and large_redraws
            ):  # A result may cancel terms that are as large as it can be.
                yield from self._scaled(
                    large_redraws(number), lambda _, size: _FEW_STEPS * size + self.drift * size.max()
                )
            if not number:
                yield from self._floors(self.inputs)
                yield from self._own_error()

    def _moves(self, number: int) -> Iterator[Tensors]:
        """How far each element moves when every input is nudged, one way and then the other."""
        random = np.random.default_rng(number)
        nudges = {
            name: self.level * random.uniform(-1.5, 1.5, each.shape) for name, each in self.inputs.items()
        }
        for sign in (1, -1):
            if (near := self._moved(nudges, sign)) is None:
                return
            if self._judges_jumps:
                far = (
                    self._moved(nudges, sign * _FARTHER) or near
                )  # A slope grows with the nudge, and a jump does not.
                near = {
                    name: np.nan_to_num(np.minimum(near[name], far[name] / _FARTHER), posinf=0)
                    for name in near
                }
            yield {name: np.nan_to_num(gaps, nan=np.inf, posinf=np.inf) for name, gaps in near.items()}

    def _moved(self, nudges: Tensors, factor: int) -> Tensors | None:
        for kinds in self._nudged_kinds:
            nudged = {
                name: np.asarray(tensor * (1 + factor * nudges[name]), FLOAT32)
                if tensor.dtype.kind in kinds
                else tensor
                for name, tensor in self.inputs.items()
            }
            if result := self.reference.tried(nudged, self.expected):
                return {name: _gaps(result[name], self.expected[name]) for name in result}
        return None

    @cached_property
    def _nudged_kinds(self) -> tuple[str, ...]:
        """Integers count too, if the reference treats them as numbers and does not truncate them."""
        if all(tensor.dtype.kind == "f" for tensor in self.inputs.values()):
            return ("f",)
        inputs = {name: np.asarray(tensor * (1 - 1e-12)) for name, tensor in self.inputs.items()}
        result = self.reference.tried(inputs, self.expected)
        is_smooth = result and all(
            tensor.dtype.kind == "f"
            and np.allclose(result[name], tensor, 0.1, 1e-3 * _sizes(tensor).max(), equal_nan=True)
            for name, tensor in self.expected.items()
        )
        return ("fiu", "f") if is_smooth else ("f",)

    def _floors(self, inputs: Tensors) -> Iterator[Tensors]:
        """exp(x) - 1 and its like have an absolute error. It follows how large an element can be, up to 1."""

        def floor(name: str, size: Array) -> Array:
            flushed = (
                np.minimum(DEFAULTS[FLOAT16] * size, SMALLEST_NORMAL_HALF) if name in self.half_outputs else 0
            )
            return np.asarray(np.maximum(self.level * np.minimum(size, 1) + self.drift * size, flushed))

        return self._scaled(inputs, floor)

    def _scaled(self, inputs: Tensors, rule: Callable[[str, Array], Array]) -> Iterator[Tensors]:
        negated = {
            name: np.asarray(-each) if each.dtype.kind != "u" else each for name, each in inputs.items()
        }
        for variant in (inputs, negated):
            if result := self.reference.tried(variant, self.expected):
                yield {
                    name: rule(name, _sizes(each)) for name, each in result.items() if each.dtype.kind == "f"
                }

    def _own_error(self) -> Iterator[Tensors]:
        """The reference rounds too, and may overflow on its way to a finite result."""
        if result := _in_type(np.float64, self.reference, self.inputs, self.expected):
            yield {
                name: np.nan_to_num(
                    1.01 * _gaps(result[name], self.expected[name]), nan=np.inf, posinf=np.inf
                )
                for name in result
            }

    @cached_property
    def _judges_jumps(self) -> bool:
        return self.judges_jumps()


def _in_type(dtype: type, reference: Reference, inputs: Tensors, like: Tensors) -> Tensors:
    wider = {name: each.astype(dtype) if each.dtype.kind == "f" else each for name, each in inputs.items()}
    return reference.tried(wider, like) or {}


def rounds_at_jumps(reference: Reference, inputs: Tensors) -> bool:
    """Whether it reaches a jump inexactly, as round(x / 0.1) does. Then either side is right."""
    expected = reference.tried(inputs) or {}
    return any(
        (_gaps(result.astype(np.float64), expected[name]) > 1e-3 * _sizes(expected[name]).max() + 1e-6).any()
        for dtype in ((np.float64, np.longdouble) if expected else ())
        for name, result in _in_type(dtype, reference, inputs, expected).items()
    )


def undefined_for_integers(reference: Reference, inputs: Tensors, expected: Tensors) -> Iterator[Tensors]:
    """numpy wraps around and divides by zero quietly, where a shader or its texture need not do the same."""
    if any(tensor.dtype.kind != "f" for tensor in expected.values()) and reference.casts_out_of_range(inputs):
        raise InputError("The reference casts a value to an integer type that cannot hold it.")
    if all(tensor.dtype.kind == "f" for tensor in inputs.values()):
        return
    for dtype in (np.int64, np.float64):
        wider = {
            name: each if each.dtype.kind == "f" else each.astype(dtype) for name, each in inputs.items()
        }
        for name, result in (reference.tried(wider, expected) or {}).items():
            has_wrapped = _gaps(result, expected[name]) > 1e-3 * _sizes(result) + 0.5
            yield {name: np.where(has_wrapped if dtype is np.int64 else ~np.isfinite(result), np.inf, 0)}


def typical_size(expected: Array) -> float:
    """The scale of effort="quick". A few values may all be small by chance."""
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)].astype(np.float64))
    median = float(np.median(sizes)) if sizes.size else 0.0
    return median if sizes.size >= _ENOUGH_VALUES else max(median, 1)


def typical_moves(
    reference: Reference, inputs: Tensors, expected: Tensors, levels: dict[str, float]
) -> Iterator[Tensors]:
    """effort="quick" gives all elements the slack of a typical one. For a sum, it follows the terms' size."""
    random, nudge = np.random.default_rng(0), 2.0**-12
    for _ in range(_NUDGES):
        nudged = {
            name: np.asarray(each * (1 + nudge * random.choice((-1, 1), each.shape)), FLOAT32)
            if each.dtype.kind == "f"
            else each
            for name, each in inputs.items()
        }
        for name, result in (reference.tried(nudged, expected) or {}).items():
            yield {name: np.asarray(levels[name] * np.median(_sizes(_gaps(result, expected[name]))) / nudge)}
