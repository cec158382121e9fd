"""Notices a fork after GL has started: the driver's threads are gone in the child, and drawing hangs."""

from __future__ import annotations

import os
import sys

from ..errors import DeviceError

_driver_started = False
_driver_inherited = False


def note_driver_started() -> None:
    global _driver_started
    _driver_started = True


def driver_is_inherited() -> bool:
    return _driver_inherited


def refuse_inherited_driver() -> None:
    if _driver_inherited:
        raise DeviceError(
            "This process was forked after its parent had used OpenGL, and drawing would hang.",
            "Start workers with multiprocessing's 'spawn' or 'forkserver' method, or fork before the first "
            "use.",
        )


def _after_fork() -> None:
    global _driver_inherited
    # The user's own context starts the driver too, and making one imports a back end of glcontext.
    _driver_inherited = _driver_started or any(f"glcontext.{name}" in sys.modules for name in ("egl", "x11"))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
