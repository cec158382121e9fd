"""Writes files so that a failure loses nothing."""

from __future__ import annotations

import os
import sys
import threading
from pathlib import Path

from .errors import InputError

STANDARD_OUTPUT = ("-", "/dev/stdout")


def require_writable(path: Path) -> None:
    """Refuse now what would otherwise fail after a long run."""
    if str(path) in STANDARD_OUTPUT:
        return
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    nearest = next(candidate for candidate in (path, *path.absolute().parents) if candidate.exists())
    if nearest != path and not nearest.is_dir():
        raise InputError(f"Cannot write {path}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: no permission for {nearest}.")


def write_atomically(path: str | os.PathLike[str], contents: str | bytes) -> None:
    """The file is either as it was or complete."""
    data = contents if isinstance(contents, bytes) else contents.encode("utf-8", "replace")
    if str(path) in STANDARD_OUTPUT:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        if os.path.exists(path) and not os.path.isfile(
            path
        ):  # a pipe or a device, which must not be replaced
            Path(path).write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".texpack-{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
