"""Splits a line into labels and what follows them, and tells prose from numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .numerals import value_of, words_in

# Text that needs no closer look, unless it has a label as in `[3] 1.5`, a title, or od's offsets.
_PLAIN = re.compile(r"[-+0-9eE.,;\s\[\]]*")
_NOT_SO_PLAIN = re.compile(r"^ *(?:\[[0-9]+,?\][ \t]+[-+.0-9]|[0-9]{4}-[0-9]|---|0{6}|[eE])", re.MULTILINE)
_LANE = re.compile(r"(?<![A-Za-z0-9])([rgbaxyzw]|red|green|blue|alpha)[\"' ]*$", re.IGNORECASE)
_POSITION = re.compile(
    r"[\[(][-0-9,.: ]*[\])]|(?:^|:)[^\w$]*(?:0x[0-9a-f]+|[0-9][-0-9,. ]*)\b"
    r"|(?<=\brow)[_0-9]+|(?<=\btexel)[_0-9]+|(?<=\bpixel)[_0-9]+"
    r"|\b(row|col|column|line|texel|pixel|layer|slice|channel|lane|index|element|offset|batch|at|[a-z])"
    r" [ #]*[0-9][-0-9,. ]*",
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
_PROMPT = re.compile(r" *(?:>>>?|\(gdb\)|\(lldb\)|In \[[0-9]+\]:|PS \S*>|\$) [./\\]*[A-Za-z_][^=]*$")
_UNIT = re.compile(r"\s*[0-9.]+ ?(?:[mun\u03bc]?s|sec(?:onds)?|[kKMG]i?B|bytes|fps|%)[\s,.]*")


@dataclass(slots=True, eq=False)
class Piece:
    line: int  # from 0
    label: str
    text: str


def is_plain(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text)) and not _NOT_SO_PLAIN.search(text)


def split(number: int, line: str) -> list[Piece]:
    if is_plain(line):
        return [Piece(number, "", line)]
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


def join_lanes(pieces: list[Piece]) -> None:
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
    for place, (piece, lane) in enumerate(own):
        rest = piece.label[: lane.start()]
        if place % len(order) == 0:
            first, piece.label = rest, rest if re.search(r"\w", rest) else f"{rest} {order}"
        elif rest == first or not re.search(r"\w", rest):
            piece.label, piece.text = "", f" {brackets_in(rest)}{piece.text}"


def name_of(label: str) -> str:
    """Without the numbers that give a position."""
    return " ".join(re.findall(r"\$?\w(?:[\w./-]*\w)?", _POSITION.sub(r"\1 ", label)))


def is_in(key: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(key)}(?!\w)", name) is not None


def is_prose(text: str, is_labelled: bool = False) -> bool:
    """A title or a message. It may mention numbers, but not a run of them, as a row of data has."""
    words = words_in(text[:2000])
    marks = "".join(map(_mark, words))
    if "?" in marks or "w" not in marks or marks[0] == "f" or (is_labelled and marks[0] == "i"):
        return _UNIT.fullmatch(text) is not None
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
