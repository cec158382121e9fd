"""The text and the uniforms of glsl/image/convert.frag."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from ..shaders import files
from ..shaders.files import Dialect
from ..storage import FLOAT16
from . import colours
from .colours import GREEN_BITS, HUE_RANGES, PACKED_SOURCES
from .cpu import TRUNCATION_SLACK, hard_edge_slack, integer_range
from .frames import Frame
from .geometry import TIE, Placement, whole
from .options import Settings


def text(frame: Frame, settings: Settings, dialect: Dialect = "330") -> str:
    """It holds only what would cost time to decide for each pixel. No size or matrix is in it."""
    convention, texel_type = settings.convention, frame.pixels.dtype if frame.is_on_gpu else "f1"
    is_yuv = frame.chroma is not None and not settings.is_gray(frame.format)
    colour = (
        "HSV" if settings.format in HUE_RANGES else "TWO_BYTES" if settings.format in GREEN_BITS else "LINEAR"
    )
    only_reorders = settings.only_reorders(frame.format)
    is_bilinear = settings.is_bilinear(frame.format)
    is_whole = not is_bilinear and texel_type in ("f1", "u1")
    return _compose(
        dialect,
        sampler="usampler2D" if texel_type == "u1" else "sampler2D",
        texels={"f1": "NORMALISED", "u1": "INTEGER"}.get(texel_type, "FLOAT"),
        chroma=convention.chroma.upper() if is_yuv else "NONE",
        is_bilinear=int(is_bilinear),
        border=convention.border.upper() if convention.wrap == "constant" else "NONE",
        rounds=int(not is_whole and (convention.rounding == "early" or not only_reorders)),
        colour="NONE" if only_reorders else colour,
        storage="HALF" if settings.dtype == FLOAT16 else "FLOAT" if settings.dtype.kind == "f" else "INTEGER",
        vector="uvec4" if settings.dtype == FLOAT16 else f"{settings.dtype.kind.strip('f')}vec4",
        tie=TIE,
        truncation_slack=TRUNCATION_SLACK,
    )


@lru_cache(maxsize=256)
def _compose(dialect: Dialect, **values: object) -> str:
    return files.compose("image/convert.frag", dialect, **values)


def uniforms(frame: Frame, settings: Settings, placement: Placement) -> dict[str, Any]:
    convention, format = settings.convention, settings.format
    yuv, linear = colours.from_yuv(convention), colours.from_rgb(format, convention)
    values: dict[str, Any] = {
        "transform": placement.matrix.T,
        "bounds": placement.bounds,
        "window": placement.window or whole(placement.size),
        "is_letterbox": placement.window is not None,
        "edge_slack": hard_edge_slack(placement),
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
