"""Tells a file's format and reads it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from ..errors import InputError, InputTypeError, MissingFileError
from ..files import read_at_most
from ..storage import Array, DType
from . import images, numpy_files, raw, text
from .options import MAX_BYTES, Options, Unreadable, refuse_key

_READERS: dict[str, Callable[[bytes, Options], Array]] = {
    "npy": numpy_files.read_npy,
    "npz": numpy_files.read_npz,
    "png": images.read_png,
    "dds": images.read_dds,
    "text": text.read_text,
}
_MAGIC = {"npy": b"\x93NUMPY", "npz": b"PK\x03\x04", "png": b"\x89PNG\r\n\x1a\n", "dds": b"DDS |\0\0\0"}
_FOREIGN = {
    "gzip": b"\x1f\x8b\x08",
    "JPEG": b"\xff\xd8\xff\xe0",
    "OpenEXR": b"v/1\x01\x02",
    "KTX": b"\xabKTX ",
}
_BY_SUFFIX = {
    **{f".{name}": name for name in _MAGIC},
    **dict.fromkeys(
        (".json", ".txt", ".csv", ".tsv", ".log", ".c", ".h", ".cc", ".cpp", ".inc", ".js"), "text"
    ),
    **dict.fromkeys((".bin", ".raw"), "raw"),
}
_FOREIGN_SUFFIXES = (
    ".gz",
    ".jpg",
    ".jpeg",
    ".exr",
    ".ktx",
    ".ktx2",
    ".bmp",
    ".tga",
    ".hdr",
    ".pkl",
    ".pt",
    ".xlsx",
)
_SNIFFED_BYTES = 4096


def load_dump(
    path: str | os.PathLike[str],
    *,
    dtype: DTypeLike | None = None,
    byte_order: Literal["little", "big"] | None = None,
    offset: int = 0,
    row_pitch: int | None = None,
    width: int | None = None,
    lanes: int = 4,
    key: str | None = None,
    decimal: Literal[".", ","] | None = None,
    format: str | None = None,
) -> Array:
    """Read texels or a tensor from .npy, .npz, PNG, DDS, JSON, pasted text or raw bytes.

    `dtype` is the type of raw bytes and of text, float32 by default; it reinterprets the bytes of a PNG.
    `byte_order`, `offset`, and `row_pitch` (in bytes) with `width` (in texels of `lanes`) are for raw bytes.
    `key` chooses one of several arrays, and `decimal` settles what a comma in text is.
    """
    return load(path, Options(dtype, byte_order, offset, row_pitch, width, lanes, key, decimal, format))


def load(path: str | os.PathLike[str], options: Options) -> Array:
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"load_dump takes a file's name, not {type(path).__name__}.")
    try:
        data = _read_bytes(Path(path))
        array = _parse(
            data, options.format or _format_of(Path(path), data, options.are_for_raw_bytes), options
        )
    except Unreadable as error:
        raise InputError(f"{os.fspath(path)} {error}.") from None
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _parse(data: bytes, format: str, options: Options) -> Array:
    if format not in ("npz", "text"):
        refuse_key(options.key)
    if format == "raw":
        stored = (options.dtype or options.raw_default).newbyteorder(options.byte_order or "|")
        return raw.read_raw(data, stored, options.offset, options.row_pitch, options.width, options.lanes)
    if options.are_for_raw_bytes:
        raise Unreadable(
            f"is {format}, and byte_order, offset, row_pitch and width are for raw "
            'bytes. To force that, pass format="raw"'
        )
    stored = options.dtype and options.dtype.newbyteorder("=")
    return _as_type(_READERS[format](data, replace(options, dtype=stored)), stored, format)


def _read_bytes(path: Path) -> bytes:
    try:
        data = read_at_most(path, MAX_BYTES)
    except FileNotFoundError:
        raise MissingFileError(f"{path} does not exist.") from None
    except (OSError, ValueError) as error:
        raise Unreadable(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if data is None:
        raise Unreadable("is over 1 GiB, the limit for a dump")
    if not data:
        raise Unreadable("is empty")
    return data


def _format_of(path: Path, data: bytes, has_raw_options: bool) -> str:
    suffix = path.suffix.lower()
    named = _BY_SUFFIX.get(suffix)
    found = next((name for name, magic in _MAGIC.items() if data.startswith(magic)), None)
    foreign = next((name for name, magic in _FOREIGN.items() if data.startswith(magic)), None)
    if suffix in _FOREIGN_SUFFIXES or (foreign and named != "raw"):
        raise Unreadable(
            f"is {foreign or suffix}, which texpack does not read. Save it "
            "as .npy, DDS, PNG, text or raw bytes"
        )
    if found and named not in (found, "raw", None):
        raise Unreadable(
            f'is named {suffix}, but holds {found} data. Rename it, or pass format="{found}" (--format)'
        )
    if named in _MAGIC and not found:
        raise Unreadable(
            f"is named {suffix}, but does not start as such a file does. It is truncated or "
            "mislabelled; format= (--format) says how to read it"
        )
    if found or named == "text":
        return found or "text"
    is_text = not has_raw_options and _looks_like_text(data)
    if is_text and named == "raw":
        raise Unreadable(
            f'is named {suffix}, but looks like text. Pass format="text" or format="raw" (--format)'
        )
    return "text" if is_text else "raw"


def _looks_like_text(data: bytes) -> bool:
    """Random floats are seldom free of control characters for long, and hardly ever all ASCII."""
    start = text.decode(data[:_SNIFFED_BYTES])
    if not start or not any(map(str.isdigit, start)):
        return False
    return sum(map(str.isascii, start)) >= 0.9 * len(start) and any(mark in start for mark in " ,;\t\n")


def _as_type(array: Array, dtype: DType | None, format: str) -> Array:
    if dtype is None or array.dtype.newbyteorder("=") == dtype:
        return array
    if array.dtype != np.uint8 or not array.ndim or array.shape[-1] % dtype.itemsize:
        raise Unreadable(f"is {format} of {array.dtype.name}, not {dtype.name}. Leave out dtype=")
    return np.ascontiguousarray(array).view(dtype.newbyteorder("<"))
