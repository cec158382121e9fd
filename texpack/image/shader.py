"""The text and the uniforms of glsl/image/convert.frag."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..shaders import files
from ..shaders.files import Dialect
from ..shaders.programs import TYPE_PREFIXES
from ..storage import FLOAT16, Array
from . import colours
from .colours import GREEN_BITS, HUE_RANGES, PACKED_SOURCES
from .cpu import TRUNCATION_SLACK, hard_edge_slack, integer_range
from .frames import Frame
from .geometry import TIE, Placement, Size, uses_tables, whole
from .options import Settings

# From here on, a program of its own for each set of options soon pays for its compile.
_CONSTANTS_FROM_PIXELS = 1 << 14


class Program(NamedTuple):
    texts: tuple[str, str]  # the vertex shader and the fragment shader
    uniforms: dict[str, Any]


def program(frame: Frame, settings: Settings, size: Size | None, dialect: Dialect = "330") -> Program:
    """For every frame of this format and texel type. `size` is the tensor's, or None for a single frame."""
    text, values = _text(frame, settings, dialect), _options(frame, settings)
    if size and size[0] * size[1] >= _CONSTANTS_FROM_PIXELS:
        text, values = files.with_constants(text, values), {}
    return Program((files.compose("image/convert.vert", dialect), text), values)


def geometry(placement: Placement) -> dict[str, Any]:
    return {
        "frame_transform": (placement.table or placement).matrix.T,
        "frame_bounds": placement.bounds,
        "frame_window": placement.window or whole(placement.size),
        "frame_edges": (
            placement.window is not None,
            hard_edge_slack(placement),
            placement.table is not None,
        ),
    }


def table_plane(placement: Placement) -> Array:
    """The columns in row 0 and the rows in row 1, each as its low and its high byte."""
    table = placement.table
    plane = np.zeros((2, max(placement.size) if table else 1), "<u2")
    if table:
        plane[0, : len(table.columns)], plane[1, : len(table.rows)] = table.columns, table.rows
    return plane.view(np.uint8).reshape(2, -1, 2)


def _text(frame: Frame, settings: Settings, dialect: Dialect) -> str:
    convention, texel_type = settings.convention, frame.texel_type
    is_yuv = frame.chroma is not None and not settings.is_gray(frame.format)
    colour = (
        "HSV" if settings.format in HUE_RANGES else "TWO_BYTES" if settings.format in GREEN_BITS else "LINEAR"
    )
    only_reorders = settings.only_reorders(frame.format)
    is_bilinear = settings.is_bilinear(frame.format)
    is_whole = not is_bilinear and texel_type in ("f1", "u1")
    return files.compose(
        "image/convert.frag",
        dialect,
        sampler="usampler2D" if texel_type == "u1" else "sampler2D",
        texels={"f1": "NORMALISED", "u1": "INTEGER"}.get(texel_type, "FLOAT"),
        chroma=convention.chroma.upper() if is_yuv else "NONE",
        has_table=int(uses_tables(convention)),
        is_bilinear=int(is_bilinear),
        border=convention.border.upper() if convention.wrap == "constant" else "NONE",
        rounds=int(not is_whole and (convention.rounding == "early" or not only_reorders)),
        colour="NONE" if only_reorders else colour,
        storage="HALF" if settings.dtype == FLOAT16 else "FLOAT" if settings.dtype.kind == "f" else "INTEGER",
        vector="uvec4" if settings.dtype == FLOAT16 else f"{TYPE_PREFIXES[settings.dtype.kind]}vec4",
        tie=TIE,
        truncation_slack=TRUNCATION_SLACK,
    )


def _options(frame: Frame, settings: Settings) -> dict[str, Any]:
    convention, format = settings.convention, settings.format
    yuv, linear = colours.from_yuv(convention), colours.from_rgb(format, convention)
    values: dict[str, Any] = {
        "padding": settings.padding_for(frame.format),
        "is_gray": settings.is_gray(frame.format),
        "has_alpha": PACKED_SOURCES.get(frame.format) == 4,
        "source_is_reversed": frame.format in ("BGR", "BGRA", "NV21"),
        "target_is_reversed": format in ("BGR", "BGRA"),
        "from_yuv": yuv.rows,
        "yuv_shift": yuv.shift,
        "black_level": colours.black_level(convention),
        "hues": HUE_RANGES.get(format, 0),
        "divides_exactly": convention.arithmetic == "mnn",
        "green_bits": GREEN_BITS.get(format, 0),
        "mean": settings.mean,
        "scale": settings.scale,
        "truncates": convention.rounding == "truncate",
    }
    if linear:
        values |= {"from_rgb": (linear.rows * 3)[:3], "rgb_shift": linear.shift}
    if settings.dtype.kind != "f":
        values["integer_range"] = np.array(integer_range(settings), np.float32)
    return values
