"""Every use of moderngl's private parts. They are the reason for the upper bound on its version."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def is_released(gl_object: object) -> bool:
    return type(getattr(gl_object, "mglo", None)).__name__ == "InvalidObject"


def delete(*gl_objects: Any) -> None:
    for gl_object in gl_objects:
        gl_object.release()
        mark_released(gl_object)


def mark_released(gl_object: Any) -> None:
    """Disable the object's finaliser by removing `ctx`.

    Otherwise it would break the user's `context.gc()`.
    """
    gl_object.mglo = sys.modules["moderngl"].InvalidObject()
    vars(gl_object).pop("ctx", None)


@contextmanager
def default_context_kept() -> Iterator[None]:
    """Restore moderngl's default context afterwards, since creating a context replaces it."""
    store = sys.modules["moderngl"]._store
    users_default = store.default_context
    try:
        yield
    finally:
        store.default_context = users_default


def function_loader(context: Any) -> Callable[[str], int]:
    loader = context.mglo._context
    load: Callable[[str], int] = getattr(loader, "load_opengl_function", None) or loader.load
    return load


def can_be_entered(context: Any) -> bool:
    """Whether `with context` works.

    It does for glcontext's, but one from a loader must be current already.
    """
    return hasattr(context.mglo._context, "standalone")


def keep_bound_framebuffer(context: Any, restore: ExitStack) -> None:
    """Restore the bound framebuffer on exit, in both places where moderngl records it."""
    restore.callback(setattr, context, "fbo", context.fbo)
    restore.callback(context.mglo.fbo.use)


def sampler_number(sampler: Any) -> int:
    return int(sampler._glo)
