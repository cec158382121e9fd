"""The values of one series, row by row, and the shape that its rows or brackets give them."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from ..options import MAX_AXES, Unreadable, too_deep
from .fields import WORD
from .numerals import LENGTH, REAL, SYNTAX, WHOLE, mask, pattern, unmask
from .series import Series

_CELL = pattern(r"""[^\s,;|"'\[\]{}()]+""")
_EMPTY_LIST = re.compile(r"(?<!\w)(?:\[\s*\]|\{\s*\})")
_NO_DATA = str.maketrans("", "", LENGTH + SYNTAX)
_THOUSANDS = re.compile(r"-?[0-9]{1,3}(?:(?:,[0-9]{3})+\.[0-9]+|(?:\.[0-9]{3})+,[0-9]+)")
_PAIR = re.compile(r"[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?")


@dataclass
class Rows:
    lines: list[int]
    forms: list[str]
    words: list[str]  # of all the rows

    @classmethod
    def of(cls, series: Series) -> Rows:
        """Brackets that have a line to themselves go with a neighbouring row."""
        lines, forms = [], []
        brackets: list[str] = []
        with_empty_list = {field for field in series.fields if _EMPTY_LIST.search(field.text)}
        for piece in series.pieces:
            field = piece.field
            if field.is_prose and field.word:  # `out[3] = ERR`
                raise not_a_number(field.word, piece.line)
            if field in with_empty_list:
                raise Unreadable(f"has an empty list on line {piece.line}, which may be another series")
            if field.values or field.word:
                lines.append(piece.line)
                forms.append("".join(brackets) + field.text if brackets else field.text)
                brackets.clear()
            else:
                brackets += re.findall(r"[\[\]{}()]", field.text)
        return cls(
            lines, ("\n".join(forms) + "".join(brackets)).translate(_NO_DATA).split("\n"), series.words
        )

    @cached_property
    def widths(self) -> list[int]:
        known = {form: form.count(WHOLE) + form.count(REAL) for form in set(self.forms)}
        return [known[form] for form in self.forms]

    @cached_property
    def has_brackets(self) -> bool:
        return re.search(r"[\[\]{}()]", "".join(set(self.forms))) is not None

    def without_first(self) -> Rows:
        return Rows(self.lines[1:], self.forms[1:], self.words[self.widths[0] :])

    def one_list_a_row(self) -> Rows:
        """For a line such as `[(0, 1.5), (1, 2.5)]`."""
        parts = [pattern(r"(?<=[IR][\])}]),? *(?=[\[({])").split(form) for form in self.forms]
        lines = [line for line, forms in zip(self.lines, parts, strict=True) for _ in forms]
        return Rows(lines, [form for forms in parts for form in forms], self.words)

    def text(self) -> str:
        return unmask("\n".join(self.forms), self.words)

    def with_text(self, text: str) -> Rows:
        form, words = mask(text)
        return Rows(self.lines, form.split("\n"), words)

    def line_of(self, word: str) -> int:
        return self.lines[bisect_right(list(accumulate(self.widths)), self.words.index(word))]


def with_decimal_points(rows: Rows, decimal: str | None) -> Rows:
    if (decimal or _decimal_mark(rows)) == ",":
        return rows.with_text(re.sub("(?<=[0-9]),(?=[0-9])", ".", rows.text()))
    return rows


def _decimal_mark(rows: Rows) -> str:
    """A comma between two digits separates values, unless the rows have other separators too."""
    forms = [form for form in set(rows.forms) if pattern("N,N").search(form)]
    in_cells = any(pattern(r'N"? *[;\t] *"?N|"N(?:,N)+"').search(form) for form in set(rows.forms))
    if not forms or not (in_cells or any(pattern(r"N,? +N").search(form) for form in forms)):
        is_padded = forms and any(re.fullmatch("0[0-9]+", word) for word in rows.words[:1000])
        if is_padded and pattern("N,N,N").search(forms[0]) and rows.has_brackets:  # `[1,0000,2,0000]`
            raise _either_mark()
        return "."
    text = rows.text()
    groups = re.findall(r"(?<![-+.\w])[-+.\w]+(?:,[-+.\w]+)+", text)
    groups = re.findall(r'"([-+.\w]+(?:,[-+.\w]+)+)"', text) or groups  # Outside quotes they separate.
    thousands = [group for group in groups if _THOUSANDS.fullmatch(group)]
    if not all(_PAIR.fullmatch(group) or _THOUSANDS.fullmatch(group) for group in groups):
        return "."
    if thousands or (in_cells and re.search(r"(?<![\w,])[0-9]{1,3} [0-9]{3},", text)):
        raise Unreadable("has commas, points or spaces between thousands", "Save the numbers without them")
    if (
        in_cells
        and "." not in text
        and not all(re.fullmatch("-?[1-9][0-9]{0,2},[0-9]{3}", g) for g in groups)
    ):
        return ","  # a spreadsheet's table
    raise _either_mark()


