"""KernelSubject: a kernel with its reference, which makes up inputs for any shapes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...debug.diagnosis import Explanation
from ...debug.rules import Rules
from ...errors import InputError
from ...layouts.model import Layout
from ...layouts.planning import Plan, plan
from ...layouts.shapes import Shape
from ...shaders.kernels import OUTPUT
from ...storage import FLOAT16, FLOAT32, Array, DType, as_array, convert
from ...views.window import DATA
from .. import values
from ..shrinking import Shapes
from . import kernel_causes
from .attempts import Attempt
from .kernel import Bench, Launch, call_users

# float16 needs two steps of the type, as a render target may truncate where numpy rounds.
DEFAULT_TOLERANCES = {FLOAT32: 1e-5, FLOAT16: 2e-3}
_NEAR_MISS = 0.02


@dataclass
class KernelSubject:
    bench: Bench
    launch_for: Callable[[dict[str, Plan], Plan], Launch]
    reference: Callable[..., Any]
    layouts: dict[str, Layout]  # of the inputs, and last the output
    dtypes: dict[str, DType]
    limit: int
    output_shapes: Mapping[Shapes, Shape | None]
    rules: Rules
    has_default_tolerance: bool
    makers: Mapping[str, Callable[..., Any]]
    seed: int
    # Whether any expected value so far was not zero, and any lay outside the tolerance around zero.
    has_non_zero: bool = field(default=False, init=False)
    could_fail: bool = field(default=False, init=False)

    @property
    def renderer(self) -> str:
        return self.bench.device.renderer

    def attempt(self, shapes: Shapes) -> Attempt:
        plans = {name: self._plan(name, shape) for name, shape in zip(self.layouts, shapes, strict=False)}
        inputs = {name: self._input(name, plans[name], shapes) for name in plans}
        expected = self._expected(inputs)
        if not np.isfinite(expected).all():  # GLSL leaves sqrt, log and pow of a negative number undefined.
            inputs = {
                name: tensor if name in self.makers else np.abs(tensor, out=tensor)
                for name, tensor in inputs.items()
            }
            expected = self._expected(inputs)
        described = ", ".join(f"{name}={tensor.shape}" for name, tensor in inputs.items())
        if (stated := self.output_shapes.get(shapes)) not in (None, expected.shape):
            raise InputError(f"For {described} the reference returned shape {expected.shape}, not {stated}.")
        try:
            output = self._plan(OUTPUT, expected.shape)
            expected = convert(expected, output.dtype)
            if not output.size:
                raise InputError("It is empty, so there is nothing to check.")
        except InputError as error:
            raise type(error)(
                f"For {described} the reference returned shape {expected.shape}. {error}"
            ) from None
        return self.bench.attempt(self.launch_for(plans, output), inputs, expected, self._rules_for(expected))

    def explain(self, attempt: Attempt) -> list[Explanation]:
        return kernel_causes.explain(attempt, self._launch_of(attempt), self.bench, self._expected)

    def notes(self, attempt: Attempt) -> list[str]:
        notes = tolerance_notes(attempt) if attempt.fault in (None, "data") else []
        if not attempt.fault and self.has_default_tolerance and self.rules.rtol:
            notes = [
                f"The tolerance is rtol={self.rules.rtol:g}, atol={self.rules.atol:g} x max(1, median size)."
            ]
        shape = attempt.comparison.plan.shape
        if attempt.fault == "data" and attempt.inputs and not self._reads_elsewhere(attempt):
            is_odd = all(tensor.shape != shape for tensor in attempt.inputs.values())
            notes += [
                f"The reference returned shape {shape}, which no input has, for a texel-wise kernel."
            ] * is_odd
        return notes

    def recipe(self, attempt: Attempt) -> dict[str, Any]:
        return {
            "subject": "kernel",
            **self._launch_of(attempt).to_json(attempt.inputs),
            "timeout": self.bench.timeout,
        }

    def _reads_elsewhere(self, attempt: Attempt) -> bool:
        source = self._launch_of(attempt).source
        return (
            not 0
            < source.count("fetch_")
            == sum(source.count(f"fetch_{name}(texel)") for name in attempt.inputs)
        )

    def _launch_of(self, attempt: Attempt) -> Launch:
        plans = {name: self._plan(name, tensor.shape) for name, tensor in attempt.inputs.items()}
        return self.launch_for(plans, attempt.comparison.plan)

    def _plan(self, name: str, shape: Shape) -> Plan:
        return plan(shape, self.layouts[name], storage=self.dtypes[name], max_texture_size=self.limit)

    def _input(self, name: str, planned: Plan, shapes: Shapes) -> Array:
        random = np.random.default_rng([self.seed, list(self.layouts).index(name), *sum(shapes, ())])
        if name not in self.makers:
            return values.seeded(planned.shape, planned.dtype, random)
        made = as_array(call_users(f"values= of {name}", self.makers[name], {}, random, planned.shape))
        if made.shape != planned.shape:
            raise InputError(f"values= of {name} returned shape {made.shape}, not {planned.shape}.")
        return convert(made, planned.dtype)

    def _expected(self, inputs: dict[str, Array]) -> Array:
        """A shader computes in float32, whatever its textures hold, and so does the reference."""
        widened = {name: t.astype(FLOAT32 if t.dtype == FLOAT16 else t.dtype) for name, t in inputs.items()}
        with np.errstate(all="ignore"):
            result = call_users(
                "The reference", self.reference, {name: widened[name] for name in self._order()}
            )
        try:
            return as_array(result)
        except InputError:
            raise InputError(
                f"The reference must return one array of numbers, but returned {result!r:.200}."
            ) from None

    def _order(self) -> list[str]:
        """Where the reference names its parameters after the inputs, its own order counts."""
        names = list(self.layouts)[:-1]
        with suppress(TypeError, ValueError):
            if sorted(own := list(inspect.signature(self.reference).parameters)[: len(names)]) == sorted(
                names
            ):
                return own
        return names

    def _rules_for(self, expected: Array) -> Rules:
        rules = self.rules
        sizes = np.abs(expected[np.isfinite(expected)].astype(np.float64))
        if self.has_default_tolerance and rules.atol and sizes.size:
            rules = replace(rules, atol=rules.atol * max(float(np.median(sizes)), 1))  # Sums cancel.
        self.has_non_zero |= bool(sizes.any())
        self.could_fail |= not self.has_default_tolerance or bool((sizes > 2 * rules.atol).any())
        return rules


def tolerance_notes(attempt: Attempt) -> list[str]:
    comparison, rules = attempt.comparison, attempt.comparison.rules
    stated = ", ".join(
        f"{name}={value:.3g}" for name in ("rtol", "atol", "ulps") if (value := getattr(rules, name))
    )
    notes = [f"The tolerance is {stated}." if stated else "Bits are compared, with no tolerance."]
    if attempt.fault and comparison.got is not None and comparison.slots is not None:
        is_wrong = comparison.slots.wrong & (comparison.slots.kinds == DATA)
        got, wanted = (array[is_wrong].astype(np.float64) for array in (comparison.got, comparison.wanted))
        with np.errstate(all="ignore"):
            worst = np.max(abs(got - wanted) / abs(wanted), initial=0)
        notes[0] += f" The largest relative error is {worst:.2g}." * bool(0 < worst < _NEAR_MISS)
    return notes
