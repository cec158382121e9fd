"""Shrinks, explains and saves the suite's failed cases."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ..debug.causes import Cause
from ..errors import InputError
from ..failures.attempts import Attempt, Subject
from ..failures.json_forms import layout_to_json
from ..failures.pipeline import SHRINK_SECONDS
from ..failures.search import Search
from ..failures.shrinking import Shapes
from ..judging.comparison import Comparison
from ..judging.rules import Rules
from ..kernels.awkward_shapes import allowed_plan
from ..kernels.shapes import edge_shapes
from ..layouts.folding import folded
from ..layouts.layout import Layout
from ..layouts.planning import Plan
from ..reference.packing import encode
from ..storage import Array
from .cases.case import Case, Failure
from .runner import Result, Target


def attempt_of(failure: Failure | None, tensor: Array, plan: Plan) -> Attempt:
    """Convert a case's outcome to an Attempt."""
    inputs = {"array": tensor}
    if failure is None:
        return Attempt(inputs, Comparison(encode(tensor, plan), tensor, plan, Rules(), may_refold=False))
    if not failure.comparison:
        return Attempt.without_texels(inputs, tensor, plan, Rules(), Cause(failure.kind, str(failure)))
    attempt = Attempt(inputs, failure.comparison)
    # Dirt in a spare slot fails a case, though it would not fail a dump.
    return attempt if attempt.fault else replace(attempt, accident=Cause(failure.kind, str(failure)))


class _CaseSubject(Subject):
    """A case that only packs and unpacks can be run at any shape."""

    def __init__(self, case: Case, target: Target, seed: int) -> None:
        self.case, self.target, self.seed, self.renderer = case, target, seed, target.renderer

    def attempt(self, shapes: Shapes) -> Attempt:
        sample = self.case.sample
        if not sample or not (
            plan := allowed_plan(shapes[0], sample.plan.layout, sample.plan.max_texture_size)
        ):
            raise InputError(f"{self.case.name} cannot be run at {shapes[0]}.")
        sample = sample._replace(plan=replace(folded(plan), dtype=sample.plan.dtype))
        result = next(self.target.run([self.case._replace(check=sample.check, sample=sample)]))
        if result.outcome == "skipped":  # It is no evidence that the shape passes.
            raise InputError(result.message)
        return attempt_of(result.failure, sample.tensor(), sample.plan)

    def recipe(self, attempt: Attempt) -> dict[str, Any]:
        case, target = self.case, self.target
        recipe = {
            "subject": "case",
            "target": target.name,
            **target.settings,
            "with_constants": case.with_constants,
        }
        if _can_shrink(case):
            assert case.sample is not None
            return recipe | {"direction": case.sample.direction}
        suite = (
            layout_to_json(case.layout) if isinstance(case.layout, Layout) else {"group": case.layout.name}
        )
        return recipe | {"name": case.name, "seed": self.seed, "suite": suite}


def shrink_and_save(results: list[Result], target: Target, seed: int, folder: Path | None) -> list[Result]:
    """Shrink and save each failure. Cases that differ only in shape share one search.

    When time is up, the failures that were diagnosed are still saved, as they are.
    """
    deadline = time.monotonic() + SHRINK_SECONDS
    searches: dict[object, Search] = {}
    files: dict[tuple[Search, Shapes], Path] = {}

    @cache
    def examples(layout: Layout) -> list[Shapes]:
        return [(shape,) for shape in edge_shapes(layout, ranks=range(9))]

    def save(search: Search, shapes: Shapes, start: Shapes) -> Path:
        if (search, shapes) not in files:
            files[search, shapes] = search.save(shapes, search.explain(shapes, start).explanations, folder)
        return files[search, shapes]

    def follow_up(result: Result) -> Result:
        case, failure, seconds = result.case, result.failure, deadline - time.monotonic()
        sample = case.sample if seconds > 0 and _can_shrink(case) else None
        if failure and sample:
            attempt = attempt_of(failure, sample.tensor(), sample.plan)
        elif failure and failure.comparison and result.report is not None:
            attempt = attempt_of(failure, failure.comparison.tensor, failure.comparison.plan)
        else:
            return result
        search = searches.setdefault(_all_but_the_shape(case), Search(_CaseSubject(case, target, seed)))
        start: Shapes = (attempt.comparison.plan.shape,)
        search.record(start, attempt)
        if not sample:
            return result._replace(file=save(search, start, start))
        search.grow(start)
        shapes = search.shrink(start, [*examples(sample.plan.layout), start], seconds).shapes
        if (report := result.report) is not None:
            report = replace(report, explanations=search.explain(start, start).explanations)
        return result._replace(report=report, smallest=shapes[0], file=save(search, shapes, start))

    return list(map(follow_up, results))


def _can_shrink(case: Case) -> bool:
    """A failure file has only the values of blocks, so such a case is rebuilt from its name."""
    return case.sample is not None and not case.sample.plan.layout.blocks


def _all_but_the_shape(case: Case) -> object:
    if case.sample is None:
        return case.name
    plan, values, direction = case.sample
    return plan.layout, plan.dtype, plan.max_texture_size, values, direction, case.with_constants
