"""Holds Ctrl-C and its kin back while a context is switched in: stopping halfway would leave it so, locked.

Only the main thread receives signals, so in any other these functions do nothing.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

# `signal` wraps this in conversions to enums, which would be a fifth of a small pass.
signal = import_module("_signal")

# Those whose handlers commonly raise.
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGALRM", "SIGHUP") if hasattr(signal, name)
]
_holds = 0
_users_handlers: dict[int, Any] = {}
_pending: dict[int, Any] = {}


def _in_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _note(number: int, frame: Any) -> None:
    _pending[number] = frame


def hold() -> None:
    global _holds
    if not _in_main_thread():
        return
    try:
        for number in () if _holds else _SIGNALS:
            if callable(handler := signal.getsignal(number)) and handler is not _note:
                _users_handlers[number] = handler
                signal.signal(number, _note)
    except BaseException:  # from a signal that was not yet held
        _restore()
        raise
    _holds += 1


def let_go() -> None:
    """Undo one `hold`. The last one delivers what was held back."""
    global _holds
    if not _in_main_thread():
        return
    _holds -= 1
    if not _holds:
        _restore()


def _restore() -> None:
    for number, handler in list(_users_handlers.items()):
        signal.signal(number, handler)
        del _users_handlers[number]
    while _pending:
        number, frame = _pending.popitem()
        if callable(handler := signal.getsignal(number)):
            handler(number, frame)


@contextmanager
def allowed() -> Iterator[None]:
    """Inside one `hold`, a stretch where stopping is safe."""
    try:
        let_go()
        yield
    finally:
        hold()


def deliver() -> None:
    """Inside one `hold`, a moment at which stopping is safe."""
    if _pending:
        with allowed():
            pass
