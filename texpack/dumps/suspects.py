"""Parts of a file that may not be data. Nothing is dropped for them: they explain a size that is wrong."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, islice
from math import prod
from typing import NamedTuple

import numpy as np

from ..storage import Array

INDEX_NAMES = ("", "(index)", "index", "idx", "element")
_MAX_HEADER_WORDS = 16


class Suspect(NamedTuple):
    sentence: str  # It follows the file's name, and leads up to the flags.
    values: Array  # about what the file would hold with those flags
    is_likely: bool  # also if those values do not fit either
    flags: Sequence[str] = ()  # without their prefix


class Dump(NamedTuple):
    values: Array
    suspects: Callable[[], Iterator[Suspect]] = lambda: iter(())  # searched for on demand
    flag_prefix: str = "--"

    def describe(self, suspect: Suspect) -> str:
        return " ".join([suspect.sentence, *(self.flag_prefix + flag for flag in suspect.flags)])


def counts_up(indices: Array) -> bool:
    """Whether the rows go through a whole grid in even steps, with the last column changing fastest."""
    axes = [np.unique(column) for column in indices.T]
    sizes, rows = [len(axis) for axis in axes], indices.tolist()
    return (
        all(len(np.unique(np.diff(axis))) <= 1 for axis in axes)
        and len(rows) in (prod(sizes), max(sizes, default=1))
        and all(map(list.__lt__, rows, rows[1:]))
    )


def in_rows(values: Array, widths: dict[int, int], must_skip: int) -> Iterator[Suspect]:
    """`widths` counts the values on each line. `must_skip` lines of titles would spoil skip_columns."""
    flat, lines, counts = values.ravel(), list(widths), list(widths.values())
    for skipped in range(min(3, len(lines))):
        header, rest = np.split(flat, [sum(counts[:skipped])])
        if skipped and not _may_be_header(header, rest, counts[:skipped], counts[skipped:]):
            continue
        line = lines[skipped - 1] if skipped else must_skip
        skip = [f"skip-lines {line}"] if line else []
        for columns in _index_columns(rest, counts[skipped:]):
            kept = rest.reshape(len(lines) - skipped, -1)[:, columns:]
            what = "an index column or offsets" if columns == 1 else f"{columns} index columns"
            yield Suspect(
                f"seems to start with {'a header and ' if skipped else ''}{what}. If so, pass",
                kept.ravel() if kept.shape[1] == 1 else kept,
                not _are_whole(kept) or len(kept) > 3,
                [*skip, f"skip-columns {columns}"],
            )
        if skipped:
            is_likely = len(header) > 1 and _are_whole(header) and not _are_whole(rest[: 4 * len(header)])
            is_likely = is_likely and (_is_numbering(header) or _states_size(header, rest.size))
            yield Suspect(f"seems to have a header on line {line}. If so, pass", rest, is_likely, skip)


def in_columns(columns: dict[str, Array]) -> Iterator[Suspect]:
    """Names such as c0 and c1, or single letters, are of lanes."""
    if len(columns) > 1 and (first := next(iter(columns))).lower() in INDEX_NAMES:
        rest = np.stack([column for name, column in columns.items() if name != first], axis=1)
        yield Suspect("seems to start with an index column. If so, pass", rest, True, ["skip-columns 1"])
    if len({name.rstrip("0123456789 ") for name in columns}) > 1 and any(len(name) > 1 for name in columns):
        listing = ", ".join(repr(name[:40]) for name in list(columns)[:12])
        sentence = f"has the columns {listing}. If one of them is the data, choose it with"
        yield from (Suspect(sentence, column, False, ["key"]) for column in list(columns.values())[:12])


def around_rows(values: Array, text: str, passed_over: Mapping[int, int]) -> Iterator[Suspect]:
    """`passed_over` counts the numbers in titles and remarks, by line."""
    for line, count in islice(passed_over.items(), 20):
        yield left_out(values, count, f"a remark on line {line}. If that is data, remove its words")
    if found := re.search(r"[A-Za-z] *[:=] *[-+.0-9]+ *\n *[-+.0-9]", text):
        line = text.count("\n", 0, found.start()) + 1
        if line not in passed_over:
            sentence = f"may start with a setting on line {line}. If so, pass"
            yield Suspect(sentence, values.ravel()[1:], False, [f"skip-lines {line}"])
    if empty := re.findall(r"^[,;]+$", text.strip(",;\n"), re.MULTILINE):
        yield left_out(values, sum(len(row) + 1 for row in empty), "its empty rows. Write NaN as nan")
    if len(parts := set(re.findall(r"^(?:#|//) *([A-Za-z]\w*)\s+[-+.0-9\[]", text, re.MULTILINE))) > 1:
        sentence = f"has parts under the comments {sorted(parts)[:12]}. If one is the data, keep only that"
        yield Suspect(sentence, values.ravel()[: values.size // len(parts)], False)


def left_out(values: Array, count: int, what: str, *flags: str) -> Suspect:
    return Suspect(f"was read without {what}", np.pad(values.ravel(), (count, 0)), False, flags)


def in_raw_bytes(data: bytes, values: Array) -> Iterator[Suspect]:
    """A header of 32-bit or 64-bit sizes. Among 32-bit integers it would not stand out."""
    if values.itemsize == 4 and values.dtype.kind != "f":
        return
    for offset in range(4, min(4 * _MAX_HEADER_WORDS + 1, len(data)), 4):
        rest = values[offset // values.itemsize :]
        sizes = np.frombuffer(data, "<u4", offset // 4)
        if _states_size(sizes, rest.size) or _states_size(sizes, rest.nbytes):
            yield Suspect("seems to have a header of sizes. If so, pass", rest, False, [f"offset {offset}"])


def _may_be_header(header: Array, rest: Array, widths: Sequence[int], later: Sequence[int]) -> bool:
    if np.array_equal(np.diff(np.append(header, rest[:2])), np.ones(len(header) + 1)):
        return False  # The data counts up.
    stands_out = len(later) > 1 and len(set(later)) == 1 and later[0] not in widths
    return stands_out or (_are_whole(header) and (_is_numbering(header) or _states_size(header, rest.size)))


def _index_columns(values: Array, widths: Sequence[int]) -> Iterator[int]:
    """How many leading columns may be indices. The most come first."""
    if len(widths) < 2 or len(set(widths)) > 1:
        return
    table = values.reshape(len(widths), -1).astype(np.float64)
    for count in range(min(4, table.shape[1] - 1), 0, -1):
        indices = table[:, :count]
        if not _are_whole(indices) or not np.isin(indices[0], (0, 1)).all():
            continue
        # Offsets take larger steps, and so does the first column of data that counts up.
        is_data = indices[0].any() or np.array_equal(table[:, count], indices[:, -1] + 1)
        if is_data and abs(indices[1] - indices[0]).max() > 1:
            continue
        grid = indices[np.lexsort(indices.T[::-1])]
        if counts_up(indices) or (count > 1 and counts_up(grid)):
            yield count


def _are_whole(values: Array) -> bool:
    return bool((np.isfinite(values) & (values == np.round(values))).all())


def _is_numbering(header: Array) -> bool:
    return header[0] in (0, len(header) > 1) and bool((np.diff(header) == 1).all())


def _states_size(header: Array, size: int) -> bool:
    """Some run of it, such as the sizes after a rank, multiplies to the count of values or of texels."""
    sizes = [int(word) for word in header[:_MAX_HEADER_WORDS] if word]
    runs = (prod(sizes[start:stop]) for start, stop in combinations(range(len(sizes) + 1), 2))
    return any(size in (count, 4 * count) for count in runs if count > 1)
