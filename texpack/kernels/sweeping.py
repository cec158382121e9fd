"""The stages of a check, from small shapes and ordinary values to all that lies beyond them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import prod
from random import Random
from typing import Any

from ..errors import InputError, InputTypeError, UnsuitableDeviceError
from ..failures.pipeline import Folder, sweep
from ..failures.report import SweepReport
from ..failures.shrinking import Shapes, bulk
from ..layouts.shapes import ceil_div
from .bench import Bench
from .growth import Budget, Growth
from .inputs import FOR_LONG_AXES
from .subject import KernelSubject

EFFORTS = ("quick", "normal", "thorough")
MAX_COMBINATIONS = 1000
_PAST_A_TILE = ("ties", "large values", "large negative values")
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


_Case = tuple[KernelSubject, Shapes]


def run(bench: Bench, params: list[dict[str, Any]], shrink: bool | None, save_to: Folder) -> SweepReport:
    report = sweep(_stages(bench, params), shrink, save_to)
    if not report:
        return replace(report, warnings=[*report.warnings, *bench.executor.remarks])
    bench.require_a_real_test()
    warnings = [*bench.executor.remarks, *bench.reach.warnings(list(bench.inputs))]
    return replace(report, notes=bench.notes_on_a_pass(), warnings=warnings)


def _stages(bench: Bench, params: list[dict[str, Any]]) -> Iterator[list[_Case]]:
    """The first that fails is the last, so a failure is the plainest that there is."""
    plain = [KernelSubject(bench, bench.limit, each) for each in params]
    small = [(subject, shapes) for shapes in bench.selection.cases for subject in plain]
    yield small
    if bench.is_quick:
        bench.reach.omitted['large shapes and special values, as effort="quick"'] = None
        return
    text = plain[0].attempt(small[0][1]).launch.text
    extras = [_Extras(subject) for subject in plain]
    larger = sorted((case for each in extras for case in each.larger()), key=lambda case: bulk(case[1]))
    yield larger
    kinds = [kind for kind in bench.maker.kinds() if not (text.has_low_precision and kind == "tiny values")]
    special = [case for kind in kinds for each in extras for case in each.of_kind(kind)]
    yield special
    if not (text.mentions(str(bench.limit)) or bench.extents):  # Such code knows where textures refold.
        yield [case for each in extras for case in each.refolded()]
    if text.has_low_precision:
        yield _as_es(bench, small + larger + special)
    if any(growth.is_over_budget for each in extras for growth in each.growths):
        more = "" if bench.effort == "thorough" else ' (effort="thorough" has more)'
        bench.reach.omitted[f"some large shapes, which are over the budget of work{more}"] = None


class _Extras:
    """The cases after the first stage, for one combination of parameters."""

    def __init__(self, plain: KernelSubject) -> None:
        self.subject, self.bench = replace(plain, is_extra=True), plain.bench
        self.small = list(self.bench.selection.cases)
        self.growths: list[Growth] = []
        budget = Budget(self.bench.effort == "thorough")
        for template in self.bench.selection.templates:
            try:
                self.growths.append(Growth(template, self.subject.reference, self.subject.ordinary, budget))
            except InputError as error:
                self.bench.reach.leave_out("larger shapes", error)

    def larger(self) -> list[_Case]:
        random = Random(self.bench.maker.seed)
        grown = dict.fromkeys(shapes for growth in self.growths for shapes in growth.cases(random))
        return [(self.subject, shapes) for shapes in grown if shapes not in self.bench.selection.cases]

    def of_kind(self, kind: str) -> list[_Case]:
        """On some shapes from all over, and again with new values if they hold only a few."""
        first = replace(self.subject, kind=kind)
        if kind in FOR_LONG_AXES:
            longest = max(self.small, key=lambda shapes: max(sum(shapes, ()), default=0))
            long = (shapes for growth in self.growths[:2] for shapes in growth.long())
            return [(first, shapes) for shapes in (longest, *long)]
        factor = 5 if self.bench.effort == "thorough" else 1
        chosen = self.small[:: -max(len(self.small) // (factor * _SHAPES_FOR_A_KIND), 1)][::-1]
        cases = [(first, shapes) for shapes in chosen]
        if self.growths and kind in _PAST_A_TILE:
            cases += [(first, shapes) for shapes in self.growths[-2:][0].past_a_tile()]
        rounds = ceil_div(factor * _ELEMENTS_FOR_A_KIND, sum(max(map(prod, shapes)) for shapes in chosen))
        for round in range(1, min(rounds, factor * _MAX_ROUNDS)):
            again = replace(first, round=round)
            cases += [(again, shapes) for shapes in chosen]
        return cases

    def refolded(self) -> Iterator[_Case]:
        """A small limit stands in for huge shapes."""
        for growth in self.growths:
            if (limit := growth.refolding_limit()) < self.bench.limit:
                cramped = replace(self.subject, limit=limit)
                yield from ((cramped, shapes) for shapes in growth.refolded(limit))


def _as_es(bench: Bench, cases: list[_Case]) -> list[_Case]:
    if not bench.executor.has_real_mediump():
        bench.reach.omitted["mediump arithmetic at half precision, which this driver lacks"] = None
    twins = {id(subject): replace(subject, as_es=True, is_extra=True) for subject, _ in cases}
    try:
        twins[id(cases[0][0])].attempt(cases[0][1])
    except (InputError, UnsuitableDeviceError):  # The reach says what was left out.
        return []
    return [(twins[id(subject)], shapes) for subject, shapes in cases]


def suits_some_rank(bench: Bench, params: Mapping[str, Any]) -> bool:
    """If the reference takes none, other shapes would not help."""
    subject = KernelSubject(bench, bench.limit, params)
    by_rank = {len(shapes[0]): shapes for shapes in bench.selection.cases}
    cubes = [((3,) * rank,) * len(bench.inputs) for rank in by_rank]
    return any(subject.reference.tried(subject.ordinary(shapes)) for shapes in (*by_rank.values(), *cubes))
