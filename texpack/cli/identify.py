"""List every known layout that fits a dump, or else infer the pattern of its layout."""

from __future__ import annotations

import argparse
from contextlib import suppress
from typing import Any

from .._support.origin import origin_of
from ..debug.identification import as_blocks, identify
from ..debug.inference.inferring import has_distinct_values, infer_layout
from ..errors import InputError
from ..storage import FLOAT32, Array, Storage, storage_type
from . import arguments, reading
from .output import emit
from .status import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dump", help="the file of texels")
    parser.add_argument("tensor", help=f"the tensor's file, or only its shape: {arguments.SHAPE_HELP}")
    parser.add_argument("--ascending", action="store_true", help="the shape stands for 1, 2, 3, ...")
    parser.add_argument(
        "--atol", type=float, help="absolute tolerance (default: exact, or else rounding noise)"
    )
    parser.add_argument("--rtol", type=float, help="relative tolerance")
    arguments.add_tensor(parser)
    arguments.add_json(parser)
    arguments.add_layout(parser, given_as=None)
    arguments.add_reading(parser)


def run(options: argparse.Namespace) -> Status:
    shape = None if options.ascending else reading.typed_shape(options.tensor)
    has_values = shape is None
    tensor: Any = reading.read_expected(options.tensor, options) if has_values else shape
    default, shape = (tensor.dtype, tensor.shape) if has_values else (FLOAT32, tensor)

    def read(storage: Storage) -> Array:
        return reading.read_dump(options.dump, options, dtype=storage_type(storage, default), shape=shape)

    with suppress(InputError):  # Raw bytes do not say their type, and blocks have none.
        memory = read(options.storage or "uint8")
        if matches := as_blocks(
            memory, reading.filled(options.tensor, tensor, memory) if has_values else tensor
        ):
            emit(str(matches), {**matches.to_dict(), "inferred": None}, options.json)
            return Status.PASSED
    dump = read(options.storage)
    if has_values:
        tensor = reading.filled(options.tensor, tensor, dump)
    limits = {name: getattr(options, name) for name in ("rtol", "atol", "max_texture_size")}
    matches = identify(dump, tensor, storage=options.storage, **limits)
    if not matches and default == FLOAT32 and not (options.storage or options.dtype):
        halves = dump
        with suppress(InputError):  # Raw bytes do not say their type, and may not fit this one.
            halves = read("float16")
        if halves.dtype != dump.dtype:
            matches = identify(halves, tensor, storage="float16", **limits) or matches
    text, inferred = str(matches), None
    if not matches and has_values:
        inferred = infer_layout(dump, tensor, rtol=options.rtol, atol=options.atol, storage=options.storage)
        if inferred:
            text = f"No known layout fits shape {shape}.\n{inferred!r}"
        elif tensor.size <= dump.size and not has_distinct_values(tensor):
            text += "\nTo infer an unknown layout, dump distinct values, such as 1, 2, 3, ... (--ascending)."
    text += f"\nNote: {note}" if (note := origin_of(dump).note) else ""
    emit(text, {**matches.to_dict(), "inferred": inferred and inferred.to_dict()}, options.json)
    return Status.PASSED if matches or inferred else Status.MISMATCH
