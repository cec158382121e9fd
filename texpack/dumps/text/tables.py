"""What a header says about the columns below it."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ...storage import Array
from .indices import counts_up
from .numerals import NotANumber, as_doubles
from .vocabulary import COORDINATES, INDEX_NAMES, LANE, lane_order

DELIMITER = re.compile(r"[,;\t|]")


def cells_of(line: str) -> list[str]:
    line = re.sub(r"^ *(?:#+|//|%|\|)", "", line).strip(" ").rstrip(",;\t| ")
    cells = DELIMITER.split(line) if DELIMITER.search(line) else line.split()
    return [cell.strip(' "') for cell in cells]


def names_lanes(names: Sequence[str]) -> bool:
    """As the words of a title do not. The first may name an index."""
    return len(names) > 1 and (all(map(LANE.search, names[1:])))


def named_cells(line: str) -> list[str]:
    """Those of a line that is certainly a header. A title has spaces after its commas."""
    cells = cells_of(line)
    return list(filter(None, cells)) if names_lanes(cells) or re.search(r"\w\"?[,;\t]\"?\w", line) else []


def is_printed_frame(header: str, rows: Sequence[str]) -> bool:
    """pandas prints aligned columns, with nothing above the index."""
    return header.startswith("  ") and all(
        len(row.rstrip()) == len(header.rstrip()) and row.split()[: -len(header.split())] == [str(number)]
        for number, row in enumerate(rows)
    )


def numbered_header(header: str, rows: Sequence[str]) -> list[str] | None:
    """Names for the columns, if the line is certainly a header that counts them from 0."""
    cells = cells_of(header.lower())
    numbers = [str(number) for number in range(len(cells))]
    if cells[0] in COORDINATES and cells[1:] == numbers[:-1]:  # pandas' `,0,1`; a console's `(index) 0 1`
        return cells if cells_of(rows[0])[0] in ("0", "1") else None
    if cells != numbers:
        return None
    if is_printed_frame(header, rows):
        return ["", *cells]
    # pandas without an index. What writes 1.0 in all later rows would not have written 1 as data.
    words = [word for row in rows for word in cells_of(row)]
    has_points = any(word.endswith(".0") for word in words)
    has_integers = any(word.lstrip("+-").isdecimal() for word in words)
    counts_on = words[0] == f"{len(cells)}.0"
    is_table = len(rows) > 1 and DELIMITER.search(header.strip())
    return cells if is_table and has_points and not has_integers and not counts_on else None


def header_among(lines: Sequence[str], width: int) -> list[str]:
    """The names in one of the lines above a table, the nearest first. A row of units may lie between."""
    fitting = []
    for cells in map(cells_of, lines):
        while len(cells) > width and not cells[0]:  # an empty margin
            cells = cells[1:]
        fitting += [cells] if len(cells) == width and not any(map(str.isdecimal, cells)) else []
    return next((cells for cells in fitting if any(map(LANE.search, cells))), fitting[-1] if fitting else [])


def data_columns(table: Array, names: Sequence[str], keeps_index: bool) -> list[int]:
    """Those that are no index, with lanes in the order of a texel."""
    indices = [] if keeps_index else _index_columns(table, [name.lower() for name in names])
    kept = [place for place in range(len(names)) if place not in indices]
    order = lane_order([names[place] for place in kept])
    return [kept[place] for place in order] if order else kept


def are_one_series(names: Sequence[str]) -> bool:
    """Lanes, or names that differ only in a number or a letter, such as c0 and c1."""
    stems = {re.sub(r"[0-9]+|(?<![a-z])[a-z]$", "", name.lower()).strip() for name in names}
    return len(stems) == 1 or lane_order(list(names)) is not None


def _index_columns(table: Array, names: list[str]) -> list[int]:
    """The columns that are named as an index and also count through the rows. x, y, z and w are lanes."""
    lanes = set("xyz") if "w" in names else set()
    found = [names.index(name) for name in COORDINATES if name in names and name not in lanes]
    if len(found) in (0, len(names)):
        return []
    try:
        indices = as_doubles(table[:, found].ravel().tolist()).reshape(len(table), -1)
    except NotANumber:
        return []
    # One row counts through nothing, so then the names must leave no doubt.
    is_telling = len(indices) > 1 or len(names) - len(found) == 4 or names[found[0]] in INDEX_NAMES
    takes_single_steps = np.isin(indices[0], (0, 1)).all() and (np.diff(np.unique(indices)) == 1).all()
    return found if is_telling and takes_single_steps and counts_up(indices) else []
