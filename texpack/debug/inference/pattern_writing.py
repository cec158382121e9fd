"""Turns digits into a pattern: nests them by stride, and splits them at texels, rows and layers."""

from __future__ import annotations

from math import lcm
from string import ascii_lowercase
from typing import Literal, NamedTuple

from ..._support.vocabulary import LANE_LETTERS
from ...layouts.shapes import Shape, ceil_div
from .digits import AxisDigit, Group


class DumpForm(NamedTuple):
    """How the positions of a dump make up a texture."""

    lanes: int
    channels: tuple[int, ...]
    sides: Shape  # width, height and layers, as far as the dump has them
    cuts: tuple[int, ...]  # the positions in a texel; for a texture also in a row, and for layers in a layer
    length: int  # the positions in all
    # In a plain texture rows end between digits, and in a split one anywhere. A buffer has no rows.
    role: Literal["plain", "split", "buffer", "padded buffer"]


def name_of(group: Group) -> str:
    names = " ".join(ascii_lowercase[axis] for axis in group)
    return names if len(group) == 1 else f"({names})"


def blocks_that_pad(count: int, room: int) -> list[int]:
    """The sizes of block that round `count` up to `room`, the likeliest first."""
    blocks = [block for block in range(2, min(room, 4096) + 1) if ceil_div(count, block) * block == room]
    return sorted(blocks, key=lambda block: (block & (block - 1) != 0, block))


def write(digits: list[AxisDigit], shape: Shape, form: DumpForm) -> str | None:
    """The pattern's text. None if the digits overlap, or leave gaps that padding does not explain."""
    nested = _nested(sorted(digits), form)
    if nested is None or (stream := _cut(_with_owners(nested, shape), form)) is None:
        return None
    stream = _completed(stream, form)
    fields: list[list[str]] = [[] for _ in range(len(form.cuts) + 1)]
    for digit in stream:
        fields[sum(digit.stride >= cut for cut in form.cuts)].insert(0, _term(digit))
    # What this shape does not show goes where it most often is: outermost.
    fields[-1][:0] = _unseen(stream, shape)
    is_plain = form.channels == tuple(range(form.lanes))
    lanes = "" if is_plain else "@" + "".join(LANE_LETTERS[lane] for lane in form.channels)
    right = " | ".join(" ".join(field) for field in reversed(fields))
    return " ".join(f"{' '.join(ascii_lowercase[: len(shape)])} -> {right} {lanes}".split())


def _nested(digits: list[AxisDigit], form: DumpForm) -> list[AxisDigit] | None:
    """The digits, with a placeholder digit in each gap between them. None if they do not nest."""
    nested, filled, end = list[AxisDigit](), 1, _end(digits, form)
    for digit, following in zip([None, *digits], [*(digit.stride for digit in digits), end], strict=True):
        if digit:
            room, rest = divmod(following, digit.stride)
            if rest or room < digit.size:
                return None
            parts = _padded(digit, room, form.cuts) if digit.is_top and room > digit.size else [digit]
            if parts != [digit] and following == end and form.role == "plain":
                return None  # That is more likely the tail of a buffer.
            nested += parts
            filled = parts[-1].stride * parts[-1].size
        if following % filled:
            return None
        if following > filled:
            nested.append(AxisDigit(filled, (), 1, following // filled, is_top=False))
    return nested


def _end(digits: list[AxisDigit], form: DumpForm) -> int:
    """The position at which the stream ends. A buffer may have a short spare tail after it."""
    if form.role in ("plain", "split"):
        return form.length
    stride, size = (digits[-1].stride, digits[-1].size) if digits else (1, 1)
    if form.role == "padded buffer":
        return form.length - form.length % lcm(stride, form.cuts[0])
    return ceil_div(stride * size, form.cuts[0]) * form.cuts[0]


def _with_owners(digits: list[AxisDigit], shape: Shape) -> list[AxisDigit]:
    """Assign each placeholder digit to an axis of size 1, or else to the shortest group."""
    ones = [(axis,) for axis, size in enumerate(shape) if size == 1]
    for place in [place for place, digit in enumerate(digits) if not digit.group]:
        reaches = _reaches(digits)
        owner = ones.pop() if ones else min(reaches, key=reaches.__getitem__, default=())
        digits = [digit._replace(is_top=False) if digit.group == owner else digit for digit in digits]
        digits[place] = digits[place]._replace(group=owner, divisor=reaches.get(owner, 1))
    return digits


def _reaches(digits: list[AxisDigit]) -> dict[Group, int]:
    """For each group, the number of indices that its digits can represent."""
    by_divisor = sorted(digits, key=lambda digit: digit.divisor)
    return {digit.group: digit.divisor * digit.size for digit in by_divisor if digit.group}


def _padded(top: AxisDigit, room: int, cuts: tuple[int, ...]) -> list[AxisDigit]:
    """Split a top digit that has more room than it needs into blocks, of which the last is padded."""
    inside = [cut // top.stride for cut in cuts if top.stride < cut < top.stride * room]
    blocks = [
        block
        for block in blocks_that_pad(top.size, room)
        if all(block % size == 0 or size % block == 0 for size in inside)
    ]
    natural = (block for block in blocks if block in inside or block * top.stride == cuts[0])
    block = next(natural, blocks[0] if blocks else room)
    inner = top._replace(size=block, is_top=False)
    outer = AxisDigit(top.stride * block, top.group, top.divisor * block, room // block, is_top=True)
    return [inner, outer] if room > block else [inner]


def _cut(digits: list[AxisDigit], form: DumpForm) -> list[AxisDigit] | None:
    for cut in form.cuts:
        for place, digit in enumerate(digits):
            if digit.stride < cut < digit.stride * digit.size:
                size, rest = divmod(cut, digit.stride)
                if rest or digit.size % size or (form.role == "plain" and cut != form.cuts[0]):
                    return None
                outer = AxisDigit(cut, digit.group, digit.divisor * size, digit.size // size, digit.is_top)
                digits = [
                    *digits[:place],
                    digit._replace(size=size, is_top=False),
                    outer,
                    *digits[place + 1 :],
                ]
                break
    return digits


def _completed(digits: list[AxisDigit], form: DumpForm) -> list[AxisDigit]:
    """Give `%` to a digit within a four-lane texel: a longer axis would most likely continue in the next."""
    return [
        digit._replace(is_top=False) if digit.stride * digit.size <= form.cuts[0] == 4 else digit
        for digit in digits
    ]


def _unseen(digits: list[AxisDigit], shape: Shape) -> list[str]:
    """The axes and top digits that stay 0 in this shape."""
    reaches, whole = _reaches(digits), {digit.group for digit in digits if digit.is_top}
    ones = [name_of((axis,)) for axis, size in enumerate(shape) if size == 1 and (axis,) not in reaches]
    return ones + [
        f"{name_of(group)}/{reach}" for group, reach in sorted(reaches.items()) if group not in whole
    ]


def _term(digit: AxisDigit) -> str:
    divided = f"/{digit.divisor}" if digit.divisor > 1 else ""
    return f"{name_of(digit.group)}{divided}{'' if digit.is_top else f'%{digit.size}'}"
