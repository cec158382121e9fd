"""Splits a line into labels and what follows them, and tells prose from numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .numerals import value_of, words_in

ABOUT_THE_DUMP = re.compile(
    r"(?<![a-z])(?:shape|dims?|dimensions?|strides|size|extent|width|height|rank|count|len|length|numel|elapsed"
    r"|time|took|duration|latency|date|version|timestamp|dtype|type)(?:[ _(]+ms)?\W*$",
    re.IGNORECASE,
)
STATISTIC = re.compile(
    r"(?<![a-z])(?:min|max|mean|avg|average|std|sum|total|checksum|scale|zero.?point|offset|seed|eps|epsilon"
    r"|[ar]tol|tolerance|threshold|errors?|diff|mismatches|loss|step|frame|iter|iteration|epoch|id|code|status"
    r"|layers?|level|batch|channels|rows|cols|columns|depth|stride|pitch|texels|elements|bytes|[nchw])\W*$",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r"=>?|->|(?<![0-9:]):(?!:)|(?<=[0-9]):(?![0-9])")
_WORD = re.compile(r"""[^\s,;|"'\[\]{}()]+""")
_INDEX = r"\[ *[0-9]+(?:(?:\]\[|, *)[0-9]+){0,7},? *\]|\( *[0-9]+(?:, *[0-9]+){0,2} *\)"
_INDEX_AT_END = re.compile(rf"""(?:{_INDEX}|["']?(?<![-+.\w])[0-9]+["']?) *$""")
_ONLY_AN_INDEX = re.compile(
    rf"""[\s\[{{("']*(?:{_INDEX}|0x[0-9a-fA-F]+|[0-9]+(?:[, ] *[0-9]+){{0,2}})?[\s"'.]*"""
)
# Labels that need no colon: `out[3] 1.5`, `(0, 1) 1.5 2.5`, `gpu [1.5, 2.5]`; and keys in `{0:1.5,1:2}`.
_IMPLIED_COLON = re.compile(
    r"^ *(?:\w*(?:\[[0-9]+,?\])+|\([0-9]+(?:, *[0-9]+){1,2}\))(?=[ \t]+[-+.\w][^:=]*$)"
    r"|^ *[A-Za-z_][\w./ ]{0,80}?(?= +[\[{(][^:=]*$)"
)
_TIGHT_KEY = re.compile(r"""([{,] *["']?[0-9]+["']?:)(?=[0-9])""")
_MISSING = re.compile(r"#.*|n/?a|undefined|true|false|\?+|--|.*\.\.\..*[0-9].*", re.IGNORECASE)
_PROMPT = re.compile(r" *(?:>>>?|\(gdb\)|\(lldb\)|In \[[0-9]+\]:|PS .*>|\$) ")
_UNIT = re.compile(r"\s*[0-9.]+ ?(?:[mun\u03bc]?s|sec(?:onds)?|[kKMG]i?B|bytes|fps|%)[\s,.]*")


@dataclass(slots=True, eq=False)
class Piece:
    line: int  # from 0
    label: str
    text: str


def split(number: int, line: str) -> list[Piece]:
    if _PROMPT.match(line):
        return [Piece(number, "", re.sub(r"[\W0-9]", " ", line))]
    found = _IMPLIED_COLON.match(line)
    if found and value_of(found[0].strip()) is None and not is_prose(re.sub(r"[\[{].*", "1 1 1", line)):
        line = f"{found[0]}: {line[found.end() :]}"
    *chunks, last = _SEPARATOR.split(_TIGHT_KEY.sub(r"\1 ", line))
    pieces: list[Piece] = []
    label = ""
    for chunk in chunks:
        values, name = _before_label(chunk)
        if not label and not pieces and (_ONLY_AN_INDEX.fullmatch(values) or _ONLY_AN_INDEX.fullmatch(chunk)):
            label = chunk
        elif words_in(values) or re.search(r"[\[{(]", values):
            pieces.append(Piece(number, label, values))
            label = name
        else:
            label = f"{label}: {chunk}" if label else chunk
    pieces.append(Piece(number, label, last))
    if any(re.search(r"(?<![\w.])[0-9]*\.[0-9]+(?![\w.])", piece.label) for piece in pieces):
        return [Piece(number, "", line)]  # A fraction is no part of a label.
    return pieces


def _before_label(chunk: str) -> tuple[str, str]:
    """What lies between two colons is the values of one label, and then the next label."""
    words = list(_WORD.finditer(chunk))
    name = next((word for word in words if value_of(word[0]) is None), None)
    start = name or _INDEX_AT_END.search(chunk, max(len(chunk) - 100, 0))
    return (chunk[: start.start()], chunk[start.start() :]) if start else (chunk, "")


def is_prose(text: str, is_labelled: bool = False) -> bool:
    """A title or a message. It may mention numbers, but not a run of them, as a row of data has."""
    words = words_in(text[:2000])
    marks = "".join(map(_mark, words))
    if "?" in marks or "w" not in marks or (is_labelled and marks[0] != "w"):
        return is_labelled and _UNIT.fullmatch(text) is not None
    if marks == "wf" and (STATISTIC.match(words[0]) or ABOUT_THE_DUMP.match(words[0])):  # `scale 0.5`
        return True
    unbracketed = "".join(map(_mark, words_in(re.sub(r"[(\[][0-9, x]*[)\]]", " x ", text[:2000]))))
    if re.search(r"[if]{3}|ff", unbracketed):
        return False
    if re.search(r"[,;\t|]", re.sub(r"[(\[].*?[)\]]|, (?=[A-Za-z])", "", text[:2000])):  # cells of a table
        cells = re.split(r"[,;\t|]", text[:2000])
        return all(value_of(cell.strip(' "')) is None for cell in cells) and "f" not in marks
    return 2 * marks.count("w") >= len(marks) + ("f" in marks)


def _mark(word: str) -> str:
    """An integer, a fraction, a word, or what stands in for a number that is missing or damaged."""
    if value_of(word) is not None:
        return "i" if word.lstrip("-").isdecimal() else "f"
    if _MISSING.fullmatch(word) and not re.fullmatch("#[0-9]*", word):
        return "?"
    if re.fullmatch(r"(?=.*[0-9])(?:[0-9a-f]{2}){2,}", word):  # hexadecimal
        return "i"
    return "f" if re.match(r"[-+]?[0-9]*\.[0-9]+(?![0-9.])", word) else "w"


def brackets_in(text: str) -> str:
    """What is passed over leaves these behind, so that they still balance."""
    return re.sub(r"\[\]|\(\)|\{\}", "", re.sub(r"[^\[\]{}()]", "", text))
