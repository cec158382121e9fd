"""Other ways to read a file. Nothing is dropped for them: they withhold a verdict, and name an option."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ..._support.origin import Doubt
from ...storage import Array
from ..raw import states_size
from .indices import counts_up
from .numerals import REAL, WHOLE, NotANumber, as_doubles, pattern
from .reading import Reading
from .rows import Rows
from .tables import are_one_series
from .vocabulary import COORDINATES

_ENOUGH_ROWS = 3  # to rule out chance
_PLANE = pattern(r"\b(?:channel|chan|ch|c|plane)[ _]?I")


def in_text(values: Array, lanes: list[Reading]) -> Iterator[Doubt]:
    reading = lanes[0]
    series, rows, options = reading.series, reading.rows, reading.options
    if len(lanes) > 1:
        order = np.argsort([lane.series.line for lane in lanes])
        sentence = (
            "was read texel by texel. If its lanes lie one after another in memory, remove their labels"
        )
        yield Doubt(sentence, values.reshape(-1, len(lanes)).T[order])
        return
    if len(series.labelled) == 4 and _PLANE.search(series.first.label) and values.size % 4 == 0:
        sentence = "may list the lanes one after another. If so, label them r, g, b and a"
        yield Doubt(sentence, values.reshape(4, -1).T)
    if len(reading.names) > 1 and not are_one_series(reading.names) and options.skip_columns is None:
        yield from _in_columns(values.reshape(-1, len(reading.names)), reading)
    if options.decimal is None and values.dtype.kind == "f" and not reading.names:
        yield from _in_commas(rows)
    if values.size == len(rows.words) and options.skip_lines != 0:
        yield from _in_leading_numbers(values.ravel(), reading)
    yield from _in_parts(values, reading)


def _in_columns(table: Array, reading: Reading) -> Iterator[Doubt]:
    names = reading.names
    is_likely = reading.has_delimited_header or len(names) <= _ENOUGH_ROWS < len(table)
    if names[0].lower() in COORDINATES:
        sentence = (
            "has an index column that does not count up evenly. To drop it, pass {prefix}skip-columns 1"
        )
        yield Doubt(sentence, table[:, 1:].squeeze(), is_likely)
    listing = ", ".join(repr(name[:40]) for name in names[:12])
    advice = "Choose one with {prefix}key, or pass {prefix}skip-columns 0 to read them all"
    yield Doubt(f"may hold several series, in the columns {listing}. {advice}", table[:, 0], is_likely)


def _in_commas(rows: Rows) -> Iterator[Doubt]:
    """One comma in each line makes two columns, or one with decimal commas."""
    forms = {form.strip() for form in set(rows.forms)}
    if not all(map(pattern("N(?:,N)?").fullmatch, forms)) or "," not in "".join(forms):
        return
    if not re.search(r"\.|,[-+a-zA-Z]|[a-df-zA-DF-Z],", text := rows.text()):
        # No program writes a whole number as 05, and a second column would always be there, and negative too.
        is_likely = re.search(",0[0-9]", text) or 1 in rows.widths[:-1] or text.count("\n-") > _ENOUGH_ROWS
        sentence = "may have decimal commas. If so, pass --decimal ,. If not, pass --decimal '.'"
        with suppress(NotANumber):
            yield Doubt(sentence, as_doubles(text.replace(",", ".").split()), bool(is_likely))


def _in_leading_numbers(flat: Array, reading: Reading) -> Iterator[Doubt]:
    """A setting, a header of numbers, or index columns."""
    series, options = reading.series, reading.options
    rows = reading.rows.one_list_a_row() if reading.rows.has_brackets else reading.rows
    lines, widths, forms = rows.lines, rows.widths, rows.forms
    if len(series.first.values) == len(series.labelled) == 1 < len(lines) and not rows.has_brackets:
        sentence = f"may start with a setting on line {lines[0]}. If so, pass {{prefix}}skip-lines {lines[0]}"
        yield Doubt(sentence, flat[1:], WHOLE in forms[0] and REAL in forms[1])
    has_title = series.first.count and not series.first.values  # skip_columns would cut into its numbers
    for count in (
        range(1 if rows.has_brackets else min(3, len(lines))) if options.skip_columns is None else ()
    ):
        header, rest = np.split(flat, [sum(widths[:count])])
        if count and not _may_be_header(header, rest, widths[:count], widths[count:]):
            continue
        line = lines[count - 1] if count else series.line if has_title else options.skip_lines
        skip = f" {{prefix}}skip-lines {line}" if line else ""
        if len(set(widths[count:])) == 1 < min(len(lines) - count, widths[count]):
            table = rest.reshape(-1, widths[count])
            exact = as_doubles(rows.words[len(header) :]).reshape(table.shape)
            if _is_shuffled(exact[:, 0]) and not _are_whole(exact):
                yield Doubt("seems to start with indices that are out of order. Sort the lines", rest, True)
            for columns, is_likely in _index_columns(exact, set(forms[count:])):
                what = f"{'a header and ' if count else ''}indices, offsets or times"
                advice = _either(f"{skip} {{prefix}}skip-columns {columns}", "columns")
                yield Doubt(f"seems to start with {what}. {advice}", table[:, columns:].squeeze(), is_likely)
        if count:
            is_apart = REAL not in "".join(forms[:count]) and not _are_whole(rest)
            is_telling = (
                len(header) > 1 or states_size(header, rest.size) or WHOLE not in "".join(forms[count:])
            )
            yield Doubt(
                f"seems to have a header on line {line}. {_either(skip, 'lines')}",
                rest,
                len(lines) > _ENOUGH_ROWS and is_apart and is_telling,
            )


def _is_shuffled(column: Array) -> bool:
    in_order = np.arange(len(column))
    return (
        len(column) > _ENOUGH_ROWS
        and np.array_equal(np.sort(column), in_order)
        and (column != in_order).any()
    )


def _either(flags: str, what: str) -> str:
    return f"If so, pass{flags}. If not, pass {{prefix}}skip-{what} 0"


def _may_be_header(header: Array, rest: Array, widths: Sequence[int], later: Sequence[int]) -> bool:
    if np.array_equal(np.diff(np.append(header, rest[:2])), np.ones(len(header) + 1)):
        return False  # The data counts up.
    stands_out = len(later) > 1 and len(set(later)) == 1 and later[0] not in widths
    is_numbering = header[0] in (0, len(header) > 1) and (np.diff(header) == 1).all()
    return stands_out or (_are_whole(header) and (is_numbering or states_size(header, rest.size)))


def _index_columns(table: Array, forms: set[str]) -> Iterator[tuple[int, bool]]:
    """How many leading columns may be no data, the most first, and whether that is likely."""
    steps, width = np.diff(table, axis=0), table.shape[1]
    is_ramp = width > 2 and (steps == steps[:, :1]).all()
    for count in range(min(4, width - 1), 0, -1):
        indices, step = table[:, :count], abs(steps[0, :count]).max()
        if not _are_whole(indices) or not np.isin(indices[0], (0, 1)).all() or not steps[:, count - 1].any():
            continue
        # Offsets take larger steps, and so does the first column of data that counts up.
        if step > 1 and (indices[0].any() or np.array_equal(table[:, count], indices[:, -1] + 1)):
            continue
        if counts_up(indices) or (count > 1 and counts_up(indices[np.lexsort(indices.T[::-1])])):
            has_no_points = all(map(pattern(rf"(?:[^IR]*I){{{count}}}").match, forms))
            stands_out = not _are_whole(table) or (step == 1 and width != 4 and not is_ramp)
            yield count, len(table) >= _ENOUGH_ROWS and has_no_points and stands_out
    if (
        (steps[:, 0] >= 0).all() and steps[:, 0].any() and not _are_whole(table[:, 0]) and not is_ramp
    ):  # times
        yield 1, len(table) >= 2 * _ENOUGH_ROWS and width in (2, 5)


def _in_parts(values: Array, reading: Reading) -> Iterator[Doubt]:
    """Lines that were passed over may have held values, and the rows may be several prints."""
    lines, widths, first = reading.rows.lines, reading.rows.widths, reading.series.first
    flat = values.ravel()
    width, gaps = flat.size // len(lines), np.flatnonzero(np.diff(lines) > 1)

    def with_more(count: int, sentence: str) -> Doubt:
        return Doubt(sentence, np.pad(flat, (count, 0)))

    if reading.has_numbered_header:
        yield with_more(width, "was read without a header. If that line is data, pass {prefix}skip-lines 0")
    for count in (len(first.indices), len(first.indices) + 1) if first.indices and not first.values else ():
        yield with_more(count, f"was read without the words on line {reading.series.line}, which may be data")
    usual = Counter(widths).most_common(1)[0][0]
    if odd := [line for line, count in zip(lines[:-1], widths, strict=False) if count != usual]:
        sentence = f"has {usual} values on most lines, but not on line {odd[0]}"
        yield Doubt(sentence, np.resize(flat, usual * len(lines)))
    if gaps.size:
        sentence = f"has no values on line {lines[gaps[0]] + 1}. If that stands for NaN, write nan"
        yield with_more(width * (lines[-1] - lines[0] + 1 - len(lines)), sentence)
    if width == 1 < lines[0] and len(reading.series.lines[lines[0] - 2].split()) in (1, 2):
        yield with_more(1, f"has words on line {lines[0] - 1}. If they stand for NaN, write nan")
    several = "may hold several series, with the second on line {}. If so, keep only one"
    if gaps.size:
        yield Doubt(several.format(lines[gaps[0] + 1]), flat[: sum(widths[: gaps[0] + 1])])
    is_each_a_print = len(values) == 2 or reading.rows.has_brackets or (first.label and first.values)
    if values.ndim > 1 and len(values) > 1 and is_each_a_print:
        yield Doubt(several.format(lines[len(lines) // len(values)]), values[0])


def _are_whole(values: Array) -> bool:
    return bool((np.isfinite(values) & (values == np.round(values))).all())
