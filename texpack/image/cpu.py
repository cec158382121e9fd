"""The numpy reference. It shares tables of figures with the shader, and none of its arithmetic."""

from __future__ import annotations

import numpy as np

from ..storage import Array, convert
from . import colours
from .colours import GREEN_BITS, HUE_RANGES, FixedPoint
from .frames import SourceFrame
from .geometry import TIE, Placement, Resize
from .options import Settings

_FLAT = 1e-7  # a slope that is only the error of a sine
PIXELS_AT_ONCE, _TAPS_AT_ONCE = 1 << 16, 1 << 17
WARP_STEPS = 32  # in a pixel, for OpenCV 4's warps
# Truncating must not take a whole number that rounding errors have left just short of itself down by one.
TRUNCATION_SLACK = 2.0**-10


def run(frame: SourceFrame, settings: Settings, placement: Placement) -> Array:
    """The (height, width, channels) result."""
    sampler, (width, height) = Sampler(frame, settings, placement), placement.size
    result = np.empty((height * width, settings.channels), settings.dtype)
    for start in range(0, len(result), PIXELS_AT_ONCE):
        y, x = np.divmod(np.arange(start, min(start + PIXELS_AT_ONCE, len(result))), width)
        result[start : start + len(x)] = _stored(sampler.levels(x, y), settings)
    return result.reshape(height, width, -1)


