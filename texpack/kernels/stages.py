"""The stages of a check, from small shapes and ordinary values to all that lies beyond them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from math import inf, prod
from random import Random

from ..errors import CompileError, InputError, SkippedCase, UnsuitableDeviceError, amended
from ..failures import pipeline
from ..failures.report import SweepReport
from ..failures.shrinking import Shapes, bulk
from ..layouts.shapes import ceil_div
from . import findings
from .arguments import SUBGROUP_SIZES
from .cases import KernelSubject
from .inputs import FOR_LONG_AXES
from .larger_shapes import Budget, Growth
from .sweep import Sweep

_PAST_A_TILE = ("ties", "large values", "large negative values")
_SHAPES_FOR_A_KIND, _ELEMENTS_FOR_A_KIND, _MAX_ROUNDS = 8, 500, 16
_CHECKER_STEPS = (100_000, 300_000, 50_000)  # for small shapes, for larger ones, and for each later stage
_THOROUGH = 10
_SHAPES_HINT = (
    "By default the inputs share each edge-case shape, of ranks 0 to 6. "
    "To choose others, pass shapes='h w', or shapes={'a': 'm k', 'b': 'k n'}."
)

_Case = tuple[KernelSubject, Shapes]


def run_stages(sweep: Sweep) -> SweepReport:
    check, coverage, executor = sweep.check, sweep.coverage, sweep.executor
    try:
        report = pipeline.sweep(_with_budgets(sweep), check.shrink, check.save_to)
    except InputError as error:
        if check.shapes.is_default and error.option == "shapes" and _might_other_shapes_help(sweep, error):
            amended(error, hint=_SHAPES_HINT)
        raise
    if not report:
        return _with_all_sizes(sweep, replace(report, warnings=[*report.warnings, *executor.remarks]))
    coverage.require_a_real_test()
    inspector = sweep.inspector
    notes = coverage.notes({sweep.dtypes[name] for name in check.outputs}, executor.untried)
    warnings = [*executor.remarks, *coverage.warnings(), *inspector.warnings]
    return replace(report, notes=[*notes, *inspector.notes], warnings=warnings, unchecked=inspector.unchecked)


def _with_budgets(sweep: Sweep) -> Iterator[list[_Case]]:
    """Shapes that the user has listed all go to the checker."""
    check = sweep.check
    budgets = chain(
        [_CHECKER_STEPS[0] if check.shapes.templates else inf], _CHECKER_STEPS[1:], repeat(_CHECKER_STEPS[-1])
    )
    for stage, steps in zip(_stages(sweep), budgets, strict=False):
        sweep.inspector.budget.start_stage(
            steps * (_THOROUGH if check.effort == "thorough" else 1), len(stage)
        )
        yield stage


def _with_all_sizes(sweep: Sweep, report: SweepReport) -> SweepReport:
    """A small case shows only some of the subgroup sizes that a shader is wrong for."""
    if not report.causes or report.causes[0].kind != "subgroup_size":
        return report
    check, inspector = sweep.check, sweep.inspector
    subject = KernelSubject(sweep, check.max_texture_size, check.params[0])
    larger = sorted(_AddedCases(subject).larger(), key=lambda case: bulk(case[1]))
    inspector.budget.start_stage(_CHECKER_STEPS[1], len(larger))
    for added, shapes in larger:
        with suppress(SkippedCase, InputError):
            added.screen(shapes)
    cause = findings.of_subgroup_sizes(
        inspector.failing_sizes, check.subgroup_sizes or SUBGROUP_SIZES, inspector.sign, "the shapes tried"
    )
    return replace(report, explanations=[(cause,)])


def _stages(sweep: Sweep) -> Iterator[list[_Case]]:
    """The sweep ends with the first that fails, so a failure is the plainest that there is."""
    check, omitted = sweep.check, sweep.coverage.omitted
    plain = [KernelSubject(sweep, check.max_texture_size, each) for each in check.params]
    small = [(subject, shapes) for shapes in check.shapes.cases for subject in plain]
    yield small
    if check.effort == "quick":
        omitted['large shapes and special values, as effort="quick"'] = None
        return
    facts = plain[0].attempt(small[0][1]).run.facts
    added = [_AddedCases(subject) for subject in plain]
    larger = sorted((case for each in added for case in each.larger()), key=lambda case: bulk(case[1]))
    yield larger
    loses_tiny_values = facts.has_mediump or facts.computes_in_half
    kinds = [kind for kind in sweep.maker.kinds() if not (loses_tiny_values and kind == "tiny values")]
    special = [case for kind in kinds for each in added for case in each.of_kind(kind)]
    yield special
    if not (
        check.max_texture_size in facts.integers or check.extents
    ):  # Such code knows where textures refold.
        yield [case for each in added for case in each.refolded()]
    if facts.has_mediump:
        yield _at_half_precision(sweep, small + larger + special)
    if any(growth.is_over_budget for each in added for growth in each.growths):
        more = "" if check.effort == "thorough" else ' (effort="thorough" has more)'
        omitted[f"some large shapes, which are over the budget of work{more}"] = None


class _AddedCases:
    """The cases after the first stage, for one combination of parameters."""

    def __init__(self, plain: KernelSubject) -> None:
        self.subject, self.check = replace(plain, is_added=True), plain.check
        self.small = list(self.check.shapes.cases)
        self.growths: list[Growth] = []
        budget = Budget(self.check.effort == "thorough")
        for template in self.check.shapes.templates:
            try:
                self.growths.append(Growth(template, self.subject.reference, self.subject.ordinary, budget))
            except InputError as error:
                plain.sweep.coverage.leave_out("larger shapes", error)

    def larger(self) -> list[_Case]:
        random = Random(self.check.seed)
        grown = dict.fromkeys(shapes for growth in self.growths for shapes in growth.cases(random))
        return [(self.subject, shapes) for shapes in grown if shapes not in self.check.shapes.cases]

    def of_kind(self, kind: str) -> list[_Case]:
        """On some shapes from all over, and again with new values if they hold only a few."""
        first = replace(self.subject, kind=kind)
        if kind in FOR_LONG_AXES:
            longest = max(self.small, key=lambda shapes: max(sum(shapes, ()), default=0))
            long = (shapes for growth in self.growths[:2] for shapes in growth.long())
            return [(first, shapes) for shapes in (longest, *long)]
        factor = 5 if self.check.effort == "thorough" else 1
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
            if (limit := growth.refolding_limit()) < self.check.max_texture_size:
                cramped = replace(self.subject, limit=limit)
                yield from ((cramped, shapes) for shapes in growth.refolded(limit))


def _at_half_precision(sweep: Sweep, cases: list[_Case]) -> list[_Case]:
    if not sweep.executor.has_real_mediump():
        sweep.coverage.omitted["mediump arithmetic at half precision, which this driver lacks"] = None
    twins = {id(subject): replace(subject, at_half_precision=True, is_added=True) for subject, _ in cases}
    try:
        twins[id(cases[0][0])].attempt(cases[0][1])
    except (CompileError, UnsuitableDeviceError, SkippedCase) as error:  # Not all desktop GLSL is GLSL ES.
        sweep.coverage.leave_out("mediump as GLSL ES", error)
        return []
    return [(twins[id(subject)], shapes) for subject, shapes in cases]


def _might_other_shapes_help(sweep: Sweep, error: InputError) -> bool:
    """They would not if the reference is called wrongly, or if it or the shader takes no rank at all."""
    if isinstance(error.__cause__, TypeError | ValueError):
        return not isinstance(error.__cause__, TypeError)
    check = sweep.check
    subject = KernelSubject(sweep, check.max_texture_size, check.params[0])
    by_rank = {len(shapes[0]): shapes for shapes in check.shapes.cases}
    if isinstance(error, CompileError):
        return any(_is_accepted(subject, shapes) for shapes in by_rank.values())
    cubes = [((3,) * rank,) * len(check.inputs) for rank in by_rank]
    return any(subject.reference.tried(subject.ordinary(shapes)) for shapes in (*by_rank.values(), *cubes))


def _is_accepted(subject: KernelSubject, shapes: Shapes) -> bool:
    try:
        subject.attempt(shapes)
    except InputError:
        return False
    return True
