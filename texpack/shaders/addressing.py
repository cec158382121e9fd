"""Writes a plan's pattern as straight-line GLSL, from an index to its slot and back.

There is no loop in it, since llvmpipe counts every turn towards a limit that the user's own loops need.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from ..errors import InputError
from ..layouts.pattern import Term
from ..layouts.planning import Plan
from .expressions import ONE, ZERO, Sum, from_digits, to_digits, variable
from .programs import glsl_types
from .routes import channel_by_lane, fills_lanes_in_order

_INDENT = "\n    "


class Addressing:
    """`spell` gives each size that depends on the shape: as a constant, or as a uniform.

    Indices are the tensor's. With `by_pattern` they are the pattern's, which are the same at every rank.
    """

    def __init__(self, plan: Plan, spell: Callable[[int], Sum] = Sum, by_pattern: bool = False) -> None:
        if plan.layout.blocks or plan.layout.view:
            raise InputError(
                f"texpack writes no accessors for {plan.layout}.",
                "Views and blocks are for complete shaders, which read the buffer themselves.",
            )
        self._plan, self._pattern = plan, plan.pattern
        axis_sizes, group_sizes, term_sizes, _ = plan.arrangement
        self.width, self.height, self.layers = map(spell, (plan.width, plan.height, plan.layers))
        self._sides = [self.layers, self.height, self.width][0 if plan.is_layered else 1 :]
        self._texels = spell(plan.stream_length)
        self._channels = spell(len(plan.channels))
        self._has_plain_lanes = fills_lanes_in_order(plan.channels)
        self._group_sizes = [*map(spell, group_sizes)]
        self._term_sizes = [
            Sum(term.modulus) if term.modulus else spell(size)
            for term, size in zip(self._pattern.terms, term_sizes, strict=True)
        ]
        self.shape = [*map(spell, axis_sizes if by_pattern else plan.shape)]
        members = [[axis] for axis in range(len(axis_sizes))] if by_pattern else self._members()
        self.indices = [
            f"{self._name(axis)}{number if len(places) > 1 else ''}"
            for axis, places in enumerate(members)
            for number in range(len(places))
        ]
        self._groups = [
            [place for axis in group for place in members[axis]] for group in self._pattern.groups
        ]

    def _members(self) -> list[list[int]]:
        """The tensor's axes in each axis of the pattern. A short shape leaves the leading ones empty."""
        rank, count, ellipsis = len(self._plan.shape), len(self._pattern.axes), self._pattern.ellipsis
        named = count - (ellipsis is not None)
        places = iter(range(min(rank - named, 0), rank))
        spans = [max(rank - named, 0) if axis == ellipsis else 1 for axis in range(count)]
        return [
            [place for _, place in zip(range(span), places, strict=False) if place >= 0] for span in spans
        ]

    def _name(self, axis: int) -> str:
        """A longer name could be a word of GLSL's, or one of ours."""
        name = self._pattern.axes[axis].removesuffix("...")
        is_usable = len(name) == 1 and name.isascii() and name.isalpha()
        return name if is_usable else f"axis{axis}_"

    def pieces(self) -> dict[str, str]:
        """The $names of the files that address a tensor."""
        indices = self.indices
        return {
            **glsl_types(self._plan),
            "indices": ", ".join(indices),
            "declarations": f"int {', '.join(indices)};{_INDENT}" if indices else "",
            "parameters": ", ".join(f"int {index}" for index in indices),
            "slot_parameters": ", ".join(["ivec3 texel", "int lane", *(f"out int {i}" for i in indices)]),
            "slot_arguments": ", ".join(["texel", "lane", *indices]),
            "flat_index": str(from_digits([*map(variable, indices)], self.shape)),
            "locate": self._locate(),
            "index_at": self._index_at(),
        }

    def unravel(self, flat: str) -> list[str]:
        return [*map(str, to_digits(variable(flat), self.shape))]

    def is_element(self) -> str:
        tests = (f"uint({i}) < uint({size})" for i, size in zip(self.indices, self.shape, strict=True))
        return " && ".join(tests) or "true"

    def is_in_a_gap(self) -> str:
        """Whether the index lies past the tensor, but in a block that holds some of it."""
        values = [self._group_value(group) for group in range(len(self._groups))]
        padded = [
            prod((self._term_sizes[term] for term in terms), start=ONE) for terms in self._pattern.group_terms
        ]
        within = [f"{index} >= 0" for index in self.indices]
        within += [f"{value} < {size}" for value, size in zip(values, padded, strict=True)]
        past = (f"{value} >= {size}" for value, size in zip(values, self._group_sizes, strict=True))
        return " && ".join([*within, f"({' || '.join(past) or 'false'})"])

    def _locate(self) -> str:
        """Statements that return the slot of the indices, as (x, y, layer, lane)."""
        digits = [self._term_value(term) for term in self._pattern.terms]
        split = self._lane_terms_start()
        texel, channel = (
            from_digits(digits[part], self._term_sizes[part]) for part in (slice(split), slice(split, None))
        )
        lane = channel if self._has_plain_lanes else f"{_vector(self._plan.channels)}[({channel}) & 3]"
        layer, y, x = [ZERO, *to_digits(variable("position"), self._sides)][-3:]
        return _INDENT.join([f"int position = {texel};", f"return ivec4({x}, {y}, {layer}, {lane});"])

    def _index_at(self) -> str:
        """Statements that set the indices from `texel` and `lane`, and return whether the slot holds data."""
        coordinates = [variable(f"texel.{axis}") for axis in "zyx"[-len(self._sides) :]]
        lines, channel = [f"int position = {from_digits(coordinates, self._sides)};"], variable("lane")
        if not self._has_plain_lanes:
            lines.append(f"int channel = {_vector(channel_by_lane(self._plan.channels))}[lane & 3];")
            channel = variable("channel")
        split = self._lane_terms_start()
        digits = to_digits(variable("position"), self._term_sizes[:split])
        digits += to_digits(channel, self._term_sizes[split:])
        tests = [f"position < {self._texels}"]
        if self._channels != Sum(4):
            tests.append(f"{channel} < {self._channels}")
        for group, terms in enumerate(self._pattern.group_terms):
            value = from_digits([digits[term] for term in terms], [self._term_sizes[term] for term in terms])
            places = self._groups[group]
            if len(places) > 1:
                lines, value = [*lines, f"int group{group} = {value};"], variable(f"group{group}")
            parts = to_digits(value, [self.shape[place] for place in places])
            lines += [f"{self.indices[place]} = {part};" for place, part in zip(places, parts, strict=True)]
            if len(terms) > 1 or any(self._pattern.terms[term].modulus for term in terms):
                tests.append(
                    f"{self.indices[places[0]] if len(places) == 1 else value} < {self._group_sizes[group]}"
                )
        return _INDENT.join([*lines, f"return {' && '.join(tests)};"])

    def _lane_terms_start(self) -> int:
        return len(self._pattern.terms) - len(self._pattern.fields[3])

    def _group_value(self, group: int) -> Sum:
        places = self._groups[group]
        return from_digits(
            [variable(self.indices[place]) for place in places], [self.shape[place] for place in places]
        )

    def _term_value(self, term: Term) -> Sum:
        value = self._group_value(term.group) // Sum(term.divisor)
        return value % Sum(term.modulus) if term.modulus else value


def _vector(values: Sequence[int]) -> str:
    return f"ivec4({', '.join(map(str, (*values, 0, 0, 0)[:4]))})"
