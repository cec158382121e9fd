"""The parts that every HTML page is made of. Text is escaped here; `body`, `cells` and `sections` are HTML.

A page opens at the element that its address names, or else at its first element with `data-fault`.
"""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Literal

from . import html_tables
from .window import Window

Status = Literal["right", "wrong", "unsure"]


def document(title: str, sections: Iterable[str]) -> str:
    """A page that needs no other file."""
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>{escape(title)}</title>\n{_inline('style', 'page.css')}"
        f'<body class="texpack">\n{"".join(sections)}{_inline("script", "page.js")}</body>\n</html>\n'
    )


def for_a_notebook(body: str) -> str:
    return _inline("style", "page.css") + body + _inline("script", "page.js")


def _inline(tag: str, file: str) -> str:
    return f"<{tag}>\n{Path(__file__).with_name(file).read_text('utf-8')}</{tag}>\n"


def section(title: str, summary: str, notes: str, window: Window | None, is_fault: bool = False) -> str:
    """A window marks its own fault, so `is_fault` is for a failure that has no picture."""
    parts = [
        f"<h1>{escape(title)}</h1>",
        (f"<p>{escape(summary)}</p>" if summary else ""),
        (f"<pre>{escape(notes)}</pre>" if notes else ""),
    ]
    if window is not None and window.kinds.size:
        parts.append(html_tables.picture(window))
    return f'<div class="texpack"{" data-fault" if is_fault else ""}>\n{"".join(parts)}\n</div>\n'


def row(
    name: str, cells: Iterable[str], body: str, *, anchor: str, status: Status, is_fault: bool = False
) -> str:
    """A row of a table, which opens to show `body`. A link to `#anchor` opens it too.

    A cell that has the class "status" takes the status's colour.
    """
    summary = " ".join(f"<span>{cell}</span>" for cell in (escape(name), *cells))
    attributes = f'class="row {status}" id="{escape(anchor)}"{" data-fault open" if is_fault else ""}'
    return f"<details {attributes}><summary>{summary}</summary>{body}</details>\n"


def filter_field(label: str) -> str:
    """Hides the rows whose name and cells lack a word that is typed."""
    return f'<label class="filter">{escape(label)} <input type="search"><output></output></label>\n'


def command(text: str) -> str:
    """A command line, with a button that copies it."""
    return f'<div class="command"><code>{escape(text)}</code><button type="button">Copy</button></div>\n'
