"""Unpack a dump with the CPU reference."""

from __future__ import annotations

import argparse

from .. import reference
from ..layouts.shapes import parse_shape
from . import arguments, file_kinds, reading
from .output import deliver
from .status import Status

OUTPUTS = {"output": file_kinds.ARRAY}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dump", help="the file of texels")
    parser.add_argument("shape", help=arguments.SHAPE_HELP)
    arguments.add_output(parser)
    arguments.add_layout(parser)
    arguments.add_reading(parser)


def run(options: argparse.Namespace) -> Status:
    shape = parse_shape(options.shape)
    dump = reading.read_dump(options.dump, options, arguments.plan_of(shape, options))
    tensor = reference.unpack(dump, shape, options.layout, **arguments.layout_keywords(options))
    options.storage = tensor.dtype
    return deliver(tensor, "tensor", lambda: tensor, arguments.plan_of(shape, options), options)
