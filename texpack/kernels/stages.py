"""The stages of a check, from small shapes and ordinary values to all that lies beyond them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from math import inf, prod

from ..errors import CompileError, InputError, SkippedCase, UnsuitableDeviceError, amended
from ..failures import pipeline
from ..failures.report import SweepReport
from ..failures.shrinking import Shapes, bulk
from ..languages.base import Facts
from ..storage import FLOAT16
from . import findings
from .added_cases import THOROUGH, AddedCases, SweptCase
from .arguments import SUBGROUP_SIZES
from .cases import KernelSubject
from .infinities import EXCUSING_FUNCTIONS, INFINITIES
from .inputs import BELOW_HALF, FAR_FROM_ZERO, ONE_SIGN
from .sweep import Sweep
from .views import ALIGNED, OFFSETS_TRIED, styles_for

_SMALL_STEPS, _LARGER_STEPS, _LATER_STEPS = 100_000, 300_000, 50_000  # of the checker, for a stage
_THIN_STEPS = 60_000
_SHAPES_FOR_A_STYLE = 24
_SHAPES_HINT = (
    "By default the inputs share each edge-case shape, of ranks 0 to 6. "
    "To choose others, pass shapes='h w', or shapes={'a': 'm k', 'b': 'k n'}."
)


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
    return replace(
        report,
        notes=[*notes, *inspector.notes(coverage.reach(inspector.shapes))],
        warnings=warnings,
        unchecked=inspector.unchecked,
    )


def _with_budgets(sweep: Sweep) -> Iterator[list[SweptCase]]:
    for steps, stage in _stages(sweep):
        sweep.inspector.budget.start_stage(
            steps * (THOROUGH if sweep.check.effort == "thorough" else 1), len(stage)
        )
        yield stage


def _with_all_sizes(sweep: Sweep, report: SweepReport) -> SweepReport:
    """A small case shows only some of the subgroup sizes that a shader is wrong for."""
    if not report.causes or report.causes[0].kind != "subgroup_size":
        return report
    check, inspector = sweep.check, sweep.inspector
    subject = KernelSubject(sweep, check.max_texture_size, check.params[0])
    larger = sorted(AddedCases(subject).larger(), key=lambda case: bulk(case[1]))
    inspector.budget.start_stage(_LARGER_STEPS, len(larger))
    for added, shapes in larger:
        with suppress(SkippedCase, InputError):
            added.screen(shapes)
    cause = findings.of_subgroup_sizes(
        inspector.failing_sizes, check.subgroup_sizes or SUBGROUP_SIZES, inspector.sign, "the shapes tried"
    )
    return replace(report, explanations=[(cause,)])


def _stages(sweep: Sweep) -> Iterator[tuple[float, list[SweptCase]]]:
    """With the checker's steps. The sweep ends with the first that fails, so a failure is the plainest."""
    check, omitted = sweep.check, sweep.coverage.omitted
    plain = [KernelSubject(sweep, check.max_texture_size, each) for each in check.params]
    small = [(subject, shapes) for shapes in check.shapes.cases for subject in plain]
    is_listed = not check.shapes.templates  # Then all go to the checker.
    yield inf if is_listed else _SMALL_STEPS, small
    for style in (styles := styles_for([*sweep.layouts.values()])):
        yield inf if is_listed else _LATER_STEPS / 2, _as_views(plain, style)
    plain = [replace(each, view_style=styles[-1]) for each in plain] if styles else plain
    if check.effort == "quick":
        omitted['large shapes and special values, as effort="quick"'] = None
        return
    facts = plain[0].attempt(small[0][1]).run.facts
    added = [AddedCases(subject) for subject in plain]
    larger = sorted((case for each in added for case in each.larger()), key=lambda case: bulk(case[1]))
    yield _LARGER_STEPS, larger
    tried = {shapes for _, shapes in small + larger}
    guided = [case for each in added for case in each.guided(facts) if case[1] not in tried]
    yield _LATER_STEPS, sorted(guided, key=lambda case: bulk(case[1]))
    yield from ((0, [case]) for case in added[0].long_rows(facts))
    yield from ((_THIN_STEPS, [case]) for case in added[0].for_the_checker(facts))
    yield from ((_LATER_STEPS, [case]) for case in added[0].for_unreached_lines())
    special = [case for kind in _kinds(sweep, facts) for each in added for case in each.of_kind(kind)]
    yield _LATER_STEPS, special
    if not (
        check.max_texture_size in facts.integers or check.extents
    ):  # Such code knows where textures refold.
        yield _LATER_STEPS, [case for each in added for case in each.refolded()]
    if facts.has_mediump:
        yield _LATER_STEPS, _at_half_precision(sweep, small + larger + special)
    if any(growth.is_over_budget for each in added for growth in each.growths):
        more = "" if check.effort == "thorough" else ' (effort="thorough" has more)'
        omitted[f"some large shapes, which are over the budget of work{more}"] = None


def _as_views(plain: list[KernelSubject], style: str) -> list[SweptCase]:
    """Some of the small shapes, or all that the user has listed.

    The tiny ones come last: they fit inside an offset, so they show only poison, and not why it was read.
    """
    choice, subjects = plain[0].check.shapes, [replace(each, view_style=style) for each in plain]
    every = max(len(choice.cases) // _SHAPES_FOR_A_STYLE, 1) if choice.templates else 1
    chosen = list(choice.cases)[::-every][::-1]
    if style == ALIGNED:  # Only rows of whole vectors take a fast path.
        whole = [each for each in choice.cases if each[0] and each[0][-1] % 4 == 0]
        chosen = (
            whole[:: -max(len(whole) // _SHAPES_FOR_A_STYLE, 1)][::-1]
            if whole and choice.templates
            else chosen
        )
    chosen.sort(key=lambda shapes: max(map(prod, shapes)) <= max(OFFSETS_TRIED))
    return [(subject, shapes) for shapes in chosen for subject in subjects]


def _kinds(sweep: Sweep, facts: Facts) -> list[str]:
    """Of special values."""
    is_half = facts.has_mediump or facts.computes_in_half
    may_be_half = is_half or facts.rounds_to_half or FLOAT16 in sweep.dtypes.values()
    writes_blocks = any(layout.blocks for layout in sweep.check.outputs.values())
    left_out = {
        "tiny values": is_half,
        ONE_SIGN: not may_be_half,
        FAR_FROM_ZERO: not writes_blocks,
        BELOW_HALF: may_be_half or writes_blocks,
        INFINITIES: writes_blocks or not facts.functions.isdisjoint(EXCUSING_FUNCTIONS),
    }
    return [kind for kind in (*sweep.maker.kinds(), INFINITIES) if not left_out.get(kind)]


def _at_half_precision(sweep: Sweep, cases: list[SweptCase]) -> list[SweptCase]:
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
