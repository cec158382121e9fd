"""Reads files within a limit, and writes them so that a failure loses nothing."""

from __future__ import annotations

import os
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import InputError, MissingFileError, printable

STANDARD_OUTPUT = ("-", "/dev/stdout")
_CHUNK_BYTES = 1 << 16


def read_bytes(path: str | os.PathLike[str], limit: int, what: str) -> bytes:
    """Read a file, and refuse one that is over `limit` bytes. Memory use follows the file's size."""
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
    """Decode text by its byte order mark, or else as UTF-8, cp1252 or Latin-1."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def read_text(path: str | os.PathLike[str], limit: int, what: str) -> str:
    text = decode(read_bytes(path, limit, what))
    if "\0" in text:
        raise InputError(f"{path} is not a text file.", "Save it as UTF-8.")
    return text


def require_writable(path: Path, is_folder: bool = False) -> None:
    """Raise InputError if the path cannot be written. Call it before a long run."""
    if str(path) in STANDARD_OUTPUT:
        return
    if path.is_dir() and not is_folder:
        raise InputError(f"Cannot write {path}: it is a folder.", "Name a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: no permission for {path}.")
    if _is_special(path) and not is_folder:
        return
    real = Path(os.path.realpath(path))
    wanted = real if is_folder else real.parent
    folder = next(each for each in (wanted, *wanted.parents) if each.exists())
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: {folder} is not a folder.")
    with _writing(path):  # Permissions do not tell of a read-only disk, and do not bind root.
        probe = _draft_in(folder)
        probe.touch()
        probe.unlink()


def write_atomically(path: str | os.PathLike[str], contents: str | bytes) -> None:
    """Write a file. It is replaced atomically."""
    write_together({Path(path): contents})


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """No file is replaced until all are written. Standard output comes last, as its reader may have left."""
    with ExitStack() as drafts:
        for path, data in contents.items():
            if str(path) not in STANDARD_OUTPUT:
                with _writing(path):
                    drafts.enter_context(replacing(path)).write_bytes(_encoded(data))
    for path, data in contents.items():
        if str(path) in STANDARD_OUTPUT:
            sys.stdout.flush()
            rest = memoryview(_encoded(printable(data) if isinstance(data, str) else data))
            while rest:  # Under PYTHONUNBUFFERED, a write may take only a part and raise nothing.
                rest = rest[sys.stdout.buffer.write(rest) :]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path. If the block succeeds and wrote that file, it replaces `path`."""
    if _is_special(path):
        yield path
        return
    real = Path(os.path.realpath(path))
    with _writing(path):
        real.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_in(real.parent)
    try:
        yield draft
        if draft.exists():
            with suppress(OSError):  # There may be no old file, or no modes on its disk.
                shutil.copymode(real, draft)
            with _writing(path):
                draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)


def _is_special(path: Path) -> bool:
    """Whether the path is a pipe or a device, which must be written in place."""
    return os.path.exists(path) and not os.path.isfile(path)


def _draft_in(folder: Path) -> Path:
    return folder / f".texpack-{uuid.uuid4().hex}.tmp"


def _encoded(data: str | bytes) -> bytes:
    return data if isinstance(data, bytes) else data.encode("utf-8", "replace")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
