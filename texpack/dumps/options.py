"""What the readers share: the user's options, the size limits, and the way to refuse a file."""

from __future__ import annotations

from dataclasses import dataclass

from ..storage import DType

MAX_BYTES = 1 << 30
MAX_TEXT_BYTES = 128 << 20


class Unreadable(Exception):
    """Its text completes a sentence that starts with the file's name."""


@dataclass(frozen=True)
class Options:
    dtype: DType | None
    key: str | None
    decimal: str | None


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
