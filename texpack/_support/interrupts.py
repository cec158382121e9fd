"""Defers Ctrl-C while a GL context is current, since an interrupt would leave it current and locked.

Only Python's default handler of SIGINT is replaced. Setting any other again would remove a handler that C
code has put in front of it, as faulthandler does. Outside the main thread these functions do nothing.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

# `signal` wraps this in conversions to enums, which would be a fifth of a small pass.
_signal = import_module("_signal")
_holds = 0
_is_pending = False


def _in_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _note(*_: object) -> None:
    global _is_pending
    _is_pending = True


def hold() -> None:
    global _holds
    if not _in_main_thread():
        return
    if not _holds and _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _note)
    _holds += 1


def let_go() -> None:
    """Undo one `hold`. The last one raises a deferred KeyboardInterrupt."""
    global _holds, _is_pending
    if not _in_main_thread():
        return
    _holds -= 1
    if _holds:
        return
    if _signal.getsignal(_signal.SIGINT) is _note:
        _signal.signal(_signal.SIGINT, _signal.default_int_handler)
    if _is_pending:
        _is_pending = False
        raise KeyboardInterrupt


@contextmanager
def allowed() -> Iterator[None]:
    """Allow Ctrl-C in this block, inside one `hold`."""
    try:
        let_go()
        yield
    finally:
        hold()


def deliver() -> None:
    """Raise a deferred KeyboardInterrupt now, inside one `hold`."""
    if _is_pending:
        with allowed():
            pass
