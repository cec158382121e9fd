"""CheckerBudget: which of a sweep's cases go to the checker.

Work is counted in the checker's steps, and not in seconds, so that every machine takes the same cases.
"""

from __future__ import annotations

from ..failures.shrinking import Shapes, fits_in

CASE_STEPS, LISTED_CASE_STEPS = 300_000, 3_000_000  # the most for one run
_STEPS_FOR_FAILURES = 600_000
_FEWEST_CASES = 12  # of a stage, however long the shader is


class CheckerBudget:
    """Each case of a stage adds an equal share, and may spend what has been saved.

    So the cases that are taken come from all over the stage, and a costly one cannot starve those after it.
    """

    def __init__(self) -> None:
        self._saved, self._for_failures = 0.0, float(_STEPS_FOR_FAILURES)
        self._steps, self._cases = 0.0, 1
        self._shortest = 0.0  # run so far, in instructions
        self._too_long: list[tuple[Shapes, float]] = []  # with the steps that did not suffice

    def start_stage(self, steps: float, cases: int) -> None:
        self._saved, self._steps, self._cases = 0, steps, max(cases, 1)

    def allowance(self, most: float, has_failed: bool) -> float:
        """For the next case of the stage. Where the driver's values are wrong, the checker may know why."""
        if not self._shortest:
            return most
        self._saved += max(self._steps, _FEWEST_CASES * self._shortest) / self._cases
        return min(most, self._saved + self._for_failures * has_failed)

    def may_suffice(self, steps: float, shapes: Shapes, step_cost: float = 1) -> bool:
        is_known_to_fail = any(
            steps <= given and fits_in(smaller, shapes) for smaller, given in self._too_long
        )
        return steps > self._shortest * step_cost and not is_known_to_fail

    def spend(self, steps: float, has_failed: bool) -> None:
        if has_failed:
            self._for_failures -= steps
        else:
            self._saved -= steps

    def note_run(self, instructions: float) -> None:
        self._shortest = min(self._shortest or instructions, instructions)

    def note_too_long(self, shapes: Shapes, steps: float) -> None:
        self._too_long.append((shapes, steps))
