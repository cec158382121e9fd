"""Cuts lines into labelled pieces, and gives each piece a role.

A remark is one number, or a shape, under a known name or with a unit. A heading is prose, and names the data
below it. Everything else is data, so a word where a number should be is refused later.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from .numerals import is_prose, kinds_of, value_of, words_in
from .options import Options, Unreadable
from .wrappers import SIDE, TESTED, Log, is_plain

_LANE = re.compile(r"(?<![A-Za-z0-9])([rgbaxyzw]|red|green|blue|alpha)[\"' ]*$", re.IGNORECASE)
_POSITION = re.compile(
    r"[\[(][-0-9,.: ]*[\])]|(?:^|:)[^\w$]*(?:0x[0-9a-f]+|[0-9][-0-9,. ]*)\b"
    r"|\b(row|texel|pixel)[_0-9]+"
    r"|\b(row|col|column|line|texel|pixel|layer|slice|channel|lane|index|element|offset|batch|at|[a-z])"
    r" [ #]*[0-9][-0-9,. ]*",
    re.IGNORECASE,
)
# The colons in a time, in `std::` and in a slice such as `[0, :]` end no label.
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

_SHAPE = re.compile(r"(?<![a-z])(?:shape|dims?|dimensions?|strides|size|extent)\W*$", re.IGNORECASE)
_KNOWN_NAME = re.compile(
    rf"{_SHAPE.pattern}|(?<![a-z])(?:width|height|depth|rank|count|len|length|numel|dtype|type|version|name"
    r"|layers?|level|batch|channels|rows|cols|columns|stride|pitch|texels|elements|bytes|threads|\b[nhw]"
    r"|elapsed|time|took|duration|latency|date|timestamp|step|frame|iter|iteration|epoch|id|code|status"
    r"|min|max|mean|avg|average|std|sum|total|checksum|errors?|diff|mismatches|loss|fps|nans?|infs?"
    r"|scale|zero.?point|offset|seed|eps|epsilon|[ar]tol|tolerance|threshold)(?:[ _(]+ms)?\W*$",
    re.IGNORECASE,
)
_MEASURE = re.compile(r"\s*[0-9.]+ ?(?:[mun\u03bc]?s|sec(?:onds)?|[kKMG]i?B|bytes|fps|%)[\s,.]*")
_TUPLE = re.compile(r" *\([0-9][0-9, ]*\) *")
_FINITE_NUMBER = re.compile(r"[\s\"']*[-+]?[0-9.][-+.\w]*[\s\"',;]*")
_WORDS_THEN_NUMBERS = re.compile(
    r"""[ "]*([A-Za-z_][\w.]*(?: [A-Za-z_]\w*)*?)"?[ ,;\t|]+(?=[-+.0-9]|(?i:nan|inf)\b)"""
)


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


def pieces_of(text: str, logs: list[Log], options: Options) -> list[Piece]:
    pieces = [
        Piece(number, logs[number - 1], label, rest)
        for number, line in enumerate(text.split("\n"), 1)
        for label, rest in _split(line)
    ]
    _join_lanes(pieces, options)
    _assign_roles(pieces, options)
    return pieces


def _split(line: str) -> Iterator[tuple[str, str]]:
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


def _join_lanes(pieces: list[Piece], options: Options) -> None:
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
    are_planes = sum(len(piece.words) for piece in first_lane if piece.log.tag == first_lane[0].log.tag) > 1
    if are_planes and options.key:
        return
    if are_planes and options.texels_shape:
        raise Unreadable(
            f"lists the lanes {', '.join(order)} one after another, but a texel has them side by side",
            "Print it texel by texel, or remove the labels if this is the order in memory",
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


def _assign_roles(pieces: list[Piece], options: Options) -> None:
    filled = [piece for piece in pieces if piece.words or words_in(piece.label)]
    named = [_name_and_value(piece, options) for piece in filled]
    uses = Counter(name for name, _ in named)
    for piece, (name, value) in zip(filled, named, strict=True):
        if not _is_remark(name, value, uses[name]) or name_of(name) == options.key:
            piece.role = "heading" if _is_heading(piece, options) else "data"
    if options.key or not options.skip_columns:
        _label_by_first_words([piece for piece in filled if piece.role != "remark"])
    data = [piece for piece in filled if piece.role == "data"]
    if len(data) > 1 and _TUPLE.fullmatch(data[0].text) and data[1].text.lstrip().startswith("["):
        data[0].label = data[0].label or data[1].label  # It is that array's shape, and is checked later.
    _find_settings(data, options.key)
    _restore_data(filled)


def _name_and_value(piece: Piece, options: Options) -> tuple[str, str]:
    """`scale 0.5` needs no colon, unless the first words are a column to skip."""
    found = None if piece.label or options.skip_columns else _WORDS_THEN_NUMBERS.match(piece.text)
    if found and " " not in found[1]:
        return found[1], piece.text[found.end() :]
    return piece.label.strip(), piece.text


def _is_remark(name: str, value: str, uses: int) -> bool:
    if name and _MEASURE.fullmatch(value):
        return True
    if not _KNOWN_NAME.search(name):
        return False
    kinds = kinds_of(value)
    if _SHAPE.search(name) and re.fullmatch("(?:iw?){1,8}", kinds):
        return True
    # A bare number under a name that comes again and again is a series.
    return bool(re.fullmatch("w*[if]w*", kinds)) and (uses == 1 or "w" in kinds)


def _is_heading(piece: Piece, options: Options) -> bool:
    if not piece.words:
        return not re.search(r"\[\s*\]", piece.text)  # An empty list is a series too.
    if is_plain(piece.text) and re.search("[0-9]", piece.text):
        return False
    if options.skip_columns and any(value_of(word) is not None for word in piece.words):
        return False
    return is_prose(piece.text, is_labelled=bool(piece.label))


def _label_by_first_words(pieces: list[Piece]) -> None:
    """Lines such as `cpu 1 2` and `gpu 3 4` have labels too, if every line of numbers starts so."""
    rows = {}
    for piece in pieces:
        found = None if piece.label else _WORDS_THEN_NUMBERS.match(piece.text)
        if found and is_prose(found[1]) and set(kinds_of(piece.text[found.end() :])) <= set("if"):
            rows[piece] = found
        elif piece.role == "data":
            return
    if len({found[1] for found in rows.values()}) > 1:
        for piece, found in rows.items():
            piece.label, piece.text, piece.role = found[1], piece.text[found.end() :], "data"
            piece.words = words_in(piece.text)


def _find_settings(data: list[Piece], key: str | None) -> None:
    """Single numbers such as `gain: 2` or `layer: 0` head the rows without labels just below them."""
    rows = {piece.line: len(piece.words) for piece in data if not piece.label}
    if sum(rows.values()) < 4:
        return
    is_above_rows = False
    for piece in reversed(data):
        if is_above_rows and piece.line not in rows and _is_setting(piece) and not is_in(key, piece.label):
            piece.role = "heading"
        else:
            is_above_rows = rows.get(piece.line, 0) > 1


def _is_setting(piece: Piece) -> bool:
    has_plain_name = re.search("[A-Za-z]", piece.label) and "[" not in piece.label
    return bool(has_plain_name and _FINITE_NUMBER.fullmatch(piece.text) and not SIDE.search(piece.label))


def _restore_data(pieces: list[Piece]) -> None:
    """What looks like a remark or a heading, but stands where data does."""
    data = [piece for piece in pieces if piece.role == "data"]
    if sum(len(piece.words) for piece in data) <= 1:  # Then `sum: 10` may be the result.
        for piece in pieces:
            if piece.role == "remark" and piece.label and len(piece.words) == 1:
                piece.role = "data"
    if not data:
        return
    labels = {piece.label for piece in data if piece.label}
    names, first_words = set(map(name_of, labels)), {piece.words[0] for piece in data if not piece.label}
    has_title = pieces[0].role != "data"
    for piece in pieces:
        if piece.role == "data" or not piece.words:
            continue
        is_below = piece.line > data[0].line
        if piece.label:
            is_data = name_of(piece.label) in names and (is_below or piece.role == "remark")
        else:
            may_be_heading = piece.log.has_prefix or (has_title and piece.line < data[-1].line)
            is_stray = piece.role == "heading" and is_below and not may_be_heading
            is_data = is_stray or piece.words[0] in first_words
        if is_data:
            piece.role = "data"


def may_be_a_lost_series(piece: Piece, data: Piece) -> bool:
    """Such as `gpu: failed` anywhere, or `webgl:` below the data with nothing after it."""
    is_named = not _KNOWN_NAME.search(piece.label) if piece.label else piece.log.tag != data.log.tag
    if piece.role == "heading" and is_named and piece.line > data.line:
        return True
    return piece.role != "data" and bool(TESTED.search(f"{piece.log.tag} {piece.label} {piece.text}"))
