"""Writes a plan's pattern as straight-line GLSL, from an index to its slot and back.

There is no loop in it, since llvmpipe counts every turn towards a limit that the user's own loops need.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from ..layouts.pattern import Term
from ..layouts.planning import Plan
from .programs import glsl_types
from .routes import channel_by_lane, fills_lanes_in_order

_INDENT = "\n    "


class Addressing:
    """`spell` gives the GLSL for each size that depends on the shape: a literal, or a uniform.

    Indices are the tensor's. With `by_pattern` they are the pattern's, which are the same at every rank.
    """

    def __init__(self, plan: Plan, spell: Callable[[int], str] = str, by_pattern: bool = False) -> None:
        self._plan, self._pattern = plan, plan.pattern
        axis_sizes, group_sizes, term_sizes, _ = plan.arrangement
        self.width, self.height, self.layers = map(spell, (plan.width, plan.height, plan.layers))
        self._sides = [self.layers] * plan.is_layered + [self.height, self.width]
        self._texels = spell(plan.stream_length)
        self._channels = spell(len(plan.channels))
        self._has_plain_lanes = fills_lanes_in_order(plan.channels)
        self._group_sizes = [*map(spell, group_sizes)]
        self._term_sizes = [
            str(term.modulus) if term.modulus else spell(size)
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
            "declarations": f"int {', '.join(indices)};{_INDENT}" * bool(indices),
            "parameters": ", ".join(f"int {index}" for index in indices),
            "slot_parameters": ", ".join(["ivec3 texel", "int lane", *(f"out int {i}" for i in indices)]),
            "slot_arguments": ", ".join(["texel", "lane", *indices]),
            "flat_index": _horner(indices, self.shape),
            "locate": self._locate(),
            "index_at": self._index_at(),
        }

    def unravel(self, flat: str) -> list[str]:
        return _digits(flat, self.shape)

    def is_element(self) -> str:
        tests = (f"uint({i}) < uint({size})" for i, size in zip(self.indices, self.shape, strict=True))
        return " && ".join(tests) or "true"

    def is_in_a_gap(self) -> str:
        """Whether the index lies past the tensor, but in a block that holds some of it."""
        values = [self._group_value(group) for group in range(len(self._groups))]
        padded = [
            " * ".join(self._term_sizes[place] for place in p) or "1" for p in self._pattern.group_terms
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
            _horner(digits[part], self._term_sizes[part]) for part in (slice(split), slice(split, None))
        )
        lane = channel if self._has_plain_lanes else f"{_vector(self._plan.channels)}[({channel}) & 3]"
        layer, y, x = ["0", *_digits("position", self._sides)][-3:]
        return _INDENT.join([f"int position = {texel};", f"return ivec4({x}, {y}, {layer}, {lane});"])

    def _index_at(self) -> str:
        """Statements that set the indices from `texel` and `lane`, and return whether the slot holds data."""
        position = _horner(["texel.z", "texel.y", "texel.x"][-len(self._sides) :], self._sides)
        lines, channel = [f"int position = {position};"], "lane"
        if not self._has_plain_lanes:
            channels = channel_by_lane(self._plan.channels)
            lines, channel = [*lines, f"int channel = {_vector(channels)}[lane & 3];"], "channel"
        split = self._lane_terms_start()
        digits = _digits("position", self._term_sizes[:split]) + _digits(channel, self._term_sizes[split:])
        tests = [f"position < {self._texels}"] + [f"{channel} < {self._channels}"] * (self._channels != "4")
        for group, terms in enumerate(self._pattern.group_terms):
            value = _horner([digits[term] for term in terms], [self._term_sizes[term] for term in terms])
            places = self._groups[group]
            if len(places) > 1:
                lines, value = [*lines, f"int group{group} = {value};"], f"group{group}"
            parts = _digits(value, [self.shape[place] for place in places])
            lines += [f"{self.indices[place]} = {part};" for place, part in zip(places, parts, strict=True)]
            if len(terms) > 1 or any(self._pattern.terms[term].modulus for term in terms):
                tests.append(
                    f"{self.indices[places[0]] if len(places) == 1 else value} < {self._group_sizes[group]}"
                )
        return _INDENT.join([*lines, f"return {' && '.join(tests)};"])

    def _lane_terms_start(self) -> int:
        return len(self._pattern.terms) - len(self._pattern.fields[3])

    def _group_value(self, group: int) -> str:
        places = self._groups[group]
        return _horner([self.indices[place] for place in places], [self.shape[place] for place in places])

    def _term_value(self, term: Term) -> str:
        value = _apply(self._group_value(term.group), "/", str(term.divisor))
        return _apply(value, "%", str(term.modulus)) if term.modulus else value


def _apply(left: str, operator: str, right: str) -> str:
    """`left * right`, `/` or `%`, without what a reader would cross out."""
    if left == "0" or (right == "1" and operator == "%"):
        return "0"
    return left if right == "1" else f"{_bracketed(left, ' + ')} {operator} {_bracketed(right, ' ')}"


def _bracketed(text: str, if_it_has: str) -> str:
    return f"({text})" if if_it_has in text else text


def _horner(digits: Sequence[str], sizes: Sequence[str]) -> str:
    value = "0"
    for digit, size in zip(digits, sizes, strict=True):
        value = " + ".join(part for part in (_apply(value, "*", size), digit) if part != "0") or "0"
    return value


def _digits(value: str, sizes: Sequence[str]) -> list[str]:
    """The inverse of `_horner`. The first digit takes all that is left."""
    digits = []
    for place, size in enumerate(sizes):
        lower = sizes[place + 1 :]
        constant = prod(int(factor) for factor in lower if factor.isdigit())
        factors = [factor for factor in lower if not factor.isdigit()] + [str(constant)] * (constant > 1)
        rest = _apply(value, "/", " * ".join(factors) or "1")
        digits.append(_apply(rest, "%", size) if place else rest)
    return digits


def _vector(values: Sequence[int]) -> str:
    return f"ivec4({', '.join(map(str, (*values, 0, 0, 0)[:4]))})"