class Sampler:
    """Computes any subset of the tensor's pixels, so that a search can try a few."""

    def __init__(self, frame: SourceFrame, settings: Settings, placement: Placement) -> None:
        self.frame, self.settings, self.placement = frame, settings, placement
        self.convention = settings.convention
        self.matrix = (
            (placement.table or placement.resize or placement).matrix.astype(np.float32).astype(np.float64)
        )
        self.first, self.last = np.array(placement.bounds[:2]), np.array(placement.bounds[2:])
        self.padding = settings.padding_for(frame.format)
        self.alpha = settings.alpha_for(frame.format, placement)
        self.border = self.convention.border if self.convention.wrap == "constant" else None

    def levels(self, x: Array, y: Array) -> Array:
        """The levels of these pixels in the destination's channels, before mean and scale."""
        rgba = self._sample(x, y)
        format, only_reorders = self.settings.format, self.settings.only_reorders(self.frame.format)
        if self.convention.rounding == "early" or not only_reorders:
            rgba = np.floor(rgba + 0.5).clip(0, 255)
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
        position, shares = self._position(x, y), np.ones((len(x), 1))
        if self.placement.resize:
            rgba = self._resized(
                self.placement.resize, *((y, x) if self.placement.resize.is_transposed else (x, y))
            )
        elif not self.settings.is_bilinear(self.frame.format):
            rgba, shares = self._tap(np.floor(position + 0.5 + TIE), x, y)
        else:
            if self.convention.grid == "warp":
                position = np.floor(WARP_STEPS * position + 0.5) / WARP_STEPS
            corner = np.floor(position)
            across, down = (position - corner).T[..., None]

            def blend(taps: tuple[Array, ...]) -> Array:
                top, bottom = (left + (right - left) * across for left, right in (taps[:2], taps[2:]))
                return np.asarray(top + (bottom - top) * down)

            taps = [self._tap(corner + step, x, y) for step in ((0, 0), (1, 0), (0, 1), (1, 1))]
            rgba, shares = map(blend, zip(*taps, strict=True))
        rgba = self._after_the_filter(rgba)
        if not self.border:
            return rgba
        if self.border != "blend" or self.placement.window:
            shares = self._is_inside(position, x, y)[:, None]
        return np.where(shares == 1, rgba, self.padding + (rgba - self.padding) * shares)

    def _tap(self, pixel: Array, x: Array, y: Array) -> tuple[Array, Array]:
        """The nearest pixel of the frame, and a mask that is 1 where the position lies inside the frame."""
        inside = pixel.clip(self.first, self.last).astype(np.int64)
        rgba = self._as_rgba(self._pixels(inside[:, 0], inside[:, 1], x, y))
        return rgba, (inside == pixel).all(axis=1, keepdims=True).astype(np.float64)

    def _resized(self, resize: Resize, x: Array, y: Array) -> Array:
        """Resize horizontally and then vertically, computing only the rows that are needed."""
        (width, height), (across, down) = resize.picture, (resize.columns, resize.rows)
        rows = (down.first[y, None] + np.arange(down.weights.shape[1])).clip(0, height - 1)
        pairs, places = np.unique(rows * len(across.first) + x[:, None], return_inverse=True)
        lines, step = [], max(_TAPS_AT_ONCE // across.weights.shape[1], 1)
        for start in range(0, len(pairs), step):
            row, column = np.divmod(pairs[start : start + step], len(across.first))
            run = (across.first[column, None] + np.arange(across.weights.shape[1])).clip(0, width - 1)
            in_frame = [
                a * run + (b * row[:, None] + c) for a, b, c in self.matrix[:2].round().astype(np.int64)
            ]
            lines.append(self._weighed(across.weights[column], self._pixels(*in_frame)))
        return self._as_rgba(
            self._weighed(down.weights[y], np.concatenate(lines)[places.reshape(rows.shape)])
        )

    def _weighed(self, weights: Array, runs: Array) -> Array:
        sums = (weights[:, None] @ runs.astype(np.float64))[:, 0]
        return np.asarray(np.floor(sums + 0.5).clip(0, 255) if self.settings.rounds_between else sums)

    def _pixels(self, columns: Array, rows: Array, x: Array | None = None, y: Array | None = None) -> Array:
        """The filter's input pixels, in the frame's own channels. `x` and `y` are tensor coordinates."""
        found: Array = self.frame.pixels[rows, columns]
        if self.frame.chroma is not None and not self.settings.is_gray(self.frame.format):
            found = self._decode(found[..., 0], columns, rows, x, y)
        if self.convention.transfer in ("srgb_to_linear", "linear_light"):
            found = _with_colours(found, _to_linear(found[..., :3]))
        if self.alpha in ("premultiply", "weighted"):
            products = found[..., :3] * (found[..., 3:] / 255)
            found = _with_colours(
                found, np.floor(products + 0.5) if self.settings.rounds_between else products
            )
        return found

    def _as_rgba(self, found: Array) -> Array:
        rgba, format = np.full((len(found), 4), 255.0), self.frame.format
        if self.settings.is_gray(format):
            rgba[:, :3] = found[:, :1]
        else:
            letters = format if self.frame.chroma is None else "RGB"
            rgba[:, ["RGBA".index(letter) for letter in letters]] = found[:, : len(letters)]
        return rgba

    def _after_the_filter(self, rgba: Array) -> Array:
        if self.alpha in ("unpremultiply", "weighted"):
            rgb, alpha = rgba[:, :3], rgba[:, 3:]
            whole = np.where(alpha > 0, 255 * rgb / np.maximum(alpha, 1e-9), rgb).clip(0, 255)
            rgba = _with_colours(
                rgba, np.floor(whole + TRUNCATION_SLACK) if self.settings.rounds_between else whole
            )
        if self.convention.transfer in ("linear_to_srgb", "linear_light"):
            rgba = _with_colours(rgba, _to_srgb(rgba[:, :3]))
        return rgba

    def _decode(self, luma: Array, columns: Array, rows: Array, x: Array | None, y: Array | None) -> Array:
        columns, rows = columns // 2, rows // 2
        if self.convention.chroma == "paired" and x is not None and y is not None:
            nearest = np.floor((self._position(x - x % 2, y) - 0.01) / 2 + 0.5)
            columns, rows = nearest.clip(self.first // 2, self.last // 2).astype(np.int64).T
        chroma = np.rint(self.frame.chroma[rows, columns]).astype(np.int64) - 128
        above_black = np.maximum(np.rint(luma).astype(np.int64) - colours.black_level(self.convention), 0)
        pairs = chroma[..., ::-1] if self.frame.format == "NV21" else chroma
        return _apply(
            colours.from_yuv(self.convention), np.concatenate([above_black[..., None], pairs], axis=-1)
        )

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


def _with_colours(pixels: Array, rgb: Array) -> Array:
    return np.concatenate([rgb, pixels[..., 3:]], axis=-1)


def _to_linear(levels: Array) -> Array:
    if levels.dtype.kind != "f":
        return np.asarray(_to_linear(np.arange(256.0))[levels])
    return np.where(levels <= 0.04045 * 255, levels / 12.92, 255 * ((levels / 255 + 0.055) / 1.055) ** 2.4)


def _to_srgb(levels: Array) -> Array:
    light = levels.clip(0, 255) / 255
    return np.asarray(255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055))


def hard_edge_slack(placement: Placement) -> float:
    """The tolerance at the frame's edge.

    Unity samples exactly there, and float32's error grows with the frame.
    """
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
    """The range of the output type, narrowed to values that float32 holds."""
    ends = np.iinfo(settings.dtype)
    return ends.min, ends.max if ends.bits < 32 else ends.max - (ends.max >> 24)
