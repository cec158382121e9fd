"""Attempt: one run of the code under test, and what any such code must offer to be swept."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from .._support.vocabulary import DATA
from ..debug.causes import Cause
from ..debug.diagnosis import Explanation
from ..judging.comparison import Comparison
from ..judging.rules import Rules
from ..layouts.planning import Plan
from ..storage import Array
from .shrinking import Shapes

_LARGEST_BYTE = 255


@dataclass(frozen=True)
class Attempt:
    inputs: dict[str, Array]
    comparison: Comparison
    accident: Cause | None = None  # why there are no texels
    is_conclusive: bool = True  # False if slow checks were left out

    @staticmethod
    def without_texels(
        inputs: dict[str, Array], expected: Array, plan: Plan, rules: Rules, why: Cause
    ) -> Attempt:
        return Attempt(inputs, Comparison(np.empty(0, plan.dtype), expected, plan, rules, False), why)

    @cached_property
    def fault(self) -> str | None:
        """The kind of failure."""
        return self.accident.kind if self.accident else self.comparison.fault

    @cached_property
    def symptoms(self) -> frozenset[str]:
        """A NaN, a slot that still holds a fill of one byte, and a wrong number are different bugs."""
        got, slots = self.comparison.got, self.comparison.slots
        if self.fault != "data" or got is None or slots is None:
            return frozenset()
        wrong = got[slots.wrong & (slots.kinds == DATA)]
        octets = wrong.view(np.uint8).reshape(len(wrong), -1)
        is_nan = np.isnan(wrong)
        is_fill = (octets == octets[:, :1]).all(1) & (abs(wrong) > _LARGEST_BYTE)
        kinds = {"nan": is_nan, "fill": is_fill, "number": ~(is_nan | is_fill)}
        return frozenset(name for name, is_so in kinds.items() if is_so.any())

    def fails_as(self, other: Attempt) -> bool:
        """Whether it shows nothing that the other failure lacks."""
        return self.fault == other.fault and self.symptoms <= other.symptoms

    @property
    def label(self) -> str:
        return label_of(self.inputs, tuple(tensor.shape for tensor in self.inputs.values()))


def label_of(names: Iterable[str], shapes: Shapes) -> str:
    if len(set(shapes)) == 1:
        return str(shapes[0])
    return ", ".join(f"{name}={shape}" for name, shape in zip(names, shapes, strict=True))


class Subject(Protocol):
    """The code under test. A class that inherits from it gets these defaults."""

    renderer: str | None = None

    def attempt(self, shapes: Shapes) -> Attempt:
        """Raises SkippedCase where the sweep may go on without these shapes, and otherwise InputError."""

    def screen(self, shapes: Shapes) -> Attempt:
        """The same for one case of many, which may go without slow checks."""
        return self.attempt(shapes)

    def may_fail_as(self, shapes: Shapes, other: Attempt) -> bool:
        """A quick look, for shrinking."""
        return True

    def recipe(self, attempt: Attempt) -> dict[str, Any]:
        """What a failure file needs to run the attempt again."""

    def explain(self, attempt: Attempt, found: list[Explanation]) -> list[Explanation]:
        """`found` are the debugger's. Code that can be run again may know better."""
        return found

    def notes(self, attempt: Attempt) -> list[str]:
        return []

    def is_made_for(self, attempt: Attempt) -> bool:
        """Whether the code seems to be written for this attempt's shapes alone."""
        return False
