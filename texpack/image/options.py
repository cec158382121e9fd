"""ConverterOptions, as a user gives them, and Settings, as the engines read them."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._support.validation import as_choice, as_flag, as_positive
from ..errors import InputError
from ..layouts import registry
from ..layouts.layout import Layout
from ..layouts.planning import DEFAULT_LIMIT
from ..layouts.registry import LayoutLike
from ..storage import Array, DType, Storage, storage_type
from . import colours, conventions
from .colours import DESTINATIONS, GREEN_BITS
from .conventions import Convention
from .frames import FrameFormat
from .geometry import Framing, Placement, Size, as_matrix, as_numbers, as_size, place_by_matrix

_CHANNEL_AXES = ("c", "ch", "chan", "channel", "channels")
_NO_FRAMING = Framing.of("stretch", 0, None, None, None)


@dataclass(frozen=True, eq=False)
class ConverterOptions:
    """A converter's arguments. Sizes are (width, height). None leaves a choice to the convention."""

    source_format: str | None = None
    source_size: Size | None = None
    _: KW_ONLY
    stride: int = 0
    format: str = "RGB"
    size: Size | None = None
    channels: int | None = None
    matrix: Any = None
    fit: str = "stretch"
    rotate: float = 0
    flip: str | None = None
    crop: tuple[int, int, int, int] | None = None
    region: tuple[float, ...] | None = None
    wrap: str | None = None
    padding: Any = 0
    mean: Any = 0
    scale: Any = 1
    dtype: Storage = "float32"
    order: str | None = None
    batch: bool | None = None
    layout: LayoutLike | None = None
    max_texture_size: int = DEFAULT_LIMIT
    convention: str = "opencv"
    filter: str | None = None
    grid: str | None = None
    origin: str | None = None
    border: str | None = None
    bars: str | None = None
    rounding: str | None = None
    yuv_matrix: str | None = None
    yuv_range: str | None = None
    chroma: str | None = None
    arithmetic: str | None = None
    short_side: int | None = None
    antialias: bool | None = None
    transfer: str | None = None
    alpha: str | None = None
    first_axis: str | None = None


def form_for(layout: Layout | None) -> tuple[str, bool]:
    """The order of an image's axes in this layout's engine, and whether it has a batch axis."""
    if layout is None:
        return "HWC", False
    if layout.name.startswith("ncnn_pack"):  # It packs the outermost axis, which must be the channels.
        return "CHW", False
    has_channels_first = any(axis.lower() in _CHANNEL_AXES for axis in layout.axes[:-1][:2])
    return "CHW" if has_channels_first else "HWC", 4 in layout.ranks


