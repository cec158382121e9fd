"""The choices that engines make silently, and each engine's set of them.

See docs/reference/conventions.md.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from .._support.validation import as_choice, as_flag
from ..errors import InputError

SHORT_SIDE = "short_side"  # stands for the fit where that option is given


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
    antialias: bool = False
    transfer: str = "none"
    alpha: str = "straight"
    first_axis: str = "x"

    @property
    def has_wide_filter(self) -> bool:
        """Whether the filter is one that only a plain resize supports, with no rotation or matrix."""
        return self.filter in ("bicubic", "lanczos", "area")


CHOICES = {
    "filter": ("nearest", "bilinear", "bicubic", "lanczos", "area"),
    "grid": ("half_pixel", "align_corners", "asymmetric", "floor", "edges", "warp"),
    "origin": ("top", "bottom"),
    "wrap": ("clamp", "constant"),
    "border": ("blend", "hard", "span"),
    "bars": ("whole", "fractional", "torchvision"),
    "rounding": ("early", "late", "truncate"),
    "yuv_matrix": ("bt601", "bt709", "mnn"),
    "yuv_range": ("video", "full"),
    "chroma": ("replicated", "paired"),
    "arithmetic": ("opencv", "mnn"),
    "transfer": ("none", "srgb_to_linear", "linear_to_srgb", "linear_light"),
    "alpha": ("straight", "premultiply", "unpremultiply", "weighted"),
    "first_axis": ("x", "y", "auto"),
}
_OTHER_NAMES = {"cubic": "bicubic", "linear": "bilinear", "box": "area"}  # of filters, in OpenCV and Pillow

PRESETS = {
    "opencv": Convention(),
    "mnn": Convention(
        "nearest", border="span", yuv_matrix="mnn", yuv_range="full", chroma="paired", arithmetic="mnn"
    ),
    "unity": Convention(
        grid="edges", origin="bottom", wrap="constant", border="hard", bars="fractional", rounding="truncate"
    ),
    "mediapipe": Convention(bars="fractional", rounding="late"),
    "mediapipe_cpu": Convention(grid="warp", bars="fractional"),
    "pillow": Convention(antialias=True, alpha="weighted", first_axis="auto"),
}


def _checked(name: str, value: Any) -> Any:
    if name == "antialias":
        return as_flag(value, name)
    is_other_name = name == "filter" and isinstance(value, str) and value in _OTHER_NAMES
    return _OTHER_NAMES[value] if is_other_name else as_choice(value, name, CHOICES[name])


def resolve(preset: str, fit: str, options: dict[str, Any]) -> Convention:
    """Apply the options that are not None to a preset, with the settings that they imply."""
    preset = as_choice(preset, "convention", PRESETS)
    given = {name: _checked(name, value) for name, value in options.items() if value is not None}
    base = PRESETS[preset]
    if preset == "opencv" and given.get("filter") == "nearest":
        base = base._replace(grid="floor")  # as cv2.INTER_NEAREST
    if fit == SHORT_SIDE or (preset, fit) == ("pillow", "fill"):
        base = base._replace(bars="torchvision")
    if fit in ("fit", SHORT_SIDE) and given.get("bars", base.bars) != "fractional":
        base = base._replace(wrap="constant")
    if given.get("transfer") == "srgb_to_linear":  # Whole levels of linear light would lose the shadows.
        base = base._replace(rounding="late" if base.rounding == "early" else base.rounding)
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
