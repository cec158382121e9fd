"""Runs a few work groups of a dispatch in the checker, where the whole would take too long."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from ..checker import Checker
from ..debug.causes import Cause
from ..errors import CannotCheck
from ..judging.answers import Tensors
from ..languages.base import Module
from ..layouts.shapes import Shape
from . import findings
from .checker_budget import CASE_STEPS
from .executors import ShaderExecutor
from .runs import Run

_FEW_GROUPS = 8


def spot_check(
    executor: ShaderExecutor, run: Run, inputs: Tensors, steps: float = CASE_STEPS
) -> Cause | None:
    """What is undefined in those groups. Raises CannotCheck if they did not run to their end."""
    bound = executor.bind(run, inputs)
    checker = _checker(
        run.shader, tuple((name, each.dtype, each.tobytes()) for name, each in bound.constants.items())
    )
    workload = replace(bound.workload, only_groups=_telling_groups(bound.job.groups))
    written = (bound.bindings[name] for name in run.outputs)
    judged = {name: np.ones(bound.job.resources[name].data.nbytes, bool) for name in written}
    outcome = checker.run(workload, judged, run.sizes_to_try[0], steps)
    if not outcome.is_complete:
        raise CannotCheck("so long a shader to its end")
    return findings.as_cause(outcome.finding, bound, offers_options=False) if outcome.finding else None


def _telling_groups(groups: Shape) -> tuple[int, ...]:
    """The first, its neighbour along each axis, and those at the far edges."""
    (x, y, *_), count = (*groups, 1), prod(groups)
    chosen = {0, 1, x - 1, x, x * y, count // 2, count - 2, count - 1}
    return tuple(sorted(each for each in chosen if each < count)) if count > _FEW_GROUPS else ()


@lru_cache(maxsize=32)
def _checker(module: Module, constants: tuple[Any, ...]) -> Checker:
    return Checker(module.for_checker({name: np.frombuffer(data, dtype) for name, dtype, data in constants}))
