"""Splits lines into labels and what follows them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from .numerals import is_prose, value_of, words_in
from .options import Options, Unreadable
from .wrappers import Log, is_plain

_LANE = re.compile(r"(?<![A-Za-z0-9])([rgbaxyzw]|red|green|blue|alpha)[\"' ]*$", re.IGNORECASE)
_POSITION = re.compile(
    r"[\[(][-0-9,.: ]*[\])]|(?:^|:)[^\w$]*(?:0x[0-9a-f]+|[0-9][-0-9,. ]*)\b"
    r"|\b(row|texel|pixel)[_0-9]+"
    r"|\b(row|col|column|line|texel|pixel|layer|slice|channel|lane|index|element|offset|batch|at|[a-z])"
    r" [ #]*[0-9][-0-9,. ]*",
    re.IGNORECASE,
)
# A colon is none in a time, in `std::` or in a slice such as `[0, :]`.
_SEPARATOR = re.compile(r"=>?|->|(?:(?<![0-9:]):(?!:)|(?<=[0-9]):(?![0-9]))(?![0-9,: ]{0,20}\] *[=:])")
_WORD = re.compile(r"""[^\s,;|"'\[\]{}()]+""")
_INDEX = r"\[ *[0-9]+(?:(?:\]\[|, *)[0-9:]+){0,7},? *\]|\( *[0-9]+(?:, *[0-9]+){0,2} *\)"
_INDEX_AT_END = re.compile(rf"""(?:{_INDEX}|["']?(?<![-+.\w])[0-9]+["']?) *$""")
_ONLY_AN_INDEX = re.compile(
    rf"""[\s\[{{("']*(?:{_INDEX}|0x[0-9a-fA-F]+|[0-9]+(?:[, ] *[0-9]+){{0,2}})?[\s"'.]*"""
)
# Labels that need no colon: `out[3] 1.5`, `(0, 1) 1.5 2.5`, `gpu [1.5, 2.5]`.
_IMPLIED_COLON = re.compile(
    r"^ *(?:\w*(?:\[[0-9]+,?\])+|\([0-9]+(?:, *[0-9]+){1,2}\))(?=[ \t]+[-+.\w][^:=]*$)"
    r"|^ *[A-Za-z_][\w./ ]{0,80}?(?= +[\[{(][^:=]*$)"
)
# As in `{0:1.5,1:2}` and `0:1.5`, but not in a time.
_TIGHT_KEY = re.compile(
    r"""([{,] *["']?[0-9]+["']?:|^(?![0-9]{2}:[0-9]{2}$)[0-9]+:(?=[0-9.e+-]+$))(?=[0-9])"""
)
_COUNT_OF_NANS = re.compile(r" *(?:nan|inf)(?: count| values)? *", re.IGNORECASE)  # a label, not a value
_FRACTION = re.compile(r"(?<![\w.])[0-9]*\.[0-9]+(?![\w.])")


@dataclass(slots=True, eq=False)
class Piece:
    """A label, which may be empty, and the text up to the next label or the end of the line."""

    line: int  # from 1
    log: Log
    label: str
    text: str
    role: Literal["data", "heading", "remark"] = "remark"
    words: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.words = words_in(self.text)


def split(line: str) -> Iterator[tuple[str, str]]:
    """Each label with its text."""
    if is_plain(line):
        yield "", line
        return
    found = _IMPLIED_COLON.match(line)
    if found and value_of(found[0].strip()) is None and not is_prose(re.sub(r"[\[{].*", "1 1 1", line)):
        line = f"{found[0]}: {line[found.end() :]}"
    *chunks, last = _SEPARATOR.split(_TIGHT_KEY.sub(r"\1 ", line))
    if any(_FRACTION.search(_before_label(chunk)[1]) for chunk in chunks):  # A label has no fractions.
        yield "", line
        return
    label = ""
    for place, chunk in enumerate(chunks):
        values, name = _before_label(chunk)
        if place == 0 and (_ONLY_AN_INDEX.fullmatch(values) or _ONLY_AN_INDEX.fullmatch(chunk)):
            label = chunk
        elif words_in(values) or re.search(r"[\[{(]", values):
            yield label, values
            label = name
        else:
            label = f"{label}: {chunk}" if label else chunk
    yield label, last


def _before_label(chunk: str) -> tuple[str, str]:
    """What lies between two colons is the values of one label, and then the next label."""
    name = next((word for word in _WORD.finditer(chunk) if value_of(word[0]) is None), None)
    start = _COUNT_OF_NANS.fullmatch(chunk) or name or _INDEX_AT_END.search(chunk, max(len(chunk) - 100, 0))
    return (chunk[: start.start()], chunk[start.start() :]) if start else (chunk, "")


def join_lanes(pieces: list[Piece], options: Options) -> None:
    """Labels that go r, g, b, a, again and again, name the lanes of one series."""
    found = [(piece, lane) for piece in pieces if (lane := _LANE.search(piece.label))]
    for order in ("rgba", "rgb", "rg", "xyzw", "xyz"):
        family = "rgba" if "r" in order else "xyzw"
        own = [(piece, lane) for piece, lane in found if lane[1][0].lower() in family]
        letters = "".join(lane[1][0].lower() for _, lane in own)
        if letters and not letters.replace(order, ""):
            break
    else:
        return
    first_lane = pieces[pieces.index(own[0][0]) : pieces.index(own[1][0])]
    are_planes = sum(len(piece.words) for piece in first_lane) > 1
    if are_planes and options.key:
        return
    if are_planes and options.texels_shape:
        raise Unreadable(
            f"lists the lanes {', '.join(order)} one after another, but a texel has them side by side. "
            "Print it texel by texel, or remove the labels if this is the order in memory"
        )
    for place, (piece, lane) in enumerate(own):
        rest = piece.label[: lane.start()]
        if place % len(order) == 0:
            first, piece.label = rest, rest if re.search(r"\w", rest) else f"{rest} {order}"
        elif rest == first or not re.search(r"\w", rest):
            piece.label, piece.text = "", f" {brackets_in(rest)}{piece.text}"


def name_of(label: str) -> str:
    """Without the numbers that give a position."""
    return " ".join(re.findall(r"\$?\w(?:[\w./-]*\w)?", _POSITION.sub(r"\1\2 ", label)))


def is_in(key: str | None, name: str) -> bool:
    return key is not None and re.search(rf"(?<!\w){re.escape(key)}(?!\w)", name) is not None


def brackets_in(text: str) -> str:
    """What is passed over leaves these behind, so that they still balance."""
    return re.sub(r"\[\]|\(\)|\{\}", "", re.sub(r"[^\[\]{}()]", "", text))
