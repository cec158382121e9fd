"""List every layout that fits a dump."""

from __future__ import annotations

import argparse

from ..debug.identification import identify
from ..storage import FLOAT32, storage_type
from . import arguments
from .output import (
    Status,
    check_paths,
    emit,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dump", help="the file of texels")
    parser.add_argument("tensor", help=f"the tensor's file, or only its shape: {arguments.SHAPE_HELP}")
    parser.add_argument("--ascending", action="store_true", help="the shape stands for 1, 2, 3, ...")
    arguments.add_tensor(parser)
    arguments.add_json(parser)
    arguments.add_layout(parser, with_layout=False)
    arguments.add_reading(parser)


def run(options: argparse.Namespace) -> Status:
    check_paths([options.dump, options.tensor], [options.json])
    shape = None if options.ascending else arguments.typed_shape(options.tensor)
    tensor = arguments.read_tensor(options.tensor, options) if shape is None else shape
    default = FLOAT32 if isinstance(tensor, tuple) else tensor.dtype
    dump = arguments.read_dump(options.dump, options, dtype=storage_type(options.storage, default))
    matches = identify(dump, tensor, storage=options.storage, max_texture_size=options.max_texture_size)
    emit(matches, matches.to_dict(), options.json)
    return Status.PASSED if matches else Status.MISMATCH
