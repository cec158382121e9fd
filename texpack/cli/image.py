"""Turn an image or a raw frame into a tensor, or find the settings that made somebody's tensor."""

from __future__ import annotations

import argparse
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..dumps.loading import load
from ..dumps.options import Options
from ..dumps.saving import SUFFIXES, serialise
from ..errors import InputError
from ..image import Match, compare, convert, identify
from ..image.colours import DESTINATIONS, PACKED_SOURCES, YUV_SOURCES
from ..image.conventions import CHOICES, PRESETS
from ..image.geometry import FITS, FLIPS
from ..image.options import ConverterOptions, form_for
from ..layouts import registry
from ..layouts.planning import DEFAULT_LIMIT, plan
from ..reference.packing import memory_of, pack
from ..storage import STORAGE_NAMES
from . import arguments, file_kinds, reading
from .output import emit, summary
from .status import Status

OUTPUTS = {"output": file_kinds.ARRAY}
_OF_THE_SOURCE = ("source_format", "source_size", "stride")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("frame", help="an image file, a .npy, or a raw frame")
    add("-o", "--output", type=Path, metavar="FILE", help=f"ending in {' '.join(SUFFIXES)}")
    add("--identify", metavar="TENSOR", help="find the settings that made this file from the frame")
    add(
        "--against",
        metavar="TENSOR",
        help="the device's tensor: say how its recipe differs from --identify's",
    )
    add(
        "--png",
        type=Path,
        metavar="FILE",
        help="draw how --identify's tensor differs from the nearest recipe",
    )
    add("--shape", help="the shape of --identify's tensor, if its file is flat")
    add(
        "--engine",
        choices=("gl", "cpu"),
        default="gl",
        help="the shader, or the numpy reference (default: gl)",
    )
    arguments.add_device(parser)
    arguments.add_json(parser)

    add = parser.add_argument_group("a raw frame").add_argument
    add("--source-format", metavar="FORMAT", help=", ".join((*PACKED_SOURCES, *YUV_SOURCES)))
    add("--source-size", type=_integers, metavar="WxH")
    add("--stride", type=int, metavar="BYTES", help="the bytes from one row to the next")

    add = parser.add_argument_group("the tensor").add_argument
    add("--format", help=f"{', '.join(DESTINATIONS)} (default: RGB)")
    add("--size", type=_integers, metavar="WxH", help="the output's size (default: the source's)")
    add("--channels", type=int, help="4 adds channels of zero")
    add("--dtype", choices=STORAGE_NAMES, help="the output's type (default: float32)")
    add("--mean", type=_numbers, help="one number or one a channel, as in 123.7,116.3,103.5")
    add("--scale", type=_numbers, help="one number or one a channel; fractions work, as in 1/255")
    add("--order", help="HWC or CHW (default: HWC, or the layout's)")
    add("--batch", action="store_const", const=True, help="add a leading axis of 1")
    add("--layout", help="write the texels of this layout")
    add("--max-texture-size", type=int, metavar="N", help="the longest side that the layout may have")

    add = parser.add_argument_group("geometry").add_argument
    add("--matrix", type=_numbers, help="6, 9 or 16 numbers, row by row")
    add("--fit", choices=FITS)
    add("--short-side", type=int, metavar="N", help="resize the shorter side to this, then crop the centre")
    add("--rotate", type=float, metavar="DEGREES", help="turn the frame clockwise")
    add("--flip", choices=FLIPS)
    add("--crop", type=_integers, metavar="X,Y,W,H")
    add("--region", type=_numbers, metavar="CX,CY,W,H,ANGLE")
    add("--padding", type=_numbers, metavar="LEVEL", help="the level or colour around the picture")

    add = parser.add_argument_group("conventions (see docs/reference/conventions.md)").add_argument
    add("--convention", choices=PRESETS, help="the library to imitate (default: opencv)")
    add("--antialias", action=argparse.BooleanOptionalAction, help="Pillow's filters, and not OpenCV's")
    for name, choices in CHOICES.items():
        add(f"--{name.replace('_', '-')}", choices=choices)


def _integers(text: str) -> list[int]:
    try:
        return [int(word) for word in re.split(r"[xX,\s]+", text.strip("()[] "))]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected whole numbers such as 640x480; got {text!r}") from None


def _numbers(text: str) -> list[float]:
    fractions = (word.partition("/") for word in re.findall(r"[^\s,;()\[\]]+", text))
    try:
        return [float(top) / float(bottom if slash else 1) for top, slash, bottom in fractions]
    except (ValueError, ZeroDivisionError):
        raise argparse.ArgumentTypeError(f"expected numbers such as 0.5,1/255; got {text!r}") from None


def run(options: argparse.Namespace) -> Status:
    if not options.identify and (options.against or options.png):
        raise InputError("--against and --png go with --identify.", option="identify")
    given: dict[str, Any] = {
        f.name: value for f in fields(ConverterOptions) if (value := getattr(options, f.name)) is not None
    }
    return _identify(options, given) if options.identify else _convert(options, given)


def _convert(options: argparse.Namespace, given: dict[str, Any]) -> Status:
    if layout := given.pop("layout", None):
        given = dict(zip(("order", "batch"), form_for(registry.layout(layout)), strict=True)) | given
    device = arguments.chosen_device(options)
    tensor = result = convert(options.frame, **given, engine=options.engine, device=device)
    text = summary(tensor)
    data = {"shape": tensor.shape, "dtype": tensor.dtype.name}
    if layout:
        limit = given.get("max_texture_size", DEFAULT_LIMIT)
        planned = plan(tensor.shape, layout, storage=tensor.dtype, max_texture_size=limit)
        result, text, data = (
            memory_of(pack(tensor, layout, max_texture_size=limit), planned),
            f"{text}, in {planned.describe()}",
            data | planned.to_dict(),
        )
    if options.output:
        options.files.write({options.output: serialise(result, options.output)})
        emit(f"Wrote {options.output}: {text}", {**data, "output": str(options.output)}, options.json)
    else:
        emit(f"{text}\n{np.array2string(result, threshold=200)}", data, options.json)
    return Status.PASSED


def _identify(options: argparse.Namespace, given: dict[str, Any]) -> Status:
    dtype = given.pop("dtype", None)
    if unwanted := [*(given.keys() - _OF_THE_SOURCE), *(["output"] if options.output else [])]:
        raise InputError(
            "--identify finds the settings itself.", f"Leave out --{min(unwanted).replace('_', '-')}."
        )
    paths = filter(None, (options.identify, options.against))
    tensor, *others = (reading.shaped(load(path, Options(dtype)), path, options) for path in paths)
    if others:
        difference = compare(options.frame, tensor, others[0], **given)
        match = difference.device if difference.training else difference.training
        sides = {"training": _as_dict(difference.training), "device": _as_dict(difference.device)}
        data = {"ok": difference.ok, "aspects": difference.aspects, **sides}
    else:
        match = identify(options.frame, tensor, **given)
        data = _as_dict(match)
    if options.png and match.draw:
        match.save_png(options.png)
    emit(difference if others else match, data, options.json)
    if options.png and not match.draw:
        raise InputError(f"There is nothing to draw. {match.remark}", option="png")
    return Status.PASSED if data["ok"] else Status.MISMATCH


def _as_dict(match: Match) -> dict[str, Any]:
    found = {"ok": match.ok, "options": match.options, "alternatives": match.alternatives}
    return found | {"error": match.error if match else None, "nearest": match.nearest}
