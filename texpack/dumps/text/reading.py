"""One series as an array: its header, its stated shape, and the shape of its rows or brackets."""

from __future__ import annotations

from collections import Counter
from math import prod

import numpy as np

from ...storage import Array
from ..options import Options, Unreadable, choose_key, refuse_key
from . import rows, tables
from .numerals import pattern
from .rows import Rows
from .series import Series

_TUPLE = pattern(r"\s*([(\[]) *I(?: *, *I){0,7},? *[)\]]\s*")
_SAMPLE_ROWS = 1000


class Reading:
    """`words` holds the values as they are spelled. `column` is the name of the only one that is wanted."""

    def __init__(self, series: Series, options: Options, column: str | None) -> None:
        self.series, self.options = series, options
        self.rows = Rows.of(series)
        self.sizes = series.stated_sizes()
        self.names: list[str] = []  # of the columns
        self._drop_shape()
        self.has_numbered_header = self._drop_numbered_header()
        if not options.skip_columns:  # Otherwise the commas in a line of words would be blamed.
            rows.refuse_words(self.rows)
        self.rows = rows.with_decimal_points(self.rows, options.decimal)
        if options.skip_columns:
            self.rows = self.rows.one_list_a_row()
            self.rows = rows.without_columns(self.rows, options.skip_columns)
            rows.refuse_words(self.rows)
        if series.disorder:
            line = series.labelled[series.disorder].line
            raise Unreadable(
                f"has indices that do not count up evenly, near line {line}. "
                "Lines are missing, repeated or out of order"
            )
        words = np.array(self.rows.words, object)
        if self.rows.has_brackets and not len(series.labelled) == len(words) > 1:
            refuse_key(column)
            words = words.reshape(rows.bracket_shape(self.rows, may_close_others=bool(series.labelled)))
        else:
            words = self._as_table(words, column)
        self.words = self._as_stated(words)

    def _drop_shape(self) -> None:
        """As `print(a.shape)` writes it above `print(a)`. After a title's words it may be anything's."""
        forms, widths = self.rows.forms, self.rows.widths
        if len(forms) < 2 or not (found := _TUPLE.fullmatch(forms[0])):
            return
        shape = tuple(int(word[:18]) for word in self.rows.words[: widths[0]])
        is_size = prod(shape) == len(self.rows.words) - len(shape)
        is_alike = forms[1].lstrip().startswith(found[1]) and "[[" not in forms[1].replace(" ", "")
        if not is_alike or (is_size and widths[1] != len(shape)):
            self.rows = self.rows.without_first()
            self.sizes += [] if self.series.label else [shape]

    def _drop_numbered_header(self) -> bool:
        first, *others = (self.series.lines[line - 1] for line in self.rows.lines[:_SAMPLE_ROWS])
        above, leading = self.series.words_above, self.series.first
        if others and self.options.skip_lines != 0 and (names := tables.numbered_header(first, others)):
            self.rows, self.names = self.rows.without_first(), names
            return True
        if above and tables.is_printed_frame(above[0], [first, *others]):
            self.names = ["", *above[0].split()]
        is_unmarked = leading.name and leading.values and not (leading.is_marked or self.rows.has_brackets)
        if is_unmarked and len(self.series.labelled) < len(
            self.rows.lines
        ):  # The word may stand for a value.
            raise Unreadable(
                rows.not_a_number(leading.name.split()[0], self.series.line).problem,
                "If that is a header, leave it out with skip_lines= ({prefix}skip-lines)",
                option="skip_lines",
            )
        return False

    @property
    def has_delimited_header(self) -> bool:
        """Words with only spaces between them may be a title that has as many as there are columns."""
        return any(tables.DELIMITER.search(line.strip()) for line in self.series.words_above[:1])

    def _as_table(self, words: Array, column: str | None) -> Array:
        """Flat for one row, one column or uneven lines."""
        widths, skipped, above = self.rows.widths, self.options.skip_columns or 0, self.series.words_above
        usual = Counter(widths).most_common(1)[0][0]
        names = (self.names or tables.header_among(above, usual + skipped))[skipped:]
        rows.refuse_gaps(self.rows)
        if not names and above and (missing := tables.named_cells(above[0])[usual + skipped :]):
            raise Unreadable(
                f"has an empty cell on line {self.rows.lines[0]}, in the column {missing[0][:40]!r}"
            )
        self.names = []
        if odd := [line for line, width in zip(self.rows.lines, widths, strict=True) if width != usual]:
            if len(names) > 1 and (tables.names_lanes(names) or self.has_delimited_header):
                raise Unreadable(f"has {len(names)} columns in its header, but not on line {odd[0]}")
            refuse_key(column)
            return words
        table = words.reshape(len(widths), usual)
        if len(names) != usual:
            refuse_key(column)
        elif column:
            table = table[:, [names.index(choose_key(names, column))]]
        elif usual > 1:
            kept = tables.data_columns(table, names, keeps_index=self.options.skip_columns is not None)
            table, self.names = table[:, kept], [names[place] for place in kept]
        return table.ravel() if 1 in table.shape else table

    def _as_stated(self, words: Array) -> Array:
        """Where there are several sizes, each may be that of a row."""
        for size in self.sizes:
            count = prod(size)
            is_part = len(self.sizes) > 1 and count and words.size % count == 0
            if count not in (words.size, len(words)) and not is_part:
                what = f"the shape {size}" if len(size) > 1 else f"{count} values"
                raise Unreadable(f"says that it has {what}, but holds {words.size}")
        last = self.sizes[-1] if self.sizes else ()
        return words.reshape(last) if 1 < len(last) <= 8 and prod(last) == words.size else words
