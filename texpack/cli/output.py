"""What every command uses to show and to save its results."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterable, Sequence
from enum import IntEnum
from typing import TypeVar

Item = TypeVar("Item")


class Status(IntEnum):
    PASSED = 0
    MISMATCH = 1
    BAD_INPUT = 2
    NO_DEVICE = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never cut or wrapped, with numbers to the right."""
    table = [header, *rows]
    widths = [max(len(str(cell)) for cell in column) for column in zip(*table, strict=True)]
    sides = [">" if isinstance(cell, int) else "<" for cell in table[-1]]
    for row in table:
        print(
            "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)
            ).rstrip()
        )


def with_progress(items: Sequence[Item], description: str) -> Generator[Item, None, None]:
    """A bar on a terminal, and elsewhere a plain line at each tenth of a long run."""
    if sys.stdout.isatty():
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), transient=True) as progress:
            yield from progress.track(items, description=description)
        return
    tenth = max(len(items) // 10, 100)
    for done, item in enumerate(items, 1):
        yield item
        if done % tenth == 0:
            print(f"{description} {done}/{len(items)}", flush=True)
