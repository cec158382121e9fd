"""A parsed layout pattern, and its arrangement of one shape."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

from .._support.vocabulary import LANE_LETTERS
from .shapes import Shape, ceil_div

UNIT_AXIS = "1"


def lanes_named(letters: str) -> tuple[int, ...] | None:
    """The lanes that a string such as "BGR" stands for; None unless they are different lanes."""
    lanes = tuple(map(LANE_LETTERS.find, letters.upper()))
    return lanes if lanes and -1 not in lanes and len(set(lanes)) == len(lanes) else None


class Term(NamedTuple):
    """One digit of the texel stream: `group / divisor % modulus`."""

    group: int
    divisor: int
    modulus: int | None


class Arrangement(NamedTuple):
    """The sizes that a pattern takes on for one shape."""

    axis_sizes: Shape  # one for each axis on the left of the arrow
    group_sizes: Shape
    term_sizes: Shape  # in stream order
    field_sizes: Shape  # layers, rows, columns, lanes


@dataclass(frozen=True)
class Pattern:
    """`axes -> layer | y | x | lane`. Axes that are split together form a group; most stand alone."""

    text: str
    axes: tuple[str, ...]
    ellipsis: int | None  # the axis that stands for any number of the tensor's axes
    groups: tuple[tuple[int, ...], ...]
    fields: tuple[tuple[Term, ...], ...]  # always four
    is_buffer: bool
    channels: tuple[int, ...] | None  # the RGBA lanes that the lane field fills, if it names them

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(term for field in self.fields for term in field)

    @cached_property
    def axis_order(self) -> tuple[int, ...]:
        """The transpose that brings the axes of each group side by side."""
        return tuple(axis for group in self.groups for axis in group)

    @cached_property
    def group_terms(self) -> tuple[tuple[int, ...], ...]:
        """For each group, the places of its terms in the stream, most significant first."""
        places = sorted(range(len(self.terms)), key=lambda place: -self.terms[place].divisor)
        return tuple(
            tuple(place for place in places if self.terms[place].group == group)
            for group in range(len(self.groups))
        )

    @cached_property
    def term_order(self) -> tuple[int, ...]:
        """The transpose that takes the stream's terms to the order of the padded tensor."""
        return tuple(place for places in self.group_terms for place in places)

    def arrange(self, shape: Shape) -> Arrangement:
        axis_sizes = self._axis_sizes(shape)
        group_sizes = tuple([prod([axis_sizes[axis] for axis in group]) for group in self.groups])
        term_sizes: list[int] = []
        field_sizes = []
        for field in self.fields:
            sizes = [modulus or ceil_div(group_sizes[group], divisor) for group, divisor, modulus in field]
            term_sizes += sizes
            field_sizes.append(prod(sizes))
        return Arrangement(axis_sizes, group_sizes, tuple(term_sizes), tuple(field_sizes))

    def place_of(self, axis: int, rank: int) -> int:
        """Which axis of the tensor a named axis is. Negative for one that a short shape lacks."""
        from_end = axis - len(self.axes) + rank
        if self.ellipsis is None or axis > self.ellipsis:
            return from_end
        return min(axis, from_end + 1)

    def _axis_sizes(self, shape: Shape) -> Shape:
        """A short shape gains leading ones; the ellipsis takes the product of the axes left over."""
        named = len(self.axes) - (self.ellipsis is not None)
        shape = (1,) * (named - len(shape)) + shape
        if self.ellipsis is None:
            return shape
        start, stop = self.ellipsis, self.ellipsis + len(shape) - named
        return (*shape[:start], prod(shape[start:stop]), *shape[stop:])
