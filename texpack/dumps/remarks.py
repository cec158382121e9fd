"""Tells data from the titles, messages and remarks around it."""

from __future__ import annotations

import re
from collections import Counter

from . import wrappers
from .labels import Piece, is_in, is_plain, is_prose, name_of
from .numerals import value_of, words_in
from .options import Options
from .wrappers import Log

_SHAPE = re.compile(r"(?<![a-z])(?:shape|dims?|dimensions?|strides|size|extent)\W*$", re.IGNORECASE)
_ABOUT_THE_DUMP = re.compile(
    rf"{_SHAPE.pattern}|(?<![a-z])(?:width|height|rank|count|len|length|numel|dtype|type|version"
    r"|elapsed|time|took|duration|latency|date|timestamp)(?:[ _(]+ms)?\W*$",
    re.IGNORECASE,
)
_STATISTIC = re.compile(
    r"(?<![a-z])(?:min|max|mean|avg|average|std|sum|total|checksum|scale|zero.?point|offset|seed|eps|epsilon"
    r"|[ar]tol|tolerance|threshold|errors?|diff|mismatches|loss|step|frame|iter|iteration|epoch|id|code|status"
    r"|layers?|level|batch|channels|rows|cols|columns|depth|stride|pitch|texels|elements|bytes|[nhw])\W*$",
    re.IGNORECASE,
)
_SCALAR = re.compile(r"[\s\"']*[-+.\w]+[\s\"',;]*")
_WORDS_THEN_NUMBERS = re.compile(
    r"""[ "]*([A-Za-z_][\w.]*(?: [A-Za-z_]\w*)*?)"?[ ,;\t|]+(?=[-+.0-9]|(?i:nan|inf)\b)"""
)


def data_among(pieces: list[Piece], logs: list[Log], options: Options) -> set[Piece]:
    """All but titles, messages and remarks. A word where a number should be is data, and is refused later."""
    filled = [
        piece
        for piece in pieces
        if (words_in(piece.text) or (piece.label and re.search(r"\[\s*\]", piece.text)))
        and not _is_about_the_dump(piece, options.key)
    ]
    messages = {piece for piece in filled if _is_message(piece, options)}
    if options.key or not options.skip_columns:
        messages -= _label_by_first_words(filled, messages)
    data = _without_remarks([piece for piece in filled if piece not in messages], options.key)
    if not data or not messages:
        return set(data)

    def side(piece: Piece) -> str:
        found = wrappers.SIDE.search(f"{logs[piece.line].tag} {piece.label}")
        return found[0].lower() if found else ""

    names, sides = {name_of(piece.label) for piece in data}, set(map(side, data)) - {""}
    first_words = {word for piece in data if not piece.label for word in words_in(piece.text[:80])[:1]}
    has_title = any(words_in(piece.label + piece.text) for piece in pieces if piece.line < data[0].line)

    def stands_for_numbers(message: Piece) -> bool:
        if sides and side(message) not in ("", *sides):  # `gpu: failed` beside `cpu: [1, 2]`
            return True
        if message.label:
            return message.line > data[0].line and name_of(message.label) in names
        may_be_heading = logs[message.line].tag is not None or (has_title and message.line < data[-1].line)
        is_among_data = message.line > data[0].line and not may_be_heading
        return is_among_data or words_in(message.text)[0] in first_words

    return {*data, *filter(stands_for_numbers, messages)}


def _is_message(piece: Piece, options: Options) -> bool:
    if is_plain(piece.text) and re.search(r"[0-9\[]", piece.text):
        return False
    if options.skip_columns and any(value_of(word) is not None for word in words_in(piece.text)):
        return False
    found = re.fullmatch(r" *(\w+) +\S+ *", piece.text[:80])
    if found and (_STATISTIC.match(found[1]) or _ABOUT_THE_DUMP.match(found[1])):  # `scale 0.5`
        return True
    return is_prose(piece.text, is_labelled=bool(piece.label))


def _is_about_the_dump(piece: Piece, key: str | None) -> bool:
    """Such as its shape, or how long it took. Any list but a shape is data."""
    if not _ABOUT_THE_DUMP.search(piece.label) or name_of(piece.label) == key:
        return False
    numbers = [word for word in words_in(piece.text) if value_of(word) is not None]
    is_shape = bool(_SHAPE.search(piece.label)) and len(numbers) <= 8 and all(map(str.isdecimal, numbers))
    return is_shape or len(numbers) <= 1


def _label_by_first_words(filled: list[Piece], messages: set[Piece]) -> set[Piece]:
    """Lines such as `cpu 1 2` and `gpu 3 4` have labels too, if every line of numbers starts so."""
    rows = {}
    for piece in filled:
        found = None if piece.label else _WORDS_THEN_NUMBERS.match(piece.text)
        if found and is_prose(found[1]) and None not in map(value_of, words_in(piece.text[found.end() :])):
            rows[piece] = found
        elif piece not in messages:
            return set()
    if len({found[1] for found in rows.values()}) < 2:
        return set()
    for piece, found in rows.items():
        piece.label, piece.text = found[1], piece.text[found.end() :]
    return set(rows)


def _without_remarks(data: list[Piece], key: str | None) -> list[Piece]:
    """A remark is one number under a label that occurs once, such as `scale: 0.5`.

    It has a statistic's name, or a line to itself beside a table without labels.
    """
    stems = {piece: stem for piece in data if (stem := re.sub("[^A-Za-z]", "", piece.label))}
    uses = Counter(stems.values())
    lone = {
        piece
        for piece, stem in stems.items()
        if uses[stem] == 1 and _SCALAR.fullmatch(piece.text) and not (key and is_in(key, piece.label))
    }
    if not lone or len(lone) == len(data):
        return data
    remarks = {piece for piece in lone if _STATISTIC.search(piece.label)}
    widths = [0 if piece.label else len(words_in(piece.text)) for piece in data if piece not in lone]
    if min(widths) > 1 and sum(widths) >= 4:
        on_line = Counter(piece.line for piece in data)
        remarks |= {
            piece for piece in lone if on_line[piece.line] == 1 and not wrappers.SIDE.search(piece.label)
        }
    return [piece for piece in data if piece not in remarks]


def is_heading(piece: Piece) -> bool:
    """Words, or a label with nothing after it. A remark heads nothing."""
    if not words_in(piece.text):
        return bool(words_in(piece.label))
    return is_prose(piece.text) and not _ABOUT_THE_DUMP.search(piece.label)
