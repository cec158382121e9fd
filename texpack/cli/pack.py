"""Pack a tensor's file with the CPU reference."""

from __future__ import annotations

import argparse

from .. import reference
from ..debug.pictures import view_texels
from ..layouts.shapes import parse_shape
from ..reference.packing import memory_of
from ..reference.samples import ascending
from . import arguments, file_kinds, reading
from .output import deliver
from .status import Status

OUTPUTS = {"output": file_kinds.ARRAY}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tensor", help="the tensor's file, or a shape, which stands for 1, 2, 3, ...")
    parser.add_argument("--shape", help=f"the tensor's shape, if its file is flat: {arguments.SHAPE_HELP}")
    arguments.add_output(parser)
    arguments.add_layout(parser)
    arguments.add_reading(parser, "the tensor")


def run(options: argparse.Namespace) -> Status:
    if (shape := reading.typed_shape(options.tensor)) is None:
        file = reading.read_dump(
            options.tensor, options, shape=options.shape and parse_shape(options.shape), wants_values=True
        )
    else:
        file = ascending(shape)
    tensor = reading.shaped(file, options.tensor, options)
    texels = reference.pack(tensor, options.layout, **arguments.layout_keywords(options))
    options.storage = texels.dtype
    plan = arguments.plan_of(tensor.shape, options)
    return deliver(memory_of(texels, plan), "texels", lambda: view_texels(texels, plan, {}), plan, options)
