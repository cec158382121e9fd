"""What every command uses to show and to save its results."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .._support.files import STANDARD_OUTPUT, write_atomically
from .._support.progress import Progress
from ..debug.report import Report, section_of
from ..dumps.saving import serialise
from ..layouts.planning import Plan
from ..storage import Array
from ..views import page
from ..views.view import View
from .status import Status

JSON_VERSION = 1
_ENDLESS_WIDTH = 1 << 16
Item = TypeVar("Item")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table with numbers aligned right. Cells are never cut, wrapped or read as markup."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    rows = list(rows)
    columns = (
        Column(name, justify="right" if isinstance(cell, int) else "left")
        for name, cell in zip(header, rows[-1], strict=True)
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console(file=sys.stdout, width=_ENDLESS_WIDTH, color_system=None, force_jupyter=False).print(table)


def with_progress(items: Sequence[Item], description: str) -> Generator[Item, None, None]:
    """Yield the items, and show a progress bar.

    Without a terminal, print a line at each tenth of a long run.
    """
    if sys.stdout.isatty():
        with Progress(description) as progress:
            yield from progress.track(items)
        return
    tenth = max(len(items) // 10, 100)
    for done, item in enumerate(items, 1):
        yield item
        if done % tenth == 0:
            print(f"{description} {done}/{len(items)}", flush=True)


def emit(text: object, data: dict[str, Any], path: Path | None) -> None:
    """Write the JSON where --json says, and then print the text. On standard output JSON replaces it."""
    if path:
        write_atomically(path, as_json(data))
    if str(path) not in STANDARD_OUTPUT:
        print(text)


def as_json(data: dict[str, Any]) -> str:
    return json.dumps({"format_version": JSON_VERSION, **data}, indent=2) + "\n"


def save_pictures(view: View, options: argparse.Namespace) -> None:
    if options.html:
        view.save_html(options.html)
    if options.png:
        view.save_png(options.png)


def save_report_pictures(report: Report, subject: str, options: argparse.Namespace) -> None:
    if report.data.wrong is not None:
        if options.html or options.png:
            view = report.show(shade=options.shade, **options.window)
            save_pictures(replace(view, title=f"{subject}: {view.title}"), options)
        return
    if options.html:
        options.files.write({options.html: page.document(subject, [section_of(report)])})
    if options.png:
        print("texpack: a dump of the wrong size has no mismatch map", file=sys.stderr)


def deliver(
    array: Array, name: str, picture: Callable[[], object], plan: Plan, options: argparse.Namespace
) -> Status:
    """Write the array. With no file to write, show the picture, or put the array in the JSON."""
    data = plan.to_dict()
    if options.output:
        options.files.write({options.output: serialise(array, options.output)})
        data["output"] = str(options.output)
    elif options.json:
        data[name] = np.where(np.isfinite(array), array.astype(object), array.astype(str)).tolist()
    written = f"Wrote the {name} of {plan.title} to {options.output}: {array.dtype} {array.shape}"
    emit(written if options.output else picture(), data, options.json)
    return Status.PASSED


def summary(array: Array) -> str:
    with np.errstate(all="ignore"):
        return f"{array.dtype} {array.shape}, values {array.min():g} to {array.max():g}"
