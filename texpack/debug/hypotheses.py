"""Proposes the scenarios to test for one reading of a dump, including other shapes and layouts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, combinations, islice, permutations
from math import isqrt, prod

from .._support.vocabulary import DATA
from ..layouts.shapes import Shape, row_major_strides
from ..layouts.slots import classify
from . import layout_candidates, remaps, rounded_indices, shifts_and_strides
from .causes import Cause
from .layout_candidates import Fit
from .readings import DumpReading
from .scenarios import Rarity, Scenario

_MAX_SHAPES = 200


class Hypotheses:
    def __init__(self, reading: DumpReading) -> None:
        self.reading, self.plain, self.own_plan = reading, reading.plain, reading.own_plan

    def with_faults(self, count: int) -> Iterator[Iterable[Scenario]]:
        """Scenarios with this many faults, in batches, cheapest first, so that a search can stop early."""
        reading, plain = self.reading, self.plain
        if count == 0:
            yield [plain] if reading.has_right_size else []
        elif not reading.has_right_size:
            yield (
                chain(shifts_and_strides.padded_rows(reading), self._rearranged)
                if count == 1
                else self._with_two()
            )
        elif count == 1:
            yield _flipped(plain)
            yield shifts_and_strides.guessed(reading)
            yield chain(
                self._repeated(), self._rearranged, rounded_indices.scenarios(plain, reading.suspects)
            )
            if not (reading.is_large and reading.is_mostly_in_place):
                yield from shifts_and_strides.scanned(reading)
        elif not (reading.is_large and reading.is_mostly_in_place):
            flips = [scenario.after for scenario in _flipped(plain)]
            for flip in flips:
                yield chain(
                    shifts_and_strides.guessed(reading, later=flip),
                    shifts_and_strides.guessed(reading, earlier=flip),
                )
            yield self._with_two()
            for flip in () if reading.is_large else flips:
                yield from (
                    *shifts_and_strides.scanned(reading, later=flip),
                    *shifts_and_strides.scanned(reading, earlier=flip),
                )

    def _with_two(self) -> Iterator[Scenario]:
        for scenario in self._rearranged:
            if scenario.rarity not in (Rarity.OTHER_SIZES, Rarity.OTHER_FACTORS):
                yield from (*_flipped(scenario), *shifts_and_strides.shifted_too(self.reading, scenario))

    @cached_property
    def _rearranged(self) -> list[Scenario]:
        """Other layouts, other shapes, and other orders of the axes."""
        plain, shape = self.plain, self.own_plan.shape
        # Moving only axes of size 1 is another shape. Moving them too gives the same, but reads as nonsense.
        orders = [order for order in _orders(len(shape)) if _moves_values(shape, order)]
        orders.sort(key=lambda order: any(shape[axis] == 1 and order[axis] != axis for axis in order))
        scenarios = []
        for order in orders:
            if (found := self._fit(shape, order)) and found.plan.shape != shape:
                scenarios.append(self._scenario_of(found, (), remaps.transposed(shape, order)))
        scenarios += [*self._other_shapes(), *self._other_layouts()]
        if self.reading.has_right_size:
            before = [remaps.transposed(shape, order) for order in orders]
            before += [remaps.misindexed(shape, strides) for strides in self._exchanged_strides()]
            before += [remaps.mirrored(shape, axis) for axis in range(len(shape)) if shape[axis] > 1]
            scenarios += [replace(plain, before=remap) for remap in before]
        return scenarios

    def _fit(self, shape: Shape, order: Shape | None) -> Fit | None:
        own = self.own_plan
        return layout_candidates.fit(self.reading.dump, shape, own.layout, order, own.max_texture_size)

    def _by_stream(self, fits: Iterable[Fit]) -> Iterator[list[Fit]]:
        """Group fits that give the same stream, and drop those that give the expected one."""
        own, alike = self.own_plan, dict[object, list[Fit]]()
        for found in fits:
            alike.setdefault(layout_candidates.signature(found.plan, own.shape, found.order), []).append(
                found
            )
        if self.reading.has_right_size:
            alike.pop(layout_candidates.signature(own, own.shape, None), None)
        for group in alike.values():
            yield sorted(group, key=self._unlikeliness)

    def _unlikeliness(self, found: Fit) -> tuple[bool, bool, bool]:
        is_texture_for_buffer = self.own_plan.is_buffer and not found.plan.is_buffer
        return not found.has_own_extent, is_texture_for_buffer, not self._is_kin(found)

    def _is_kin(self, found: Fit) -> bool:
        return layout_candidates.engine_of(found.plan.layout) == layout_candidates.engine_of(
            self.own_plan.layout
        )

    def _other_layouts(self) -> Iterator[Scenario]:
        own, shape = self.own_plan, self.own_plan.shape
        groups = list(self._by_stream(layout_candidates.fits(self.reading.dump, shape, own.max_texture_size)))
        by_memory = dict[object, list[Fit]]()
        for group in groups:
            by_memory.setdefault(self._memory_of(group[0]), []).extend(group)
        for group in groups:
            first = group[0]
            if first.order and any(found.plan.layout == own.layout for found in group):
                continue  # That is only a transpose.
            # A flat dump does not show lanes, so a buffer can equal a texture of the same values.
            twins = by_memory[self._memory_of(first)] if self.reading.dump.ndim < 3 else []
            name, *alike = dict.fromkeys(
                layout_candidates.name(found.plan.layout, found.order) for found in group + twins
            )
            sentence = f"The dump has layout {name}, not {own.layout}."
            if alike:
                sentence += f" For this shape {_first_few(alike)} would give the same."
            details = {"layout": str(first.plan.layout), "order": first.order, "alike": alike}
            before = remaps.transposed(shape, first.order, is_cause=False) if first.order else None
            scenario = self._scenario_of(first, (Cause("other_layout", sentence, details),), before)
            is_plain = any(not found.order and not found.plan.layout.options for found in group)
            rarity = Rarity.OTHER_ENGINE if is_plain else Rarity.OTHER_ENGINE_WITH_OPTIONS
            yield scenario if self._is_kin(first) else replace(scenario, rarity=rarity)

    def _memory_of(self, found: Fit) -> tuple[int, bytes]:
        signature = layout_candidates.signature(found.plan, self.own_plan.shape, found.order)
        return signature.slots, signature.sample

    def _other_shapes(self) -> Iterator[Scenario]:
        shape = self.own_plan.shape
        rarities = dict.fromkeys(_shapes_with_other_factors(shape), Rarity.OTHER_FACTORS)
        rarities |= dict.fromkeys(_shapes_with_other_sizes(shape), Rarity.OTHER_SIZES)
        rarities |= dict.fromkeys(_shapes_with_other_ones(shape), Rarity.COMMON)
        fits = (self._fit(other, None) for other in sorted(rarities, key=rarities.__getitem__))
        for first, *others in self._by_stream(filter(None, fits)):
            alike = [found.plan.shape for found in others if found.has_own_extent == first.has_own_extent]
            sentence = f"The values were packed under shape {first.plan.shape}, not {shape}."
            if alike:
                sentence += f" In this layout {_first_few([*map(str, alike)])} would give the same."
            cause = Cause("other_shape", sentence, {"shape": first.plan.shape, "alike": alike})
            yield replace(self._scenario_of(first, (cause,), None), rarity=rarities[first.plan.shape])

    def _scenario_of(self, found: Fit, premises: tuple[Cause, ...], before: remaps.Remap | None) -> Scenario:
        got = found.texels.reshape(-1, found.plan.lanes)
        return Scenario(got, found.plan, self.plain.premises + premises, before, (), found.has_own_extent)

    def _exchanged_strides(self) -> list[Shape]:
        shape = self.own_plan.shape
        right = row_major_strides(shape)
        options = [tuple(right[axis] for axis in order) for order in _exchanges(len(shape))]
        moving = [axis for axis in range(len(shape)) if shape[axis] > 1]
        for count in (2, 64):  # One step is enough in distinct values, and stays clear of the end.
            seen = (
                self.reading.stride_along(axis, count) if axis in moving else 0 for axis in range(len(shape))
            )
            options.append(tuple(seen))
        # A stride of 0 alone is a repeated axis, unless its index met one of several axes of size 1.
        harmless = () if shape.count(1) > 2 else (0,)
        return [
            strides
            for strides in dict.fromkeys(options)
            if any(strides[axis] not in (right[axis], *harmless) for axis in moving)
        ]

    def _repeated(self) -> Iterator[Scenario]:
        kinds, elements = classify(self.plain.plan, self.reading.suspects)
        for axis, size in enumerate(shape := self.own_plan.shape):
            if size > 1:
                index = self.reading.index_repeated_along(axis, elements[kinds == DATA])
                yield replace(self.plain, before=remaps.repeated(shape, axis, index))


def _first_few(names: list[str]) -> str:
    return ", ".join([*names[:3], "..."] if len(names) > 3 else names)


def _flipped(scenario: Scenario) -> Iterator[Scenario]:
    if scenario.plan.height > 1:
        yield replace(scenario, after=(remaps.flipped(scenario.plan),))


def _moves_values(shape: Shape, order: Shape) -> bool:
    moving = [axis for axis in order if shape[axis] > 1]
    return moving != sorted(moving)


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


def _shapes_with_other_ones(shape: Shape) -> list[Shape]:
    """The same sizes, with axes of size 1 moved, added or dropped. The same rank comes first."""
    return [other for other in _among_ones(_squeezed(shape), len(shape)) if other != shape][:_MAX_SHAPES]


def _shapes_with_other_sizes(shape: Shape) -> list[Shape]:
    """Shapes with neighbouring axes merged, or with the sizes in another order."""
    sizes = _squeezed(shape)
    merged = [(*sizes[:start], prod(sizes[start:stop]), *sizes[stop:]) for start, stop in _runs(sizes)]
    merged += [(prod(sizes[:cut]), prod(sizes[cut:])) for cut in range(1, len(sizes))]
    options = [other for form in merged if form != sizes for other in _among_ones(form, len(shape))]
    return [other for other in [*options[:_MAX_SHAPES], *islice(permutations(shape), 24)] if other != shape]


def _shapes_with_other_factors(shape: Shape) -> list[Shape]:
    """Shapes with one axis split in two, or with two neighbours split differently."""
    sizes = _squeezed(shape)
    options = [
        (*sizes[:start], *pair, *sizes[stop:])
        for start, stop in _runs(sizes)
        if stop - start <= 2
        for pair in _halves(prod(sizes[start:stop]))
    ]
    return [(1,) * (len(shape) - len(other)) + other for other in options if other != sizes][:_MAX_SHAPES]


def _runs(sizes: Shape) -> list[tuple[int, int]]:
    return list(combinations(range(len(sizes) + 1), 2))


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _among_ones(sizes: Shape, rank: int) -> Iterator[Shape]:
    for length in dict.fromkeys([rank, *range(len(sizes), max(rank, 4) + 1)]):
        for places in reversed(list(combinations(range(length), len(sizes)))):
            taken = dict(zip(places, sizes, strict=True))
            yield tuple(taken.get(axis, 1) for axis in range(length))


def _halves(size: int) -> list[Shape]:
    small = [factor for factor in range(2, isqrt(size) + 1) if size % factor == 0]
    return [pair for factor in small for pair in ((size // factor, factor), (factor, size // factor))]
