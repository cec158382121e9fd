"""Sweep: the stages of a check, from small shapes and ordinary values to all that lies beyond them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import prod
from random import Random
from typing import Any

from ..errors import InputError, InputTypeError, UnsuitableDeviceError
from ..failures.pipeline import Folder, Stage, sweep
from ..failures.report import SweepReport
from ..failures.shrinking import Shapes, bulk
from ..storage import FLOAT16, FLOAT32
from . import tolerance
from .growth import LONG, Budget, Growth
from .inputs import FOR_LONG_AXES
from .judging import Trial
from .launch import Tensors
from .shapes import Selection
from .subject import Bench, KernelSubject

EFFORTS = ("quick", "normal", "thorough")
MAX_COMBINATIONS = 1000
_SHAPES_FOR_A_KIND, _ELEMENTS_FOR_A_KIND, _MAX_ROUNDS = 8, 500, 16


def combinations_of(params: Any) -> list[dict[str, Any]]:
    if params is None:
        return [{}]
    is_sound = isinstance(params, Mapping) and all(
        isinstance(name, str)
        and hasattr(values, "__len__")
        and not isinstance(values, str | Mapping)
        and len(values)
        for name, values in params.items()
    )
    if not is_sound:
        raise InputTypeError(
            f"params= gives a list of values for each name, as {{'stride': [1, 2]}}; got {params!r:.200}.",
            option="params",
        )
    if (count := prod(map(len, params.values()))) > MAX_COMBINATIONS:
        raise InputError(
            f"params= has {count} combinations, and the limit is {MAX_COMBINATIONS}.", option="params"
        )
    return [dict(zip(params, values, strict=True)) for values in product(*params.values())]


class Sweep:
    def __init__(self, bench: Bench, selection: Selection, limit: int, params: list[dict[str, Any]]) -> None:
        self.bench, self.selection, self.effort, self.limit = bench, selection, bench.effort, limit
        self.plain = [KernelSubject(bench, limit, each) for each in params]
        self._growths: list[Growth] = []
        self._untried: list[str] = []

    def run(self, shrink: bool | None, save_to: Folder) -> SweepReport:
        report, reach = sweep(self._stages(), shrink, save_to), self.bench.reach
        if not report:
            return report
        if not reach.judged:
            raise InputError(
                "The reference is nowhere finite, so nothing was checked.",
                "Give values= that suit it.",
                option="values",
            )
        if (
            self.bench.is_quick
            and self.bench.has_default_tolerance
            and not reach.could_fail
            and any(value != 0 for value in reach.constants.values())
        ):
            raise InputError(
                "Every expected value is within the tolerance of zero, so zeros would pass.",
                "Give rtol=.",
                option="rtol",
            )
        untried = [*self._untried_sizes(), *self._untried, *self.bench.executor.untried]
        notes = [reach.tried(self._sizes(), self._tolerance()), *reach.untried(untried)]
        return replace(report, notes=notes, warnings=reach.warnings(list(self.bench.inputs)))

    def suits_some_shape(self) -> bool:
        """Whether the reference takes some rank. If not, other shapes would not help."""
        by_rank = {
            len(shapes[0]): dict(zip(self.bench.inputs, shapes, strict=True))
            for shapes in self.selection.cases
        }
        cubes = [dict.fromkeys(shapes, (3,) * rank) for rank, shapes in by_rank.items()]
        return any(
            self.plain[0].reference.tried(self.bench.maker.draw(each)) for each in (*by_rank.values(), *cubes)
        )

    def _stages(self) -> Iterator[Stage]:
        """The first that fails is the last, so a failure is the plainest that there is."""
        small = list(self.selection.cases)
        first: Stage = [(subject, shapes) for shapes in small for subject in self.plain]
        yield first
        if self.effort == "quick":
            self._untried.append('large shapes and special values, as effort="quick"')
            return
        extras = [replace(subject, is_extra=True) for subject in self.plain]
        pairs = [(subject, growth) for subject in extras for growth in self._grow(subject)]
        self._growths = [growth for _, growth in pairs]
        random, known = Random(self.bench.maker.seed), set(small)
        grown = {
            (id(subject), shapes): subject
            for subject, growth in pairs
            for shapes in growth.cases(random)
            if shapes not in known
        }
        larger: Stage = sorted(
            ((subject, shapes) for (_, shapes), subject in grown.items()), key=lambda case: bulk(case[1])
        )
        yield larger
        example = self.plain[0].attempt(small[0])
        has_halves = example.launch.source and example.launch.text.has_low_precision
        kinds = [kind for kind in self.bench.maker.kinds() if not (has_halves and kind == "tiny values")]
        special = [
            case
            for kind in kinds
            for subject in extras
            for case in self._of_kind(kind, subject, small, pairs)
        ]
        yield special
        yield list(self._refolded(pairs, example))
        if has_halves:
            yield self._as_es([*first, *larger, *special])

    def _grow(self, subject: KernelSubject) -> Iterator[Growth]:
        def draw(shapes: Shapes) -> Tensors:
            inputs = self.bench.maker.draw(dict(zip(self.bench.inputs, shapes, strict=True)))
            return inputs | {name: abs(inputs[name])[...] for name in self.bench.maker.unsigned}

        budget = Budget(self.effort == "thorough")
        for template in self.selection.templates:
            try:
                yield Growth(template, subject.reference, draw, budget)
            except InputError as error:
                self.bench.reach.leave_out("larger shapes", error)

    def _of_kind(
        self,
        kind: str,
        subject: KernelSubject,
        small: list[Shapes],
        pairs: list[tuple[KernelSubject, Growth]],
    ) -> Iterator[tuple[KernelSubject, Shapes]]:
        """On some shapes from all over, and again with new values if they hold only a few."""
        growths = [growth for owner, growth in pairs if owner is subject]
        if kind in FOR_LONG_AXES:
            special = replace(subject, kind=kind)
            longest = max(small, key=lambda shapes: max(sum(shapes, ()), default=0))
            yield from (
                (special, shapes)
                for shapes in (longest, *(each for growth in growths[:2] for each in growth.long()))
            )
            return
        factor = 5 if self.effort == "thorough" else 1
        chosen = small[:: -max(len(small) // (factor * _SHAPES_FOR_A_KIND), 1)][::-1]
        elements = sum(max(map(prod, shapes)) for shapes in chosen)
        for round in range(min(-(-factor * _ELEMENTS_FOR_A_KIND // elements), factor * _MAX_ROUNDS)):
            special = replace(subject, kind=kind, round=round)
            if not round and kind in ("ties", "large values", "large negative values"):
                yield from (
                    (special, shapes)
                    for shapes in (
                        *chosen,
                        *(each for growth in growths[-2:][:1] for each in growth.past_a_tile()),
                    )
                )
            else:
                yield from ((special, shapes) for shapes in chosen)

    def _refolded(
        self, pairs: list[tuple[KernelSubject, Growth]], example: Trial
    ) -> Iterator[tuple[KernelSubject, Shapes]]:
        """A small limit stands in for huge shapes, unless the code holds the real limit itself."""
        if example.launch.text.mentions(str(self.limit)) or self.bench.extents:
            return
        for subject, growth in pairs:
            if (limit := growth.refolding_limit()) < self.limit:
                cramped = replace(subject, limit=limit, real_limit=self.limit)
                yield from ((cramped, shapes) for shapes in growth.refolded(limit))

    def _as_es(self, cases: Stage) -> Stage:
        if not self.bench.executor.has_real_mediump():
            self._untried.append("mediump arithmetic at half precision, which this driver lacks")
        twins = {
            id(each): replace(each, as_es=True, is_extra=True)
            for each, _ in cases
            if isinstance(each, KernelSubject)
        }
        twinned: Stage = [(twins[id(subject)], shapes) for subject, shapes in cases]
        try:
            twinned[0][0].attempt(twinned[0][1])
        except (InputError, UnsuitableDeviceError):  # The reach says what was left out.
            return []
        return twinned

    def _sizes(self) -> str:
        if not (self.selection.has_users_names and self.selection.templates):
            return ""
        return ", ".join(f"{name} up to {size:,}" for name, size in self._reached().items())

    def _reached(self) -> dict[str, int]:
        """What really ran counts, since the device or the reference may have refused a case."""
        template = self.selection.templates[0]
        reached = dict.fromkeys(template.names, 0)
        for shapes in self.bench.reach.shapes:
            for name, shape in zip(template.layouts, shapes, strict=True):
                for axis, size in zip(template.axes[name], shape, strict=True):
                    if axis.name and axis.times:
                        reached[axis.name] = max(reached[axis.name], (size - axis.plus) // axis.times)
        return reached

    def _untried_sizes(self) -> list[str]:
        parts = []
        if self.selection.has_users_names and self.selection.templates:
            template, layouts = (
                self.selection.templates[0],
                " and ".join(dict.fromkeys(map(str, self.bench.inputs.values()))),
            )
            least = next(template.small_sizes())
            for name, size in self._reached().items():
                if size < LONG and template.case(least | {name: size + 1}) is None:
                    parts.append(f"{name} past {size}, which {layouts} cannot hold")
        if any(growth.is_over_budget for growth in self._growths):
            more = "" if self.effort == "thorough" else ' (effort="thorough" has more)'
            parts.append(f"some large shapes, which are over the budget of work{more}")
        return parts

    def _tolerance(self) -> str:
        rules, bench = self.bench.rules, self.bench
        if bench.has_default_tolerance:
            types = [
                dtype
                for dtype in (FLOAT32, FLOAT16)
                if any(bench.dtypes[name] == dtype for name in bench.outputs)
            ]
            if not types:
                return "Integers are compared exactly."
            levels = " or ".join(f"{tolerance.DEFAULTS[dtype]:g}" for dtype in types)
            return f"The tolerance is rtol={levels}, " + (
                "and as much of the values' scale."
                if bench.is_quick
                else "and more where the reference is sensitive."
            )
        stated = ", ".join(
            f"{name}={value:.3g}" for name in ("rtol", "atol", "ulps") if (value := getattr(rules, name))
        )
        if not stated:
            return "Bits are compared, with no tolerance."
        return f"The tolerance is {stated}" + (
            "." if bench.is_quick else ", and for large shapes or special values at least the default."
        )
