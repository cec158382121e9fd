"""What the readers share: the user's options, the size limits, and the way to refuse a file."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from .._support.origin import Doubt
from .._support.validation import as_choice, as_positive, as_whole
from ..errors import InputTypeError
from ..storage import FLOAT32, Array, DType

FORMATS = ("npy", "npz", "png", "dds", "exr", "onnx", "safetensors", "gguf", "text", "raw")
MAX_BYTES = 1 << 30
MAX_TEXT_BYTES = 128 << 20
MAX_AXES = 32


class Unreadable(Exception):
    """`problem` follows the file's name. In `hint`, {prefix} stands for the start of the file's flags."""

    def __init__(self, problem: str, hint: str = "", *, option: str | None = None) -> None:
        super().__init__(problem)
        self.problem, self.hint, self.option = problem, hint, option


class Contents(NamedTuple):
    values: Array
    lines_read: str = ""
    doubts: Sequence[Doubt] = ()
    blocks: tuple[str, tuple[int, ...]] | None = None  # their layout and shape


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
    flip_rows: bool = False
    skip_lines: int | None = None
    skip_columns: int | None = None
    raw_default: DType = FLOAT32  # for raw bytes without a dtype
    flag_prefix: str = "--"  # a command that reads two files has flags for each
    texels_shape: tuple[int, ...] | None = None  # of a command's plan
    needed_values: int | None = None  # about how many a command's shape takes
    is_compared: bool = False  # with its tensor, which settles a doubt if it passes
    wants_values: bool = False  # and not the bytes of quantised blocks

    def __post_init__(self) -> None:
        for name, choices in (("byte_order", ("little", "big")), ("decimal", ".,"), ("format", FORMATS)):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, as_choice(value, name, choices))
        for name in ("row_pitch", "width"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, as_positive(value, name))
        for name in ("skip_lines", "skip_columns"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, as_whole(value, name))
        self.offset, self.lanes = as_whole(self.offset, "offset"), as_positive(self.lanes, "lanes")
        self.dtype = None if self.dtype is None else _number_type(self.dtype)
        if not isinstance(self.key, str | None):
            raise InputTypeError(f"key is the name of an array; got {self.key!r:.80}.")

    @property
    def are_for_raw_bytes(self) -> bool:
        return bool(self.byte_order or self.offset or self.row_pitch or self.width)

    @property
    def skips(self) -> bool:
        return bool(self.skip_lines or self.skip_columns)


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
    if claimed > MAX_BYTES:
        cut_short = f". It is truncated too: it holds {held}" if claimed > held else ""
        raise Unreadable(f"claims {claimed} bytes of data, and the limit is 1 GiB{cut_short}")
    if claimed > held:
        raise Unreadable(f"is truncated: its header claims {claimed} bytes of data, but it holds {held}")


def require_memory(claimed: int, what: str, options: Options) -> None:
    """Before decompressing. A tensor may lie in a texture that is larger than it needs, but not vastly so."""
    if claimed > MAX_BYTES:
        raise Unreadable(f"claims {what} ({claimed} bytes), and the limit is 1 GiB")
    if options.needed_values is not None and claimed > max(64 << 20, 64 * options.needed_values):
        raise Unreadable(
            f"holds {what} ({claimed} bytes), far more than the {options.needed_values} values that the "
            "shape needs",
            "Check the shape and the file, or crop it",
        )


def require_shape(shape: Sequence[int]) -> None:
    """numpy refuses some shapes even for an empty array."""
    if len(shape) > MAX_AXES:
        raise Unreadable(f"has {len(shape)} axes, and the limit is {MAX_AXES}")
    if min(shape, default=0) < 0 or prod(filter(None, shape)) > 2**48:
        raise Unreadable(f"is damaged: it claims the shape {tuple(shape)}")


def too_deep() -> Unreadable:
    return Unreadable(f"is nested more than {MAX_AXES} deep, the limit")


def optional_package(name: str, extra: str, what: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise Unreadable(f"is {what}, and needs texpack's extra '{extra}': pip install {name}") from None


def from_a_cpu(where: str) -> Unreadable:
    """A CPU's values would pass a check whatever the GPU did."""
    return Unreadable(
        f"names a CPU back end ({where}), so its values may not be the GPU's",
        "To check them anyway, name them with key= ({prefix}key)",
        option="key",
    )


def choose_key(keys: list[str], key: str | None) -> str:
    listing = ", ".join(repr(name[:40]) for name in keys[:12])
    if not keys:
        raise Unreadable("holds no array")
    if key is None and len(keys) > 1:
        raise Unreadable(
            f"holds several arrays ({listing})", "Choose one with key= ({prefix}key)", option="key"
        )
    if key is not None and key not in keys:
        raise Unreadable(f"has no array {key!r}, only {listing}")
    return keys[0] if key is None else key