class Settings:
    """Validated options. All checks that need no frame happen here."""

    def __init__(self, options: ConverterOptions) -> None:
        self._placed: tuple[Size, Placement] | None = None
        self.source = FrameFormat.of(options.source_format, options.source_size, options.stride)
        self.format = as_choice(options.format, "format", DESTINATIONS)
        self.size = None if options.size is None else as_size(options.size, "size")
        self.framing = Framing.of(
            options.fit, options.rotate, options.flip, options.crop, options.region, options.short_side
        )
        self.matrix = None if options.matrix is None else as_matrix(options.matrix)
        if self.matrix is not None and self.framing != _NO_FRAMING:
            raise InputError(
                "A matrix is the whole geometry.", "Leave out fit, rotate, flip, crop, region and short_side."
            )
        chosen = {name: getattr(options, name) for name in Convention._fields}
        self.convention = conventions.resolve(options.convention, self.framing.fit, chosen)
        # Pillow turns and warps without antialiasing, and drops alpha before it resizes to RGB.
        self._needs_resize = self.convention.has_wide_filter or bool(options.antialias)
        if options.alpha is None and (
            self.format not in ("RGBA", "BGRA") or self.convention.filter == "nearest"
        ):
            self.convention = self.convention._replace(alpha="straight")
        self.dtype: DType = storage_type(options.dtype, keyword="dtype")
        self.channels = self._channels(options.channels)
        self.mean, self.scale = (
            self._by_channel(options.mean, "mean", 0),
            self._by_channel(options.scale, "scale", 1),
        )
        is_normalised = self.mean.any() or (self.scale != self._by_channel(1, "scale", 1)).any()
        if self.format in GREEN_BITS and (self.dtype != np.uint8 or is_normalised):
            raise InputError(
                f"{self.format} is two bytes a pixel.",
                "Pass dtype='uint8', and no mean or scale.",
                option="dtype",
            )
        if self.convention.arithmetic == "mnn" and self.dtype == np.uint8:
            self.mean, self.scale = self._by_channel(0, "mean", 0), self._by_channel(1, "scale", 1)
        self.padding = self._padding(options.padding)
        # Unity pads with opaque black. Elsewhere one value fills every channel that the source has.
        self.pads_alpha = np.size(options.padding) > 1 or self.convention.border == "hard"
        self.layout: Layout | None = None if options.layout is None else registry.layout(options.layout)
        self.max_texture_size = as_positive(options.max_texture_size, "max_texture_size")
        order, has_batch = form_for(self.layout)
        self.is_planar = as_choice(options.order or order, "order", ("HWC", "CHW")) == "CHW"
        self.has_batch = has_batch if options.batch is None else as_flag(options.batch, "batch")

    def place(self, source: Size, matrix: Any = None) -> Placement:
        """The geometry for a frame of this size. A `matrix` overrides all other geometry options."""
        if matrix is not None:
            return self._checked(place_by_matrix(as_matrix(matrix), source, self.size, self.convention))
        if self._placed is None or (placed := self._placed)[0] != source:
            if self.matrix is None:
                placed = source, self.framing.place(source, self.size, self.convention)
            else:
                placed = source, place_by_matrix(self.matrix, source, self.size, self.convention)
            self._placed = placed
        return self._checked(placed[1])

    def _checked(self, placement: Placement) -> Placement:
        if self._needs_resize and not placement.resize:
            raise InputError(
                "Antialiasing, and the filters bicubic, lanczos and area, are for a plain resize.",
                "Leave out any matrix, region or fractional bars, and turn only by right angles.",
                option="filter",
            )
        return placement

    def alpha_for(self, source_format: str, placement: Placement) -> str:
        """How alpha is treated for this frame. Pillow does not touch an image that keeps its size."""
        is_copy = placement.resize and placement.resize.keeps_its_size
        if colours.PACKED_SOURCES.get(source_format) != 4 or (
            is_copy and self.convention.alpha == "weighted"
        ):
            return "straight"
        return self.convention.alpha

    @property
    def rounds_between(self) -> bool:
        """Whether levels are bytes again between the steps of a resize, as in Pillow."""
        return (
            self.convention.antialias
            and self.convention.rounding == "early"
            and self.convention.transfer == "none"
        )

    def shape(self, size: Size) -> tuple[int, ...]:
        width, height = size
        return ((1,) if self.has_batch else ()) + (
            (self.channels, height, width) if self.is_planar else (height, width, self.channels)
        )

    def arrange(self, pixels: Array) -> Array:
        """From (height, width, channels) to the result's shape."""
        ordered = np.stack([*pixels.transpose(2, 0, 1)]) if self.is_planar else pixels
        return ordered[None] if self.has_batch else ordered

    def padding_for(self, source_format: str) -> Array:
        """The padding colour as R, G, B and A."""
        has_alpha = colours.PACKED_SOURCES.get(source_format) == 4
        alpha = self.padding[3] if self.pads_alpha else self.padding[0] if has_alpha else 255
        return np.append(self.padding[:3], alpha)

    def is_gray(self, source_format: str) -> bool:
        """Whether the source is read as gray. For a YUV frame, that is its luma, unchanged."""
        return source_format == "GRAY" or (source_format in colours.YUV_SOURCES and self.format == "GRAY")

    def is_bilinear(self, source_format: str) -> bool:
        is_paired = source_format in colours.YUV_SOURCES and self.convention.chroma == "paired"
        return self.convention.filter == "bilinear" and not is_paired

    def only_reorders(self, source_format: str) -> bool:
        """Whether the colour conversion only reorders channels. Any other works on integer levels."""
        if self.format == "GRAY":
            return self.is_gray(source_format) and len(set(self.padding[:3])) == 1
        return self.format in colours.PACKED_SOURCES

    def _channels(self, channels: Any) -> int:
        own = DESTINATIONS[self.format]
        allowed = [own] + ([4] if own in (1, 3) else [])
        if channels is not None and not any(np.array_equal(channels, count) for count in allowed):
            counts = " or, padded, ".join(map(str, allowed))
            raise InputError(f"{self.format} has {counts} channels; got channels={channels!r}.")
        return own if channels is None else int(channels)

    def _by_channel(self, values: Any, name: str, for_alpha: float) -> Array:
        """Four float32 values, with zero for the lanes that the format lacks."""
        numbers, own = as_numbers(values, name).ravel(), DESTINATIONS[self.format]
        if numbers.size not in (1, own, 4) and (numbers.size, own) != (3, 4):
            raise InputError(
                f"{name} takes one value, or one for each of the {own} channels; got {numbers.size}."
            )
        lanes = np.zeros(4, np.float32)
        lanes[:own] = numbers if numbers.size == 1 else np.append(numbers, for_alpha)[:own]
        return lanes

    def _padding(self, padding: Any) -> Array:
        levels = as_numbers(padding, "padding").ravel()
        if levels.size not in (1, 3, 4) or ((levels < 0) | (levels > 255) | (levels % 1 != 0)).any():
            raise InputError(
                f"padding is a level from 0 to 255, or a colour of 3 or 4 of them; got {padding!r:.80}."
            )
        colour = np.append(np.repeat(levels, 3) if levels.size == 1 else levels, 255)[:4]
        return colour[[2, 1, 0, 3]] if self.format.startswith("BGR") else colour
