"""The expression tree of all index arithmetic. It knows ranges, so needless divisions are never written."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import gcd, prod
from typing import NamedTuple

_UNBOUNDED = 2**31 - 1


class Variable(NamedTuple):
    """A named value from 0 to `high`."""

    name: str
    high: int

    def glsl(self, suffix: str) -> str:
        return self.name


class Operation(NamedTuple):
    """A quotient, a remainder, or a product of two unknowns."""

    left: Sum
    operator: str
    right: Sum
    high: int = _UNBOUNDED

    def glsl(self, suffix: str) -> str:
        left, right = self.left.glsl(suffix), self.right.glsl(suffix)
        is_a_sum = len(self.left.terms) + bool(self.left.constant) > 1
        return (
            f"{f'({left})' if is_a_sum else left} {self.operator} {f'({right})' if ' ' in right else right}"
        )


_Term = tuple[Variable | Operation, int]


@dataclass(frozen=True)
class Sum:
    """A constant plus multiples of variables and operations."""

    constant: int = 0
    terms: tuple[_Term, ...] = ()

    @staticmethod
    def of(constant: int, terms: Iterable[_Term]) -> Sum:
        factors: dict[Variable | Operation, int] = {}
        for unknown, factor in terms:
            factors[unknown] = factors.get(unknown, 0) + factor
        return Sum(constant, tuple(term for term in factors.items() if term[0].high and term[1]))

    def __add__(self, other: Sum | int) -> Sum:
        if isinstance(other, int):
            return Sum(self.constant + other, self.terms)
        return Sum.of(self.constant + other.constant, self.terms + other.terms)

    def __mul__(self, other: Sum | int) -> Sum:
        if isinstance(other, int):
            return Sum.of(
                self.constant * other, ((unknown, factor * other) for unknown, factor in self.terms)
            )
        if not other.terms:
            return self * other.constant
        return self._with("*", other) if self.terms else other * self.constant

    def __floordiv__(self, divisor: Sum) -> Sum:
        return self if self == ZERO or divisor == ONE else self._with("/", divisor)

    def __mod__(self, divisor: Sum) -> Sum:
        return ZERO if self == ZERO or divisor == ONE else self._with("%", divisor)

    def _with(self, operator: str, right: Sum) -> Sum:
        return Sum(0, ((Operation(self, operator, right), 1),))

    @property
    def low(self) -> int:
        return self.constant + sum(unknown.high * factor for unknown, factor in self.terms if factor < 0)

    @property
    def high(self) -> int:
        return self.constant + sum(unknown.high * factor for unknown, factor in self.terms if factor > 0)

    def split(self, divisor: int) -> tuple[Sum, Sum]:
        """`whole, rest` with self = whole * divisor + rest, and rest never negative."""
        rest = Sum(self.constant, tuple(term for term in self.terms if term[1] % divisor))
        carry = rest.low // divisor
        whole = tuple((unknown, factor // divisor) for unknown, factor in self.terms if not factor % divisor)
        return Sum(carry, whole), rest + -carry * divisor

    def glsl(self, suffix: str = "") -> str:
        """With the suffix "u" it is in uint arithmetic, which wraps, so any order of the terms will do."""
        parts = [
            (unknown.glsl(suffix) + ("" if abs(factor) == 1 else f" * {abs(factor)}{suffix}"), factor)
            for unknown, factor in self.terms
        ]
        if self.constant or not parts:
            parts.append((f"{abs(self.constant) & 0xFFFFFFFF}{suffix}", self.constant))
        parts.sort(key=lambda part: part[1] < 0)
        text = " ".join(f"{'-' if sign < 0 else '+'} {part}" for part, sign in parts)
        return text[2:] if text.startswith("+") else f"0{suffix} {text}"

    __str__ = glsl


ZERO, ONE = Sum(0), Sum(1)


@lru_cache(maxsize=1024)
def variable(name: str, high: int = _UNBOUNDED) -> Sum:
    return Sum.of(0, [(Variable(name, high), 1)])


def from_digits(digits: Sequence[Sum], sizes: Sequence[Sum]) -> Sum:
    """A mixed-radix number, the most significant digit first."""
    value = ZERO
    for digit, size in zip(digits, sizes, strict=True):
        value = value * size + digit
    return value


def to_digits(value: Sum, sizes: Sequence[Sum]) -> list[Sum]:
    """The inverse of `from_digits`. The first digit takes all that is left."""
    rests = [value // prod(sizes[place + 1 :], start=ONE) for place in range(len(sizes))]
    return rests[:1] + [rest % size for rest, size in zip(rests[1:], sizes[1:], strict=True)]


class Scope:
    """The uint variables that a calculation has needed so far. Equal expressions share one."""

    def __init__(self) -> None:
        self._names: dict[tuple[int, frozenset[_Term]], tuple[str, Sum]] = {}
        self._unbounded: dict[Variable | Operation, Sum] = {}

    def definitions(self) -> list[str]:
        return [f"uint {name} = {value.glsl('u')};" for name, value in self._names.values()]

    def define(self, value: Sum, high: int) -> Sum:
        return variable(self._name(value), high)

    def at_most(self, value: Sum, high: int) -> Sum:
        """`value`, for use only where a test has shown that it is at most `high`."""
        if value.high <= high:
            return value
        self._unbounded[Variable(self._name(value), high)] = value
        return self.define(value, high)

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
        dividend = self.define(value, _UNBOUNDED)
        return (
            self.define(dividend // Sum(divisor), value.high // divisor),
            self.define(dividend % Sum(divisor), divisor - 1),
        )

    def _without_bounds(self, value: Sum) -> Sum:
        """A bound hides a sum's terms, and division may need them."""
        parts = (self._unbounded.get(term, Sum(0, ((term, 1),))) * factor for term, factor in value.terms)
        return sum(parts, Sum(value.constant))

    def _name(self, value: Sum) -> str:
        return self._names.setdefault(
            (value.constant, frozenset(value.terms)), (f"t{len(self._names)}", value)
        )[0]
