"""The stories worth testing. Their parameters come from clues in the dump, and from the usual suspects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations, permutations
from math import prod

import numpy as np

from ..layouts import steps
from ..layouts.planning import Plan
from ..layouts.shapes import Shape, ceil_div, row_major_strides
from ..layouts.slots import classify, slots_of
from ..storage import Array
from ..vocabulary import DATA
from . import candidates, remaps
from .candidates import Fit
from .causes import Cause
from .search import Finder
from .stories import Story

_NEAR = (1, -1, 2, -2, 3, -3, 4, -4, 8, -8)
_ALIGNMENTS = (2, 4, 8, 16, 32, 64, 256)
_MAX_CLUES = 5


class Hypotheses:
    """For one reading of a dump. `plain` is the story in which nothing else went wrong."""

    def __init__(self, plain: Story, dump: Array, own_plan: Plan, finder: Finder, suspects: Array) -> None:
        self.plain = plain
        self.dump = dump
        self.own_plan = own_plan  # plain.plan has the dump's extent instead
        self.finder = finder
        self.suspects = suspects  # slots that are not right
        self.has_right_size = plain.got.size == plain.slot_count

    def with_faults(self, count: int) -> Iterator[Story]:
        plain = self.plain
        if not self.has_right_size:
            yield from self._padded_rows() if count == 1 else ()
        elif count == 0:
            yield plain
        elif count == 1:
            yield from _flipped(plain)
            yield from self._misaddressed(plain)
        else:
            for flipped in _flipped(plain):
                yield from self._misaddressed(flipped)
                for story in self._moved_in_texture(plain, flipped.after):
                    yield replace(story, after=(*flipped.after, *story.after))
        for story in self._rearranged if count else ():
            yield from [story] if count == 1 else [*_flipped(story), *self._shifted_too(story)]

    @cached_property
    def _rearranged(self) -> list[Story]:
        """Other layouts, and other orders of the axes."""
        plain, shape = self.plain, self.own_plan.shape
        # Moving an axis of size 1 can give the same, but reads as nonsense.
        orders = sorted(
            _orders(len(shape)), key=lambda order: any(shape[a] == 1 and order[a] != a for a in order)
        )
        stories = []
        for order in orders:
            found = candidates.fit(
                self.dump, shape, self.own_plan.layout, order, self.own_plan.max_texture_size
            )
            if found and found.plan.shape != shape:
                stories.append(self._story_of(found, (), remaps.transposed(shape, order)))
        stories += self._other_layouts()
        if self.has_right_size:
            before = [remaps.transposed(shape, order) for order in orders]
            before += [remaps.misindexed(shape, strides) for strides in self._exchanged_strides()]
            before += [remaps.mirrored(shape, axis) for axis in range(len(shape)) if shape[axis] > 1]
            stories += [replace(plain, before=remap) for remap in before]
        return stories

    def _other_layouts(self) -> Iterator[Story]:
        """Layouts that give the same stream make one story."""
        own, shape = self.own_plan, self.own_plan.shape
        alike: dict[object, list[Fit]] = {}
        for found in candidates.fits(self.dump, shape, own.max_texture_size):
            alike.setdefault(candidates.signature(found.plan, shape, found.order), []).append(found)
        if self.has_right_size:
            alike.pop(candidates.signature(own, shape, None), None)
        for group in alike.values():
            first, *others = sorted(group, key=lambda found: not found.has_own_extent)
            if first.order and any(found.plan.layout == own.layout for found in group):
                continue  # That is only a transpose.
            names = list(
                dict.fromkeys(candidates.name(found.plan.layout, found.order) for found in (first, *others))
            )
            also = (
                f" For this shape {', '.join(names[1:4])}{', ...' * (len(names) > 4)} would give the same."
                * (len(names) > 1)
            )
            sentence = f"The dump has layout {names[0]}, not {own.layout}.{also}"
            cause = Cause(
                "other_layout",
                sentence,
                {"layout": str(first.plan.layout), "order": first.order, "alike": names[1:]},
            )
            before = remaps.transposed(shape, first.order, is_cause=False) if first.order else None
            yield self._story_of(first, (cause,), before)

    def _story_of(self, found: Fit, premises: tuple[Cause, ...], before: remaps.Remap | None) -> Story:
        return Story(
            found.texels.reshape(-1, found.plan.lanes), found.plan, self.plain.premises + premises, before
        )

    def _exchanged_strides(self) -> list[Shape]:
        shape = self.own_plan.shape
        right = row_major_strides(shape)
        options = [tuple(right[axis] for axis in order) for order in _exchanges(len(shape))]
        # One step along each axis shows its stride, whatever the mix-up.
        moving = [axis for axis in range(len(shape)) if shape[axis] > 1]
        slots = slots_of(self.plain.plan, np.array([right[axis] for axis in moving], int))
        hits = dict(zip(moving, self.finder.find(self.plain.got.flat[slots]), strict=True))
        seen = [
            next((hit for hit in hits.get(axis, [0]) if hit in (0, *right)), None)
            for axis in range(len(shape))
        ]
        if None not in seen:
            options.append(tuple(stride or 0 for stride in seen))
        return [
            strides
            for strides in dict.fromkeys(options)
            if any(strides[axis] != right[axis] for axis in moving)
        ]

    @cached_property
    def _clues(self) -> tuple[Array, Array]:
        """Slots with a wrong value, each beside an element that has that value."""
        slots = self.suspects[self.plain.got.flat[self.suspects] != 0]
        slots = (
            slots[np.unique(np.linspace(0, slots.size - 1, _MAX_CLUES).astype(int))] if slots.size else slots
        )
        hits = self.finder.find(self.plain.got.flat[slots])
        if not any(hits):
            hits = self.finder.find_as_half(self.plain.got.flat[slots])
        return np.repeat(slots, [len(found) for found in hits]), np.array(
            [hit for found in hits for hit in found], int
        )

    def _misaddressed(self, story: Story) -> Iterator[Story]:
        """A shift or a stride, in the texture or in the tensor, before whatever `story` does."""
        for moved in self._moved_in_texture(story, ()):
            yield replace(story, after=(*moved.after, *story.after))
        plan, (slots, elements) = story.plan, self._clues
        kinds, places = classify(plan, _undo(story.after, slots, story.slot_count))
        pairs = list(zip(places[kinds == DATA].tolist(), elements[kinds == DATA].tolist(), strict=True))
        rows = dict.fromkeys(prod(plan.shape[axis:]) for axis in range(len(plan.shape) - 1, 0, -1))
        for row in rows.keys() - {plan.size}:
            for stride, on_write in _strides(pairs, row, 1, plan.size):
                yield replace(story, before=remaps.restrided(plan.size, row, stride, on_write))
        for by in _shifts(pairs, plan.size, [plan.shape[-1]] if plan.shape else []):
            for wraps in (True, False):
                yield replace(story, before=remaps.shifted(plan.size, by, wraps, "element"))

    def _moved_in_texture(self, story: Story, earlier: tuple[remaps.Remap, ...]) -> Iterator[Story]:
        """A shift or a stride that comes after `earlier`, and before whatever `story` does."""
        plan, count, (slots, elements) = story.plan, story.slot_count, self._clues
        homes = _undo(earlier, slots_of(plan, elements), count)
        pairs = list(zip(_undo(story.after, slots, count).tolist(), homes.tolist(), strict=True))
        row = self.own_plan.width * plan.lanes
        if row < count:
            for stride, on_write in _strides(pairs, row, plan.lanes, count):
                yield replace(story, after=(remaps.restrided(count, row, stride, on_write, plan.lanes),))
        # With lanes swapped as well, a clue is off by less than a texel.
        texel_pairs = [(slot - slot % plan.lanes, home - home % plan.lanes) for slot, home in pairs]
        for by in _shifts(pairs + texel_pairs, count, [row]):
            for wraps in (True, False):
                yield replace(story, after=(remaps.shifted(count, by, wraps, "slot", plan.lanes),))

    def _shifted_too(self, story: Story) -> Iterator[Story]:
        slots, elements = self._clues
        if story.got.size != self.plain.got.size or not slots.size:
            return
        if story.before:
            if "order" not in (story.before.cause or story.premises[-1]).details:
                return
            order = (story.before.cause or story.premises[-1]).details["order"]
            elements = steps.follow(steps.untransposed(self.own_plan.shape, order), elements)[0]
        by, votes = Counter((slots - slots_of(story.plan, elements)).tolist()).most_common(1)[0]
        if votes < 2 or not 0 < abs(by) <= story.slot_count // 2:
            return
        for wraps in (True, False):
            yield replace(
                story, after=(remaps.shifted(story.slot_count, by, wraps, "slot", story.plan.lanes),)
            )

    def _padded_rows(self) -> Iterator[Story]:
        """A dump that is too long may have a row pitch. The last row may lack its padding."""
        plan, size = self.own_plan, self.plain.got.size
        rows, row = plan.layers * plan.height, plan.width * plan.lanes
        for stride, rest in {divmod(size, rows), divmod(size - row, max(rows - 1, 1))}:
            if stride > row and rows > 1 and not rest:
                yield replace(
                    self.plain, after=(remaps.restrided(rows * row, row, stride, True, plan.lanes),)
                )


def _flipped(story: Story) -> Iterator[Story]:
    if story.plan.height > 1:
        yield replace(story, after=(remaps.flipped(story.plan),))


def _undo(flips: tuple[remaps.Remap, ...], slots: Array, count: int) -> Array:
    """A flip is its own inverse."""
    return flips[0].sources(slots, count)[0] if flips else slots


def _exchanges(rank: int) -> list[Shape]:
    return [
        tuple({a: b, b: a}.get(axis, axis) for axis in range(rank)) for a, b in combinations(range(rank), 2)
    ][::-1]


def _orders(rank: int) -> list[Shape]:
    others = (
        list(permutations(range(rank)))[1:]
        if rank <= 4
        else [(0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))]
    )
    return list(dict.fromkeys(_exchanges(rank) + others))


def _shifts(pairs: list[tuple[int, int]], count: int, rows: list[int]) -> list[int]:
    """Each pair is a place, and the place where its value belongs."""
    votes = Counter((place - home + count // 2) % count - count // 2 for place, home in pairs)
    options = [*(by for by, _ in votes.most_common(4)), *_NEAR, *rows, *(-row for row in rows)]
    # A shift of over half the length would account for too little to be believed.
    return sorted({by for by in options if 0 < abs(by) <= count // 2}, key=lambda by: (abs(by), -by))


def _strides(pairs: list[tuple[int, int]], row: int, unit: int, count: int) -> list[tuple[int, bool]]:
    """Possible strides, each with whether the writer or the reader used it."""
    found: Counter[tuple[int, bool]] = Counter()
    for place, home in pairs:
        for on_write, (spread, compact) in ((True, (place, home)), (False, (home, place))):
            number, column = divmod(compact, row)
            if number and (spread - column) % number == 0:
                found[(spread - column) // number, on_write] += 1
    usual = [row + unit, row - unit, *(ceil_div(row, size * unit) * size * unit for size in _ALIGNMENTS)]
    options = [option for option, _ in found.most_common(4)]
    options += [(stride, on_write) for stride in usual for on_write in (True, False)]
    return [option for option in dict.fromkeys(options) if 0 < option[0] < count and option[0] != row]
