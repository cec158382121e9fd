"""Reads the files and shapes that commands name. Errors name the file at fault."""

from __future__ import annotations

import argparse
import os
import re
import warnings
from dataclasses import replace
from math import prod

import numpy as np

from .._support.origin import origin_of, refuse_misreading
from ..dumps.loading import load
from ..dumps.options import Options
from ..errors import InputError
from ..judging.comparison import is_far_too_short
from ..layouts.planning import Plan
from ..layouts.shapes import Shape, parse_shape
from ..reference.samples import ascending
from ..storage import Array, DType, storage_type

_READING_OPTIONS = (
    *("dtype", "byte_order", "offset", "row_pitch", "flip_rows"),
    *("key", "skip_lines", "skip_columns", "decimal", "format"),
)


def read_dump(
    name: str,
    options: argparse.Namespace,
    planned: Plan | None = None,
    dtype: DType | None = None,
    shape: Shape | None = None,
    is_compared: bool = False,
    wants_values: bool = False,
) -> Array:
    """Load a dump.

    The plan supplies the row count and the type of raw bytes, unless options override them.
    """
    given = Options(**{name: getattr(options, name) for name in _READING_OPTIONS}, is_compared=is_compared)
    given.wants_values = wants_values
    given.raw_default = planned.dtype if planned else dtype or storage_type(options.storage)
    if planned and (options.row_pitch is not None or options.flip_rows):
        planned = planned.in_texture()  # Only a texture has rows.
    if planned:
        given.lanes, given.texels_shape = planned.lanes, planned.texels_shape
    if size := planned.texels_shape if planned else shape:
        given.needed_values = prod(size)
    if options.row_pitch is not None or (options.flip_rows and not planned):
        given = replace(given, width=planned.width if planned else options.width)
    return load(name, given)


def typed_shape(text: str) -> Shape | None:
    """Parse an argument such as 3x5 as a shape. None if it names a file, or is not a shape."""
    return (
        None
        if os.path.exists(text) or not re.fullmatch(r"[-0-9xX\N{MULTIPLICATION SIGN}*,()\[\] ]+|scalar", text)
        else parse_shape(text)
    )


def read_expected(name: str, options: argparse.Namespace) -> Array:
    """Like `read_tensor`, but a shape gives NaNs that take no memory, until `filled` has seen the dump."""
    shape = typed_shape(name)
    return read_tensor(name, options) if shape is None else np.broadcast_to(np.float32("nan"), shape)


def filled(name: str, tensor: Array, dump: Array) -> Array:
    is_needed = typed_shape(name) is not None and not is_far_too_short(dump, tensor.size)
    return ascending(tensor.shape) if is_needed else tensor


def read_tensor(name: str, options: argparse.Namespace) -> Array:
    """Load a tensor's file. A shape instead of a file gives the values 1, 2, 3, ..."""
    if (shape := typed_shape(name)) is not None:
        return ascending(shape)
    given = Options(
        options.tensor_dtype,
        offset=options.tensor_offset,
        key=options.tensor_key,
        flag_prefix="--tensor-",
        skip_lines=options.tensor_skip_lines,
        skip_columns=options.tensor_skip_columns,
        decimal=options.decimal,
        wants_values=True,
        raw_default=storage_type(options.storage),
        needed_values=None if options.shape is None else prod(parse_shape(options.shape)),
    )
    return shaped(load(name, given), name, options)


def shaped(tensor: Array, name: str, options: argparse.Namespace) -> Array:
    if options.shape is None:
        return tensor
    shape = parse_shape(options.shape)
    if tensor.size != prod(shape):
        refuse_misreading(tensor, f"--shape {shape}", lambda values: values.size == prod(shape))
        raise InputError(
            f"{name} has {tensor.size} {tensor.dtype} values, which do not make --shape {shape}.",
            f"If it is raw bytes, check its type ({origin_of(tensor).flag_prefix}dtype).",
            option="dtype",
        )
    own, asked = ([size for size in sizes if size > 1] for sizes in (tensor.shape, shape))
    if own != asked and sorted(own) == sorted(asked):
        warnings.warn(
            f"{name} has shape {tensor.shape}. --shape reshapes it, and does not transpose.", stacklevel=1
        )
    return tensor.reshape(shape)
