"""Numbers pasted from a console, a log, a C array or a table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from math import prod

import numpy as np

from .._support.files import decode
from ..storage import Array
from . import json_files, series, suspects, tables, wrappers
from .formats import is_binary
from .numerals import NotANumber, as_values, value_of, with_decimal_points, words_in
from .options import MAX_AXES, MAX_TEXT_BYTES, Options, Unreadable, refuse_key, too_deep
from .suspects import Dump, Suspect

_AS_SQUARE = str.maketrans("{}()", "[][]")
# In round brackets above anything but those, or in square ones above a nested array or a table.
_STATED_SHAPE = re.compile(
    r"\s*(\([0-9][0-9, ]{0,80}\)(?=\s*[-+.\w\[])|\[ *[0-9][0-9, ]{0,80}\](?=\s*\[\s*\[| *\n\s*[-+.\w]))"
)
_LIST_ABOVE_A_LIST = re.compile(r"\s*(\[ *[0-9][0-9, ]{0,80}\])\s*(\[[^\[\]]*\])\s*")


def read_text(data: bytes, options: Options) -> Dump:
    if len(data) > MAX_TEXT_BYTES:
        raise Unreadable(
            f"is over {MAX_TEXT_BYTES >> 20} MiB, the limit for text", "Save it as .npy or raw bytes"
        )
    if is_binary(text := decode(data)):
        raise Unreadable(
            "is not text in UTF-8", 'If it is raw bytes, pass format="raw" (--format raw)', option="format"
        )
    lines = wrappers.normalise(text).split("\n", min(options.skip_lines or 0, len(text)))
    text = "\n" * (len(lines) - 1) + lines[-1] if len(lines) > (options.skip_lines or 0) else ""
    if not text.strip():
        raise Unreadable(f"has nothing after line {options.skip_lines}" if options.skip_lines else "is empty")
    if not options.skip_columns and (document := json_files.parse(text)) is not None:
        return Dump(json_files.read_document(document, options))
    try:
        return _read_numbers(text, options)
    except Unreadable as error:
        error.problem += json_files.syntax_error(text)
        raise


def _read_numbers(text: str, options: Options) -> Dump:
    wrappers.refuse_spoiled(text)
    chosen = series.choose(text, options)
    lines, names = tables.split_header(chosen.lines, chosen.header, options)
    body, stated_shape = _without_shape(with_decimal_points("\n".join(lines), options.decimal))
    if not re.search(r"""[^\s,;|"'\[\]{}()]""", body):
        raise Unreadable("holds no numbers")
    if options.skip_columns:
        body, names = tables.without_columns(body, options.skip_columns), names[options.skip_columns :]
    values = _values(body, options)
    columns: dict[str, Array] = {}
    if (shape := _nested_shape(body)) is None:
        key = options.key if options.key in names or not chosen.is_named else None
        values, columns = _as_table(values, body, names, key, options)
    elif prod(shape) == values.size:
        is_wrapped = chosen.is_in_object and len(shape) > 1 and shape[0] == 1
        values = values.reshape(shape[1:] if is_wrapped else shape)
    if not chosen.is_named and not columns:
        refuse_key(options.key)
    if chosen.stated_count not in (None, values.size, len(values)):
        raise Unreadable(f"says that it has {chosen.stated_count} values, but holds {values.size}")
    if stated_shape and prod(stated_shape) != values.size:
        raise Unreadable(f"starts with the shape {stated_shape}, but holds {values.size} values after it")

    def find_suspects() -> Iterator[Suspect]:
        widths = tables.widths_of(body)
        if values.size == sum(widths.values()) and options.skip_columns is None and options.skip_lines != 0:
            # skip_columns would cut into a title that has numbers.
            titles = [line for line in chosen.passed_over if line < min(widths)]
            yield from suspects.in_rows(values, widths, max(titles, default=options.skip_lines or 0))
        if options.skip_columns is None:
            yield from suspects.in_columns(columns)
        if lines != chosen.lines and names[:1] == ["0"]:
            yield suspects.left_out(
                values, len(names), "a header. If that line is data, pass", "skip-lines 0"
            )
        yield from suspects.around_rows(values, text, chosen.passed_over)
        if options.decimal is None and all(re.fullmatch("-?[0-9]+,[0-9]+", word) for word in body.split()):
            fractions = as_values(body.replace(",", ".").split(), None)
            yield Suspect("may have decimal commas. If so, pass --decimal ,", fractions, False)

    return Dump(values, find_suspects)


def _without_shape(body: str) -> tuple[str, tuple[int, ...] | None]:
    """As `print(a.shape)` writes it above `print(a)`."""
    found = _STATED_SHAPE.match(body[:4000]) or _LIST_ABOVE_A_LIST.fullmatch(body)
    if not found:
        return body, None
    shape = tuple(map(int, words_in(found[1])))
    if found.re is _LIST_ABOVE_A_LIST and not len(shape) < prod(shape) == len(words_in(found[2])):
        return body, None  # two rows
    return body[: found.start(1)] + body[found.end(1) :], shape


def _values(body: str, options: Options) -> Array:
    try:
        return as_values(words_in(body), options.dtype)
    except NotANumber as error:
        word = error.word
    if "..." in body:
        raise Unreadable(
            "is abbreviated with '...', so values are missing",
            "Print all of them, for example with JSON.stringify(Array.from(a)) or numpy.save",
        )
    rows = {number: words for number, line in enumerate(body.split("\n"), 1) if (words := words_in(line))}
    number = next(number for number, words in rows.items() if word in words)
    problem = f"has {word[:40]!r} on line {number}, where a number should be"
    if len(rows) > 1 and all(value_of(words[0]) is None for words in rows.values()):
        raise Unreadable(
            problem,
            "Leave out leading columns with skip_columns= ({prefix}skip-columns)",
            option="skip_columns",
        )
    if len(rows) > 1 and number == min(rows) and word == rows[number][0] and word.isalpha():
        raise Unreadable(
            problem,
            "If that is a header, leave it out with skip_lines= ({prefix}skip-lines)",
            option="skip_lines",
        )
    raise Unreadable(problem)


def _as_table(
    values: Array, body: str, names: list[str], key: str | None, options: Options
) -> tuple[Array, dict[str, Array]]:
    """Flat for one row, one column or uneven lines. Also gives the columns, if they have names."""
    widths, columns = tables.widths_of(body), {}
    tables.refuse_gaps(body, widths, names)
    if len(set(widths.values())) > 1:
        return values, {}
    table = values.reshape(len(widths), -1)
    if len(names) == table.shape[1] > 1:
        columns = tables.data_columns(table, names, key, keeps_index=options.skip_columns is not None)
        table = np.stack(list(columns.values()), axis=1)
    return table.ravel() if 1 in table.shape else table, columns


def _nested_shape(body: str) -> list[int] | None:
    """The sizes that the brackets give; [0] if they are ragged, and None if no number is inside any."""
    if not any(bracket in body for bracket in "[]{}()"):
        return None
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
        raise Unreadable("has numbers both inside and outside brackets", "Keep only the array")
    if len(sizes) > MAX_AXES:
        raise too_deep()
    if not sizes:
        return None
    if any(len(lengths) > 1 for lengths in sizes.values()):
        return [0]
    shape = [counts[0], *(min(sizes[depth]) for depth in sorted(sizes))]
    return shape[1:] if counts[0] == 1 else shape
