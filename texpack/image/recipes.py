"""Recipe: one guess at how a tensor was made, and the choices that such guesses are made of."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..storage import Array
from .colours import PACKED_SOURCES
from .cpu import PIXELS_AT_ONCE, Sampler
from .frames import SourceFrame
from .geometry import Size
from .normalisation import LevelFit, fit_levels
from .options import ConverterOptions, Settings

Choices = dict[str, Any]  # some of a Converter's options

# In the order in which they are preferred, where several give the same.
PLAIN_SAMPLINGS: list[Choices] = [
    {"convention": "opencv"},
    {"convention": "opencv", "filter": "nearest"},
    {"convention": "mnn"},
    {"convention": "mnn", "filter": "bilinear"},
    {"convention": "mediapipe"},
    {"convention": "mediapipe_cpu"},
    {"convention": "unity"},
    {"convention": "opencv", "filter": "nearest", "grid": "half_pixel"},
    *(
        {"convention": convention, "filter": filter, "grid": grid}
        for grid in ("align_corners", "asymmetric")
        for convention, filter in (("mnn", "nearest"), ("mnn", "bilinear"), ("opencv", "bilinear"))
    ),
]
WIDE_SAMPLINGS: list[Choices] = [
    {"convention": "pillow"},
    *({"convention": "pillow", "filter": filter} for filter in ("bicubic", "lanczos", "area", "nearest")),
    *({"convention": "opencv", "filter": filter} for filter in ("area", "bicubic", "lanczos")),
    # PyTorch's, on tensors of floats
    {"convention": "pillow", "rounding": "late"},
    *({"convention": each, "filter": "bicubic", "rounding": "late"} for each in ("pillow", "opencv")),
]
TURNS: list[Choices] = [
    {}, {"flip": "horizontal"}, {"flip": "vertical"}, {"rotate": 90}, {"rotate": 180}, {"rotate": 270},
    {"rotate": 90, "flip": "horizontal"}, {"rotate": 270, "flip": "horizontal"},
]  # fmt: skip
_YUV = [
    {"yuv_matrix": matrix, "yuv_range": range}
    for matrix, range in product(("bt601", "bt709"), ("video", "full"))
]
_TRANSFERS: list[Choices] = [
    {"transfer": "srgb_to_linear"},
    {"transfer": "srgb_to_linear", "rounding": "early"},
    *({"transfer": each} for each in ("linear_to_srgb", "linear_light")),
    *({"transfer": each, "rounding": "late"} for each in ("linear_to_srgb", "linear_light")),
]
_OF_SAMPLING = ("convention", "filter", "grid", "first_axis")
_ODD = (
    "grid",
    "filter",
    "flip",
    "rotate",
    "fit",
    "yuv_matrix",
    "transfer",
    "alpha",
    "first_axis",
    "bars",
    "crop",
)


def fits(source: Size, size: Size) -> list[Choices]:
    if source[0] == source[1] and size[0] == size[1]:
        return [{}]
    return [{}, {"fit": "fit", "wrap": "constant"}, {"fit": "fill"}]


class Recipe(NamedTuple):
    frame: SourceFrame
    pixels: Array  # the tensor as (height, width, channels)
    sample: Array  # the flat indices of some pixels
    options: Choices

    def but(self, changes: Choices, without: tuple[str, ...] = ()) -> Recipe:
        kept = {name: value for name, value in self.options.items() if name not in without}
        return self._replace(options=kept | changes)

    def sampled(self, sampling: Choices) -> Recipe:
        """This recipe with other sampling options. With a transfer curve, its rounding is kept."""
        changed = self.but(
            sampling, _OF_SAMPLING if "transfer" in self.options else (*_OF_SAMPLING, "rounding")
        )
        is_mnns = self.options["convention"] == "mnn" != sampling["convention"]
        return (
            changed.but(_YUV[0]) if is_mnns and self._is_yuv and "yuv_matrix" not in self.options else changed
        )

    @property
    def oddness(self) -> int:
        return sum(name in self.options for name in _ODD)

    @property
    def _is_yuv(self) -> bool:
        return self.frame.chroma is not None and self.options["format"] != "GRAY"

    def with_each_border_and_yuv(self) -> Iterator[Recipe]:
        bars: list[Choices] = [{}] + ([{"wrap": "clamp"}] if self.options.get("fit") == "fit" else [])
        own: list[Choices] = [{}] if self.options["convention"] == "mnn" else []
        for wrap, yuv in product(bars, [*own, *_YUV] if self._is_yuv else [{}]):
            yield self.but(wrap | yuv, ("yuv_matrix", "yuv_range"))

    def with_each_light(self) -> Iterator[Recipe]:
        """Variants with each transfer curve, alpha mode, and older Pillow's order of passes."""
        yield from (self.but(each, ("rounding",) * ("transfer" in self.options)) for each in _TRANSFERS)
        if PACKED_SOURCES.get(self.frame.format) == 4:
            yield from (self.but({"alpha": each}) for each in ("premultiply", "unpremultiply", "weighted"))
        if self.options["convention"] == "pillow":
            yield self.but({"first_axis": "x"})

    def fit(self, is_whole: bool = False) -> LevelFit:
        height, width, _ = self.pixels.shape
        y, x = np.divmod(np.arange(height * width) if is_whole else self.sample, width)
        try:
            dark = self.levels(x, y, 0)
        except InputError:  # as where a crop leaves the frame
            return LevelFit()
        has_bars = self.options.get("fit") == "fit" and self.options["wrap"] == "constant"
        shares = (self.levels(x, y, 255) - dark)[:, 0] / 255 if has_bars else np.zeros(len(x))
        return fit_levels(dark, shares, self.pixels[y, x], self.options["convention"] == "unity", is_whole)

    def levels(self, x: Array, y: Array, padding: Any) -> Array:
        settings = Settings(ConverterOptions(**self.options, padding=padding))
        sampler = Sampler(self.frame, settings, settings.place(self.frame.size))
        parts = (slice(start, start + PIXELS_AT_ONCE) for start in range(0, len(x), PIXELS_AT_ONCE))
        return np.concatenate([sampler.levels(x[part], y[part]) for part in parts])
