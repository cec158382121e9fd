"""After a conformance run: shrinks each failure, and saves it as a file."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ..debug.causes import Cause
from ..debug.checking import report_on
from ..debug.comparison import Comparison
from ..debug.rules import Rules
from ..failures import failure_files
from ..failures.json_forms import layout_to_json
from ..failures.shrinking import Shapes, Shrinker
from ..kernels.awkward_shapes import allowed_plan
from ..kernels.shapes import edge_shapes
from ..layouts.layout import Layout
from ..layouts.shapes import Shape
from .cases.case import Case, Sample
from .runner import Result, Target

SECONDS = 20


class FollowUp:
    """Most failures shrink to the same few shapes, so each shape is run and saved once."""

    def __init__(self, target: Target, seed: int, folder: Path | None) -> None:
        self.target, self.seed, self.folder = target, seed, folder
        self._deadline = time.monotonic() + SECONDS
        self._results: dict[tuple[Sample, bool], Result] = {}
        self._files: dict[object, Path] = {}
        self._edge_shapes = cache(edge_shapes)

    def __call__(self, result: Result) -> Result:
        """When time is up, the failures that were diagnosed are still saved, as they are."""
        sample, is_late = result.case.sample, time.monotonic() > self._deadline
        if not result.failure or (result.report is None and (is_late or not sample)):
            return result
        if sample is None or is_late:
            return result._replace(file=self._save(result))
        self._results.setdefault((sample, result.case.with_constants), result)
        smallest = self._shrink(result, sample)
        assert smallest.case.sample is not None
        return result._replace(smallest=smallest.case.sample.plan.shape, file=self._save(smallest))

    def _shrink(self, result: Result, sample: Sample) -> Result:
        kind, found = result.failure and result.failure.kind, {sample.plan.shape: result}

        def fails(shapes: Shapes) -> bool:
            other = self._resized(result.case, sample, shapes[0])
            if other is None or not other.failure or other.failure.kind != kind:
                return False
            found[shapes[0]] = other
            return True

        known = [
            (shape,) for shape in (*self._edge_shapes(sample.plan.layout, ranks=range(9)), sample.plan.shape)
        ]
        (shape,) = Shrinker(known, self._deadline - time.monotonic()).shrink((sample.plan.shape,), fails)
        return found[shape]

    def _resized(self, case: Case, sample: Sample, shape: Shape) -> Result | None:
        if not (planned := allowed_plan(shape, sample.plan.layout, sample.plan.max_texture_size)):
            return None
        smaller = sample._replace(plan=replace(planned, dtype=sample.plan.dtype))
        key = smaller, case.with_constants
        if key not in self._results:
            self._results[key] = next(self.target.run([case._replace(check=smaller.check, sample=smaller)]))
        return self._results[key]

    def _save(self, result: Result) -> Path:
        case, sample, failure = result.case, result.case.sample, result.failure
        assert failure is not None
        key = (sample, case.with_constants) if sample else case.name
        if key not in self._files:
            recipe: dict[str, object] = {
                "subject": "case",
                "target": self.target.name,
                **self.target.settings,
                "with_constants": case.with_constants,
            }
            if sample:
                recipe |= {"direction": sample.direction}
            else:
                assert isinstance(case.layout, Layout)
                recipe |= {"name": case.name, "seed": self.seed, "suite": layout_to_json(case.layout)}
            if failure.comparison:
                comparison = failure.comparison
                explanations = (
                    report_on(comparison) if result.report is None else result.report
                ).explanations
            else:
                assert sample is not None
                comparison = Comparison(
                    np.empty(0, sample.plan.dtype), sample.tensor(), sample.plan, Rules(), False
                )
                explanations = [(Cause(failure.kind, str(failure)),)]
            saved = failure_files.SavedFailure(recipe, comparison, explanations, self.target.renderer)
            self._files[key] = failure_files.save(saved, self.folder)
        return self._files[key]
