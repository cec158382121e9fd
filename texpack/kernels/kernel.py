"""KernelSubject: a kernel with its reference, which makes up inputs for any shapes."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..debug.diagnosis import Explanation
from ..debug.rules import Rules
from ..errors import InputError, amended
from ..failures.attempts import Attempt, Subject
from ..failures.shrinking import Shapes
from ..layouts.layout import Layout
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..shaders.kernels import OUTPUT
from ..shaders.user_text import UserText
from ..storage import FLOAT16, FLOAT32, Array, DType, as_array, convert
from . import causes, tolerance, values
from .execution import KernelExecutor
from .launch import Launch, call_users


@dataclass
class KernelSubject(Subject):
    executor: KernelExecutor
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

    def __post_init__(self) -> None:
        self.renderer = self.executor.device.renderer

    def attempt(self, shapes: Shapes) -> Attempt:
        plans = {name: self._plan(name, shape) for name, shape in zip(self.layouts, shapes, strict=False)}
        inputs = {name: self._input(name, plans[name], shapes) for name in plans}
        inputs, expected = self._within_domain(inputs)
        described = ", ".join(f"{name}={tensor.shape}" for name, tensor in inputs.items())
        if (stated := self.output_shapes.get(shapes)) not in (None, expected.shape):
            raise InputError(
                f"For {described} the reference returned shape {expected.shape}, not {stated}.",
                option="shapes",
            )
        try:
            output = self._plan(OUTPUT, expected.shape)
            expected = convert(expected, output.dtype)
            if not output.size:
                raise InputError("It is empty, so there is nothing to check.")
        except InputError as error:
            raise amended(
                error,
                before=f"For {described} the reference returned shape {expected.shape}. ",
                option="shapes",
            ) from None
        run = partial(self.executor.attempt, self.launch_for(plans, output), inputs, expected)
        self.has_non_zero |= bool(expected.any())
        if not (self.has_default_tolerance and self.rules.atol):
            self.could_fail = True
            return run(self.rules)
        scale = tolerance.typical_size(expected)
        self.could_fail |= bool((abs(expected) > 2 * self.rules.atol * scale).any())
        attempt = run(replace(self.rules, atol=self.rules.atol * scale))
        if attempt.fault == "data" and (wider := tolerance.sensitivity(self._expected, inputs)) > scale:
            return run(replace(self.rules, atol=self.rules.atol * wider))
        return attempt

    def _within_domain(self, inputs: dict[str, Array]) -> tuple[dict[str, Array], Array]:
        """GLSL leaves sqrt, log and pow of a negative number undefined, so an input may lose its signs."""
        names = [name for name in inputs if name not in self.makers]
        for positive in dict.fromkeys([(), *((name,) for name in names), tuple(names)]):
            tried = inputs | {name: np.asarray(abs(inputs[name])) for name in positive}
            if np.isfinite(expected := self._expected(tried)).all():
                break
        return tried, expected

    def explain(self, attempt: Attempt) -> list[Explanation]:
        return causes.explain(attempt, self._launch_of(attempt), self.executor, self._expected)

    def notes(self, attempt: Attempt) -> list[str]:
        if attempt.fault is None:
            default = (
                f"The tolerance is rtol={self.rules.rtol:g}, atol={self.rules.atol:g} x the values' scale."
            )
            stated = default if self.has_default_tolerance and self.rules.rtol else tolerance.note_on(attempt)
            if self.has_non_zero:
                return [stated]
            return [stated, "Every expected value was zero. Give values= that make others."]
        if attempt.fault != "data":
            return []
        shape, source = attempt.comparison.plan.shape, self._launch_of(attempt).source
        is_texel_wise = 0 < source.count("fetch_") == len(re.findall(r"fetch_\w+\(texel\)", source))
        is_odd = is_texel_wise and all(tensor.shape != shape for tensor in attempt.inputs.values())
        oddity = f"The reference returned shape {shape}, which no input has, for a texel-wise kernel."
        return [tolerance.note_on(attempt)] + ([oddity] if is_odd else [])

    def is_made_for(self, attempt: Attempt) -> bool:
        """Whether the text holds one of these sizes. Small numbers are also lanes and axes."""
        launch = self._launch_of(attempt)
        text = UserText.of(launch.source)
        literals = set(map(int, re.findall(r"(?<![\w.])[0-9]{1,9}(?!\.?[0-9]*[1-9])", text.body)))
        sizes = {size for plan in (*launch.inputs.values(), launch.output) for size in plan.shape}
        is_telling = (size > 4 or (size == 3 and text.defines("main")) for size in sizes & literals)
        return "shape_" not in text.code and any(is_telling)

    def recipe(self, attempt: Attempt) -> dict[str, Any]:
        return {
            "subject": "kernel",
            **self._launch_of(attempt).to_json(attempt.inputs),
            "timeout": None
            if self.executor.timeout == np.inf
            else self.executor.timeout,  # JSON has no infinity.
        }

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
        try:
            with np.errstate(all="ignore"):
                result = call_users("The reference", self.reference, {n: widened[n] for n in self._order()})
        except InputError as error:
            error.option = "shapes"  # Most often it was not written for these.
            raise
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
