"""Holds Ctrl-C back while a context is switched in, since stopping halfway would leave the wrong one current.

Only the main thread receives signals, so in any other these functions do nothing.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_holds = 0
_users_handler: Any = None
_pending: list[tuple[int, Any]] = []


def _in_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _note(number: int, frame: Any) -> None:
    _pending.append((number, frame))


def hold() -> None:
    global _holds, _users_handler
    if not _in_main_thread():
        return
    if not _holds and callable(handler := signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, _note)
        _users_handler = handler
    _holds += 1


def let_go() -> None:
    """Undo one `hold`. The last one delivers what was held back."""
    global _holds, _users_handler
    if not _in_main_thread():
        return
    _holds -= 1
    if not _holds and _users_handler:
        handler, _users_handler = _users_handler, None
        signal.signal(signal.SIGINT, handler)
        if _pending:
            arguments = _pending.pop()
            _pending.clear()
            handler(*arguments)


@contextmanager
def allowed() -> Iterator[None]:
    """Inside one `hold`, a stretch where stopping is safe."""
    try:
        let_go()
        yield
    finally:
        hold()
