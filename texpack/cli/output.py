"""What every command uses to show and to save its results."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterable, Sequence
from enum import IntEnum
from pathlib import Path
from typing import TypeVar

from ..errors import InputError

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


def require_writable(path: Path) -> None:
    """Refuse now what would otherwise fail after a long run."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    nearest = next(candidate for candidate in (path, *path.absolute().parents) if candidate.exists())
    if nearest != path and not nearest.is_dir():
        raise InputError(f"Cannot write {path}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: no permission for {nearest}.")


def write_atomically(path: Path, text: str) -> None:
    """The file is either as it was or complete."""
    if str(path) in ("-", "/dev/stdout"):
        sys.stdout.write(text)
        return
    if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        path.write_text(text, encoding="utf-8")
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".texpack-{os.getpid()}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)
