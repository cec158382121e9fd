"""Reads the files and shapes that commands name, and blames a file for its own faults."""

from __future__ import annotations

import argparse
import os
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import prod

import numpy as np

from ..debug.comparison import is_far_too_short
from ..dumps.loading import load
from ..dumps.options import Options
from ..dumps.suspects import Dump, Suspect
from ..errors import InputError
from ..layouts.inputs import fit_dump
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
) -> Dump:
    """A row pitch counts the plan's rows, and raw bytes are of its type, unless the options say otherwise."""
    given = Options(**{name: getattr(options, name) for name in _READING_OPTIONS})
    given.raw_default = planned.dtype if planned else dtype or storage_type(options.storage)
    if planned:
        given.lanes, given.texels_shape = planned.lanes, planned.texels_shape
    if size := planned.texels_shape if planned else shape:
        given.needed_values = prod(size)
    if options.row_pitch is not None or (options.flip_rows and not planned):
        given = replace(given, width=planned.width if planned else options.width)
    return load(name, given)


def read_texels(name: str, options: argparse.Namespace, planned: Plan) -> Array:
    dump = read_dump(name, options, planned)
    if not fits(dump.values, planned):
        refuse_suspects(name, dump, planned.title, lambda values: fits(values, planned))
    return dump.values


def fits(values: Array, planned: Plan) -> bool:
    try:
        fit_dump(values, planned, may_refold=True, is_compared=True)
    except InputError:
        return False
    return True


def refuse_suspects(name: str, dump: Dump, wanted: str, would_fit: Callable[[Array], object]) -> None:
    """For values that do not fit. If a part of the file may be the reason, that is no fault of the GPU."""
    suspects = list(dump.suspects())

    def explains(suspect: Suspect) -> bool:
        with suppress(InputError):
            return bool(would_fit(suspect.values))
        return False

    if found := next(filter(explains, suspects), None) or next((s for s in suspects if s.is_likely), None):
        raise InputError(
            f"{name} has {dump.values.size} values, which do not fit {wanted}. It {dump.describe(found)}."
        )


def typed_shape(text: str) -> Shape | None:
    """The shape that an argument stands for, unless it names a file."""
    return (
        None
        if os.path.exists(text) or not re.fullmatch(r"[-0-9xX\N{MULTIPLICATION SIGN}*,()\[\] ]+|scalar", text)
        else parse_shape(text)
    )


def read_expected(name: str, options: argparse.Namespace) -> Dump:
    """Like `read_tensor`, but a shape gives NaNs that take no memory, until `filled` has seen the dump."""
    shape = typed_shape(name)
    return read_tensor(name, options) if shape is None else Dump(np.broadcast_to(np.float32("nan"), shape))


def filled(name: str, tensor: Array, dump: Array) -> Array:
    is_needed = typed_shape(name) is not None and not is_far_too_short(dump, tensor.size)
    return ascending(tensor.shape) if is_needed else tensor


def read_tensor(name: str, options: argparse.Namespace) -> Dump:
    """A file, or a shape that stands for 1, 2, 3, ..."""
    if (shape := typed_shape(name)) is not None:
        return Dump(ascending(shape))
    given = Options(
        options.tensor_dtype,
        offset=options.tensor_offset,
        key=options.tensor_key,
        flag_prefix="--tensor-",
        skip_lines=options.tensor_skip_lines,
        skip_columns=options.tensor_skip_columns,
        decimal=options.decimal,
        raw_default=storage_type(options.storage),
        needed_values=None if options.shape is None else prod(parse_shape(options.shape)),
    )
    tensor = load(name, given)
    return tensor if options.shape is None else Dump(shaped(tensor, name, options))


def shaped(file: Dump, name: str, options: argparse.Namespace) -> Array:
    tensor = file.values
    if options.shape is None:
        return tensor
    shape = parse_shape(options.shape)
    if tensor.size != prod(shape):
        refuse_suspects(name, file, f"--shape {shape}", lambda values: values.size == prod(shape))
        raise InputError(
            f"{name} has {tensor.size} {tensor.dtype} values, which do not make --shape {shape}.",
            f"If it is raw bytes, check its type ({file.flag_prefix}dtype).",
            option="dtype",
        )
    own, asked = ([size for size in sizes if size > 1] for sizes in (tensor.shape, shape))
    if own != asked and sorted(own) == sorted(asked):
        warnings.warn(
            f"{name} has shape {tensor.shape}. --shape reshapes it, and does not transpose.", stacklevel=1
        )
    return tensor.reshape(shape)
