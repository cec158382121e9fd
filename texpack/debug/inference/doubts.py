"""Says which parts of a pattern one shape cannot settle, and finds a shape that does."""

from __future__ import annotations

from itertools import pairwise
from math import gcd, isqrt, prod

from ...layouts.extents import square
from ...layouts.pattern import Pattern
from ...layouts.shapes import Shape, ceil_div
from .writing import blocks_that_pad, name_of

_PRIMES = (7, 11, 13)  # Nobody cuts an axis into blocks of these.
_MAY_HIDE_BLOCKS = "whether {} is cut into blocks, which cannot be seen when they divide it evenly"


def doubts(pattern: Pattern, shape: Shape) -> list[str]:
    """Each kind of doubt once, with the parts that it is about."""
    parts: dict[str, list[str]] = {}
    for doubt, part in filter(None, (_doubt(pattern, shape, group) for group in range(len(pattern.groups)))):
        parts.setdefault(doubt, []).append(part)
    found = [doubt.format(" or ".join(names)) for doubt, names in parts.items()]
    return [*found, "whether it is a buffer, folded into a square"] if _is_square(pattern, shape) else found


def settling_shape(pattern: Pattern, shape: Shape) -> Shape:
    """Sizes at which every digit shows, and every block is padded."""
    sizes = list(shape)
    for number, group in enumerate(pattern.groups):
        if _doubt(pattern, shape, number):
            for axis in group:
                sizes[axis] = next(prime for prime in (*_PRIMES, 65537) if _block(pattern, number) % prime)
            _grow(pattern, sizes, number)
    for term in pattern.fields[1]:
        if term.modulus is None and _is_square(pattern, tuple(sizes)):
            sizes[pattern.groups[term.group][-1]] *= 2
            _grow(pattern, sizes, term.group)
    return tuple(sizes)


def _grow(pattern: Pattern, sizes: list[int], number: int) -> None:
    for _ in range(64 * _block(pattern, number)):
        is_padded = gcd(sizes[pattern.groups[number][-1]], _block(pattern, number)) == 1
        if is_padded and not _doubt(pattern, tuple(sizes), number):
            return
        sizes[pattern.groups[number][-1]] += 1


def _block(pattern: Pattern, group: int) -> int:
    return pattern.terms[pattern.group_terms[group][0]].divisor


def _doubt(pattern: Pattern, shape: Shape, number: int) -> tuple[str, str] | None:
    group, places = pattern.groups[number], pattern.group_terms[number]
    name, block = name_of(group), _block(pattern, number)
    size, top = prod(shape[axis] for axis in group), f"{name}/{block}" if block > 1 else name
    blocks = ceil_div(size, block)
    if blocks == 1:
        return "where {} goes, as it is always 0 in this shape", top
    if block > 1 and size % block == 0:
        return "whether {} is padded by itself or merged with another axis, as it needs no padding here", name
    if block > 1 and _has_ambiguous_padding(pattern, places, size):
        return "the size of the blocks of {}, as several would pad it alike", name
    if blocks < _PRIMES[0] or any(blocks % factor == 0 for factor in range(2, isqrt(blocks) + 1)):
        return _MAY_HIDE_BLOCKS, top
    return None


def _has_ambiguous_padding(pattern: Pattern, places: tuple[int, ...], size: int) -> bool:
    """Where two digits lie side by side in one field, only the padding shows the cut between them."""
    top, below = (pattern.terms[place] for place in places[:2])
    if not below.modulus or not any((top, below) in pairwise(field) for field in pattern.fields):
        return False
    blocks = blocks_that_pad(ceil_div(size, below.divisor), ceil_div(size, top.divisor) * below.modulus)
    return any(block != below.modulus and (block < _PRIMES[0] or block.bit_count() == 1) for block in blocks)


def _is_square(pattern: Pattern, shape: Shape) -> bool:
    _, rows, columns, _ = pattern.arrange(shape).field_sizes
    return not pattern.is_buffer and not pattern.fields[0] and square(rows * columns) == (columns, rows)
