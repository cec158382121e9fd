"""The choices that engines make silently, and each engine's set of them. See docs/conventions.md."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._support.validation import as_choice
from ..errors import InputError


class Convention(NamedTuple):
    filter: str = "bilinear"
    grid: str = "half_pixel"
    origin: str = "top"
    wrap: str = "clamp"
    border: str = "blend"
    bars: str = "whole"
    rounding: str = "early"
    yuv_matrix: str = "bt601"
    yuv_range: str = "video"
    chroma: str = "replicated"
    arithmetic: str = "opencv"


CHOICES = {
    "filter": ("nearest", "bilinear"),
    "grid": ("half_pixel", "align_corners", "asymmetric", "floor", "edges"),
    "origin": ("top", "bottom"),
    "wrap": ("clamp", "constant"),
    "border": ("blend", "hard", "span"),
    "bars": ("whole", "fractional"),
    "rounding": ("early", "late", "truncate"),
    "yuv_matrix": ("bt601", "bt709", "mnn"),
    "yuv_range": ("video", "full"),
    "chroma": ("replicated", "paired"),
    "arithmetic": ("opencv", "mnn"),
}

PRESETS = {
    "opencv": Convention(),
    "mnn": Convention(
        "nearest", border="span", yuv_matrix="mnn", yuv_range="full", chroma="paired", arithmetic="mnn"
    ),
    "unity": Convention(
        grid="edges", origin="bottom", wrap="constant", border="hard", bars="fractional", rounding="truncate"
    ),
    "mediapipe": Convention(bars="fractional", rounding="late"),
}


def resolve(preset: str, fit: str, options: dict[str, Any]) -> Convention:
    """The preset with the options that are not None, and with what follows from those."""
    preset = as_choice(preset, "convention", PRESETS)
    given = {
        name: as_choice(value, name, CHOICES[name]) for name, value in options.items() if value is not None
    }
    base = PRESETS[preset]
    if preset == "opencv" and given.get("filter") == "nearest":
        base = base._replace(grid="floor")  # as cv2.INTER_NEAREST
    if fit == "fit" and given.get("bars", base.bars) == "whole":
        base = base._replace(wrap="constant")
    if given.get("yuv_range") == "video":
        base = base._replace(yuv_matrix="bt601")
    if given.get("yuv_matrix") == "mnn":
        base = base._replace(yuv_range="full")
    resolved = base._replace(**given)
    if (resolved.yuv_matrix, resolved.yuv_range) == ("mnn", "video"):
        raise InputError(
            "MNN's YUV matrix has no video range.", "Use yuv_matrix='bt601'.", option="yuv_matrix"
        )
    return resolved
