"""The lifetime of moderngl's Python objects."""

from __future__ import annotations

import sys
from typing import Any


def is_released(gl_object: object) -> bool:
    return type(getattr(gl_object, "mglo", None)).__name__ == "InvalidObject"


def delete(*gl_objects: Any) -> None:
    for gl_object in gl_objects:
        gl_object.release()
        mark_released(gl_object)


def mark_released(gl_object: Any) -> None:
    """Without `ctx` its finaliser does nothing. With it, it would break the user's `context.gc()`."""
    gl_object.mglo = sys.modules["moderngl"].InvalidObject()
    vars(gl_object).pop("ctx", None)
