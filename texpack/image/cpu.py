"""The numpy reference. It shares tables of figures with the shader, and none of its arithmetic."""

from __future__ import annotations

import numpy as np

from ..storage import Array, convert
from . import colours
from .colours import GREEN_BITS, HUE_RANGES, FixedPoint
from .frames import Frame
from .geometry import TIE, Placement
from .options import Settings

_FLAT = 1e-7  # a slope that is only the error of a sine
PIXELS_AT_ONCE = 1 << 16
# Truncating must not take a whole number that rounding errors have left just short of itself down by one.
TRUNCATION_SLACK = 2.0**-10


def run(frame: Frame, settings: Settings, placement: Placement) -> Array:
    """The (height, width, channels) result."""
    sampler, (width, height) = Sampler(frame, settings, placement), placement.size
    result = np.empty((height * width, settings.channels), settings.dtype)
    for start in range(0, len(result), PIXELS_AT_ONCE):
        y, x = np.divmod(np.arange(start, min(start + PIXELS_AT_ONCE, len(result))), width)
        result[start : start + len(x)] = _stored(sampler.levels(x, y), settings)
    return result.reshape(height, width, -1)


class Sampler:
    """Works on any list of the tensor's pixels, so that a search can try a few."""

    def __init__(self, frame: Frame, settings: Settings, placement: Placement) -> None:
        self.frame, self.settings, self.placement = frame, settings, placement
        self.convention = settings.convention
        self.matrix = (placement.table or placement).matrix.astype(np.float32).astype(np.float64)
        self.first, self.last = np.array(placement.bounds[:2]), np.array(placement.bounds[2:])
        self.padding = settings.padding_for(frame.format)
        self.border = self.convention.border if self.convention.wrap == "constant" else None

    def levels(self, x: Array, y: Array) -> Array:
        """In the destination's channels, before mean and scale."""
        rgba = self._sample(x, y)
        format, only_reorders = self.settings.format, self.settings.only_reorders(self.frame.format)
        if self.convention.rounding == "early" or not only_reorders:
            rgba = np.floor(rgba + 0.5)
        if only_reorders:
            return rgba[:, [0] if format == "GRAY" else ["RGBA".index(letter) for letter in format]]
        rgb = rgba[:, :3].astype(np.int64)
        if linear := colours.from_rgb(format, self.convention):
            return _apply(linear, rgb)
        return (
            _hsv(rgb, HUE_RANGES[format], self.convention.arithmetic)
            if format in HUE_RANGES
            else _two_bytes(rgb, GREEN_BITS[format])
        )

    def _position(self, x: Array, y: Array) -> Array:
        if table := self.placement.table:
            x, y = table.columns[x], table.rows[y]
        mapped = np.stack([x, y, np.ones_like(x)], axis=1) @ self.matrix.T
        with np.errstate(all="ignore"):  # On the horizon, OpenCV takes the origin.
            return np.where(mapped[:, 2:] == 0, 0, mapped[:, :2] / mapped[:, 2:])

    def _sample(self, x: Array, y: Array) -> Array:
        position = self._position(x, y)
        blends = self.border == "blend" and not self.placement.window
        if not self.settings.is_bilinear(self.frame.format):
            rgba = self._tap(np.floor(position + 0.5 + TIE), blends, x, y)
        else:
            corner = np.floor(position)
            across, down = (position - corner).T[..., None]
            taps = [self._tap(corner + step, blends, x, y) for step in ((0, 0), (1, 0), (0, 1), (1, 1))]
            top, bottom = (left + (right - left) * across for left, right in (taps[:2], taps[2:]))
            rgba = top + (bottom - top) * down
        if self.border and not blends:
            rgba[~self._is_inside(position, x, y)] = self.padding
        return rgba

    def _tap(self, pixel: Array, pads: bool, x: Array, y: Array) -> Array:
        inside = pixel.clip(self.first, self.last).astype(np.int64)
        found = self.frame.pixels[inside[:, 1], inside[:, 0]]
        rgba = np.full((len(pixel), 4), 255.0)
        if self.settings.is_gray(self.frame.format):
            rgba[:, :3] = found[:, :1]
        elif self.frame.chroma is None:
            rgba[:, ["RGBA".index(letter) for letter in self.frame.format]] = found[
                :, : len(self.frame.format)
            ]
        else:
            rgba[:, :3] = self._decode(found[:, 0], inside, x, y)
        if pads:
            rgba[(inside != pixel).any(axis=1)] = self.padding
        return rgba

    def _decode(self, luma: Array, pixel: Array, x: Array, y: Array) -> Array:
        place = pixel // 2
        if self.convention.chroma == "paired":
            nearest = np.floor((self._position(x - x % 2, y) - 0.01) / 2 + 0.5)
            place = nearest.clip(self.first // 2, self.last // 2).astype(np.int64)
        chroma = np.rint(self.frame.chroma[place[:, 1], place[:, 0]]).astype(np.int64) - 128
        above_black = np.maximum(np.rint(luma).astype(np.int64) - colours.black_level(self.convention), 0)
        yuv = np.column_stack([above_black, chroma[:, ::-1] if self.frame.format == "NV21" else chroma])
        return _apply(colours.from_yuv(self.convention), yuv)

    def _is_inside(self, position: Array, x: Array, y: Array) -> Array:
        if window := self.placement.window:
            return (window[0] <= x) & (x <= window[2]) & (window[1] <= y) & (y <= window[3])
        if self.border == "hard":
            slack = 0.5 + hard_edge_slack(self.placement)
            return np.asarray(
                ((self.first - slack <= position) & (position <= self.last + slack)).all(axis=1)
            )
        return self._is_in_span(x, y)

    def _is_in_span(self, x: Array, y: Array) -> Array:
        """MNN's rule: each edge of the source cuts the row, which leaves an interval of it or nothing."""
        start, stop = np.full(len(x), -np.inf), np.full(len(x), np.inf)
        is_inside = np.ones(len(x), bool)
        across, down, divisor = self.matrix
        for row, first, last in zip((across, down), self.first, self.last, strict=True):
            for slope, per_row, offset in (row - first * divisor, last * divisor - row):
                at_zero = per_row * y + offset
                if slope > _FLAT:
                    start = np.maximum(start, -at_zero / slope)
                elif slope < -_FLAT:
                    stop = np.minimum(stop, -at_zero / slope)
                else:
                    is_inside &= at_zero >= -TIE
        return np.asarray(is_inside & (start <= stop + TIE) & (x + 0.5 > start + TIE) & (x <= stop + TIE))


def hard_edge_slack(placement: Placement) -> float:
    """Unity's grid lies on the very edges, and float32's error grows with the frame."""
    return TIE * max(max(placement.bounds) / 512, 1)


def _apply(conversion: FixedPoint, values: Array) -> Array:
    rows = np.array(conversion.rows)
    return np.asarray(((values @ rows[:, :3].T + rows[:, 3]) >> conversion.shift).clip(0, 255))


def _hsv(rgb: Array, hues: int, arithmetic: str) -> Array:
    red, green, blue = rgb.T
    value, spread = rgb.max(axis=1), np.ptp(rgb, axis=1)
    sector = np.select(
        [value == red, value == green], [green - blue, blue - red + 2 * spread], red - green + 4 * spread
    )
    hue = (sector * ((4096 * hues + 3 * spread) // np.maximum(6 * spread, 1)) + 2048) >> 12
    if arithmetic == "mnn":
        saturation = (510 * spread + value) // np.maximum(2 * value, 1)
    else:
        saturation = (spread * np.rint(255 * 4096 / np.maximum(value, 1)).astype(np.int64) + 2048) >> 12
    return np.column_stack([np.where(hue < 0, hue + hues, hue).clip(0, 255), saturation, value])


def _two_bytes(rgb: Array, green_bits: int) -> Array:
    red, green, blue = rgb.T
    word = blue // 8 + 32 * (green >> 8 - green_bits) + (32 << green_bits) * (red // 8)
    return np.column_stack([word % 256, word // 256])


def _stored(levels: Array, settings: Settings) -> Array:
    lanes = np.zeros((len(levels), 4), np.float32)
    lanes[:, : levels.shape[1]] = levels
    values: Array = ((lanes - settings.mean) * settings.scale)[:, : settings.channels]
    if settings.dtype.kind == "f":
        return convert(values, settings.dtype)
    if settings.convention.rounding == "truncate":
        values = np.trunc(values + np.copysign(np.float32(TRUNCATION_SLACK), values))
    else:
        values = np.floor(values + np.float32(0.5))
    return values.clip(*integer_range(settings)).astype(settings.dtype)


def integer_range(settings: Settings) -> tuple[int, int]:
    """The ends of the type, or the nearest that float32 has."""
    ends = np.iinfo(settings.dtype)
    return ends.min, ends.max if ends.bits < 32 else ends.max - (ends.max >> 24)
