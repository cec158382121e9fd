"""Inspector: runs a compute shader in the checker as well as on the driver, as far as a budget allows."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from .._support.vocabulary import plural
from ..checker import Checker, Outcome
from ..checker.accesses import Accesses
from ..debug.causes import Cause
from ..debug.diagnosis import Explanation
from ..errors import CannotCheck, TooLargeError, amended
from ..failures.shrinking import Shapes
from ..judging.answers import Judge, Tensors
from ..languages.base import Module
from ..languages.places import Place
from . import findings
from .attempts import KernelAttempt, failed_by, judged, make_attempt
from .bound_jobs import BoundJob
from .checker_budget import CASE_STEPS, LISTED_CASE_STEPS, CheckerBudget
from .executors import Accident, Executor, ShaderExecutor
from .oclgrind import OclgrindChecker
from .runs import Run

_STEPS_TO_BIND, _STEPS_TO_LOAD, _STEPS_TO_COMPILE = 150, 4, 10_000  # The second is for each instruction.
_STEPS_BEFORE_A_LOOP = 10_000
_NO_TEXELS = ("loop_limit", "timeout", "crash", "dispatch_too_large")
_UNCHECKED = "races, barriers and stray accesses"


class Inspector:
    """For any other code, it only passes attempts on to the executor."""

    def __init__(self, executor: Executor) -> None:
        self.executor, self.budget = executor, CheckerBudget()
        self.failing_sizes: set[int] = set()  # of subgroups, in any case so far
        self.sign: Cause | None = None  # what was first found at one of those
        self.shapes: set[Shapes] = set()  # that the checker took
        self._missed: dict[Shapes, str] = {}  # the listed cases that it did not, with their labels
        self._checker = lru_cache(maxsize=8)(self._new_checker)
        self._spent = 0.0  # on the latest case
        self._obstacle, self._offered, self._taken, self._disputed = "", 0, 0, 0
        self._sizes: Sequence[int] = ()  # of the subgroups that were tried
        self._has_idle = False
        self._latest: Checker | OclgrindChecker | None = None
        self._name = Checker.name
        self._is_alone = False  # The driver's subgroups have another size.
        self._places: set[Place] = set()
        self._ran: set[Place] = set()
        self._warnings: dict[object, str] = {}

    def attempt(
        self, run: Run, inputs: Tensors, judge: Judge, is_screening: bool = False, steps: float = CASE_STEPS
    ) -> KernelAttempt:
        if not self._applies(run):
            return make_attempt(self.executor, run, inputs, judge)
        is_listed = steps == LISTED_CASE_STEPS
        if not self._offered:
            self._require_idleness(run, inputs)
        self._offered += 1
        if not self.has_driver(run):
            return self._without_driver(run, inputs, judge, steps)
        attempt = make_attempt(self.executor, run, inputs, judge)
        if attempt.fault and self._has_idle:
            self._require_idleness(run, inputs)
        if attempt.fault == "loop_limit":  # A divergent barrier can look so. A loop need not run to its end.
            steps = _STEPS_BEFORE_A_LOOP
        elif attempt.fault in _NO_TEXELS or self._obstacle:
            return attempt
        self._spent, has_failed = 0, bool(attempt.fault)
        steps = self.budget.allowance(steps, has_failed) if is_screening else steps
        checked = self._check(run, inputs, judge, steps, attempt)
        if checked and (attempt.fault, checked.fault) == ("writes_outside", "reads_outside"):
            # The write is the worse of the two, and the checker stopped before it.
            further = self._check(replace(run, outside="zero"), inputs, judge, steps, attempt)
            checked = replace(further, run=run) if further and further.fault == attempt.fault else checked
        self.budget.spend(self._spent, has_failed)
        if checked is None:
            if is_listed:
                self._missed[tuple(each.shape for each in inputs.values())] = attempt.label
            return replace(attempt, is_conclusive=bool(self._obstacle) or attempt.fault == "loop_limit")
        self._disputed += bool(checked.fault and not checked.accident and not attempt.fault)
        return checked if checked.accident else attempt

    def has_driver(self, run: Run) -> bool:
        """Whether the driver's values count."""
        if not (self._applies(run) and run.subgroup_sizes and run.facts.uses_subgroups):
            return True
        return self._shaders.subgroup_size(run.dialect) in run.subgroup_sizes

    def explain(self, attempt: KernelAttempt, found: list[Explanation]) -> list[Explanation]:
        """Where the driver hung or crashed, the checker may know why."""
        if attempt.accident and attempt.fault in _NO_TEXELS and self._applies(attempt.run):
            with suppress(CannotCheck, Accident):
                bound = self._shaders.bind(attempt.run, attempt.inputs)
                judged_bytes = bound.judged_bytes(attempt.judge.answers)
                outcome = self._run(bound, judged_bytes, attempt.run.sizes_to_try[-1], CASE_STEPS)
                if outcome.finding:
                    return [(findings.as_cause(outcome.finding, bound), attempt.accident)]
                if outcome.endless_loop:
                    return [(findings.with_loop(attempt.accident, outcome.endless_loop),)]
        return found

    def watch(self, attempt: KernelAttempt) -> tuple[BoundJob, Accesses] | None:
        if self._applies(run := attempt.run):
            with suppress(CannotCheck, Accident):
                bound = self._shaders.bind(run, attempt.inputs)
                accesses = self._checker_of(bound).watch(bound.workload, run.sizes_to_try[0], CASE_STEPS)
                return (bound, accesses) if accesses else None
        return None

    @property
    def untaken_guards(self) -> list[tuple[int, ...]]:
        """See Checker."""
        return self._latest.untaken_guards if self._latest and not self._obstacle else []

    @property
    def unchecked(self) -> str:
        """For the first line of a pass."""
        if self._obstacle:
            return f"not checked for {_UNCHECKED}: {self._name} cannot execute {self._obstacle}"
        if self._offered and not self._taken:
            return f"not checked for {_UNCHECKED}: every case is too large for {self._name}"
        if missed := [label for shapes, label in self._missed.items() if shapes not in self.shapes]:
            more = f" and {len(missed) - 1} more" * (len(missed) > 1)
            return f"not checked for {_UNCHECKED} at {missed[0]}{more}: that is too large for {self._name}"
        return ""

    @property
    def warnings(self) -> list[str]:
        warnings = list(self._warnings.values())
        if self._disputed:
            warnings.append(
                f"In {plural(self._disputed, 'case')} the driver's values are right "
                "and the checker's are not. It may rely on what is undefined."
            )
        return warnings

    def notes(self, reach: str) -> list[str]:
        """For a pass. `reach` tells the largest of its `shapes`."""
        if not self._taken or self._obstacle:
            return []
        share = f"{self._taken} of {plural(self._offered, 'run')}"
        note = f"{self._name.capitalize()} took {share} ({reach}), and looked for {_UNCHECKED}"
        note += f" with subgroups of {', '.join(map(str, self._sizes))}." if self._sizes else "."
        if self._is_alone:
            note += " It also gave the values, as the driver's subgroups have another size."
        if never := self._places - self._ran:
            return [note, f"These never ran in the checker: {findings.as_ranges(never)}."]
        return [note + " Every line ran." * bool(self._places)]

    @property
    def _shaders(self) -> ShaderExecutor:
        assert isinstance(self.executor, ShaderExecutor)
        return self.executor

    def _applies(self, run: Run) -> bool:
        return run.module is not None and run.facts.is_compute

    def _require_idleness(self, run: Run, inputs: Tensors) -> None:
        """What was given no value must go unused. Without the checker to show that, it counts as used."""
        with suppress(Accident):  # The run meets that too.
            bound, accesses = self._shaders.bind(run, inputs), None
            if bound.idle is None:
                return
            with suppress(CannotCheck):
                accesses = self._checker_of(bound).watch(bound.workload, run.sizes_to_try[0], CASE_STEPS)
            if accesses is None and self._has_idle:  # A smaller case has shown it.
                return
            used = [
                name
                for binding, span, name in bound.idle.spans
                if not accesses or accesses.touches(binding, span)
            ]
            if used:
                some = f"Only {', '.join(used)} is needed here." if len(used) < len(bound.idle.spans) else ""
                raise amended(bound.idle.error, hint=some)
            self._has_idle = True

    def _without_driver(self, run: Run, inputs: Tensors, judge: Judge, steps: float) -> KernelAttempt:
        self._is_alone = True
        try:
            checked = self._check(run, inputs, judge, steps)
        except Accident as accident:
            return failed_by(accident.cause, run, inputs, judge)
        if checked is None:
            why = f"cannot execute {self._obstacle}" if self._obstacle else "would take too long"
            problem = f"The driver's subgroups are not of a size in subgroup_sizes=, and the checker {why}."
            raise TooLargeError(problem, "Use a device that has such subgroups, or smaller shapes=.")
        return checked

    def _check(
        self, run: Run, inputs: Tensors, judge: Judge, steps: float, driven: KernelAttempt | None = None
    ) -> KernelAttempt | None:
        """The checker's own attempt, or the driver's if it gives no values. None if it could not finish."""
        shapes = tuple(each.shape for each in inputs.values())
        if not self.budget.may_suffice(steps, shapes):
            return None
        bound, by_size = self._shaders.bind(run, inputs), {}
        judged_bytes = bound.judged_bytes(judge.answers)
        for size in run.sizes_to_try:
            try:
                step_cost = self._checker_of(bound).step_cost(bound.job.groups)
                if not self.budget.may_suffice(steps, shapes, step_cost):
                    return None
                outcome = self._run(bound, judged_bytes, size, steps)
            except CannotCheck as error:
                self._obstacle = error.problem
                return None
            if not outcome.is_complete:
                self.budget.note_too_long(shapes, steps)
                return None
            self.budget.note_run(outcome.spent / step_cost)
            if finding := outcome.finding or (driven and driven.fault and outcome.suspect):
                by_size[size] = failed_by(findings.as_cause(finding, bound), run, inputs, judge)
            elif driven and not outcome.results:
                by_size[size] = driven
            else:
                by_size[size] = judged([bound.texels(outcome.results)], run, inputs, judge)
        self._taken += 1
        self.shapes.add(shapes)
        self._sizes = run.sizes_to_try if run.facts.uses_subgroups else ()
        failing = {size: each for size, each in by_size.items() if each.fault}
        if 0 < len(failing) < len(by_size) or (self.failing_sizes and failing):
            sign = next((each.accident for each in failing.values() if each.accident), None)
            self.failing_sizes, self.sign = self.failing_sizes | failing.keys(), self.sign or sign
            return failed_by(findings.of_subgroup_sizes(failing, run.sizes_to_try, sign), run, inputs, judge)
        # A fault of the shader itself shows at every size.
        return min(by_size.values(), key=lambda each: bool(each.accident))

    def _run(self, bound: BoundJob, judged_bytes: Tensors, subgroup_size: int, steps: float) -> Outcome:
        self._latest = self._checker_of(bound)
        outcome = self._latest.run(bound.workload, judged_bytes, subgroup_size, steps)
        self._spent += outcome.spent + _STEPS_TO_BIND
        self._ran |= outcome.ran
        for key, warning in outcome.warnings.items():
            self._warnings.setdefault(key, findings.as_warning(warning))
        return outcome

    def _checker_of(self, bound: BoundJob) -> Checker | OclgrindChecker:
        constants = tuple((name, value.dtype, value.tobytes()) for name, value in bound.constants.items())
        return self._checker(bound.run.shader, constants)

    def _new_checker(self, module: Module, constants: Sequence[Any]) -> Checker | OclgrindChecker:
        if module.source.dialect == "opencl":
            self._name = OclgrindChecker.name
            return OclgrindChecker(module)
        checker = Checker(
            module.for_checker({name: np.frombuffer(data, dtype) for name, dtype, data in constants})
        )
        self._spent += _STEPS_TO_LOAD * checker.length + (
            0 if constants else _STEPS_TO_COMPILE * bool(self._places)
        )
        self._places |= checker.places
        return checker
