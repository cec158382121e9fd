"""Sorts the lines of a text into labelled series, and takes the only one, or the one that `key` names."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from . import labels, wrappers
from .labels import Piece, brackets_in, is_prose
from .numerals import value_of, words_in
from .options import Options, Unreadable
from .suspects import counts_up
from .tables import are_coordinates
from .wrappers import Log

# Text that needs no closer look, unless it has a label as in `[3] 1.5`, a date, a ruled line or od's offsets.
_PLAIN = re.compile(r"[-+0-9eE.,;\s\[\]]*")
_NOT_SO_PLAIN = re.compile(r"^ *(?:\[[0-9]+,?\][ \t]+[-+.0-9]|[0-9]{4}-[0-9]|---|0{6})", re.MULTILINE)
_SCALAR = re.compile(r"[\s\"']*[-+.\w]+[\s\"',;]*")
_LANE = re.compile(r"(?<![A-Za-z0-9])([rgbaxyzw]|red|green|blue|alpha)[\"' ]*$", re.IGNORECASE)
_POSITION = re.compile(
    r"[\[(][0-9, ]*[\])]|(?:^|:)[^\w$]*(?:0x[0-9a-f]+|[0-9][0-9 ,]*)\b"
    r"|(?<=\brow)[_0-9]+|(?<=\btexel)[_0-9]+|(?<=\bpixel)[_0-9]+"
    r"|\b(row|col|column|line|texel|pixel|layer|slice|channel|lane|index|element|offset|batch|at|[a-z])"
    r" [ #]*[0-9][0-9, ]*",
    re.IGNORECASE,
)
_WORDS_THEN_NUMBERS = re.compile(
    r"""[ "]*([A-Za-z_][\w.]*(?: [A-Za-z_]\w*)*?)"?[ ,;\t|]+(?=[-+.0-9]|(?i:nan|inf)\b)"""
)


class Series(NamedTuple):
    lines: list[str]  # its numbers, on the lines where they stood
    header: str  # the line of words just above them
    passed_over: Counter[int]  # how many numbers each title and remark has, by line
    stated_count: int | None
    is_named: bool  # by the key
    is_in_object: bool  # Braces around all the series are no axis.


@dataclass(slots=True)
class _Run:
    """A label with its numbers, and the lines without a label that follow."""

    tag: str
    source: str
    heading: list[str]
    label: str
    pieces: list[Piece] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return words_in(" ".join(piece.text for piece in self.pieces))


def choose(text: str, options: Options) -> Series:
    if _is_plain(text):
        return Series(text.split("\n"), "", Counter(), None, is_named=False, is_in_object=False)
    logs = [wrappers.split_log(line) for line in text.split("\n")]
    text, stated_counts = wrappers.unwrap("\n".join(log.message for log in logs))
    pieces = [
        piece
        for number, line in enumerate(text.split("\n"))
        for piece in ([Piece(number, "", line)] if _is_plain(line) else labels.split(number, line))
    ]
    _join_lanes(pieces)
    data = _data_among(pieces, logs, options)
    series = _by_name(_runs(pieces, data, logs))
    name = _pick(series, options.key)
    runs = series[name] if series else []
    _require_order(runs)

    kept = {piece for run in runs for piece in run.pieces}
    lines, passed_over, header = [""] * len(logs), Counter[int](), ""
    for piece in pieces:
        if piece in kept:
            lines[piece.line] += f"{brackets_in(piece.label)} {piece.text}" if piece.label else piece.text
            continue
        lines[piece.line] += brackets_in(piece.label + piece.text)
        if piece not in data and words_in(piece.text):
            passed_over.update(piece.line for word in words_in(piece.text) if value_of(word) is not None)
            if runs and piece.line < runs[0].pieces[0].line:
                header = "" if piece.label else piece.text
    is_named = options.key is not None and (len(series) > 1 or _is_in(options.key, name))
    stated_count = stated_counts[0] if len(series) == len(stated_counts) == 1 else None
    is_in_object = len(series) > 1 and text.lstrip().startswith("{")
    return Series(lines, header, passed_over, stated_count, is_named, is_in_object)


def _is_plain(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text)) and not _NOT_SO_PLAIN.search(text)


def _join_lanes(pieces: list[Piece]) -> None:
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


def _data_among(pieces: list[Piece], logs: list[Log], options: Options) -> set[Piece]:
    """All but titles, messages and remarks. A word where a number should be is data, and is refused later."""
    filled = [
        piece
        for piece in pieces
        if (words_in(piece.text) or (piece.label and re.search(r"\[\s*\]", piece.text)))
        and not _is_about_the_dump(piece, options.key)
    ]
    messages = {piece for piece in filled if _is_message(piece, options)}
    if options.key or not options.skip_columns:
        messages -= _label_by_first_words(filled, messages)
    data = _without_remarks([piece for piece in filled if piece not in messages], options.key)
    if not data or not messages:
        return set(data)

    def side(piece: Piece) -> str:
        found = wrappers.SIDE.search(f"{logs[piece.line].tag} {piece.label}")
        return found[0].lower() if found else ""

    names, sides = {_name(piece.label) for piece in data}, set(map(side, data)) - {""}
    first_words = {word for piece in data if not piece.label for word in words_in(piece.text[:80])[:1]}
    has_title = any(words_in(piece.label + piece.text) for piece in pieces if piece.line < data[0].line)

    def stands_for_numbers(message: Piece) -> bool:
        if sides and side(message) not in ("", *sides):  # `gpu: failed` beside `cpu: [1, 2]`
            return True
        if message.label:
            return message.line > data[0].line and _name(message.label) in names
        may_be_heading = logs[message.line].tag is not None or (has_title and message.line < data[-1].line)
        return words_in(message.text)[0] in first_words or (
            message.line > data[0].line and not may_be_heading
        )

    return {*data, *filter(stands_for_numbers, messages)}


def _is_message(piece: Piece, options: Options) -> bool:
    if _is_plain(piece.text) and re.search(r"[0-9\[]", piece.text):
        return False
    if options.skip_columns and any(value_of(word) is not None for word in words_in(piece.text)):
        return False
    return is_prose(piece.text, is_labelled=bool(piece.label))


def _is_about_the_dump(piece: Piece, key: str | None) -> bool:
    """Such as its shape, or how long it took. A list of fractions is data under any name."""
    if not labels.ABOUT_THE_DUMP.search(piece.label) or _name(piece.label) == key:
        return False
    numbers = [word for word in words_in(piece.text) if value_of(word) is not None]
    return len(numbers) <= 1 or (len(numbers) <= 8 and all(map(str.isdecimal, numbers)))


def _label_by_first_words(filled: list[Piece], messages: set[Piece]) -> set[Piece]:
    """Lines such as `cpu 1 2` and `gpu 3 4` have labels too, if every line of numbers starts so."""
    rows = {}
    for piece in filled:
        found = None if piece.label else _WORDS_THEN_NUMBERS.match(piece.text)
        if found and is_prose(found[1]) and None not in map(value_of, words_in(piece.text[found.end() :])):
            rows[piece] = found
        elif piece not in messages:
            return set()
    if len({found[1] for found in rows.values()}) < 2:
        return set()
    for piece, found in rows.items():
        piece.label, piece.text = found[1], piece.text[found.end() :]
    return set(rows)


def _without_remarks(data: list[Piece], key: str | None) -> list[Piece]:
    """A remark is one number under a label that occurs once, such as `scale: 0.5`.

    It has a statistic's name, or a line to itself beside a table without labels.
    """
    stems = {piece: stem for piece in data if (stem := re.sub("[^A-Za-z]", "", piece.label))}
    uses = Counter(stems.values())
    lone = {
        piece
        for piece, stem in stems.items()
        if uses[stem] == 1 and _SCALAR.fullmatch(piece.text) and not (key and _is_in(key, piece.label))
    }
    if not lone or len(lone) == len(data):
        return data
    remarks = {piece for piece in lone if labels.STATISTIC.search(piece.label)}
    if all(piece in lone or (not piece.label and len(words_in(piece.text)) > 1) for piece in data):
        on_line = Counter(piece.line for piece in data)
        remarks |= {
            piece for piece in lone if on_line[piece.line] == 1 and not wrappers.SIDE.search(piece.label)
        }
    return [piece for piece in data if piece not in remarks]


def _runs(pieces: list[Piece], data: set[Piece], logs: list[Log]) -> list[_Run]:
    """The tags of a log take turns, so each has its own heading and its own last label."""
    runs: list[_Run] = []
    last: dict[str, _Run] = {}
    headings: dict[str, list[str]] = defaultdict(list)
    tag = source = ""
    for piece in pieces:
        if (log := logs[piece.line]).tag is not None:
            tag, source = log.tag, log.source
        if piece in data:
            run = last.get(tag)
            if run is None or piece.label or source != run.source:
                last[tag] = run = _Run(tag, source, headings[tag], piece.label)
                runs.append(run)
            run.pieces.append(piece)
        elif _is_heading(piece):
            if last.pop(tag, None):
                headings[tag] = []
            headings[tag].append(f"{piece.label} {piece.text}")
    return runs


def _is_heading(piece: Piece) -> bool:
    """Words, or a label with nothing after it. A remark heads nothing."""
    if not words_in(piece.text):
        return bool(words_in(piece.label))
    return is_prose(piece.text) and not labels.ABOUT_THE_DUMP.search(piece.label)


def _name(label: str) -> str:
    """Without the numbers that give a position."""
    return " ".join(re.findall(r"\$?\w(?:[\w./-]*\w)?", _POSITION.sub(r"\1 ", label)))


def _by_name(runs: list[_Run]) -> dict[str, list[_Run]]:
    headed = [run for run in runs if run.heading]
    if later := [
        run.heading for run in headed if run.tag == headed[0].tag and run.heading is not headed[0].heading
    ]:
        del headed[0].heading[: -len(later[0])]  # The file's title is no part of the first heading.
    names = [_name(run.label) for run in runs]
    headings = defaultdict(set)
    for run, name in zip(runs, names, strict=True):
        headings[run.tag, name].add(id(run.heading))
    series = defaultdict(list)
    for run, name in zip(runs, names, strict=True):
        if not name or len(headings[run.tag, name]) > 1:
            name = " ".join(filter(None, [*map(_name, run.heading), name]))
        series[f"{run.tag} {name or run.source}".strip()].append(run)
    return _without_coordinates(_with_numbered_joined(series))


def _with_numbered_joined(series: dict[str, list[_Run]]) -> dict[str, list[_Run]]:
    """`conv1` and `conv2` are two series, but `v0`, `v1`, `v2` and so on, all of one length, are one."""
    families = defaultdict(list)
    for name in series:
        families[re.sub("[ _.]?[0-9]+$", "", name)].append(name)
    joined = {}
    for stem, names in families.items():
        runs = [run for name in names for run in series[name]]
        is_long = len(runs) == len(names) >= (3 if names[0].endswith("0") else 4)
        is_one = is_long and len({len(run.words) for run in runs}) == 1
        joined |= {stem: runs} if is_one else {name: series[name] for name in names}
    return joined


def _without_coordinates(series: dict[str, list[_Run]]) -> dict[str, list[_Run]]:
    """As in `x=0 y=0 value=1.5`."""
    if len(series) == 1 or "" in series or len(set(map(len, series.values()))) > 1:
        return series
    columns = {name: [" ".join(run.words) for run in runs] for name, runs in series.items()}
    coordinates = are_coordinates(columns)
    return {name: runs for name, runs in series.items() if name not in coordinates}


def _is_in(key: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(key)}(?!\w)", name) is not None


def _pick(series: dict[str, list[_Run]], key: str | None) -> str:
    if len(series) <= 1:
        return next(iter(series), "")
    starts = {name: f"line {runs[0].pieces[0].line + 1}" for name, runs in series.items()}
    exact = [name for name in series if key in (name or starts[name], starts[name])]
    found = exact or [name for name in series if key and _is_in(key, name)]
    if len(found) == 1:
        return found[0]
    listing = ", ".join(
        f"{name[-60:]!r} on {starts[name]}" if name else repr(starts[name])
        for name in (found or list(series))[:12]
    )
    if key is not None and not found:
        raise Unreadable(f"has no series {key!r}, only {listing}")
    raise Unreadable(f"holds several series ({listing}). Choose one with key= (--key)")


def _require_order(runs: list[_Run]) -> None:
    """The numbers in labels are dropped, which loses nothing only if they count up."""
    has_headings = any(run.heading is not runs[0].heading for run in runs)
    texts = [" ".join([*(run.heading if has_headings else ()), run.label]) for run in runs]
    indices = [
        [value_of(index) for index in re.findall("0x[0-9a-fA-F]{1,8}|[0-9]{1,15}", text)] for text in texts
    ]
    if all(index == indices[0] for index in indices):
        return
    if len(set(map(len, indices))) == 1:
        table = np.array(indices)
        if counts_up(table) or counts_up(table[:, ::-1]):  # (row, column) or (x, y)
            return
        steps = [len(list(same)) for _, same in groupby(np.diff(table, axis=0).tolist())]
        odd = runs[min(steps[0] + 1, len(runs) - 1)]
    else:
        odd = next(run for run, index in zip(runs, indices, strict=True) if len(index) != len(indices[0]))
    raise Unreadable(
        f"has indices that do not count up evenly, near line {odd.pieces[0].line + 1}. "
        "Lines are missing, repeated or out of order"
    )
