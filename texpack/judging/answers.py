"""What a result must hold, and the judge that compares texels with that."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ..errors import CannotJudge
from ..layouts.planning import Plan
from ..reference.packing import decode
from ..storage import FLOAT16, Array
from .blocks import BlockComparison
from .comparison import Comparison
from .rules import Rules

NEARLY_THE_LARGEST_HALF = 65400
SMALLEST_NORMAL_HALF, _SMALLEST_HALF = 2.0**-14, 2.0**-24

Tensors = dict[str, Array]


@dataclass
class Answer:
    """What one output must hold. Each element may be off by what the rules allow, and by its `slack` more."""

    plan: Plan
    expected: Array
    rules: Rules
    slack: Array = field(default_factory=lambda: np.zeros(()))  # infinite where an element is not judged

    @property
    def is_judged(self) -> Array:
        return np.broadcast_to(np.isfinite(self.slack), self.expected.shape)

    def excuses(self, got: Array) -> Array:
        with np.errstate(all="ignore"):
            wanted = self.expected.astype(np.float64)
            is_near = np.isfinite(wanted) & (abs(got - wanted) <= self.slack + self.rules.rtol * abs(wanted))
            is_excused: Array = np.isinf(self.slack) | (is_near & (self.slack > 0))
            if got.dtype == FLOAT16 and self.rules.has_tolerance:
                # A target may saturate or overflow, and may truncate a denormal.
                is_huge = np.minimum(abs(wanted), got * np.sign(wanted)) >= NEARLY_THE_LARGEST_HALF
                is_excused = is_excused | is_huge | (abs(got - wanted) <= _SMALLEST_HALF)
        return is_excused

    def differs(self, got: Array) -> Array:
        differs = self.rules.differ(got.reshape(-1), self.expected.reshape(-1)).reshape(got.shape)
        return np.asarray(differs & ~self.excuses(got))

    def error(self, got: Array) -> float:
        """The largest among the judged elements, excused or not, as a share of the largest right value."""
        got, wanted = got.astype(np.float64), self.expected.astype(np.float64)
        is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted)) | ~self.is_judged
        with np.errstate(invalid="ignore"):
            errors = np.nan_to_num(abs(got - wanted)[~is_same], nan=np.inf, posinf=np.inf)
        return float(errors.max(initial=0) / (abs(wanted[np.isfinite(wanted)]).max(initial=0) or 1))

    def is_blind_to(self, got: Array) -> bool:
        """Whether that passes only because no element is judged, or all are smaller than their tolerance."""
        if not self.slack.any():
            return False
        if not self.is_judged.any():
            return not np.array_equal(got, self.expected, equal_nan=True)
        judged = np.where(self.is_judged, self.expected, 0)
        return bool(judged.any()) and not self.differs(np.zeros_like(judged)).any()


class Judge:
    """The answers for one set of inputs. `slacks` are costly, so they are drawn only as needed."""

    def __init__(self, answers: dict[str, Answer], slacks: Iterable[Mapping[str, Array]] = ()) -> None:
        self.answers, self._slacks = answers, iter(slacks)

    def compare(self, name: str, texels: Array) -> Comparison:
        """An element that is excused is expected as it came out, so the debugger sees only the wrong ones."""
        answer = self.answers[name]
        if answer.plan.layout.blocks:
            return self._compare_blocks(answer, texels)
        plain = Comparison(texels, answer.expected, answer.plan, answer.rules, may_refold=False)
        if plain.fault != "data":
            return plain
        assert plain.got is not None
        got = decode(plain.got, answer.plan)
        while answer.differs(got).any() and self._widen():
            pass
        expected = np.where(answer.excuses(got), got, answer.expected)
        exact = np.where(answer.is_judged, answer.expected, got)
        return Comparison(texels, expected, answer.plan, answer.rules, may_refold=False, exact=exact)

    def _compare_blocks(self, answer: Answer, texels: Array) -> Comparison:
        def compared() -> Comparison:
            return BlockComparison(texels, answer.expected, answer.plan, answer.rules, answer.slack)

        while (comparison := compared()).fault == "data" and self._widen():
            pass
        return comparison

    def widen_fully(self) -> None:
        """For an answer that is saved, as a fix may be off in other places than this result was."""
        with suppress(CannotJudge):
            while self._widen():
                pass

    def _widen(self) -> bool:
        slacks = next(self._slacks, None)
        for name, slack in (slacks or {}).items():
            answer = self.answers[name]
            slack = slack.reshape(answer.expected.shape) if slack.ndim else slack
            answer.slack = np.asarray(np.maximum(answer.slack, slack))
        return slacks is not None
