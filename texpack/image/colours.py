"""Pixel formats, and the fixed-point figures of the conversions between them."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._support.validation import as_choice
from .conventions import Convention

PACKED_SOURCES = {"RGBA": 4, "BGRA": 4, "RGB": 3, "BGR": 3, "GRAY": 1}  # with their bytes a pixel
YUV_SOURCES = ("NV21", "NV12", "I420")
THREE_PLANES = "YUV_420_888"  # Android's name, which says nothing of where the planes lie
DESTINATIONS = {
    **PACKED_SOURCES, "YCrCb": 3, "YUV": 3, "XYZ": 3, "HSV": 3, "HSV_FULL": 3, "BGR555": 2, "BGR565": 2,
}  # fmt: skip
HUE_RANGES = {"HSV": 180, "HSV_FULL": 256}
GREEN_BITS = {"BGR555": 5, "BGR565": 6}


def source_format(name: Any) -> str:
    """Validate a source format's name. MNN's names, such as YUV_NV21, are accepted too."""
    if isinstance(name, str) and name.upper() != THREE_PLANES:
        name = name.upper().removeprefix("YUV_")
    return as_choice(name, "source_format", (*PACKED_SOURCES, *YUV_SOURCES, THREE_PLANES))


class FixedPoint(NamedTuple):
    """Each row gives a channel: (a * x + b * y + c * z + d) >> shift, clamped to a byte."""

    rows: tuple[tuple[int, int, int, int], ...]
    shift: int


def _rounded(shift: int, *rows: tuple[int, int, int], is_chroma: bool = False) -> FixedPoint:
    offsets = (0, 128, 128) if is_chroma else (0, 0, 0)
    half = 1 << shift - 1
    return FixedPoint(
        tuple((*row, half + (offset << shift)) for row, offset in zip(rows, offsets, strict=False)), shift
    )


_LUMA = (4899, 9617, 1868)
_FROM_RGB = {
    "YCrCb": _rounded(14, _LUMA, (8192, -6860, -1332), (-2765, -5427, 8192), is_chroma=True),
    "YUV": _rounded(14, _LUMA, (-2412, -4734, 7146), (10076, -8438, -1638), is_chroma=True),
    "XYZ": _rounded(12, (1689, 1465, 739), (871, 2929, 296), (79, 488, 3892)),
}
_GRAY = {"opencv": _rounded(15, (9798, 19235, 3735)), "mnn": FixedPoint(((19, 38, 7, 0),), 6)}
_RED_AND_BLUE_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}
# The engines' own figures. OpenCV's come from coefficients cut to three decimals.
_FROM_YUV = {
    ("mnn", "full"): FixedPoint(((64, 0, 73, 0), (64, -25, -37, 0), (64, 130, 0, 0)), 6),
    ("bt601", "video"): _rounded(
        20, (1220542, 0, 1673527), (1220542, -409993, -852492), (1220542, 2116026, 0)
    ),
}


def from_rgb(format: str, convention: Convention) -> FixedPoint | None:
    """The conversion from RGB. None if the format is not linear in R, G and B, or only reorders them."""
    return _GRAY[convention.arithmetic] if format == "GRAY" else _FROM_RGB.get(format)


def black_level(convention: Convention) -> int:
    return 16 if convention.yuv_range == "video" else 0


def from_yuv(convention: Convention) -> FixedPoint:
    """The conversion from YUV. Its inputs are luma minus the black level, U - 128 and V - 128."""
    if known := _FROM_YUV.get((convention.yuv_matrix, convention.yuv_range)):
        return known
    red, blue = _RED_AND_BLUE_WEIGHTS[convention.yuv_matrix]
    green = 1 - red - blue
    luma, chroma = (255 / 219, 255 / 224) if convention.yuv_range == "video" else (1, 1)
    v, u = 2 * (1 - red) * chroma, 2 * (1 - blue) * chroma
    rows = ((luma, 0, v), (luma, -u * blue / green, -v * red / green), (luma, u, 0))
    return _rounded(20, *((round(a * 2**20), round(b * 2**20), round(c * 2**20)) for a, b, c in rows))
