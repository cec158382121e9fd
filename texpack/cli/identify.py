"""List every layout that fits a dump."""

from __future__ import annotations

import argparse
from contextlib import suppress

from ..debug.identification import Matches, identify
from ..errors import InputError
from ..storage import FLOAT32, Storage, storage_type
from . import arguments
from .output import Status, check_paths, emit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dump", help="the file of texels")
    parser.add_argument("tensor", help=f"the tensor's file, or only its shape: {arguments.SHAPE_HELP}")
    parser.add_argument("--ascending", action="store_true", help="the shape stands for 1, 2, 3, ...")
    arguments.add_tensor(parser)
    arguments.add_json(parser)
    arguments.add_layout(parser, given_as=None)
    arguments.add_reading(parser)


def run(options: argparse.Namespace) -> Status:
    check_paths([options.dump, options.tensor], [options.json])
    shape = None if options.ascending else arguments.typed_shape(options.tensor)
    tensor = arguments.read_tensor(options.tensor, options) if shape is None else shape
    default = FLOAT32 if isinstance(tensor, tuple) else tensor.dtype

    def as_texels_of(storage: Storage) -> Matches:
        dump = arguments.read_dump(options.dump, options, dtype=storage_type(storage, default))
        return identify(dump, tensor, storage=storage, max_texture_size=options.max_texture_size)

    matches = as_texels_of(options.storage)
    if not matches and default == FLOAT32 and not (options.storage or options.dtype):
        with suppress(InputError):  # Raw bytes do not say their type.
            matches = as_texels_of("float16") or matches
    emit(matches, matches.to_dict(), options.json)
    return Status.PASSED if matches else Status.MISMATCH
