"""Sorts the lines of a text into labelled series, and takes the only one, or the one that `key` names."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from . import labels, wrappers
from .labels import Piece, brackets_in, is_in, is_plain, join_lanes, name_of
from .numerals import value_of, words_in
from .options import Options, Unreadable
from .remarks import data_among, is_heading
from .suspects import counts_up
from .tables import are_coordinates
from .wrappers import Log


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
    if is_plain(text):
        return Series(text.split("\n"), "", Counter(), None, is_named=False, is_in_object=False)
    logs = [wrappers.split_log(line) for line in text.split("\n")]
    text, stated_counts = wrappers.unwrap("\n".join(log.message for log in logs))
    pieces = [piece for number, line in enumerate(text.split("\n")) for piece in labels.split(number, line)]
    join_lanes(pieces)
    data = data_among(pieces, logs, options)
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
    is_named = options.key is not None and (len(series) > 1 or is_in(options.key, name))
    stated_count = stated_counts[0] if len(series) == len(stated_counts) == 1 else None
    is_in_object = len(series) > 1 and text.lstrip().startswith("{")
    return Series(lines, header, passed_over, stated_count, is_named, is_in_object)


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
        elif is_heading(piece):
            if last.pop(tag, None):
                headings[tag] = []
            headings[tag].append(f"{piece.label} {piece.text}")
    return runs


def _by_name(runs: list[_Run]) -> dict[str, list[_Run]]:
    # The file's title is no part of the first heading, which is as long as the second.
    if runs and (second := next((run.heading for run in runs if run.heading is not runs[0].heading), None)):
        del runs[0].heading[: -len(second)]
    names = [name_of(run.label) for run in runs]
    headings = defaultdict(set)
    for run, name in zip(runs, names, strict=True):
        headings[run.tag, name].add(id(run.heading))
    series = defaultdict(list)
    for run, name in zip(runs, names, strict=True):
        if not name or len(headings[run.tag, name]) > 1:
            name = " ".join(filter(None, [*map(name_of, run.heading), name]))
        series[f"{run.tag} {name or run.source}".strip()].append(run)
    return _without_coordinates(_with_numbered_joined(series))


def _with_numbered_joined(series: dict[str, list[_Run]]) -> dict[str, list[_Run]]:
    """`conv1` and `conv2` are two series, but `v0`, `v1`, `v2` and so on, all of one length, are one."""
    families = defaultdict(list)
    for name in series:
        families[re.sub("[ _.]?[0-9]+$", "", name)].append(name)
    joined: dict[str, list[_Run]] = {}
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


def _pick(series: dict[str, list[_Run]], key: str | None) -> str:
    if len(series) <= 1:
        return next(iter(series), "")
    starts = {name: f"line {runs[0].pieces[0].line + 1}" for name, runs in series.items()}
    exact = [name for name in series if key in (name or starts[name], starts[name])]
    found = exact or [name for name in series if key and is_in(key, name)]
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
        steps = np.diff(table, axis=0)
        odd = runs[1 + int((steps != steps[0]).any(axis=1).argmax())]
    else:
        odd = next(run for run, index in zip(runs, indices, strict=True) if len(index) != len(indices[0]))
    raise Unreadable(
        f"has indices that do not count up evenly, near line {odd.pieces[0].line + 1}. "
        "Lines are missing, repeated or out of order"
    )
