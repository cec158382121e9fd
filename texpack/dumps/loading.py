"""Reads a dump file of any format."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from .._support.files import read_bytes
from .._support.origin import Origin, refuse_likely_doubt, with_origin
from ..errors import InputError, InputTypeError, MissingFileError
from ..storage import Array, DType
from . import arrays, images, raw
from .formats import format_of
from .gguf_files import is_gguf, read_gguf
from .options import MAX_BYTES, Contents, Options, Unreadable, refuse_key

_BINARY_READERS: dict[str, Callable[[bytes, Options], Array]] = {
    "npy": arrays.read_npy,
    "npz": arrays.read_npz,
    "png": images.read_png,
    "dds": images.read_dds,
    "exr": images.read_exr,
    "onnx": arrays.read_onnx,
    "safetensors": arrays.read_safetensors,
}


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
    flip_rows: bool = False,
    skip_lines: int | None = None,
    skip_columns: int | None = None,
) -> Array:
    """Read an array from .npy, .npz, ONNX, safetensors, GGUF, PNG, DDS, OpenEXR, text or raw bytes.

    Args:
        path: The file.
        dtype: The type of raw bytes and of text, float32 by default. It reinterprets the bytes of a PNG.
            Quantised GGUF gives its bytes, or with "float32" its values.
        byte_order, offset: For raw bytes: "little" or "big", and how many to skip.
        row_pitch, width, lanes: For raw rows with gaps: a row's bytes, its texels, and the values in a
            texel.
        key: Chooses one of several arrays, labelled series or named columns.
        decimal: "." or ",", which settles what a comma in text is.
        format: Overrides what the file's name says.
        flip_rows: Reverse the rows of each layer, as RenderDoc's files from OpenGL need.
        skip_lines, skip_columns: How many to leave out at the start of a text.

    >>> with open("dump.txt", "w") as file:
    ...     print("Float32Array(4) [1, 2, 3, 4]", file=file)
    >>> load_dump("dump.txt").tolist()
    [1.0, 2.0, 3.0, 4.0]
    """
    options = Options(dtype, byte_order, offset, row_pitch, width, lanes, key, decimal, format)
    options = replace(options, flip_rows=flip_rows, skip_lines=skip_lines, skip_columns=skip_columns)
    return load(path, options)


def load(path: str | os.PathLike[str], options: Options) -> Array:
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"load_dump takes a file's name, not {type(path).__name__}.")
    try:
        values, lines_read, doubts, blocks = _read(path, options)
        if options.flip_rows:
            values = _flipped(values, options.texels_shape)
    except MissingFileError:
        raise MissingFileError(f"{os.fspath(path)} does not exist.") from None
    except Unreadable as error:
        hint = error.hint and f"{error.hint.format(prefix=options.flag_prefix)}."
        raise InputError(f"{os.fspath(path)} {error.problem}.", hint, option=error.option) from None
    array = with_origin(values, Origin(os.fspath(path), lines_read, doubts, options.flag_prefix, blocks))
    if not options.is_compared:
        refuse_likely_doubt(array)
    return array


def _read(path: str | os.PathLike[str], options: Options) -> Contents:
    if is_gguf(path, options):
        contents = read_gguf(path, options)
        return contents._replace(values=_as_type(contents.values, options.dtype, "GGUF"))
    if not (data := read_bytes(path, MAX_BYTES, "a dump")):
        raise Unreadable("is empty")
    return _parse(data, options.format or format_of(Path(path), data, options), options)


def _parse(data: bytes, format: str, options: Options) -> Contents:
    if format in ("npy", "png", "dds", "raw"):
        refuse_key(options.key)
    if format != "text" and options.skips:
        raise Unreadable(f"is {format}, and skip_lines and skip_columns are for text")
    if format == "raw":
        return raw.read_raw(data, options)
    if options.are_for_raw_bytes:
        raise Unreadable(
            f"is {format}, and byte_order, offset, row_pitch and width are for raw bytes",
            'To force that, pass format="raw"',
            option="format",
        )
    options = replace(options, dtype=options.dtype and options.dtype.newbyteorder("="))
    if format == "text":
        from .text.loading import read_text  # Its patterns take a while to compile.

        return read_text(data, options)
    return Contents(_as_type(_BINARY_READERS[format](data, options), options.dtype, format))


def _as_type(array: Array, dtype: DType | None, format: str) -> Array:
    if dtype is None or array.dtype.newbyteorder("=") == dtype:
        return array
    if array.dtype != np.uint8 or not array.ndim or array.shape[-1] % dtype.itemsize:
        raise Unreadable(
            f"is {format} of {array.dtype.name}, not {dtype.name}", "Leave out dtype=", option="dtype"
        )
    return np.ascontiguousarray(array).view(dtype.newbyteorder("<"))


def _flipped(values: Array, texels_shape: tuple[int, ...] | None) -> Array:
    """A list or a table does not say where a row of texels ends, but a command's plan does."""
    if values.ndim >= 3:
        return np.flip(values, -3)
    if texels_shape is None:
        if values.ndim < 2:
            raise Unreadable(
                "is flat, so it has no rows to flip", "For raw bytes, give width= (--width)", option="width"
            )
        return values[::-1]
    *extent, lanes = texels_shape
    if not values.size or values.size not in (prod(extent) * lanes, prod(extent) * 4):
        return values  # The command reports its size.
    return np.flip(values.reshape(*extent, -1), -3).reshape(values.shape)
