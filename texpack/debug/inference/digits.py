"""Reads how a dump cuts each group of axes into digits, and what stride each digit has."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from math import prod
from typing import NamedTuple

import numpy as np

from ...judging.masks import spread
from ...layouts.shapes import ceil_div, row_major_strides
from ...storage import Array
from ..noise import Gauge

Group = tuple[int, ...]  # axes that are numbered through as one, the slowest first

_MAX_HITS = 8  # of one value, which noise or chance may have repeated
_MAX_READINGS = 3


class AxisDigit(NamedTuple):
    """`group / divisor % size`, which moves `stride` positions at each step. The top one has no `%`."""

    stride: int
    group: Group
    divisor: int
    size: int
    is_top: bool


class ValueLocator:
    """Finds a tensor's values in a dump. Each search reads the whole dump, so results are cached."""

    def __init__(self, dump: Array, tensor: Array, gauge: Gauge) -> None:
        self.dump, self.tensor, self.gauge = dump.reshape(-1), tensor, gauge
        self._slots: dict[int, list[int]] = {}

    def slots_of(self, element: int) -> list[int]:
        """The slots that hold this element's value, the closest first."""
        if element not in self._slots:
            value = self.tensor.flat[element]
            if room := self.gauge.limit * (abs(float(value)) + self.gauge.scale):
                slots = np.flatnonzero((self.dump >= value - room) & (self.dump <= value + room))
                slots = slots[np.argsort(abs(self.dump[slots] - value), kind="stable")]
            else:
                slots = np.flatnonzero(self.dump == value)
            self._slots[element] = slots[:_MAX_HITS].tolist()
        return self._slots[element]

    def holds(self, slots: Array, elements: Array) -> Array:
        errors = self.gauge.errors(self.dump[slots % self.dump.size], self.tensor.flat[elements])
        is_there: Array = (slots < self.dump.size) & (errors <= self.gauge.limit)
        return is_there


class DigitReader:
    """Splits groups of axes into digits. Positions count only the lanes in `channels`."""

    def __init__(self, locator: ValueLocator, lanes: int, channels: tuple[int, ...]) -> None:
        self.locator, self.lanes, self.channels = locator, lanes, channels
        self.shape = locator.tensor.shape
        self._readings: dict[Group, list[list[AxisDigit]]] = {}

    def readings(self, group: Group) -> list[list[AxisDigit]]:
        """The ways to cut a group that agree with the dump, while all other indices are 0."""
        if group not in self._readings:
            is_possible = len(group) == 1 or self.readings(group[1:])
            self._readings[group] = list(islice(self._above(group, []), _MAX_READINGS)) if is_possible else []
        return self._readings[group]

    def agree(self, digits: list[AxisDigit]) -> bool:
        """Whether these digits, for all axes together, locate a sample of the elements correctly."""
        elements = np.append(spread(self.locator.tensor.size, 128), self.locator.tensor.size - 1)
        along, positions = np.unravel_index(elements, self.shape or (1,)), np.zeros_like(elements)
        for stride, group, divisor, size, _ in digits:
            indices = np.ravel_multi_index(
                [along[axis] for axis in group], [self.shape[axis] for axis in group]
            )
            positions += indices // divisor % size * stride
        return bool(self.locator.holds(self._slots(positions), elements).all())

    def positions_of(self, element: int) -> list[int]:
        places = (divmod(slot, self.lanes) for slot in self.locator.slots_of(element))
        return [
            texel * len(self.channels) + self.channels.index(lane)
            for texel, lane in places
            if lane in self.channels
        ]

    def _above(self, group: Group, lower: list[AxisDigit]) -> Iterator[list[AxisDigit]]:
        size, divisor = prod(self.shape[axis] for axis in group), prod(digit.size for digit in lower)
        count = ceil_div(size, divisor)
        for stride in filter(None, self.positions_of(int(self._elements(group, np.array(divisor))))):
            run = self._run(group, divisor, stride, count)
            digits = [*lower, AxisDigit(stride, group, divisor, run, run == count)]
            indices = spread(min(divisor * run, size), 256)
            positions = sum(indices // digit.divisor % digit.size * digit.stride for digit in digits)
            if run > 1 and self._holds(group, indices, np.asarray(positions)).all():
                yield from [digits] if run == count else self._above(group, digits)

    def _run(self, group: Group, divisor: int, stride: int, count: int) -> int:
        """The number of steps of `divisor` over which the dump follows this stride."""
        start = 0
        while start < count:
            steps = np.arange(start, min(4 * start + 64, count))
            if not (is_there := self._holds(group, steps * divisor, steps * stride)).all():
                return start + int(is_there.argmin())
            start += steps.size
        return count

    def _holds(self, group: Group, indices: Array, positions: Array) -> Array:
        return self.locator.holds(self._slots(positions), self._elements(group, indices))

    def _slots(self, positions: Array) -> Array:
        texels, channels = np.divmod(positions, len(self.channels))
        slots: Array = texels * self.lanes + np.take(self.channels, channels)
        return slots

    def _elements(self, group: Group, indices: Array) -> Array:
        strides = row_major_strides(self.shape)
        along = np.unravel_index(indices, [self.shape[axis] for axis in group])
        return np.asarray(sum(index * strides[axis] for index, axis in zip(along, group, strict=True)))
