"""List every known layout that fits a dump, or else infer the pattern of its layout."""

from __future__ import annotations

import argparse
from contextlib import suppress
from functools import partial
from typing import Any

from ..debug.identification import Matches, identify
from ..debug.inference.inferring import has_distinct_values, infer_layout
from ..dumps.suspects import Dump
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
    expected = reading.read_expected(options.tensor, options) if shape is None else None
    tensor: Any = expected.values if expected else shape
    default, shape = (tensor.dtype, tensor.shape) if expected else (FLOAT32, tensor)

    def read(storage: Storage) -> Dump:
        return reading.read_dump(options.dump, options, dtype=storage_type(storage, default), shape=shape)

    dump = read(options.storage)
    if expected:
        tensor = reading.filled(options.tensor, tensor, dump.values)

    def matches_of(texels: Array, tensor: Any = tensor, storage: Storage = options.storage) -> Matches:
        limits = {name: getattr(options, name) for name in ("rtol", "atol", "max_texture_size")}
        return identify(texels, tensor, storage=storage, **limits)

    matches = matches_of(dump.values)
    if not matches and default == FLOAT32 and not (options.storage or options.dtype):
        with suppress(InputError):  # Raw bytes do not say their type.
            if (halves := read("float16").values).dtype != dump.values.dtype:
                matches = matches_of(halves, storage="float16") or matches
    if not matches:
        reading.refuse_suspects(options.dump, dump, f"any layout of shape {shape}", matches_of)
    for suspect in dump.suspects() if matches else ():
        # Among so many layouts, one takes an index column for an unused lane.
        if suspect.is_likely and matches_of(suspect.values):
            raise InputError(
                f"{options.dump} {dump.describe(suspect)}.",
                "If not, pass --skip-columns 0.",
                option="skip_columns",
            )
    if not matches and expected:
        reading.refuse_suspects(options.tensor, expected, options.dump, partial(matches_of, dump.values))
    text, inferred = str(matches), None
    if not matches and expected:
        inferred = infer_layout(
            dump.values, tensor, rtol=options.rtol, atol=options.atol, storage=options.storage
        )
        if inferred:
            text = f"No known layout fits shape {shape}.\n{inferred!r}"
        elif tensor.size <= dump.values.size and not has_distinct_values(tensor):
            text += "\nTo infer an unknown layout, dump distinct values, such as 1, 2, 3, ... (--ascending)."
    emit(text, {**matches.to_dict(), "inferred": inferred and inferred.to_dict()}, options.json)
    return Status.PASSED if matches or inferred else Status.MISMATCH
