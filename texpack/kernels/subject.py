"""KernelSubject: a user's code with its reference, which makes up inputs for any shapes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from ..debug.diagnosis import Explanation
from ..errors import InputError, TooLargeError, amended
from ..failures.attempts import Attempt, LeftOut, Subject, label_of
from ..failures.shrinking import Shapes, bulk
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..shaders.loop_probes import CUT_SHORT, MOST_TURNS
from ..shaders.user_text import ROUNDING
from ..storage import FLOAT16, FLOAT32, Array, cast, convert, storage_type
from . import causes, tolerance
from .bench import Bench
from .engines import HOSTS
from .growth import Budget
from .inputs import ORDINARY
from .judging import NEARLY_THE_LARGEST_HALF, Answer, Judge, Trial
from .launch import POISONS, Launch, Tensors, call_users
from .reference import Reference

MAX_ELEMENTS = 1 << 27
_HALF_WORDS = ("mediump", "lowp", "packHalf2x16", "float16_t", "f16vec2", "f16vec3", "f16vec4")
_DRIFT, _LONG_AXIS, _SMALL_ELEMENTS = 4e-7, 16, 2000
_LOOSEST_LEVEL = 0.01
_SHORT_SUM = 1024  # terms; the rounding in a longer one adds up
_SPREAD_OF_TURNS = 4  # between cases of one size, from their values and from rounding up to tiles


def _is_whole(tensor: Array) -> bool:
    return bool((tensor % 1 == 0).all())


def _growth(small: Shapes, large: Shapes) -> float:
    """By how much the elements of an input grow at most, if no axis shrinks."""
    return max(
        prod(max(new / old, 1) for old, new in zip(*pair, strict=True))
        for pair in zip(small, large, strict=True)
    )


@dataclass
class KernelSubject(Subject):
    """One way to run the code. An `is_extra` one goes beyond small shapes and ordinary values.

    The user did not ask for it by name, so what the reference or the device refuses there is left out.
    """

    bench: Bench
    limit: int  # lower than the bench's, to make textures refold
    params: Mapping[str, Any]
    is_extra: bool = False
    kind: str = ORDINARY
    round: int = 0
    as_es: bool = False

    def __post_init__(self) -> None:
        self.renderer = self.bench.executor.renderer

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.bench.reference, list(self.bench.inputs), list(self.bench.outputs), self.params)

    def ordinary(self, shapes: Shapes, round: int = 0) -> Tensors:
        drawn = self.bench.maker.draw(self.bench.named(shapes), ORDINARY, round)
        return drawn | {name: np.asarray(abs(drawn[name])) for name in self.bench.maker.unsigned}

    @np.errstate(all="ignore")  # The user's values may be infinite.
    def attempt(self, shapes: Shapes) -> Trial:
        try:
            trial = self._attempt(self.bench.named(shapes), self.kind)
            if self.is_extra and trial.fault == "loop_limit" and self._is_just_long(shapes):
                raise InputError(CUT_SHORT)
        except InputError as error:
            if not self.is_extra:
                raise
            self.bench.reach.leave_out(self._describe(shapes), error)
            raise LeftOut(error) from None
        self.bench.reach.record(trial, self.kind, self.reference)
        self.bench.reach.has_refolded |= self.limit < self.bench.limit
        return trial

    def _is_just_long(self, shapes: Shapes) -> bool:
        """Whether the sizes explain why a loop ran into the driver's limit.

        They do if the nearest shapes that passed took enough turns to get there, by growing with the cube of
        the elements. Otherwise the loop has jumped to the limit, as one does that never ends.
        """
        passed = [each for each in self.bench.reach.shapes if list(map(len, each)) == list(map(len, shapes))]
        if not passed:
            return True
        nearest = min(passed, key=lambda each: (_growth(each, shapes), -bulk(each)[0], each))
        trial = self._attempt(self.bench.named(nearest), ORDINARY)
        enough = int(MOST_TURNS / (_SPREAD_OF_TURNS * _growth(nearest, shapes) ** 3))
        return self.bench.executor.cuts_loops_short(trial.launch, trial.inputs, enough)

    def _attempt(self, shapes: dict[str, Shape], kind: str) -> Trial:
        plans = {name: self.plan(name, shape) for name, shape in shapes.items()}
        thresholds = [float(each) for each in self.params.values() if isinstance(each, Real)]
        inputs = self.bench.maker.draw(shapes, kind, self.round, thresholds)
        if kind == ORDINARY:
            inputs, expected = self.bench.maker.within_domain(inputs, self.reference)
        else:
            expected = self.reference(inputs)
        if self.bench.untyped_outputs:
            self._infer_types(plans, inputs, expected)
        outputs = {name: self._output_plan(name, expected[name], shapes) for name in expected}
        launch = self.bench.complete(Launch("", plans, outputs, as_es=self.as_es, params=self.params))
        if self.is_extra:
            launch = replace(launch, max_invocations=Budget(self.bench.effort == "thorough").invocations)
        if self.is_extra and self.bench.effort == "normal":  # The small shapes have had all three.
            may_drop_it = kind == ORDINARY and (not launch.source or launch.text.mentions("min"))
            launch = replace(launch, poisons=POISONS[1:] if may_drop_it else POISONS[1:2])
        return self._judge(launch, inputs, expected).attempt(self.bench.executor, launch)

    def _infer_types(self, plans: dict[str, Plan], inputs: Tensors, expected: Tensors) -> None:
        """Whole results take the integer type that the shader declares. Otherwise it may hold bits."""
        bench, has_whole_inputs = self.bench, all(map(_is_whole, inputs.values()))
        names = [
            name
            for name in bench.untyped_outputs
            if expected[name].dtype.kind != "f" or (_is_whole(expected[name]) and not has_whole_inputs)
        ]
        bench.untyped_outputs.clear()
        for name in names:
            with suppress(InputError):  # The case itself then says what is wrong.
                outputs = {each: self.plan(each, expected[each].shape) for each in expected}
                launch = bench.complete(Launch("", plans, outputs, params=self.params))
                declared = bench.executor.declared_type(launch, name)
                if declared is not None and declared.kind != "f":
                    bench.dtypes[name] = storage_type(declared)

    def _retry(self, launch: Launch, inputs: Tensors) -> Trial | None:
        """The same launch on other values. None if the reference does not take them."""
        try:
            return self._judge(launch, inputs, self.reference(inputs)).attempt(self.bench.executor, launch)
        except InputError:
            return None

    def plan(self, name: str, shape: Shape) -> Plan:
        if prod(shape) > MAX_ELEMENTS:
            raise TooLargeError(
                f"Shape {shape} of {name} has {prod(shape):,} elements, and the limit is {MAX_ELEMENTS:,}.",
                "Use smaller shapes=.",
            )
        bench, extent = self.bench, self.bench.extents.get(name, (None, None))
        extent = call_users(f"extents= of {name}", extent, {}, shape) if callable(extent) else extent
        if not isinstance(extent, tuple | list) or len(extent) != 2:
            raise InputError(
                f"extents= of {name} is (width, height), of which one may be None; got {extent!r:.80}."
            )
        layout = bench.inputs.get(name) or bench.outputs[name]
        planned = plan(
            shape,
            layout,
            storage=bench.dtypes[name],
            max_texture_size=self.limit,
            width=extent[0],
            height=extent[1],
        )
        bench.executor.require_room(planned)
        return planned

    def _output_plan(self, name: str, expected: Array, shapes: dict[str, Shape]) -> Plan:
        described = ", ".join(f"{name}={shape}" for name, shape in shapes.items())
        returned = f"For {described} the reference returned shape {expected.shape}"
        stated = shapes.get(name, self.bench.selection.cases.get(tuple(shapes.values()), {}).get(name))
        if stated not in (None, expected.shape):
            raise InputError(f"{returned}, not {stated}.", option="shapes")
        try:
            if not expected.size:
                raise InputError("It is empty, so there is nothing to check.")
            if not self.is_extra:
                convert(expected, self.bench.dtypes[name])
            return self.plan(name, expected.shape)
        except InputError as error:
            raise amended(error, before=f"{returned}. ", option="shapes") from None

    def _judge(self, launch: Launch, inputs: Tensors, expected: Tensors) -> Judge:
        bench = self.bench
        answers = {name: self._answer(launch, plan, expected[name]) for name, plan in launch.outputs.items()}
        slacks: Iterator[Tensors] = iter(())
        if bench.is_quick and bench.has_default_tolerance:
            levels = {name: answer.rules.rtol for name, answer in answers.items()}
            slacks = tolerance.typical_moves(self.reference, inputs, expected, levels)
        elif bench.has_default_tolerance or (self.is_extra and bench.rules.has_tolerance):
            slacks = self._slacks(launch, inputs, expected)
        if self.is_extra:
            slacks = chain(tolerance.undefined_for_integers(self.reference, inputs, expected), slacks)
        return Judge(inputs, answers, slacks)

    def _answer(self, launch: Launch, planned: Plan, exact: Array) -> Answer:
        bench, expected, rules = self.bench, cast(exact, planned.dtype), self.bench.rules
        default = tolerance.DEFAULTS.get(
            FLOAT16 if self.as_es and planned.dtype.kind == "f" else planned.dtype, 0
        )
        if bench.has_default_tolerance:
            rules = replace(
                rules, rtol=default, atol=default * tolerance.typical_size(expected) if bench.is_quick else 0
            )
        elif self.is_extra:
            rules = replace(
                rules, rtol=max(rules.rtol, default) if rules.has_tolerance else 0, equal_zeros=True
            )
        if bench.is_quick or (bench.maker.makers and not self.is_extra):  # The user may be testing NaN.
            return Answer(planned, expected, rules)
        is_unjudged = ~np.isfinite(exact) if planned.dtype.kind == "f" else expected != exact
        if self.is_extra and self._may_compute_in_half(launch):
            is_unjudged |= abs(exact) >= NEARLY_THE_LARGEST_HALF
        if not is_unjudged.any():
            return Answer(planned, expected, rules)
        # What is not finite may spill into the padding beside it.
        return Answer(
            planned, expected, replace(rules, checks_padding=False), np.where(is_unjudged, np.inf, 0)
        )

    def _slacks(self, launch: Launch, inputs: Tensors, expected: Tensors) -> Iterator[Tensors]:
        bench, shapes = self.bench, {name: tensor.shape for name, tensor in inputs.items()}
        halves = frozenset(name for name, planned in launch.outputs.items() if planned.dtype == FLOAT16)
        is_half = self.as_es or (halves and self._may_compute_in_half(launch))
        longest = max((size for shape in shapes.values() for size in shape), default=1)
        level = (
            tolerance.DEFAULTS[FLOAT16]
            if is_half
            else tolerance.DEFAULTS[FLOAT32] * max(longest / _SHORT_SUM, 1)
        )
        if any(planned.dtype.kind == "f" for planned in launch.outputs.values()):
            level = max(level, bench.rules.rtol, bench.rules.atol, bench.rules.ulps * 2.0**-23)
        is_on_a_grid = any(
            (each.astype(FLOAT32) * 256 % 1 == 0).all() for each in inputs.values() if each.dtype.kind == "f"
        )
        is_exact = self.kind in ("ties", "halves") or bool(
            bench.maker.makers and (is_on_a_grid or not self.is_extra)
        )
        # A position along a long axis is rounded too, as in a resize. Small shapes have none of that slack.
        longest = max(longest, *(size for each in expected.values() for size in (1, *each.shape)))
        drift = _DRIFT * longest if bench.selection.templates and longest >= _LONG_AXIS else 0

        def redraws(kind: str, number: int) -> Tensors:
            return bench.maker.draw(shapes, kind, 100 + number)

        sensitivity = tolerance.Sensitivity(
            self.reference,
            inputs,
            expected,
            min(level, _LOOSEST_LEVEL),
            drift,
            lambda: is_exact and not self._rounds_at_jumps(inputs),
            partial(redraws, ORDINARY),
            halves,
        )
        yield from sensitivity.slacks(partial(redraws, self.kind) if self.kind.startswith("large") else None)

    def _rounds_at_jumps(self, inputs: Tensors) -> bool:
        """It shows only now and then, so many small cases are searched, once."""
        bench, key = self.bench, repr(self.params)
        if key not in bench.rounds_at_jumps:
            small = [each for each in bench.selection.cases if bulk(each)[0] <= _SMALL_ELEMENTS]
            cases = [bench.named(each) for each in small[:: -(len(small) // 12 + 1)]]
            draws = (bench.maker.draw(shapes, "halves", round) for shapes in cases for round in range(4))
            bench.rounds_at_jumps[key] = any(
                tolerance.rounds_at_jumps(self.reference, each) for each in draws
            )
        return bench.rounds_at_jumps[key] or tolerance.rounds_at_jumps(self.reference, inputs)

    def _may_compute_in_half(self, launch: Launch) -> bool:
        """In GLSL ES a sampler is lowp unless it says otherwise, and an op may do anything."""
        has_halves = any(planned.dtype == FLOAT16 for planned in launch.outputs.values())
        if not launch.source:
            return has_halves
        text = launch.text
        return not text.words.isdisjoint(_HALF_WORDS) or (has_halves and text.is_es and text.defines("main"))

    def explain(self, attempt: Attempt, found: list[Explanation]) -> list[Explanation]:
        assert isinstance(attempt, Trial)
        launch, bench, unfounded = attempt.launch, self.bench, set()
        if bench.has_default_tolerance and not bench.is_quick:  # That has allowed for rounding.
            unfounded.add("rounding_noise")
        has_halves = (
            self._may_compute_in_half(launch) or launch.text.is_es or FLOAT16 in bench.dtypes.values()
        )
        if launch.source and all(dtype.kind != "f" for dtype in bench.dtypes.values()):
            unfounded.add("wrong_dtype")  # texpack read the result itself, and small integers fit by chance.
        if launch.source and not has_halves:
            unfounded |= {"half_precision", "half_overflow"}
        found = [each for each in found if unfounded.isdisjoint(cause.kind for cause in each)]
        redraw = partial(self.ordinary, tuple(tensor.shape for tensor in attempt.inputs.values()))
        lab = causes.Lab(self.reference, partial(self._retry, launch), redraw, self.kind)
        return causes.explain(attempt, found, self.bench.executor, lab)

    def notes(self, attempt: Attempt) -> list[str]:
        assert isinstance(attempt, Trial)
        notes = [f"The output that is wrong is {attempt.output}."] if len(self.bench.outputs) > 1 else []
        if self.limit < self.bench.limit:
            notes.append(
                f"It fails where textures refold. max_texture_size={self.limit} made them do so early; "
                f"under your limit of {self.bench.limit} it takes larger shapes."
            )
        if self.as_es:
            notes.append(
                "It fails where mediump is half precision, as on phones. Other drivers may keep more."
            )
        if attempt.launch.dialect in HOSTS:
            notes.append(
                "texpack filled in the sizes and the dispatch as its engine mostly does. "
                "If this shader's host differs, pass uniforms=, constants= or workgroups=."
            )
        if attempt.fault != "data":
            return notes
        shape, source = attempt.comparison.plan.shape, attempt.launch.source
        is_texel_wise = 0 < source.count("fetch_") == len(re.findall(r"fetch_\w+\(texel\)", source))
        if is_texel_wise and all(tensor.shape != shape for tensor in attempt.inputs.values()):
            notes.append(
                f"The reference returned shape {shape}, which no input has, for a texel-wise kernel."
            )
        if source and attempt.launch.text.rounds_halves_either_way:
            notes.append(f"It calls {ROUNDING}.")
        return [*notes, attempt.tolerance_note()]

    def is_made_for(self, attempt: Attempt) -> bool:
        """Whether the text holds one of these sizes. Small numbers are also lanes and axes."""
        assert isinstance(attempt, Trial)
        launch, text = attempt.launch, attempt.launch.text
        literals = set(map(int, re.findall(r"(?<![\w.])[0-9]{1,9}(?!\.?[0-9]*[1-9])", text.body)))
        sizes = {size for plan in (*launch.inputs.values(), *launch.outputs.values()) for size in plan.shape}
        is_telling = (size > 4 or (size == 3 and text.defines("main")) for size in sizes & literals)
        return "shape_" not in text.code and launch.dialect not in HOSTS and any(is_telling)

    def recipe(self, attempt: Attempt) -> dict[str, Any]:
        assert isinstance(attempt, Trial)
        return {**self.bench.executor.recipe(), **attempt.to_json()}

    def _describe(self, shapes: Shapes) -> str:
        if self.as_es:
            return "mediump as GLSL ES"
        if self.limit < self.bench.limit:
            return "some refolded textures"
        return self.kind if self.kind != ORDINARY else label_of(self.bench.inputs, shapes)
