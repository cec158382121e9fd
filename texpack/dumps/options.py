"""What the readers share: the user's options, the size limits, and the way to refuse a file."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..errors import InputTypeError
from ..storage import FLOAT32, DType
from ..validation import as_choice, as_positive, as_whole

FORMATS = ("npy", "npz", "png", "dds", "text", "raw")
MAX_BYTES = 1 << 30
MAX_TEXT_BYTES = 128 << 20


class Unreadable(Exception):
    """Its text completes a sentence that starts with the file's name."""


@dataclass
class Options:
    """The keywords of `load_dump`, checked."""

    dtype: Any = None
    byte_order: Literal["little", "big"] | None = None
    offset: int = 0
    row_pitch: int | None = None
    width: int | None = None
    lanes: int = 4
    key: str | None = None
    decimal: str | None = None
    format: str | None = None
    raw_default: DType = FLOAT32  # for raw bytes without a dtype

    def __post_init__(self) -> None:
        for name, choices in (("byte_order", ("little", "big")), ("decimal", ".,"), ("format", FORMATS)):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, as_choice(value, name, choices))
        for name in ("row_pitch", "width"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, as_positive(value, name))
        self.offset, self.lanes = as_whole(self.offset, "offset"), as_positive(self.lanes, "lanes")
        self.dtype = None if self.dtype is None else _number_type(self.dtype)
        if not isinstance(self.key, str | None):
            raise InputTypeError(f"key is the name of an array; got {self.key!r:.80}.")

    @property
    def are_for_raw_bytes(self) -> bool:
        return bool(self.byte_order or self.offset or self.row_pitch or self.width)


def _number_type(dtype: Any) -> DType:
    with suppress(SyntaxError, TypeError, ValueError):
        if (found := np.dtype(dtype)).kind in "fiu" and found.itemsize <= 8:
            return found  # type: ignore[no-any-return]
    raise InputTypeError(f"dtype={dtype!r} is not a type of real numbers, such as 'float32' or 'uint8'.")


def refuse_key(key: str | None) -> None:
    if key:
        raise Unreadable(f"has no array {key!r}: it holds just one, without a name")


def require_bytes(claimed: int, held: int) -> None:
    """Before anything is allocated for what a header claims."""
    if claimed > held:
        raise Unreadable(f"is truncated: its header claims {claimed} bytes of data, but it holds {held}")
    if claimed > MAX_BYTES:
        raise Unreadable(f"holds {claimed} bytes of data, and the limit is 1 GiB")


def choose_key(keys: list[str], key: str | None) -> str:
    listing = ", ".join(repr(name[:40]) for name in keys[:12])
    if not keys:
        raise Unreadable("holds no array")
    if key is None and len(keys) > 1:
        raise Unreadable(f"holds several arrays ({listing}). Choose one with key= (--key)")
    if key is not None and key not in keys:
        raise Unreadable(f"has no array {key!r}, only {listing}")
    return keys[0] if key is None else key