def _either_mark() -> Unreadable:
    return Unreadable(
        "has commas that may be decimal marks or separators",
        'Pass decimal="," or "." (--decimal)',
        option="decimal",
    )


def without_columns(rows: Rows, count: int) -> Rows:
    """Words count as columns. The last row may be shorter than the others."""
    cells = [_CELL.findall(line) for line in rows.text().split("\n")]
    width = len(cells[0])
    for line, row in zip(rows.lines, cells, strict=True):
        if len(row) > width or (len(row) < width and line != rows.lines[-1]):
            raise Unreadable(
                f"has {width} columns on line {rows.lines[0]}, but {len(row)} on line {line}, so "
                "skip_columns cannot be used",
                "Leave out a header with skip_lines= ({prefix}skip-lines)",
                option="skip_lines",
            )
    if len(cells[-1]) <= count:
        raise Unreadable(f"has nothing after column {count} on line {rows.lines[-1]}")
    refuse_gaps(rows)
    return rows.with_text("\n".join(" ".join(row[count:]) for row in cells))


def refuse_words(rows: Rows) -> None:
    strays = {form: found[0] for form in set(rows.forms) if (found := WORD.search(form))}
    if any("..." in form for form in strays):
        raise Unreadable(
            "is abbreviated with '...', so values are missing",
            "Print all of them, for example with JSON.stringify(Array.from(a)) or numpy.save",
        )
    for line, form in zip(rows.lines, rows.forms, strict=True) if strays else ():
        if form in strays:
            raise not_a_number(strays[form], line)


def not_a_number(word: str, line: int) -> Unreadable:
    return Unreadable(f"has {word[:40]!r} on line {line}, where a number should be")


def refuse_gaps(rows: Rows) -> None:
    """An empty cell would shift every later value."""
    patterns = {}
    for form in set(rows.forms):
        delimiter = next((each for each in ";,|" if each in form), "\t")
        patterns[form] = "".join("x" if _CELL.search(cell) else "." for cell in form.split(delimiter))
    # Columns that are empty in every row are margins, or tabs that pad.
    used = {place for cells in patterns.values() for place, cell in enumerate(cells) if cell == "x"}
    has_one_length = len(set(map(len, patterns.values()))) == 1
    for place, form in enumerate(rows.forms if "." in "".join(patterns.values()) else ()):
        cells = patterns[form] if has_one_length else patterns[form].rstrip(".")
        is_inside = "x.x" in re.sub(r"\.+", ".", cells) and "\t" not in form
        if is_inside or any(cell == "." and column in used for column, cell in enumerate(cells)):
            problem = f"has an empty cell on line {rows.lines[place]}"
            if place or cells[0] == "x":
                raise Unreadable(problem)
            hint = "If that is a header, pass skip_lines= ({prefix}skip-lines)"
            raise Unreadable(problem, hint, option="skip_lines")


def _refuse_stand_in(rows: Rows) -> None:
    """Inside a list `None` is a NaN. Beside one it stands for a list."""
    for word, form in ((rows.words[0], rows.forms[0]), (rows.words[-1], rows.forms[-1][::-1])):
        if word.isalpha() and form.lstrip().startswith(REAL):
            raise beside_its_list(word, rows.line_of(word))


def beside_its_list(word: str, line: int) -> Unreadable:
    return Unreadable(f"has {word!r} beside its list, on line {line}, which may be another series")


def bracket_shape(rows: Rows, may_close_others: bool) -> list[int]:
    """A call's round brackets are no axis. A list in parts is flat if only its last part is shorter."""
    counts, depths = [0], set()
    sizes: dict[int, list[int]] = {}
    is_round: dict[int, bool] = {}
    for part in re.split(r"([\[\]{}()])", " ".join(rows.forms)):
        if part in ("[", "{", "("):
            is_round[len(counts)] = is_round.get(len(counts), True) and part == "("
            counts.append(0)
        elif part not in ("]", "}", ")"):
            if found := part.count(WHOLE) + part.count(REAL):
                counts[-1] += found
                depths.add(len(counts))
        elif len(counts) > 1:
            if count := counts.pop():
                sizes.setdefault(len(counts), []).append(count)
                counts[-1] += 1
        elif not may_close_others:
            raise Unreadable("closes a bracket that it never opened, so its start is missing")
    if len(counts) > 1:
        raise Unreadable("is truncated: a bracket is never closed")
    if len(depths) > 1:
        _refuse_stand_in(rows)
        raise Unreadable(
            "has numbers both inside and outside brackets, or at different depths", "Keep only the array"
        )
    if len(sizes) > MAX_AXES:
        raise too_deep()
    if any(len(set(lengths[:-1])) > 1 or lengths[-1] > lengths[0] for lengths in sizes.values()):
        raise Unreadable("is not a rectangular array: its brackets hold different numbers of values")
    if any(lengths[-1] < lengths[0] for lengths in sizes.values()):
        return [len(rows.words)]
    axes = [sizes[depth][0] for depth in sorted(sizes) if not (is_round[depth] and sizes[depth][0] == 1)]
    return axes if counts[0] == 1 and axes else [counts[0], *axes]
