"""Reads files within a limit, and writes them so that a failure loses nothing."""

from __future__ import annotations

import os
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path

from ..errors import InputError, MissingFileError, printable

STANDARD_OUTPUT = ("-", "/dev/stdout")
_CHUNK_BYTES = 1 << 16


def read_bytes(path: str | os.PathLike[str], limit: int, what: str) -> bytes:
    """Only as much memory is taken as the file needs."""
    chunks, total = [], 0
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            while max(size, total) <= limit and (chunk := file.read(max(size - total, _CHUNK_BYTES))):
                chunks.append(chunk)
                total += len(chunk)
    except FileNotFoundError as error:
        raise MissingFileError(f"Cannot read {path}: {error.strerror}.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    if max(size, total) > limit:
        amount = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
        raise InputError(f"{path} is over {amount}, the limit for {what}.")
    return b"".join(chunks)


def decode(data: bytes) -> str:
    """In the encoding that a byte order mark names, or else the first of these that fits."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def read_text(path: str | os.PathLike[str], limit: int, what: str) -> str:
    text = decode(read_bytes(path, limit, what))
    if "\0" in text:
        raise InputError(f"{path} is not a text file.", "Save it as UTF-8.")
    return text


def require_writable(path: Path) -> None:
    """Refuse now what would otherwise fail after a long run."""
    if str(path) in STANDARD_OUTPUT:
        return
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.", "Name a file.")
    nearest = next(candidate for candidate in (path, *path.absolute().parents) if candidate.exists())
    if nearest != path and not nearest.is_dir():
        raise InputError(f"Cannot write {path}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: no permission for {nearest}.")


def write_atomically(path: str | os.PathLike[str], contents: str | bytes) -> None:
    """The file is either as it was or complete."""
    if isinstance(contents, str) and str(path) in STANDARD_OUTPUT:
        contents = printable(contents)
    data = contents if isinstance(contents, bytes) else contents.encode("utf-8", "replace")
    if str(path) in STANDARD_OUTPUT:
        sys.stdout.flush()
        rest = memoryview(data)
        while rest:  # Unbuffered, as under PYTHONUNBUFFERED, a write may take only a part and raise nothing.
            rest = rest[sys.stdout.buffer.write(rest) :]
        return
    try:
        # A pipe or a device must not be replaced.
        if os.path.exists(path) and not os.path.isfile(path):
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
        with suppress(OSError):  # There may be no old file, or no modes on its disk.
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
