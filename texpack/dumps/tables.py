"""Tables: their rows, and what a header says about the columns below it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..storage import Array
from .numerals import refuse_thousands, words_in
from .options import Options, Unreadable, choose_key
from .suspects import INDEX_NAMES, counts_up
from .wrappers import SIDE

_DELIMITER = re.compile(r"[,;\t|]")
_EMPTY_CELL = re.compile(r"(?:[\n,;][ \"]*[,;]|\t\t)[ \"]*[-+.0-9]")
_CELL_END = re.compile(r"[,;\t](?! )")
# From the slowest to change to the fastest.
_COORDINATES = (*INDEX_NAMES, "id", "texel", "layer", "z", "y", "row", "i", "x", "col", "column", "j", "lane")


def widths_of(body: str) -> dict[int, int]:
    """How many words each line has, if it has any. Lines count from 1."""
    return {
        number: count for number, line in enumerate(body.split("\n"), 1) if (count := len(words_in(line)))
    }


def split_header(lines: list[str], title: str, options: Options) -> tuple[list[str], list[str]]:
    """The lines of data, and the names of their columns, which may be just the words of a title."""
    filled = list(islice((number for number, line in enumerate(lines) if words_in(line[:4000])), 1000))
    sample = [lines[number][:100_000] for number in filled]
    if _is_printed_frame(title, sample):
        return lines, ["", *title.split()]
    if len(sample) > 1 and options.skip_lines != 0 and (names := _numbered_header(sample[0], sample[1:])):
        return [*lines[: filled[0]], "", *lines[filled[0] + 1 :]], names
    names = _cells_of(title)
    return lines, [] if any(map(str.isdecimal, names)) else names


def _numbered_header(header: str, lines: Sequence[str]) -> list[str] | None:
    """Names for the columns, if the line is certainly a header that counts them from 0."""
    cells = _cells_of(header.lower())
    numbers = [str(number) for number in range(len(cells))]
    if cells[0] in _COORDINATES and cells[1:] == numbers[:-1]:  # pandas' `,0,1`; a console's `(index) 0 1`
        return cells if _cells_of(lines[0])[0] in ("0", "1") else None
    if cells != numbers:
        return None
    if _is_printed_frame(header, lines):
        return ["", *cells]
    # pandas without an index. What writes 1.0 in all later rows would not have written 1 as data.
    words = words_in(" ".join(lines))
    has_points = any(word.endswith(".0") for word in words)
    has_integers = any(word.lstrip("+-").isdecimal() for word in words)
    counts_on = words[0] == f"{len(cells)}.0"
    is_table = len(lines) > 1 and _DELIMITER.search(header.strip())
    return cells if is_table and has_points and not has_integers and not counts_on else None


def _is_printed_frame(header: str, lines: Sequence[str]) -> bool:
    """pandas prints aligned columns, with nothing above the index."""
    return header.startswith("  ") and all(
        len(line.rstrip()) == len(header.rstrip()) and line.split()[: -len(header.split())] == [str(number)]
        for number, line in enumerate(lines)
    )


def _cells_of(line: str) -> list[str]:
    line = line.strip(" ").removeprefix("|").rstrip(",;\t| ")
    cells = _DELIMITER.split(line) if _DELIMITER.search(line) else line.split()
    return [cell.strip(' "') for cell in cells]


def without_columns(body: str, count: int) -> str:
    """The last row may be shorter than the others."""
    widths = widths_of(body)
    first, last = min(widths), max(widths)
    width = widths[first]
    for number, found in widths.items():
        if found > width or (found < width and number != last):
            raise Unreadable(
                f"has {width} columns on line {first}, but {found} on line {number}, so skip_columns cannot "
                "be used",
                "Leave out a header with skip_lines= ({prefix}skip-lines)",
                option="skip_lines",
            )
    if width <= count:
        raise Unreadable(f"has nothing after column {count}")
    return "\n".join(" ".join(words_in(line)[count:]) for line in body.split("\n"))


def refuse_gaps(body: str, widths: dict[int, int], names: list[str]) -> None:
    """A missing cell would shift every later value."""
    lines = body.split("\n")
    gap = _EMPTY_CELL.search("\n" + body)
    # Tabs may also pad columns, and then every line has runs of them.
    if gap and (gap[0][0] != "\t" or any("\t\t" not in line and "\t" in line.strip() for line in lines)):
        number = body.count("\n", 0, gap.start()) + 1
        problem = f"has an empty cell on line {number}"
        if number != min(widths):
            raise Unreadable(problem)
        hint = "If that is a header, pass skip_lines= ({prefix}skip-lines)"
        raise Unreadable(problem, hint, option="skip_lines")
    counts = list(widths.values())
    is_ragged = min(counts) < max(counts)
    width = len(names) if _names_lanes(names) and not is_ragged else max(counts)
    if min(counts) < width and all(len(_CELL_END.split(lines[number - 1])) == width for number in widths):
        raise Unreadable(f"has an empty cell on line {min(widths, key=widths.__getitem__)}")
    if is_ragged and len(names) > 1 and 2 * counts.count(len(names)) > len(counts):
        odd = next(number for number, count in widths.items() if count != len(names))
        raise Unreadable(f"has {len(names)} columns in its header, but not on line {odd}")
    if '"' in body:
        refuse_thousands(body)


def _names_lanes(names: Sequence[str]) -> bool:
    """Or an index, as the words of a title do not."""
    return bool(names) and (
        names[0].lower() in _COORDINATES or set("".join(names).lower()) <= set("rgbaxyzw")
    )


def data_columns(table: Array, names: Sequence[str], key: str | None, keeps_index: bool) -> dict[str, Array]:
    """Without the index columns, and with r, g, b and a in that order."""
    if key is not None:
        return {key: table[:, names.index(choose_key(list(names), key))]}
    if len({found[0].lower() for name in names if (found := SIDE.search(name))}) > 1:
        listing = ", ".join(repr(name[:40]) for name in names[:12] if name)
        raise Unreadable(
            f"holds several series, in the columns {listing}",
            "Choose one with key= ({prefix}key)",
            option="key",
        )
    unique = [name if name not in names[:place] else f"{name} {place}" for place, name in enumerate(names)]
    columns = dict(zip(unique, table.T, strict=True))
    indices = [] if keeps_index else _index_names(columns)
    kept = [name for name in columns if name not in indices]
    if sorted(map(str.lower, kept)) == sorted("rgba"):
        kept.sort(key=lambda name: "rgba".index(name.lower()))
    return {name: columns[name] for name in kept}


def _index_names(columns: dict[str, Array]) -> list[str]:
    """The columns that are named as an index and also count through the rows. x, y, z and w are lanes."""
    lower = {name.lower(): name for name in columns}
    lanes = set("xyz") if "w" in lower else set()
    found = [lower[name] for name in _COORDINATES if name in lower and name not in lanes]
    if len(found) in (0, len(columns)):
        return []
    indices = np.array([columns[name] for name in found], np.float64).T
    # One row counts through nothing, so then the names must leave no doubt.
    is_telling = len(indices) > 1 or set("rgb") <= set(lower) or found[0].lower() in INDEX_NAMES
    takes_single_steps = np.isin(indices[0], (0, 1)).all() and (np.diff(np.unique(indices)) == 1).all()
    return found if is_telling and takes_single_steps and counts_up(indices) else []
