"""Pack a tensor's file with the CPU reference."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .. import reference
from ..debug.checking import view_texels
from ..dumps.saving import SUFFIXES, serialise
from ..files import write_atomically
from ..layouts.planning import Plan
from ..reference.packing import memory_of
from ..reference.samples import ascending
from ..storage import Array
from . import arguments
from .output import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tensor", help="the tensor's file, or a shape, which stands for 1, 2, 3, ...")
    parser.add_argument("--shape", help=f"the tensor's shape, if its file is flat: {arguments.SHAPE_HELP}")
    add_output(parser)
    arguments.add_layout(parser)
    arguments.add_reading(parser, "the tensor")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help=f"ending in {' '.join(SUFFIXES)}; without it, print"
    )
    arguments.add_json(parser)


def run(options: argparse.Namespace) -> Status:
    arguments.check_paths([options.tensor], [options.output, options.json])
    shape = arguments.typed_shape(options.tensor)
    tensor = arguments.read_dump(options.tensor, options) if shape is None else ascending(shape)
    tensor = arguments.shaped(tensor, options.tensor, options)
    texels = reference.pack(tensor, options.layout, **arguments.layout_keywords(options))
    options.storage = texels.dtype
    plan = arguments.plan_of(tensor.shape, options)
    return deliver(memory_of(texels, plan), "texels", lambda: view_texels(texels, plan, {}), plan, options)


def deliver(
    array: Array, name: str, picture: Callable[[], object], plan: Plan, options: argparse.Namespace
) -> Status:
    """Write the array. With no file to write, show the picture, or put the array in the JSON."""
    data = plan.to_dict()
    if options.output:
        write_atomically(options.output, serialise(array, options.output))
        data["output"] = str(options.output)
    elif options.json:
        data[name] = np.where(np.isfinite(array), array.astype(object), array.astype(str)).tolist()
    written = f"Wrote the {name} of {plan.title} to {options.output}: {array.dtype} {array.shape}"
    arguments.emit(written if options.output else picture(), data, options.json)
    return Status.PASSED
