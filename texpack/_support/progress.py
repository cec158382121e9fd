"""The progress bar. It appears after two seconds of work, and only on a terminal or in a notebook."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")
PATIENCE_SECONDS = 2.0


class Progress:
    def __init__(self, description: str) -> None:
        self.description = description
        self._start, self._done, self._total = time.monotonic(), 0, 0
        self._bar: Any = None

    def track(self, items: Sequence[Item]) -> Iterator[Item]:
        """Yield the items, and count them on the bar. Each call adds to the total."""
        self._total += len(items)
        for item in items:
            yield item
            self._done += 1
            if self._bar is None and time.monotonic() - self._start > PATIENCE_SECONDS:
                self._bar = _open_bar(self.description)
            if self._bar:
                self._bar.update(0, completed=self._done, total=self._total)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()


def _open_bar(description: str) -> Any:
    """Start a rich progress bar. Returns False if the output is not a terminal or a notebook."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn
    from rich.progress import Progress as Bar

    # As a terminal, Jupyter needs no widgets.
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    stream = sys.stdout if is_notebook else sys.stderr
    console = Console(
        file=getattr(stream, "unescaped", stream),  # The command line's streams escape control characters.
        force_jupyter=False,
        force_terminal=is_notebook or None,
    )
    if not console.is_terminal:
        return False
    bar = Bar(
        *Bar.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(description)
    bar.start()
    return bar
