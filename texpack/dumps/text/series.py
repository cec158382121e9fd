"""Splits a text into series: the fields that share a log's tag and a label, with the rows below them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from .fields import Field, fields_of
from .indices import first_out_of_order
from .logs import Log
from .numerals import LENGTH, mask, pattern, unmask

COMMENTS = "//"  # the tag of those at the end of a line


@dataclass(slots=True, eq=False)
class Piece:
    """A field, where it stands."""

    line: int  # from 1
    field: Field
    start: int  # the place of its first number among the file's
    log: Log
    heading: Piece | None = None  # the last line of words above it


@dataclass(eq=False)
class Series:
    """A line of words is one too, with no values."""

    tag: str
    label: str
    pieces: list[Piece]
    lines: list[str]  # the whole file's
    numbers: list[str]  # the whole file's

    @property
    def name(self) -> str:
        return f"{self.tag.strip('[]')} {self.label}".strip()

    @property
    def first(self) -> Field:
        return self.pieces[0].field

    @property
    def line(self) -> int:
        return self.pieces[0].line

    @cached_property
    def words(self) -> list[str]:
        """Its values, as they are spelled."""
        return [self.numbers[piece.start + place] for piece in self.pieces for place in piece.field.values]

    @cached_property
    def fields(self) -> set[Field]:
        return {piece.field for piece in self.pieces}

    @property
    def has_rows(self) -> bool:
        """Numbers with no label before them."""
        return any(field.values and not field.label for field in self.fields)

    @cached_property
    def labelled(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.field.label]

    def numbers_of(self, piece: Piece) -> list[str]:
        return self.numbers[piece.start : piece.start + piece.field.count]

    def text_of(self, piece: Piece) -> str:
        field = piece.field
        return unmask(f"{field.label}{':' * field.is_marked}{field.text}", self.numbers_of(piece))

    def stated_sizes(self) -> list[tuple[int, ...]]:
        """Those that its syntax states, as in `Float32Array(8)`."""
        sizes = []
        stating = {field for field in self.fields if LENGTH in field.text}
        for piece in [piece for piece in self.pieces if piece.field in stating]:
            numbers = iter(self.numbers_of(piece))
            for marks in pattern("L+|[IRM]").findall(piece.field.label + piece.field.text):
                words = [next(numbers) for _ in marks]
                sizes += [tuple(int(word[:18]) for word in words)] if LENGTH in marks else []
        return sizes

    @cached_property
    def words_above(self) -> list[str]:
        """The lines that may be its header, the nearest first."""
        first = self.pieces[0]
        if first.field.values and first.field.name:
            return []
        pieces = [first.heading] if first.field.values else [first, first.heading]
        return [self.lines[piece.line - 1] for piece in pieces if piece]

    def indices_of(self, piece: Piece) -> list[str]:
        return [self.numbers[piece.start + place] for place in piece.field.indices]

    @cached_property
    def disorder(self) -> int | None:
        """The place in `labelled` where the indices stop counting up."""
        if len(self.labelled) < 2 or not self.first.indices:
            return None
        words = [self.numbers[each.start + place] for each in self.labelled for place in each.field.indices]
        return first_out_of_order(words, len(self.labelled), self.first.label)

    def divided(self, label_of: Callable[[Piece], str]) -> list[Series]:
        """The rows without labels go with the label above them."""
        parts: dict[str, list[Piece]] = defaultdict(list)
        label = self.label
        for piece in self.pieces:
            label = label_of(piece) if piece.field.label else label
            parts[label].append(piece)
        return [replace(self, label=label, pieces=pieces) for label, pieces in parts.items()]

    def by_last_index(self) -> list[Series]:
        if not self.first.indices:
            return [self]
        gap = "" if pattern(r"[a-z_$]I\W*$").search(self.first.label) else " "
        return self.divided(lambda piece: f"{self.label}{gap}{self.indices_of(piece)[-1]}".strip())


def split(logs: list[Log], text: str, words_are_cells: bool) -> list[Series]:
    lines, (forms, numbers) = text.split("\n"), mask(text)
    streams: dict[str, list[Piece]] = defaultdict(list)  # The tags of a log take turns.
    known: dict[str, list[Field]] = {}
    silent: dict[str, list[Piece]] = {}  # tags that have only empty lines
    start = 0
    for line, (form, log) in enumerate(zip(forms.split("\n"), logs, strict=True), 1):
        if (fields := known.get(form)) is None:
            fields = known[form] = fields_of(form, words_are_cells)
        for field in fields:
            stream = COMMENTS if field.is_comment and field is not fields[0] else log.tag
            streams[stream].append(Piece(line, field, start, log))
            start += field.count
        if not form.strip() and log.tag and log.tag not in streams:
            silent[log.tag] = [Piece(line, Field("", ""), start, log)]
    assert start == len(numbers)  # Otherwise every later value would be another's.
    streams = silent | streams
    if any(field.is_rule or field.is_comment for fields in known.values() for field in fields):
        streams = {tag: _without_decoration(stream) for tag, stream in streams.items()}
    found = (
        Series(tag, label, pieces, lines, numbers)
        for tag, stream in streams.items()
        for (label, _), pieces in _by_label(stream).items()
    )
    return sorted((part for series in found for part in _parts(series)), key=lambda series: series.line)


def _without_decoration(pieces: list[Piece]) -> list[Piece]:
    """Comments inside brackets, and rules. A rule in a column of values may stand for one."""
    kept, depth = [], 0
    for place, piece in enumerate(pieces):
        field = piece.field
        depth += field.depth
        if field.is_rule:
            around = pieces[max(place - 1, 0) : place + 2 : 2]
            is_value = [len(each.field.values) == 1 and not each.field.label for each in around]
            if is_value != [True, True] or around[1].line - around[0].line > 2 or "|" in field.text:
                continue
        if not (field.is_comment and depth > 0):
            kept.append(piece)
    return kept


def _by_label(pieces: list[Piece]) -> dict[tuple[str, int], list[Piece]]:
    found: dict[tuple[str, int], list[Piece]] = defaultdict(list)
    current: list[Piece] = []
    heading = None
    for piece, below in zip(pieces, [*pieces[1:], None], strict=False):
        field, piece.heading = piece.field, heading
        if field.label:
            if below and not below.field.label and below.line > piece.line and _heads(field, below.field):
                field = piece.field = field.as_heading
            elif not field.values and field.name:
                heading = piece
            current = found[field.name, len(field.indices)]
        elif not current or (piece.log.source != current[-1].log.source and current[-1].field.values):
            current = found[piece.log.source, 0]
        current.append(piece)
    return found


def _heads(field: Field, row: Field) -> bool:
    """Words label the rows below them. So does a setting such as `gain: 2`, which is no first value."""
    if not (row.values or row.word or row.depth > 0) or field.depth > 0:
        return False
    is_setting = (
        len(field.values) == 1 and "[" not in field.label and (len(row.values) > 1 or not field.is_marked)
    )
    return not field.values or field.is_remark or (is_setting and bool(field.name))


def _parts(series: Series) -> list[Series]:
    """Under one label there may be several series: below different headings, or `conv1` and `conv2`."""
    if len(series.labelled) < 2:
        return [series]
    if pattern(r"(?:lane|component)[ _]?I\W*$").search(series.first.label) or _are_numbered_names(series):
        return series.by_last_index()
    if len({piece.heading for piece in series.labelled}) == 1 or not series.words:
        return [series]
    if series.first.indices and not series.disorder:
        return [series]
    parts = series.divided(
        lambda piece: f"{piece.heading.field.name if piece.heading else ''} {series.label}"
    )
    for part in parts:
        part.label = part.label.strip()
        headings = [part.indices_of(piece.heading) if piece.heading else [] for piece in part.labelled]
        if len(set(map(len, headings))) == 1:  # `batch 0` above `row 0:` gives it a further index.
            rows = zip(headings, map(part.indices_of, part.labelled), strict=True)
            words = [word for above, own in rows for word in above + own]
            part.disorder = first_out_of_order(words, len(part.labelled), series.first.label)
    return parts


def _are_numbered_names(series: Series) -> bool:
    """`v0`, `v1`, `v2` and so on, all of one length, are one series. So are two rows or texels."""
    if not pattern(r"(?<!row)(?<!row_)(?<!texel)(?<=[a-z_$])I\W*$").search(series.first.label):
        return False
    lengths = {len(piece.field.values) for piece in series.labelled}
    fewest = 3 if series.indices_of(series.pieces[0])[-1] == "0" else 4
    return len(series.labelled) < fewest or len(lengths) > 1 or series.disorder is not None
