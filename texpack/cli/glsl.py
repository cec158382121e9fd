"""Print stand-alone GLSL for one shape in one layout: accessors, and pack and unpack shaders."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..layouts.shapes import parse_shape
from ..shaders.export import PARTS, export
from ..shaders.files import Dialect
from . import arguments, file_kinds
from .status import Status

OUTPUTS = {"output": file_kinds.FOLDER}
_DIALECTS: dict[str, Dialect] = {"330": "330", "300es": "300 es"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("layout", help="a name or a pattern")
    add("shape", help=arguments.SHAPE_HELP)
    add(
        "--dialect",
        type=lambda text: text.replace(" ", "").lower(),
        choices=_DIALECTS,
        default="330",
        help="GLSL 3.30 or ES 3.00 (default: 330)",
    )
    add("--part", choices=PARTS, help="print only this, ready to compile (default: all)")
    add("--name", default="tensor", help="the start of each function's name (default: tensor)")
    add("-o", "--output", type=Path, metavar="FOLDER", help="write each part to a file in this folder")
    arguments.add_layout(parser, given_as="argument")


def run(options: argparse.Namespace) -> Status:
    plan = arguments.plan_of(parse_shape(options.shape), options)
    parts = [options.part] if options.part else list(PARTS)
    texts = {PARTS[part]: export(plan, part, _DIALECTS[options.dialect], options.name) for part in parts}
    if options.output:
        sources = {options.output / file: text for file, text in texts.items()}
        for path, text in sources.items():
            options.files.claim(path, file_kinds.SOURCE, text)
        options.files.write(sources)
        print(f"Wrote {', '.join(texts)} to {options.output}")
    else:
        print(
            "\n".join(
                (f"// ---- {file} ----\n" if len(texts) > 1 else "") + text for file, text in texts.items()
            ),
            end="",
        )
    return Status.PASSED
