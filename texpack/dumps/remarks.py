"""Gives each piece of a text its role.

A remark is one number, or a shape, under a known name or with a unit. A heading is prose, and names the data below it.
Everything else is data, so a word where a number should be is refused later.
"""

from __future__ import annotations

import re
from collections import Counter

from .labels import Piece, is_in, name_of
from .numerals import is_prose, kinds_of, value_of, words_in
from .options import Options
from .wrappers import SIDE, TESTED, is_plain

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


def assign_roles(pieces: list[Piece], options: Options) -> None:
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
