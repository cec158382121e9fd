"""Reads a text, from its bytes to its values."""

from __future__ import annotations

import numpy as np

from ..._support.files import decode
from ..._support.vocabulary import plural
from ...storage import Array
from ..formats import is_binary
from ..options import MAX_TEXT_BYTES, Contents, Options, Unreadable
from . import json_files, other_readings, wrappers
from .choosing import choose, refuse_cpu
from .logs import split_logs
from .numerals import NotANumber, as_values
from .reading import Reading
from .rows import not_a_number
from .series import split

_MAX_RANGES = 4


def read_text(data: bytes, options: Options) -> Contents:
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
        return Contents(json_files.read_document(document, options))
    try:
        return _read_series(text, options)
    except Unreadable as error:
        error.problem += json_files.syntax_error(text)
        raise


def _read_series(text: str, options: Options) -> Contents:
    wrappers.refuse_spoiled(text)
    logs, text = split_logs(text)
    found = split(logs, wrappers.unfold(text, options), words_are_cells=bool(options.skip_columns))
    chosen, column = choose(found, options.key)
    if options.is_compared and options.key is None:
        refuse_cpu(found, chosen[0])
    lanes = [Reading(series, options, column) for series in chosen]
    words = lanes[0].words if len(lanes) == 1 else _side_by_side(lanes)
    try:
        values = as_values(words.ravel().tolist(), options.dtype).reshape(words.shape)
    except NotANumber as error:
        rows = next(lane.rows for lane in lanes if error.word in lane.rows.words)
        raise not_a_number(error.word, rows.line_of(error.word)) from None
    lines = np.array(sorted({line for lane in lanes for line in lane.rows.lines}))
    lines_read = f"{plural(values.size, 'value')} from {_ranges(lines)}"
    with np.errstate(all="ignore"):  # The values may be NaN or infinite.
        return Contents(values, lines_read, tuple(other_readings.in_text(values, lanes)))


def _side_by_side(lanes: list[Reading]) -> Array:
    if len({lane.words.size for lane in lanes}) > 1:
        counts = ", ".join(f"{lane.words.size} under {lane.series.name!r}" for lane in lanes)
        raise Unreadable(f"has lanes of different lengths: {counts}")
    words = np.stack([lane.words.reshape(lanes[0].words.shape) for lane in lanes], axis=-1)
    is_one_a_line = len(lanes[0].series.labelled) > 1 and lanes[0].series.line != lanes[1].series.line
    return words.ravel() if is_one_a_line else words


def _ranges(lines: Array) -> str:
    runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1)[:_MAX_RANGES] + 1)
    if len(runs) > _MAX_RANGES:
        return f"{len(lines)} of the lines {lines[0]} to {lines[-1]}"
    texts = [f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    return f"line{'s' if len(lines) > 1 else ''} {', '.join(texts)}"
