"""Sorts the data of a text into named series, and takes the only one, or the one that `key` names."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from . import wrappers
from .numerals import value_of
from .options import Options, Unreadable
from .pieces import Piece, brackets_in, is_in, may_be_a_lost_series, name_of, pieces_of
from .suspects import counts_up


class Series(NamedTuple):
    lines: list[str]  # its numbers, on the lines where they stood
    passed_over: Counter[int]  # how many numbers each heading and remark has, by line
    header: str = ""  # the line of words just above them
    stated_count: int | None = None
    is_named: bool = False  # by the key
    is_in_object: bool = False  # Braces around all the series are no axis.


@dataclass(slots=True)
class _Run:
    """A piece of data, and those without a label that follow it."""

    start: Piece
    heading: list[str]  # shared by the runs below it
    pieces: list[Piece] = field(default_factory=list)


def choose(text: str, options: Options) -> Series:
    if wrappers.is_plain(text):
        return Series(text.split("\n"), Counter())
    logs, text = wrappers.split_logs(text)
    text, stated_counts = wrappers.unwrap(text)
    pieces = pieces_of(text, logs, options)
    series = _by_name(_runs(pieces))
    _add_lost_series(series, pieces)
    name = _pick(series, options.key)
    runs = series.get(name, [])
    _require_order(runs)

    if not runs and sum(bool(re.search("[0-9]", piece.text)) for piece in pieces) > 1:
        raise Unreadable(
            "has numbers only among words",
            "Leave those out with skip_columns= ({prefix}skip-columns)",
            option="skip_columns",
        )

    kept = {piece for run in runs for piece in run.pieces}
    lines, passed_over, header = [""] * len(logs), Counter[int](), ""
    for piece in pieces:
        if piece in kept:
            lines[piece.line - 1] += f"{brackets_in(piece.label)} {piece.text}" if piece.label else piece.text
            continue
        lines[piece.line - 1] += brackets_in(piece.label + piece.text)
        if piece.role != "data" and piece.words:
            passed_over.update(piece.line for word in piece.words if value_of(word) is not None)
            if runs and piece.line < runs[0].start.line:
                header = "" if piece.label else piece.text
    is_named = options.key is not None and (len(series) > 1 or is_in(options.key, name))
    stated_count = stated_counts[0] if len(series) == len(stated_counts) == 1 else None
    is_in_object = len(series) > 1 and text.lstrip().startswith("{")
    return Series(lines, passed_over, header, stated_count, is_named, is_in_object)


def _runs(pieces: list[Piece]) -> list[_Run]:
    """The tags of a log take turns, so each has its own heading and its own last label."""
    runs: list[_Run] = []
    last: dict[str, _Run] = {}
    headings: dict[str, list[str]] = defaultdict(list)
    for piece in pieces:
        tag = piece.log.tag
        if piece.role == "heading":
            if last.pop(tag, None):
                headings[tag] = []
            headings[tag].append(f"{piece.label} {piece.text}")
        elif piece.role == "data":
            if tag not in last or piece.label or piece.log.source != last[tag].start.log.source:
                last[tag] = _Run(piece, headings[tag])
                runs.append(last[tag])
            last[tag].pieces.append(piece)
    # The file's title is no part of the first heading, which is as long as the second.
    if second := next((run.heading for run in runs if run.heading is not runs[0].heading), None):
        del runs[0].heading[: -len(second)]
    return runs


def _have_headings(runs: list[_Run]) -> bool:
    """One above them all is only a title."""
    return any(run.heading is not runs[0].heading for run in runs)


def _by_name(runs: list[_Run]) -> dict[str, list[_Run]]:
    """A name is a log's tag, the heading, and the label or else the line of code that printed it."""
    series, has_headings = defaultdict(list), _have_headings(runs)
    headings = {id(run.heading): run.heading for run in runs}  # A log may have thousands of lines in one.
    titles = {key: " ".join(filter(None, map(name_of, lines))) for key, lines in headings.items()}
    for run in runs:
        log, label = run.start.log, name_of(run.start.label)
        title = titles[id(run.heading)] if has_headings or not label else ""
        parts = [log.tag, title, label or log.source]
        series[" ".join(filter(None, parts))].append(run)
    # `conv1` and `conv2` are two series, but `v0`, `v1`, `v2` and so on, all of one length, are one.
    families = defaultdict(list)
    for name in series:
        families[re.sub("[ _.]?[0-9]+$", "", name)].append(name)
    for stem, names in families.items():
        members = [run for name in names for run in series[name]]
        lengths = {sum(len(piece.words) for piece in run.pieces) for run in members}
        if len(members) == len(names) >= (3 if names[0].endswith("0") else 4) and len(lengths) == 1:
            for name in names:
                del series[name]
            series[stem] = members
    return series


def _add_lost_series(series: dict[str, list[_Run]], pieces: list[Piece]) -> None:
    """If the only numbers are the CPU's, they must not pass for a GPU's that were never printed."""
    if len(series) != 1:
        return
    ((name, runs),) = series.items()
    if wrappers.REFERENCE.search(" ".join([name, *runs[0].heading])):
        for piece in pieces:
            if may_be_a_lost_series(piece, runs[0].start):
                own_name = name_of(f"{piece.log.tag} {piece.label or piece.text}")
                series.setdefault(own_name, [_Run(piece, [])])


def _pick(series: dict[str, list[_Run]], key: str | None) -> str:
    if len(series) <= 1:
        return next(iter(series), "")
    starts = {name: f"line {runs[0].start.line}" for name, runs in series.items()}
    exact = [
        name for name, runs in series.items() if key in (name, starts[name], name_of(runs[0].start.label))
    ]
    found = exact or [name for name in series if is_in(key, name)]
    if len(found) == 1:
        return found[0]
    listing = ", ".join(
        f"{name[-60:]!r} on {starts[name]}" if name else repr(starts[name])
        for name in (found or list(series))[:12]
    )
    if key is not None and not found:
        raise Unreadable(f"has no series {key!r}, only {listing}")
    raise Unreadable(f"holds several series ({listing})", "Choose one with key= ({prefix}key)", option="key")


def _require_order(runs: list[_Run]) -> None:
    """The numbers in labels and headings are dropped, which loses nothing only if they count up."""
    has_headings = _have_headings(runs)
    texts = [" ".join([*(run.heading if has_headings else ()), run.start.label]) for run in runs]
    indices = [list(map(value_of, re.findall("0x[0-9a-fA-F]{1,8}|[0-9]{1,15}", text))) for text in texts]
    if all(index == indices[0] for index in indices):
        return
    if len(set(map(len, indices))) == 1:
        table = np.array(indices)
        # In `(x, y)` the first index changes fastest. In subscripts, that would be a transposed array.
        if counts_up(table) or ("[" not in texts[0] and counts_up(table[:, ::-1])):
            return
        steps = np.diff(table, axis=0)
        odd = runs[1 + int((steps != steps[0]).any(axis=1).argmax())]
    else:
        odd = next(run for run, index in zip(runs, indices, strict=True) if len(index) != len(indices[0]))
    raise Unreadable(
        f"has indices that do not count up evenly, near line {odd.start.line}. "
        "Lines are missing, repeated or out of order"
    )
