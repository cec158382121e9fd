"""Reads a one-line layout pattern. The grammar is in docs/reference/patterns.md."""

from __future__ import annotations

import re
from functools import lru_cache
from math import prod
from typing import NamedTuple, NoReturn

from ..errors import PatternError
from .pattern import UNIT_AXIS, Pattern, Term, lanes_named
from .shapes import MAX_RANK

MAX_PATTERN_LENGTH = 400
_MAX_FACTOR = 65536
_MAX_TERMS = 24
_TOKEN = re.compile(r"->|\.\.\.|[^\W\d]\w*(?:\.\.\.)?|[0-9]+|\S")
_NAME = re.compile(r"\.\.\.|[^\W\d]")
_EXAMPLE = "n c h w -> n c/4 | h | w | c%4"


class _Token(NamedTuple):
    text: str
    column: int

    @property
    def axis(self) -> str:
        return self.text.removesuffix("...") or "..."


class _Part(NamedTuple):
    """A term as it was written."""

    axes: tuple[int, ...]
    divisor: int
    modulus: int | None
    token: _Token


@lru_cache(maxsize=256)
def parse(text: str) -> Pattern:
    if len(text) > MAX_PATTERN_LENGTH:
        raise PatternError(f"A pattern may have {MAX_PATTERN_LENGTH} characters; this one has {len(text)}.")
    return _Parser(" ".join(text.split())).pattern()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [_Token(match.group(), match.start()) for match in _TOKEN.finditer(text)]
        self.tokens.append(_Token("", len(text)))
        self.axes: list[_Token] = []
        self.ellipsis: int | None = None

    def fail(self, token: _Token, problem: str) -> NoReturn:
        pointer = " " * token.column + "^" * max(len(token.text), 1)
        raise PatternError(f"Bad pattern at column {token.column + 1}: {problem}\n  {self.text}\n  {pointer}")

    def accept(self, text: str) -> _Token | None:
        return self.tokens.pop(0) if self.tokens[0].text == text else None

    def pattern(self) -> Pattern:
        if "->" not in self.text:
            self.fail(self.tokens[0], f"name the tensor's axes and then write '->', as in '{_EXAMPLE}'.")
        while not self.accept("->"):
            self.declare_axis(self.tokens.pop(0))
        fields = self.fields()
        channels = self.channels(fields[-1])
        if self.tokens[0].text:
            self.fail(self.tokens[0], f"expected the end of the pattern, not '{self.tokens[0].text}'.")
        groups = self.groups([part for field in fields for part in field])
        terms = [tuple(Term(groups.index(p.axes), p.divisor, p.modulus) for p in field) for field in fields]
        return Pattern(
            text=self.text,
            axes=tuple(token.axis for token in self.axes),
            ellipsis=self.ellipsis,
            groups=tuple(groups),
            fields=((),) * (4 - len(terms)) + tuple(terms),
            is_buffer=len(terms) == 2,
            channels=channels,
        )

    def declare_axis(self, token: _Token) -> None:
        if token.text != UNIT_AXIS:
            if not _NAME.match(token.text):
                self.fail(token, f"expected an axis name, '...', '1' or '->', not '{token.text}'.")
            if any(token.axis == other.axis for other in self.axes):
                self.fail(token, f"axis '{token.axis}' is named twice.")
        if token.text.endswith("..."):
            if self.ellipsis is not None:
                self.fail(token, "only one axis may have '...'.")
            self.ellipsis = len(self.axes)
        self.axes.append(token)
        if len(self.axes) - (self.ellipsis is not None) > MAX_RANK:
            self.fail(token, f"a tensor has at most {MAX_RANK} axes.")

    def fields(self) -> list[list[_Part]]:
        fields: list[list[_Part]] = [[]]
        while self.tokens[0].text not in ("", "@"):
            if bar := self.accept("|"):
                if len(fields) == 4:
                    self.fail(bar, "there are at most four fields: layer | y | x | lane.")
                fields.append([])
            else:
                fields[-1].append(self.part())
                if sum(map(len, fields)) > _MAX_TERMS:
                    self.fail(fields[-1][-1].token, f"a pattern has at most {_MAX_TERMS} terms.")
        if len(fields) == 1:
            self.fail(self.tokens[0], "expected 'layer | y | x | lane', 'y | x | lane' or 'texel | lane'.")
        return fields

    def part(self) -> _Part:
        first = self.tokens[0]
        if self.accept("("):
            axes = [self.axis()]
            while not self.accept(")"):
                axes.append(self.axis(" or ')'"))
        else:
            axes = [self.axis()]
        divisor, modulus = 1, None
        while operator := self.accept("/") or self.accept("%"):
            token = self.tokens.pop(0)
            factor = int(token.text) if token.text.isascii() and token.text.isdigit() else 0
            if not 1 <= factor <= _MAX_FACTOR:
                self.fail(token, f"expected a whole number from 1 to {_MAX_FACTOR} after '{operator.text}'.")
            if modulus and modulus % factor:
                self.fail(token, f"{factor} must divide the {modulus} values that are left.")
            if operator.text == "%":
                modulus = factor
            else:
                divisor, modulus = divisor * factor, modulus and modulus // factor
        return _Part(tuple(axes), divisor, modulus, first)

    def axis(self, alternative: str = "") -> int:
        token = self.tokens.pop(0)
        names = [axis.axis for axis in self.axes]
        if not _NAME.match(token.text):
            found = f"'{token.text}'" if token.text else "the end"
            self.fail(token, f"expected an axis name{alternative}, not {found}.")
        if token.axis not in names:
            self.fail(token, f"'{token.axis}' is not one of the axes before '->': {' '.join(names)}.")
        return names.index(token.axis)

    def channels(self, lane_field: list[_Part]) -> tuple[int, ...] | None:
        lanes = prod(part.modulus or 1 for part in lane_field)
        if lanes > 4:
            self.fail(
                lane_field[0].token,
                f"a texel has at most 4 lanes, not {lanes}. Write a block of 8 as 'c/4%2 | c%4'.",
            )
        if not self.accept("@"):
            return None
        token = self.tokens.pop(0)
        if (channels := lanes_named(token.text)) is None:
            self.fail(token, "expected different letters out of RGBA after '@'.")
        if all(part.modulus for part in lane_field) and len(channels) != lanes:
            self.fail(token, f"the lane field has {lanes} lanes, so it takes as many letters.")
        return channels

    def groups(self, parts: list[_Part]) -> list[tuple[int, ...]]:
        """The groups of axes, after checking that every element has exactly one place."""
        group_of: dict[int, tuple[int, ...]] = {}
        for part in parts:
            for axis in part.axes:
                if group_of.setdefault(axis, part.axes) != part.axes or part.axes.count(axis) > 1:
                    name = self.axes[axis].axis
                    self.fail(part.token, f"axis '{name}' must appear once in the same group everywhere.")
        for axis, token in enumerate(self.axes):
            if axis not in group_of and token.text != UNIT_AXIS:
                self.fail(token, f"axis '{token.axis}' has no place after '->'.")
        for group in set(group_of.values()):
            self.require_complete([part for part in parts if part.axes == group])
        return sorted({group_of.get(axis, (axis,)) for axis in range(len(self.axes))})

    def require_complete(self, parts: list[_Part]) -> None:
        """The parts of one group must be the digits of a number, with no gap and no overlap."""
        names = [self.axes[axis].axis for axis in parts[0].axes]
        name = names[0] if len(names) == 1 else f"({' '.join(names)})"
        covered: int | None = 1
        for part in sorted(parts, key=lambda part: (part.divisor, part.modulus != 1)):
            if covered is None or part.divisor < covered or part.divisor % covered:
                self.fail(part.token, f"this overlaps another part of '{name}'.")
            if part.divisor > covered:
                missing = f"{name}{f'/{covered}' if covered > 1 else ''}%{part.divisor // covered}"
                self.fail(part.token, f"'{missing}' is missing, so elements would share a slot.")
            covered = part.modulus and covered * part.modulus
        if covered is not None:
            self.fail(part.token, f"'{name}/{covered}' is missing, so elements would share a slot.")
