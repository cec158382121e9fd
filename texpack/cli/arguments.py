"""Arguments that several commands take, and the files and shapes that they name."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..dumps.options import FORMATS
from ..dumps.saving import SUFFIXES
from ..layouts.planning import DEFAULT_LIMIT, Plan, plan
from ..layouts.shapes import Shape
from ..storage import STORAGE_NAMES

if TYPE_CHECKING:
    from ..device import Device

SHAPE_HELP = "such as 2x3x5, 2,3,5 or '[2, 3, 5]'"


def add_layout(
    parser: argparse.ArgumentParser, given_as: Literal["option", "argument"] | None = "option"
) -> None:
    add = parser.add_argument_group("layout").add_argument
    if given_as == "option":
        add("--layout", default="packed", help="a name or a pattern (default: packed)")
    if given_as:
        add("--width", type=int, help="force the texture's width")
        add("--height", type=int, help="force the texture's height")
    else:
        add("--width", type=int, help="the texels in a row of a raw dump, for --row-pitch")
    add("--storage", choices=STORAGE_NAMES, help="the texel type (default: the tensor's)")
    add("--max-texture-size", type=int, default=DEFAULT_LIMIT, metavar="N", help="the longest side allowed")


def add_reading(parser: argparse.ArgumentParser, subject: str = "the dump") -> None:
    add = parser.add_argument_group(f"reading {subject}").add_argument
    add("--format", choices=FORMATS, help="the file's format (default: told by its name and contents)")
    add("--dtype", help="the type of raw bytes or of text (default: --storage, or float32)")
    add("--byte-order", choices=("little", "big"), help="the byte order of raw data (default: little)")
    add("--offset", type=int, default=0, metavar="BYTES", help="where raw data starts")
    add("--row-pitch", type=int, metavar="BYTES", help="the bytes from one row of raw data to the next")
    add("--flip-rows", action="store_true", help="the last row comes first, as RenderDoc saves from OpenGL")
    add("--key", help="which of several arrays, labelled series or named columns")
    add("--skip-lines", type=int, metavar="N", help="leave out the first N lines of text")
    add("--skip-columns", type=int, metavar="N", help="leave out the first N columns of text")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark of text: . or ,")


def add_tensor(parser: argparse.ArgumentParser, with_shape: bool = True) -> None:
    add = parser.add_argument_group("reading the tensor").add_argument
    if with_shape:
        add("--shape", help=f"its shape, if its file is flat: {SHAPE_HELP}")
    add("--tensor-dtype", metavar="DTYPE", help="the type of raw bytes (default: --storage, or float32)")
    add("--tensor-offset", type=int, default=0, metavar="BYTES", help="where raw data starts")
    add("--tensor-key", metavar="KEY", help="which of several arrays, labelled series or named columns")
    add("--tensor-skip-lines", type=int, metavar="N", help="leave out the first N lines of text")
    add("--tensor-skip-columns", type=int, metavar="N", help="leave out the first N columns of text")


def add_selection(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--layout",
        "--group",
        action="append",
        default=[],
        help="only this layout, or group such as image; may be repeated",
    )
    add(
        "-k",
        action="append",
        default=[],
        metavar="TEXT",
        help="only cases whose name holds TEXT; may be repeated",
    )
    add("--seed", type=int, default=0, help="seed of the random cases (default: 0)")
    add("--shard", default="1/1", metavar="I/N", help="only the I-th of N parts, counting from 1")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="a device's index, or part of its name (see `texpack doctor`)")


def chosen_device(options: argparse.Namespace) -> Device | None:
    """The device that --device names. None means the default, which is opened only if needed."""
    from ..device import open_device  # Most commands need no GPU, and start sooner without this.

    return open_device(options.device) if options.device else None


def seconds(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"expected a number of seconds above 0; got {text!r}")
    return float(text)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json",
        nargs="?",
        const="-",
        type=Path,
        metavar="FILE",
        help="write JSON to FILE, or print it in place of the text",
    )


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help=f"ending in {' '.join(SUFFIXES)}; without it, print"
    )
    add_json(parser)


def add_pictures(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("pictures").add_argument
    add("--html", type=Path, metavar="FILE", help="write a page with the tensor and its texture side by side")
    add("--png", type=Path, metavar="FILE", help="write the lanes, or with a tensor to expect a mismatch map")
    add("--shade", action="store_true", help="shade mismatches by the size of their error")
    add(
        "--window",
        type=_window,
        default={},
        metavar="x=0,y=0",
        help="any of x, y, layer, columns, rows, layers; for a buffer, start and count; for blocks, block",
    )


def _window(text: str) -> dict[str, int]:
    if not re.fullmatch(r"(?:\w+=-?[0-9]{1,9},?)+", text := text.replace(" ", "")):
        raise argparse.ArgumentTypeError(f"expected something like x=40,y=8,rows=4; got {text!r}")
    return {name: int(value) for name, value in re.findall(r"(\w+)=(-?[0-9]+)", text)}


def layout_keywords(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("storage", "max_texture_size", "width", "height")}


def plan_of(shape: Shape, options: argparse.Namespace) -> Plan:
    return plan(shape, options.layout, **layout_keywords(options))
