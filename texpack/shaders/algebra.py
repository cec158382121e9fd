"""Integer expressions with known ranges, so that needless divisions and tests are never written."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple


class Variable(NamedTuple):
    """A named value from 0 to `high`."""

    name: str
    high: int


@dataclass(frozen=True)
class Sum:
    """A constant plus multiples of variables."""

    constant: int = 0
    terms: tuple[tuple[Variable, int], ...] = ()

    @staticmethod
    def of(constant: int, terms: Iterable[tuple[Variable, int]]) -> Sum:
        factors: dict[Variable, int] = {}
        for variable, factor in terms:
            factors[variable] = factors.get(variable, 0) + factor
        return Sum(constant, tuple(sorted(term for term in factors.items() if term[0].high and term[1])))

    def __add__(self, other: Sum | int) -> Sum:
        if isinstance(other, int):
            return Sum(self.constant + other, self.terms)
        return Sum.of(self.constant + other.constant, self.terms + other.terms)

    def __mul__(self, scale: int) -> Sum:
        return Sum.of(self.constant * scale, ((variable, factor * scale) for variable, factor in self.terms))

    @property
    def low(self) -> int:
        return self.constant + sum(variable.high * factor for variable, factor in self.terms if factor < 0)

    @property
    def high(self) -> int:
        return self.constant + sum(variable.high * factor for variable, factor in self.terms if factor > 0)

    def split(self, divisor: int) -> tuple[Sum, Sum]:
        """`whole, rest` with self = whole * divisor + rest, and rest never negative."""
        rest = Sum(self.constant, tuple(term for term in self.terms if term[1] % divisor))
        carry = rest.low // divisor
        whole = tuple(
            (variable, factor // divisor) for variable, factor in self.terms if not factor % divisor
        )
        return Sum(carry, whole), rest + -carry * divisor

    def __str__(self) -> str:
        """GLSL, in uint arithmetic: it wraps, so the order of the terms does not matter."""
        parts = [
            (v.name if abs(factor) == 1 else f"{v.name} * {abs(factor)}u", factor) for v, factor in self.terms
        ]
        if self.constant or not parts:
            parts.append((f"{abs(self.constant) & 0xFFFFFFFF}u", self.constant))
        parts.sort(key=lambda part: part[1] < 0)
        text = " ".join(f"{'-' if sign < 0 else '+'} {part}" for part, sign in parts)
        return text[2:] if text.startswith("+") else f"0u {text}"


def variable(name: str, high: int) -> Sum:
    return Sum.of(0, [(Variable(name, high), 1)])


class Scope:
    """The variables that a calculation has needed so far. Equal expressions share one."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._unbounded: dict[Variable, Sum] = {}

    def definitions(self) -> list[str]:
        return [f"uint {name} = {text};" for text, name in self._names.items()]

    def define(self, text: str, high: int) -> Sum:
        return variable(self._name(text), high)

    def at_most(self, value: Sum, high: int) -> Sum:
        """`value`, for use only where a test has shown that it is at most `high`."""
        if value.high <= high:
            return value
        self._unbounded[Variable(self._name(str(value)), high)] = value
        return self.define(str(value), high)

    def divmod(self, value: Sum, divisor: int) -> tuple[Sum, Sum]:
        whole, rest = value.split(divisor)
        if rest.high < divisor:
            return whole, rest
        quotient, remainder = self._divide(rest, divisor)
        return whole + quotient, remainder

    def _divide(self, value: Sum, divisor: int) -> tuple[Sum, Sum]:
        for common in sorted({gcd(factor, divisor) for _, factor in value.terms} - {1}, reverse=True):
            coarse, fine = value.split(common)
            if fine.high < common:  # The fine part cannot carry, so it passes straight to the remainder.
                quotient, remainder = self.divmod(coarse, divisor // common)
                return quotient, remainder * common + fine
        if any(term in self._unbounded for term, _ in value.terms):
            quotient, remainder = self.divmod(self._without_bounds(value), divisor)
            return self.at_most(quotient, value.high // divisor), remainder
        dividend = self._name(str(value))
        return (
            self.define(f"{dividend} / {divisor}u", value.high // divisor),
            self.define(f"{dividend} % {divisor}u", divisor - 1),
        )

    def _without_bounds(self, value: Sum) -> Sum:
        """A bound hides a sum's terms, and division may need them."""
        parts = (self._unbounded.get(term, variable(*term)) * factor for term, factor in value.terms)
        return sum(parts, Sum(value.constant))

    def _name(self, text: str) -> str:
        return self._names.setdefault(text, f"t{len(self._names)}")
