"""Tables: what a header says about the columns below it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from ..storage import Array
from .numerals import words_in
from .options import Unreadable, choose_key
from .suspects import counts_up
from .wrappers import SIDE

_DELIMITER = re.compile(r"[,;\t|]")
_INDEX_NAMES = ("", "(index)", "index", "idx", "element")
# From the slowest to change to the fastest.
_COORDINATES = (
    *_INDEX_NAMES,
    "id",
    "texel",
    "layer",
    "z",
    "y",
    "row",
    "i",
    "x",
    "col",
    "column",
    "j",
    "lane",
)


def numbered_header(lines: Sequence[str]) -> list[str] | None:
    """Names for the columns, if the first line is certainly a header that counts them from 0."""
    cells = cells_of(lines[0].lower())
    numbers = [str(number) for number in range(len(cells))]
    if cells[0] in _COORDINATES and cells[1:] == numbers[:-1]:  # pandas' `,0,1`; a console's `(index) 0 1`
        return cells if cells_of(lines[1])[0] in ("0", "1") else None
    if cells != numbers:
        return None
    if is_printed_frame(lines[0], lines[1:]):
        return ["", *cells]
    # pandas without an index. What writes 1.0 in all later rows would not have written 1 as data.
    words = words_in(" ".join(lines[1:]))
    has_points = any(word.endswith(".0") for word in words)
    has_integers = any(word.lstrip("+-").isdecimal() for word in words)
    is_table = len(lines) > 2 and _DELIMITER.search(lines[0].strip())
    return cells if is_table and has_points and not has_integers else None


def is_printed_frame(header: str, lines: Sequence[str]) -> bool:
    """pandas prints aligned columns, with nothing above the index."""
    return header.startswith("  ") and all(
        len(line.rstrip()) == len(header.rstrip()) and line.split()[: -len(header.split())] == [str(number)]
        for number, line in enumerate(lines)
    )


def is_header(names: Sequence[str]) -> bool:
    """Whether they name lanes or an index, as the words of a title do not."""
    return bool(names) and (
        names[0].lower() in _COORDINATES or set("".join(names).lower()) <= set("rgbaxyzw")
    )


def cells_of(line: str) -> list[str]:
    line = line.strip(" ").removeprefix("|").rstrip(",;\t| ")
    return [
        cell.strip(' "') for cell in (_DELIMITER.split(line) if _DELIMITER.search(line) else line.split())
    ]


def data_columns(table: Array, names: Sequence[str], key: str | None, keeps_index: bool) -> dict[str, Array]:
    """Without the index columns, and with r, g, b and a in that order."""
    if key is not None:
        return {key: table[:, names.index(choose_key(list(names), key))]}
    if len({found[0].lower() for name in names if (found := SIDE.search(name))}) > 1:
        listing = ", ".join(repr(name[:40]) for name in names[:12] if name)
        raise Unreadable(f"holds several series, in the columns {listing}. Choose one with key= (--key)")
    unique = [name if name not in names[:place] else f"{name} {place}" for place, name in enumerate(names)]
    columns = dict(zip(unique, table.T, strict=True))
    indices = [] if keeps_index else are_coordinates(columns)
    kept = [name for name in columns if name not in indices]
    if sorted(map(str.lower, kept)) == sorted("rgba"):
        kept.sort(key=lambda name: "rgba".index(name.lower()))
    return {name: columns[name] for name in kept}


def are_coordinates(columns: Mapping[str, Array | Sequence[str]]) -> list[str]:
    """The columns that are named as an index and also count through the rows. x, y, z and w are lanes."""
    lower = {name.lower(): name for name in columns}
    lanes = set("xyz") if "w" in lower else set()
    found = [lower[name] for name in _COORDINATES if name in lower and name not in lanes]
    if len(found) in (0, len(columns)):
        return []
    try:
        indices = np.array([columns[name] for name in found], np.float64).T
    except ValueError:
        return []
    # One row counts through nothing, so then the names must leave no doubt.
    is_telling = len(indices) > 1 or set("rgb") <= set(lower) or found[0].lower() in _INDEX_NAMES
    takes_single_steps = (np.diff(np.unique(indices)) == 1).all() and np.isin(indices[0], (0, 1)).all()
    return found if is_telling and takes_single_steps and counts_up(indices) else []
