"""Numbers pasted from a console, a log, a C array or a table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from math import prod

import numpy as np

from ..files import decode
from ..storage import Array
from . import json_files, series, suspects, tables, wrappers
from .formats import is_binary
from .numerals import NotANumber, as_values, value_of, words_in
from .options import MAX_AXES, MAX_TEXT_BYTES, Options, Unreadable, refuse_key, too_deep
from .series import Series
from .suspects import Dump, Suspect

_AS_SQUARE = str.maketrans("{}()", "[][]")
_EMPTY_CELL = re.compile(r"(?:(?:^|[,;])[ \"]*[,;]|\t\t)[ \"]*[-+.0-9]", re.MULTILINE)
_CELL_END = re.compile(r"[,;\t](?! )")
_THOUSANDS = r"-?[0-9]{1,3}(?:(?:,[0-9]{3})+\.|(?: [0-9]{3})+,)[0-9]+"
_HAS_THOUSANDS = "has commas or spaces between thousands. Save the numbers without them"
# In round brackets above anything but those, or in square ones above a nested array or a table.
_STATED_SHAPE = re.compile(
    r"\s*(\([0-9][0-9, ]{0,80}\)(?=\s*[-+.\w\[])|\[ *[0-9][0-9, ]{0,80}\](?=\s*\[\s*\[| *\n\s*[-+.\w]))"
)


def read_text(data: bytes, options: Options) -> Dump:
    if len(data) > MAX_TEXT_BYTES:
        raise Unreadable(
            f"is over {MAX_TEXT_BYTES >> 20} MiB, the limit for text. Save it as .npy or raw bytes"
        )
    if is_binary(text := decode(data)):
        raise Unreadable('is not text in UTF-8. If it is raw bytes, pass format="raw" (--format raw)')
    lines = wrappers.normalise(text).split("\n", min(options.skip_lines or 0, len(text)))
    text = "\n" * (len(lines) - 1) + lines[-1] if len(lines) > (options.skip_lines or 0) else ""
    if not text.strip():
        raise Unreadable(f"has nothing after line {options.skip_lines}" if options.skip_lines else "is empty")
    if not options.skip_columns and (document := json_files.parse(text)) is not None:
        return Dump(json_files.read_document(document, options))
    try:
        return _read_numbers(text, options)
    except Unreadable as error:
        raise Unreadable(f"{error}{json_files.syntax_error(text)}") from None


def _read_numbers(text: str, options: Options) -> Dump:
    wrappers.refuse_spoiled(text)
    chosen = series.choose(text, options)
    lines, names = _below_header(chosen, options)
    body, stated_shape = _without_shape(_with_decimal_points("\n".join(lines), options.decimal))
    if options.skip_columns:
        body, names = _without_columns(body, options.skip_columns), names[options.skip_columns :]
    values, columns = _values(body, options), {}
    if (shape := _nested_shape(body)) is not None:
        if prod(shape) == values.size:
            values = values.reshape(shape[1:] if chosen.is_in_object and shape[0] == 1 else shape)
    elif (table := _as_table(values, body, names)) is not None:
        if len(names) == table.shape[1] > 1:
            key = options.key if options.key in names or not chosen.is_named else None
            columns = tables.data_columns(table, names, key, keeps_index=options.skip_columns is not None)
            table = np.stack(list(columns.values()), axis=1)
        values = table.reshape(-1) if 1 in table.shape else table
    if not chosen.is_named and not columns:
        refuse_key(options.key)
    if chosen.stated_count not in (None, values.size, len(values)):
        raise Unreadable(f"says that it has {chosen.stated_count} values, but holds {values.size}")
    if stated_shape and prod(stated_shape) != values.size:
        raise Unreadable(f"starts with the shape {stated_shape}, but holds {values.size} values after it")

    def find_suspects() -> Iterator[Suspect]:
        widths = _widths(body)
        if values.size == sum(widths.values()) and options.skip_columns is None and options.skip_lines != 0:
            # skip_columns would cut into a title that has numbers.
            titles = [line + 1 for line in chosen.passed_over if line < min(widths)]
            yield from suspects.in_rows(values, widths, max(titles, default=options.skip_lines or 0))
        yield from suspects.in_columns(columns)
        if lines != chosen.lines and names[:1] == ["0"]:
            yield suspects.left_out(values, len(names), "a header. If that line is data, pass --skip-lines 0")
        yield from suspects.around_rows(values, text, chosen.passed_over)
        if options.decimal is None and all(re.fullmatch("-?[0-9]+,[0-9]+", word) for word in body.split()):
            fractions = as_values(body.replace(",", ".").split(), None)
            yield Suspect("may have decimal commas. If so, pass --decimal ,", fractions, False)

    return Dump(values, find_suspects)


def _widths(body: str) -> dict[int, int]:
    """How many values each line has, if it has any."""
    return {number: count for number, line in enumerate(body.split("\n")) if (count := len(words_in(line)))}


def _below_header(chosen: Series, options: Options) -> tuple[list[str], list[str]]:
    """The lines of data, and the names of their columns, which may be just the words of a title."""
    filled = list(islice((number for number, line in enumerate(chosen.lines) if words_in(line[:4000])), 1000))
    if not filled and len(chosen.passed_over) > 1:
        raise Unreadable("has numbers only among words. Leave those out with skip_columns= (--skip-columns)")
    if not filled:
        raise Unreadable("holds no numbers")
    lines = [chosen.lines[number][:100_000] for number in filled]
    if tables.is_printed_frame(chosen.header, lines):
        return chosen.lines, ["", *chosen.header.split()]
    if len(lines) > 1 and options.skip_lines != 0 and (names := tables.numbered_header(lines)):
        return [*chosen.lines[: filled[0]], "", *chosen.lines[filled[0] + 1 :]], names
    names = tables.cells_of(chosen.header)
    return chosen.lines, [] if any(map(str.isdecimal, names)) else names


def _without_shape(body: str) -> tuple[str, tuple[int, ...] | None]:
    """As `print(a.shape)` writes it above `print(a)`."""
    if not (found := _STATED_SHAPE.match(body[:4000])):
        return body, None
    shape = tuple(map(int, re.findall("[0-9]+", found[1])))
    return body[: found.start(1)] + body[found.end(1) :], shape


def _without_columns(body: str, count: int) -> str:
    rows = [words_in(line) for line in body.split("\n")]
    widths = list(_widths(body).items()) or [(0, 0)]
    for number, width in widths:
        if width != widths[0][1] and (number != widths[-1][0] or width > widths[0][1]):
            raise Unreadable(
                f"has {widths[0][1]} columns on line {widths[0][0] + 1}, but {width} on line {number + 1}, "
                "so skip_columns cannot be used. Leave out a header with skip_lines= (--skip-lines)"
            )
    if widths[0][1] <= count:
        raise Unreadable(f"has nothing after column {count}")
    return "\n".join(" ".join(row[count:]) for row in rows)


def _values(body: str, options: Options) -> Array:
    try:
        return as_values(words_in(body), options.dtype)
    except NotANumber as error:
        word = error.word
    if "..." in body:
        raise Unreadable(
            "is abbreviated with '...', so values are missing. Print all of them, for example with "
            "JSON.stringify(Array.from(a)) or numpy.save"
        )
    rows = {number + 1: words for number, line in enumerate(body.split("\n")) if (words := words_in(line))}
    number = next(number for number, words in rows.items() if word in words)
    problem = f"has {word[:40]!r} on line {number}, where a number should be"
    if len(rows) > 1 and all(value_of(words[0]) is None for words in rows.values()):
        raise Unreadable(f"{problem}. Leave out leading columns with skip_columns= (--skip-columns)")
    if len(rows) > 1 and number == min(rows) and word == rows[number][0] and word.isalpha():
        raise Unreadable(f"{problem}. If that is a header, leave it out with skip_lines= (--skip-lines)")
    raise Unreadable(problem)


def _with_decimal_points(body: str, decimal: str | None) -> str:
    if decimal is None and re.search("[0-9],[0-9]", body):
        decimal = _decimal_mark(body)
    return re.sub("(?<=[0-9]),(?=[0-9])", ".", body) if decimal == "," else body


def _decimal_mark(body: str) -> str:
    """Commas may separate values, or be decimal marks. Some bodies could be either."""
    if re.search(rf"(?:^|[\t; ]){_THOUSANDS}(?:[\t;]| +[-0-9])|[\t;]{_THOUSANDS}$", body, re.MULTILINE):
        raise Unreadable(_HAS_THOUSANDS)
    if "." in body and not re.search(r"[0-9]\.[0-9]{3},[0-9]+;|;-?[0-9]+\.[0-9]{3},[0-9]", body):
        return "."
    is_list = re.search(r"[\[{(] *[-+0-9]|,[-+0-9eE]+,|,\s|,[-+]", body)
    if is_list and not re.search(r'"-?[0-9]+,[0-9]+"', body):
        return "."
    lines = [line.strip() for line in body.split("\n") if words_in(line)]
    if len(lines) > 1 and "." not in body and all(re.search(r"[;\t]\s*\S", line) for line in lines):
        return ","  # a spreadsheet's table
    if all(re.fullmatch(r"[-+0-9eE]+,[-+0-9eE]+", line) for line in lines):
        return "."  # two columns
    raise Unreadable(
        'has commas that may be decimal marks or separators. Pass decimal="," or "." (--decimal)'
    )


def _as_table(values: Array, body: str, names: list[str]) -> Array | None:
    """None for a list that is wrapped unevenly."""
    lines, widths = body.split("\n"), _widths(body)
    gap = _EMPTY_CELL.search(body)
    # Tabs may also pad columns, and then every line has runs of them.
    if gap and (gap[0][0] != "\t" or any("\t\t" not in line and "\t" in line.strip() for line in lines)):
        raise Unreadable(f"has an empty cell on line {body.count(chr(10), 0, gap.start()) + 1}")
    counts = list(widths.values())
    is_ragged = len(set(counts)) > 1
    width = len(names) if tables.is_header(names) and not is_ragged else max(counts)
    if min(counts) < width and all(len(_CELL_END.split(lines[number])) == width for number in widths):
        raise Unreadable(f"has an empty cell on line {min(widths, key=widths.__getitem__) + 1}")
    if is_ragged and len(names) > 1 and 2 * counts.count(len(names)) > len(counts):
        odd = next(number for number, count in widths.items() if count != len(names))
        raise Unreadable(f"has {len(names)} columns in its header, but not on line {odd + 1}")
    if re.search(f'"{_THOUSANDS}"', body):
        raise Unreadable(_HAS_THOUSANDS)
    return None if is_ragged else values.reshape(len(counts), -1)


def _nested_shape(body: str) -> list[int] | None:
    """The sizes that the brackets give; [0] if they are ragged, and None if no number is inside any."""
    counts, depths = [0], set()
    sizes: dict[int, set[int]] = {}
    for piece in re.split(r"([\[\]])", body.translate(_AS_SQUARE)):
        if piece == "[":
            counts.append(0)
        elif piece != "]":
            if found := len(words_in(piece)):
                counts[-1] += found
                depths.add(len(counts))
        elif len(counts) == 1:
            raise Unreadable("closes a bracket that it never opened, so its start is missing")
        elif count := counts.pop():
            sizes.setdefault(len(counts), set()).add(count)
            counts[-1] += 1
    if len(counts) > 1:
        raise Unreadable("is truncated: a bracket is never closed")
    if len(depths) > 1:
        raise Unreadable("has numbers both inside and outside brackets. Keep only the array")
    if len(sizes) > MAX_AXES:
        raise too_deep()
    if not sizes:
        return None
    if any(len(lengths) > 1 for lengths in sizes.values()):
        return [0]
    shape = [counts[0], *(min(sizes[depth]) for depth in sorted(sizes))]
    return shape[1:] if counts[0] == 1 else shape
