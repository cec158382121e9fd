"""Search: shrinks one subject's failure to a small one of the same kind, and explains it."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from functools import partial
from math import prod
from pathlib import Path
from typing import NamedTuple

from ..debug.diagnosis import Explanation
from ..errors import InputError, SkippedCase
from . import failure_files
from .attempts import Attempt, Subject
from .confirming import TELLING_SIZE, confirmed, is_among, size_of
from .report import SweepReport
from .shrinking import Shapes, Shrinker, bulk, fits_in

_ALIGNMENTS = (256, 64, 16, 4, 2, 1)  # of blocks, tiles and vectors
_GROWTH_FACTORS = (2, 3, 5, 9, 17, 33, 65)
_MAX_GROWN_SIZE = 5000  # elements
_NEIGHBOURS = 4
_LARGE_SIZE = 10

Folder = str | os.PathLike[str] | None


class Shrunk(NamedTuple):
    shapes: Shapes
    is_final: bool  # The time sufficed.
    unaligned: Shapes | None = None  # smaller shapes that fail too, but seemingly for another reason


class Search:
    """What is known of one subject. No shape is tried twice."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.faults: dict[Shapes, str | None] = {}
        self.failures: dict[Shapes, Attempt] = {}
        self._inconclusive: set[Shapes] = set()
        self._reports: dict[int, tuple[Attempt, SweepReport]] = {}

    def record(self, shapes: Shapes, attempt: Attempt) -> None:
        self.faults[shapes] = attempt.fault
        if not attempt.is_conclusive:
            self._inconclusive.add(shapes)
        if attempt.fault:
            self.failures[shapes] = attempt

    def forget_inconclusive(self, but: Shapes) -> None:
        """They may have this failure too, so they are tried again if they matter."""
        for shapes in self._inconclusive - {but}:
            del self.faults[shapes]
            self.failures.pop(shapes, None)

    def shrink(self, start: Shapes, examples: Sequence[Shapes], seconds: float) -> Shrunk:
        """The smallest shapes like the examples that fail as `start` does.

        Code for vectors or tiles fails at other sizes whatever its bug. So sizes keep their powers of two at
        first, and lose them only while the failure stays the same.
        """
        deadline = time.monotonic() + seconds
        fails = partial(self._fails_as, start=start)
        every = (Shrinker(examples, seconds, alignment) for alignment in _ALIGNMENTS)
        shrinkers = [*{each.steps(start): each for each in every}.values()]
        if len(self._alike(start)) <= _NEIGHBOURS:  # A cause needs other large failures to hold on.
            for shapes in shrinkers[0].neighbours(start)[-_NEIGHBOURS:]:
                fails(shapes)
        best = start
        for coarser, shrinker in zip([None, *shrinkers], shrinkers, strict=False):
            smaller = (shrinker.shrink if shrinker is shrinkers[-1] else shrinker.reduced)(best, fails)
            if coarser and not coarser.allows(smaller) and not self._is_the_same_bug(smaller, start, coarser):
                return Shrunk(best, time.monotonic() <= deadline, smaller)
            best = smaller
        return Shrunk(best, time.monotonic() <= deadline)

    def _fails_as(self, shapes: Shapes, start: Shapes) -> bool:
        if shapes not in self.faults:
            try:
                if self.subject.may_fail_as(shapes, self.failures[start]):
                    self.record(shapes, self.subject.attempt(shapes))
                else:
                    self.faults[shapes] = None
            except (InputError, SkippedCase):  # The search chose these shapes, and the user did not.
                return False
        return shapes in self.failures and self.failures[shapes].fails_as(self.failures[start])

    def _is_the_same_bug(self, unaligned: Shapes, aligned: Shapes, coarser: Shrinker) -> bool:
        passing = [shapes for shapes, fault in self.faults.items() if not fault]
        if any(coarser.allows(each) and fits_in(unaligned, each) for each in passing):
            return False  # Larger aligned shapes pass, so here it is the alignment that is missed.
        if any(not coarser.allows(each) and fits_in(each, unaligned) for each in passing):
            return True  # The code does not need the alignment.
        small, large = self.failures[unaligned], self.failures[aligned]
        if not small.comparison.dump.any() and large.comparison.dump.any():
            return False  # Too small for one turn of its loop.
        mine, theirs = self._diagnose(small).explanations, self._diagnose(large).explanations
        return not (mine or theirs) or any(is_among(each, theirs) for each in mine)

    def just_below(self, shapes: Shapes) -> Shapes | None:
        """For a failure that shrinking left large: the nearest shapes that pass."""
        smaller = [other for other, fault in self.faults.items() if not fault and fits_in(other, shapes)]
        return max(smaller, key=bulk) if smaller and max(sum(shapes, ()), default=0) >= _LARGE_SIZE else None

    def grow(self, start: Shapes) -> None:
        """Where all known failures are small, try multiples of their sizes, to test a cause on."""
        largest = max(self._alike(start), key=bulk)
        for factor in _GROWTH_FACTORS:
            if max(size_of(self.failures[each]) for each in self._alike(start)) >= TELLING_SIZE:
                return
            grown = tuple(tuple(size * factor if size > 1 else size for size in shape) for shape in largest)
            if self.failures[start].accident or max(map(prod, grown)) > _MAX_GROWN_SIZE:
                return
            self._fails_as(grown, start)

    def explain(self, shapes: Shapes, start: Shapes) -> SweepReport:
        """The report on `shapes`, with the causes that larger failures like `start` confirm."""
        others = [self.failures[each] for each in self._alike(start)]
        return confirmed(self.failures[shapes], others, self._diagnose)

    def _alike(self, start: Shapes) -> list[Shapes]:
        return [shapes for shapes, each in self.failures.items() if each.fails_as(self.failures[start])]

    def _diagnose(self, attempt: Attempt) -> SweepReport:
        if id(attempt) not in self._reports:  # The attempt is kept too, so that its id stays taken.
            self._reports[id(attempt)] = attempt, SweepReport.of(attempt, [], self.subject.explain)
        return self._reports[id(attempt)][1]

    def save(self, shapes: Shapes, explanations: list[Explanation], folder: Folder) -> Path:
        attempt = self.failures[shapes]
        recipe, renderer = self.subject.recipe(attempt), self.subject.renderer
        return failure_files.save(
            failure_files.SavedFailure(recipe, attempt.comparison, explanations, renderer), folder
        )
