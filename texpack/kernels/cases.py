"""KernelSubject: makes a case of the user's code for any shapes, runs it, and explains its failure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from ..debug.diagnosis import Explanation
from ..errors import CannotJudge, InexactError, InputError, SkippedCase, TooLargeError, amended
from ..failures.attempts import Attempt, Subject, label_of
from ..failures.shrinking import Shapes, bulk
from ..judging.answers import Judge, Tensors
from ..judging.arithmetic import Arithmetic
from ..judging.computed import Tolerance, rounds_at_jumps
from ..languages.loop_probes import CUT_SHORT, MOST_TURNS
from ..layouts.planning import Plan
from ..layouts.shapes import Shape
from ..reference.blocks import as_tensor, by_block
from ..storage import FLOAT16, FLOAT32, Array, convert, storage_type
from . import causes, stories
from .attempts import KernelAttempt, make_attempt
from .checker_budget import CASE_STEPS, LISTED_CASE_STEPS
from .engines import ENGINES
from .executors import ROUNDING
from .infinities import INFINITIES, with_infinities
from .inputs import ORDINARY
from .larger_shapes import Budget
from .runs import POISONS, Run
from .sweep import Sweep
from .user_functions import Reference
from .views import CONTIGUOUS, shows

_SMALL_ELEMENTS = 2000
_SPREAD_OF_TURNS = 4  # between cases of one size, from their values and from rounding up to tiles


@contextmanager
def _skipping_on(*refusals: type[InputError | CannotJudge]) -> Iterator[None]:
    try:
        yield
    except refusals as error:
        raise SkippedCase(error) from None


@dataclass
class KernelSubject(Subject):
    """One way to run the code. An `is_added` one goes beyond small shapes and ordinary values.

    The user did not ask for that, so it is skipped if the reference, a layout or the device refuses it.
    """

    sweep: Sweep
    limit: int  # A small one makes textures refold.
    params: Mapping[str, Any]
    is_added: bool = False
    kind: str = ORDINARY
    round: int = 0
    at_half_precision: bool = False
    view_style: str = CONTIGUOUS

    def __post_init__(self) -> None:
        self.check, self.renderer = self.sweep.check, self.sweep.executor.renderer

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.check.reference, list(self.check.inputs), list(self.check.outputs), self.params)

    def ordinary(self, shapes: Shapes, round: int = 0) -> Tensors:
        drawn = self.sweep.maker.draw(self.sweep.named(shapes), ORDINARY, round)
        return drawn | {name: np.asarray(abs(drawn[name])) for name in self.sweep.maker.unsigned}

    def masked(self, shapes: Shapes) -> Tensors:
        """Ordinary values with infinities, unless an axis has shrunk to 1 and would hold nothing else."""
        maker, inputs = self.sweep.maker, self.ordinary(shapes, self.round)
        alike = [each for each in self.check.shapes.cases if list(map(len, each)) == list(map(len, shapes))]
        largest = self.sweep.named(
            tuple(tuple(np.max(each, axis=0)) for each in zip(shapes, *alike, strict=True))
        )
        names = [
            name
            for name in maker.free
            if inputs[name].dtype.kind == "f" and inputs[name].shape.count(1) == largest[name].count(1)
        ]
        return with_infinities(inputs, names, maker.unsigned, self.reference.tried, self.round)

    def screen(self, shapes: Shapes) -> KernelAttempt:
        return self.attempt(shapes, is_screening=True)

    @np.errstate(all="ignore")
    def may_fail_as(self, shapes: Shapes, other: Attempt) -> bool:
        """Wrong values need no checker, and only the poison that showed them."""
        assert isinstance(other, KernelAttempt)
        if other.accident:
            return True
        run, inputs, expected = self._case(self.sweep.named(shapes), self.kind)
        run = replace(run, poisons=other.poisons or run.poisons)
        return bool(
            self._attempt_with(run, inputs, expected, partial(make_attempt, self.sweep.executor)).fault
        )

    @np.errstate(all="ignore")  # The user's values may be infinite.
    def attempt(self, shapes: Shapes, is_screening: bool = False) -> KernelAttempt:
        coverage = self.sweep.coverage
        try:
            steps = CASE_STEPS if self.is_added or self.check.shapes.templates else LISTED_CASE_STEPS
            inspect = partial(self.sweep.inspector.attempt, is_screening=is_screening, steps=steps)
            attempt = self._attempt_with(*self._case(self.sweep.named(shapes), self.kind), inspect)
            if self.is_added and attempt.fault == "loop_limit" and self._is_just_long(shapes):
                raise SkippedCase(TooLargeError(CUT_SHORT))
        except SkippedCase as skipped:
            if not self.is_added:
                raise skipped.reason from skipped.reason.__cause__
            coverage.leave_out(self._describe(shapes), skipped.reason)
            raise
        coverage.record(attempt, self.kind, self.reference)
        if shows(self.view_style, [*attempt.run.inputs.values(), *attempt.run.outputs.values()]):
            coverage.view_styles[self.view_style] = None
        coverage.has_refolded |= self.limit < self.check.max_texture_size
        facts = attempt.run.facts
        coverage.allowed_for |= dict.fromkeys(Arithmetic(facts.computes_in_half, facts.functions).reasons)
        return attempt

    def _case(self, shapes: dict[str, Shape], kind: str) -> tuple[Run, Tensors, Tensors]:
        """With its inputs, and what is expected."""
        plans = {name: self._plan(name, shape) for name, shape in shapes.items()}
        thresholds = [float(each) for each in self.params.values() if isinstance(each, Real)]
        if kind == INFINITIES:
            inputs = self.masked(tuple(shapes.values()))
        else:
            inputs = self.sweep.maker.draw(shapes, kind, self.round, thresholds)
        with _skipping_on(InputError):
            if kind == ORDINARY:
                inputs, expected = self.sweep.maker.within_domain(inputs, self.reference)
            else:
                expected = self.reference(inputs)
        if self.sweep.untyped_outputs:
            self._infer_types(plans, inputs, expected)
        outputs = {name: self._output_plan(name, expected[name], shapes) for name in expected}
        run = replace(
            self.sweep.run_for(plans, outputs, self.params), at_half_precision=self.at_half_precision
        )
        if self.is_added:
            budget = Budget(self.check.effort == "thorough")
            run = replace(run, max_invocations=budget.invocations(self.sweep.executor.invocations))
        if self.is_added and self.check.effort == "normal":  # The small shapes have had all three.
            run = replace(run, poisons=POISONS[1:] if kind == ORDINARY else POISONS[1:2])
        return run, inputs, expected

    def _attempt_with(
        self,
        run: Run,
        inputs: Tensors,
        expected: Tensors,
        attempt: Callable[[Run, Tensors, Judge], KernelAttempt],
    ) -> KernelAttempt:
        judge = self._tolerance(run, inputs, expected).judge()
        with _skipping_on(TooLargeError, CannotJudge):
            return attempt(run, inputs, judge)

    def _retry(self, run: Run, inputs: Tensors) -> KernelAttempt | None:
        """The same run on other values. None if the reference does not take them."""
        with suppress(SkippedCase, InexactError):
            if expected := self.reference.tried(inputs := self.sweep.maker.held(inputs)):
                return self._attempt_with(run, inputs, expected, partial(make_attempt, self.sweep.executor))
        return None

    def _is_just_long(self, shapes: Shapes) -> bool:
        """Whether the sizes explain why a loop ran into the driver's limit.

        They do if the nearest shapes that passed took enough turns to get there, by growing with the cube of
        the elements. Otherwise the loop has jumped to the limit, as one does that never ends.
        """
        passed = [
            each for each in self.sweep.coverage.shapes if list(map(len, each)) == list(map(len, shapes))
        ]
        if not passed:
            return True
        nearest = min(passed, key=lambda each: (_growth(each, shapes), -bulk(each)[0], each))
        run, inputs, _ = self._case(self.sweep.named(nearest), ORDINARY)
        enough = int(MOST_TURNS / (_SPREAD_OF_TURNS * _growth(nearest, shapes) ** 3))
        return self.sweep.executor.cuts_loops_short(run, inputs, enough)

    def _infer_types(self, plans: dict[str, Plan], inputs: Tensors, expected: Tensors) -> None:
        """Whole results take the integer type that the shader declares. Otherwise it may hold bits."""
        sweep, has_whole_inputs = self.sweep, all(map(_is_whole, inputs.values()))
        names = [
            name
            for name in sweep.untyped_outputs
            if expected[name].dtype.kind != "f" or (_is_whole(expected[name]) and not has_whole_inputs)
        ]
        sweep.untyped_outputs.clear()
        for name in names:
            with suppress(InputError, SkippedCase):  # The case itself then says what is wrong.
                outputs = {each: self._plan(each, expected[each].shape) for each in expected}
                declared = sweep.executor.declared_type(sweep.run_for(plans, outputs, self.params), name)
                if declared is not None and declared.kind != "f":
                    sweep.dtypes[name] = storage_type(declared)

    def _plan(self, name: str, shape: Shape) -> Plan:
        extent = self.sweep.extent(name, shape)
        with _skipping_on(InputError):
            return self.sweep.plan(name, shape, extent, self.limit, self.view_style)

    def _output_plan(self, name: str, expected: Array, shapes: dict[str, Shape]) -> Plan:
        described = ", ".join(f"{name}={shape}" for name, shape in shapes.items())
        returned = f"For {described} the reference returned shape {expected.shape}"
        stated = shapes.get(name, self.check.shapes.cases.get(tuple(shapes.values()), {}).get(name))
        if stated not in (None, expected.shape):
            raise InputError(f"{returned}, not {stated}.", option="shapes")
        try:
            if not expected.size:
                raise SkippedCase(InputError("It is empty, so there is nothing to check."))
            with _skipping_on(InputError):
                if not self.is_added:
                    convert(expected, self.sweep.dtypes[name])
            return self._plan(name, expected.shape)
        except SkippedCase as skipped:
            amended(skipped.reason, before=f"{returned}. ", option="shapes")
            raise

    def _tolerance(self, run: Run, inputs: Tensors, expected: Tensors) -> Tolerance:
        check, shapes = self.check, {name: tensor.shape for name, tensor in inputs.items()}

        def redraw(kind: str, number: int) -> Tensors:
            return self.sweep.maker.draw(shapes, kind, 100 + number)

        return Tolerance(
            reference=self.reference,
            inputs=inputs,
            expected=expected,
            plans=run.outputs,
            arithmetic=_arithmetic(run),
            rules=check.rules,
            is_default=check.has_default_tolerance,
            is_added=self.is_added,
            judges_non_finite=(bool(check.values) and not self.is_added) or self.kind == INFINITIES,
            has_even_values=self.kind == ORDINARY and not check.values,
            rounds_positions=bool(check.shapes.templates),
            judges_jumps=lambda: self._stand_on_ties(inputs) and not self._rounds_at_jumps(inputs),
            terms={
                name: _terms_of(inputs[name], each)
                for name, each in run.inputs.items()
                if each.layout.blocks and each.layout.blocks.offsets
            },
            ordinary_inputs=partial(redraw, ORDINARY),
            large_inputs=partial(redraw, self.kind) if self.kind.startswith(("large", "huge")) else None,
        )

    def _stand_on_ties(self, inputs: Tensors) -> bool:
        floats = (each.astype(FLOAT32) for each in inputs.values() if each.dtype.kind == "f")
        if self.check.values and (not self.is_added or any((each * 256 % 1 == 0).all() for each in floats)):
            return True
        return self.kind in ("ties", "halves")

    def _rounds_at_jumps(self, inputs: Tensors) -> bool:
        """It shows only now and then, so many small cases are searched, once."""
        sweep, key = self.sweep, repr(self.params)
        if key not in sweep.rounds_at_jumps:
            small = [each for each in self.check.shapes.cases if bulk(each)[0] <= _SMALL_ELEMENTS]
            cases = [sweep.named(each) for each in small[:: -(len(small) // 12 + 1)]]
            draws = (sweep.maker.draw(shapes, "halves", round) for shapes in cases for round in range(4))
            sweep.rounds_at_jumps[key] = any(rounds_at_jumps(self.reference, each) for each in draws)
        return sweep.rounds_at_jumps[key] or rounds_at_jumps(self.reference, inputs)

    def explain(self, attempt: Attempt, found: list[Explanation]) -> list[Explanation]:
        assert isinstance(attempt, KernelAttempt)
        run, types, unfounded = attempt.run, self.sweep.dtypes.values(), set()
        if self.check.has_default_tolerance:  # That has allowed for rounding.
            unfounded.add("rounding_noise")
        if run.module and all(dtype.kind != "f" for dtype in types):
            unfounded.add("wrong_dtype")  # texpack read the result itself, and small integers fit by chance.
        if run.module and not (
            run.facts.rounds_to_half or run.facts.samples_in_low_precision or FLOAT16 in types
        ):
            unfounded |= {"half_precision", "half_overflow"}
        found = [each for each in found if unfounded.isdisjoint(cause.kind for cause in each)]
        redraw = partial(self.ordinary, tuple(tensor.shape for tensor in attempt.inputs.values()))
        lab = causes.Lab(self.reference, partial(self._retry, run), redraw, self.kind)
        return causes.explain(attempt, found, self.sweep.inspector, lab)

    def notes(self, attempt: Attempt) -> list[str]:
        assert isinstance(attempt, KernelAttempt)
        notes = [f"The output that is wrong is {attempt.output}."] if len(self.check.outputs) > 1 else []
        if self.limit < self.check.max_texture_size:
            notes.append(
                f"It fails where textures refold. max_texture_size={self.limit} made them do so early; "
                f"under your limit of {self.check.max_texture_size} it takes larger shapes."
            )
        if self.at_half_precision:
            notes.append(
                "It fails where mediump is half precision, as on phones. Other drivers may keep more."
            )
        plans = (attempt.run.inputs | attempt.run.outputs).items()
        if views := [
            f"{name} has offset {each.offset} and strides {each.strides}"
            for name, each in plans
            if each.layout.view
        ]:
            is_first_with_views = self.view_style != CONTIGUOUS and not self.is_added
            contiguous = " The small shapes pass as contiguous tensors." * is_first_with_views
            notes.append(f"In this case {'; '.join(views)}.{contiguous}")
        if self.check.dialect in ENGINES:
            notes.append(
                "texpack filled in the sizes and the dispatch as its engine mostly does. "
                "If this shader's host differs, pass uniforms=, constants= or workgroups=."
            )
        if attempt.fault != "data":
            return notes
        shape = attempt.comparison.plan.shape
        if attempt.run.facts.has_accessors and all(each.shape != shape for each in attempt.inputs.values()):
            notes.append(f"The reference returned shape {shape}, which no input has.")
        if attempt.run.facts.rounds_ties_either_way:
            notes.append(f"It calls {ROUNDING}.")
        return [
            *stories.told(attempt, self.sweep.inspector, self.reference.tried),
            *notes,
            attempt.tolerance_note(),
        ]

    def is_made_for(self, attempt: Attempt) -> bool:
        """Whether one of these sizes is a constant of the shader. Small numbers are also lanes and axes."""
        assert isinstance(attempt, KernelAttempt)
        run, facts = attempt.run, attempt.run.facts
        sizes = {size for plan in (*run.inputs.values(), *run.outputs.values()) for size in plan.shape}
        is_complete = not facts.has_accessors or run.dialect == "tfjs"
        is_telling = (size > 4 or (size == 3 and is_complete) for size in sizes & facts.integers)
        is_told_shapes = facts.reads_shapes or callable(self.check.uniforms)
        return not is_told_shapes and run.dialect not in ENGINES and any(is_telling)

    def recipe(self, attempt: Attempt) -> dict[str, Any]:
        assert isinstance(attempt, KernelAttempt)
        return {**self.sweep.executor.recipe(), **attempt.to_json()}

    def _describe(self, shapes: Shapes) -> str:
        if self.at_half_precision:
            return "mediump as GLSL ES"
        if self.limit < self.check.max_texture_size:
            return "some refolded textures"
        return self.kind if self.kind != ORDINARY else label_of(self.check.inputs, shapes)


def _arithmetic(run: Run) -> Arithmetic:
    """Code that writes float16 may also keep values in it on the way. A Python function may do anything."""
    facts, writes_half = run.facts, any(each.dtype == FLOAT16 for each in run.outputs.values())
    keeps_halves = writes_half and (facts.rounds_to_half or facts.samples_in_low_precision or not run.module)
    is_half = run.at_half_precision or facts.computes_in_half or keeps_halves
    return Arithmetic(is_half, facts.functions, may_overflow_half=is_half or facts.rounds_to_half)


def _terms_of(tensor: Array, plan: Plan) -> Array:
    """A quantised value is a difference of terms that may be as large as any in its block."""
    form = plan.layout.blocks
    assert form is not None
    sizes = abs(by_block(np.asarray(tensor), form))
    return as_tensor(np.broadcast_to(sizes.max(axis=1, keepdims=True), sizes.shape), form, plan.shape)


def _is_whole(tensor: Array) -> bool:
    return bool((tensor % 1 == 0).all())


def _growth(small: Shapes, large: Shapes) -> float:
    """By how much the elements of an input grow at most, if no axis shrinks."""
    return max(
        prod(max(new / old, 1) for old, new in zip(*pair, strict=True))
        for pair in zip(small, large, strict=True)
    )
