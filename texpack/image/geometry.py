"""Where each pixel of a tensor lies in its frame. In a matrix, whole numbers are the centres of pixels."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._support.validation import as_choice, as_integers, as_positive
from ..errors import InputError
from ..storage import Array, as_array
from . import conventions, filters
from .conventions import SHORT_SIDE, Convention
from .filters import Taps

Size = tuple[int, int]  # width, height
Box = tuple[int, int, int, int]  # the first column and row, and the last

FITS = ("stretch", "fit", "fill")
FLIPS = ("horizontal", "vertical", "both")
MAX_SIDE, MAX_PIXELS = 32768, 1 << 27
# A position this near a tie or an edge counts as on it, so that float32's error does not decide.
TIE = 2.0**-12
_MAX_ENTRY = 1e15  # Products of these stay finite in float32.


def as_size(size: Any, name: str) -> Size:
    sides = as_integers(size, name)
    if len(sides) != 2 or min(sides) < 1:
        raise InputError(f"{name} is (width, height), each at least 1; got {sides}.")
    if max(sides) > MAX_SIDE or sides[0] * sides[1] > MAX_PIXELS:
        raise InputError(f"{name} {sides} is past the limit of {MAX_SIDE} a side and {MAX_PIXELS} pixels.")
    return sides[0], sides[1]


def as_numbers(values: Any, name: str) -> Array:
    try:
        numbers = as_array(values).astype(np.float64)
    except InputError:
        raise InputError(f"{name} must be numbers; got {values!r:.80}.") from None
    if not (abs(numbers) <= _MAX_ENTRY).all():
        raise InputError(
            f"{name} must be finite, and at most {_MAX_ENTRY:g} in size; got {numbers.tolist()!s:.200}."
        )
    return numbers


def as_matrix(matrix: Any) -> Array:
    """Validate a matrix. The result is 3x3, or 4x4 for a transform of UV coordinates."""
    numbers = as_numbers(matrix, "The matrix")
    if numbers.shape in ((2, 3), (6,)):
        numbers = np.append(numbers, (0, 0, 1))
    if numbers.shape not in ((3, 3), (9,), (4, 4), (16,)):
        raise InputError(f"The matrix must be 3x3, 2x3 or 4x4; got shape {numbers.shape}.")
    if numbers.size == 9 and not numbers.ravel()[6:].any():
        raise InputError(
            "The matrix's last row is zero, so it maps no pixel.", "For an affine map it is (0, 0, 1)."
        )
    return numbers.reshape(math.isqrt(numbers.size), -1)


class Table(NamedTuple):
    """The source pixel for each column and each row of the tensor, and the transform to the frame."""

    columns: Array
    rows: Array
    matrix: Array


class Resize(NamedTuple):
    """The filter taps for each column and each row of the tensor, and the transform to the frame."""

    columns: Taps
    rows: Taps
    matrix: Array
    picture: Size
    keeps_its_size: bool
    is_transposed: bool = False  # The first pass is always along the rows, so all this may have x for y.

    @staticmethod
    def of(x: _AxisMapping, y: _AxisMapping, size: Size, to_frame: Array, convention: Convention) -> Resize:
        lost_x, lost_y = (axis.length - axis.pixels for axis in (x, y))
        columns, rows = (
            axis.taps(side, min(lost_x, lost_y) >= 0, convention)
            for axis, side in zip((x, y), size, strict=True)
        )
        picture, is_same = (int(x.length), int(y.length)), not (lost_x or lost_y)
        if convention.first_axis == "y" or (convention.first_axis == "auto" and lost_y > max(2 * lost_x, 0)):
            return Resize(rows, columns, to_frame[:, [1, 0, 2]], picture[::-1], is_same, True)
        return Resize(columns, rows, to_frame, picture, is_same)


class Placement(NamedTuple):
    """The geometry of one frame."""

    size: Size
    matrix: Array
    bounds: Box  # the part of the source that may be read
    window: Box | None = None  # a letterbox's picture: its edges are clamped, and all around it is padding
    table: Table | None = None  # Sampling follows this in place of the matrix.
    resize: Resize | None = None  # Or it follows this, in a pass for each axis.


class Framing(NamedTuple):
    """What to show of a frame: it is cropped, turned, flipped and fitted, in that order."""

    fit: str
    rotate: float
    flip: str | None
    crop: Box | None
    region: tuple[float, ...] | None
    short_side: int | None = None

    @staticmethod
    def of(fit: Any, rotate: Any, flip: Any, crop: Any, region: Any, short_side: Any = None) -> Framing:
        fit = as_choice(fit, "fit", FITS)
        if short_side is not None:
            if fit == "fit" or (short_side := as_positive(short_side, "short_side")) > MAX_SIDE:
                raise InputError(
                    f"short_side is at most {MAX_SIDE}, and does not go with a letterbox.",
                    option="short_side",
                )
            fit = SHORT_SIDE
        if (angle := as_numbers(rotate, "rotate")).ndim:
            raise InputError(f"rotate is one angle in degrees; got {rotate!r}.")
        if crop is not None:
            if len(crop := as_integers(crop, "crop")) != 4:
                raise InputError(f"crop is (x, y, width, height); got {crop}.")
            width, height = as_size(crop[2:], "crop's size")
            crop = (*crop[:2], crop[0] + width - 1, crop[1] + height - 1)
        if region is not None:
            region = tuple(as_numbers(region, "region").ravel().tolist())
            if len(region) not in (4, 5) or min(region[2:4]) < 1e-9:
                raise InputError(
                    f"region is (centre x, centre y, width, height, angle), with sizes above 0; got {region}."
                )
        flip = None if flip is None else as_choice(flip, "flip", FLIPS)
        return Framing(fit, float(angle), flip, crop, region, short_side)

    def place(self, source: Size, size: Size | None, convention: Convention) -> Placement:
        bounds = self.crop or whole(source)
        if min(bounds) < 0 or bounds[2] >= source[0] or bounds[3] >= source[1]:
            raise InputError(
                f"The crop runs from {bounds[:2]} to {bounds[2:]}, outside a frame of size {source}.",
                "For a part that may lie outside, use region=.",
                option="region",
            )
        to_frame, shown = self._picture(bounds)
        zoom = (self.short_side, min(shown)) if self.short_side else None
        own_size = [int(zoom[0] * side / zoom[1]) if zoom else max(round(side), 1) for side in shown]
        size = size or as_size(own_size, "The result's size")
        if choose := {"fit": min, "fill": max}.get(self.fit):
            zoom = choose(zip(size, shown, strict=True), key=lambda pair: pair[0] / pair[1])
        x, y = (
            _AxisMapping.of(side, length, zoom, convention) for side, length in zip(size, shown, strict=True)
        )
        is_upright = self.region is None and self.rotate % 90 == 0
        is_resize = is_upright and convention.bars != "fractional"
        window = (x.start, y.start, x.start + x.pixels - 1, y.start + y.pixels - 1) if is_resize else None
        table = (
            Table(x.floors(size[0]), y.floors(size[1]), to_frame)
            if is_resize and uses_tables(convention)
            else None
        )
        grid = "half_pixel" if table else convention.grid  # which is where a point of the tensor lies
        matrix = to_frame @ _scaling(x.map(grid), y.map(grid))
        if grid == "warp":
            matrix = _scaling((1, 0.5), (1, 0.5)) @ matrix @ _scaling((1, -0.5), (1, -0.5))
        if (convention.antialias or convention.has_wide_filter) and (is_resize or (is_upright and not zoom)):
            resize = Resize.of(x, y, size, to_frame, convention)
            return Placement(size, matrix, bounds, window or whole(size), resize=resize)
        return Placement(size, matrix, bounds, window, table)

    def _picture(self, bounds: Box) -> tuple[Array, tuple[float, float]]:
        """The matrix from the turned and flipped picture to the frame, and that picture's size."""
        left, top, right, bottom = bounds
        everything = ((left + right + 1) / 2, (top + bottom + 1) / 2, right - left + 1, bottom - top + 1)
        centre_x, centre_y, width, height, angle = (*(self.region or everything), 0)[:5]
        if self.rotate % 180 == 90:
            width, height = height, width
        turn = angle - self.rotate
        cos, sin = (f(math.radians(turn)) for f in (math.cos, math.sin))
        cos, sin = (round(cos), round(sin)) if turn % 90 == 0 else (cos, sin)
        x, y = (-1 if self.flip in (name, "both") else 1 for name in FLIPS[:2])
        turning = np.array([[cos, -sin, centre_x - 0.5], [sin, cos, centre_y - 0.5], [0, 0, 1]])
        return turning @ _scaling((x, x * (1 - width) / 2), (y, y * (1 - height) / 2)), (width, height)


class _AxisMapping(NamedTuple):
    """Along one axis, `pixels` tensor pixels from `start` show `length` picture pixels from `first`."""

    start: int
    pixels: int
    first: float
    length: float

    @staticmethod
    def of(
        side: int, length: float, zoom: tuple[float, float] | None, convention: Convention
    ) -> _AxisMapping:
        """Fit `length` picture pixels into `side` tensor pixels.

        `zoom` is (numerator, denominator), or None to stretch.
        """
        if zoom is None:
            return _AxisMapping(0, side, 0, length)
        if convention.bars == "torchvision":
            count = max(int(zoom[0] * length / zoom[1]), 1)
            return _AxisMapping(
                -round((count - side) / 2) if count > side else (side - count) // 2, count, 0, length
            )
        factor = zoom[0] / zoom[1]
        if convention.bars == "fractional":
            return _AxisMapping(0, side, (length - side / factor) / 2, side / factor)
        count = max(round(length * factor), 1)
        return _AxisMapping(int((side - count) / 2), count, 0, length)

    def floors(self, side: int) -> Array:
        """The nearest source pixels, in cv2's own arithmetic.

        It falls just short of some integers, so no matrix reproduces it.
        """
        floors = np.floor((np.arange(side) - self.start) * (1 / (self.pixels / self.length)))
        return np.asarray(floors.clip(0, self.length - 1), np.uint16)

    def taps(self, side: int, only_shrinks: bool, convention: Convention) -> Taps:
        places, (step, offset) = (
            (np.arange(side) - self.start).clip(0, self.pixels - 1),
            self.map(convention.grid),
        )
        centres = (places + self.start) * step + offset + 0.5
        if convention.grid == "half_pixel":  # The same, but to the last bit as in Pillow.
            centres = (places + 0.5) * step
        return filters.taps(places, centres, self.pixels, int(self.length), only_shrinks, convention)

    def map(self, grid: str) -> tuple[float, float]:
        """The step and the offset that take the tensor's pixels to the picture's."""
        step, gaps = self.length / self.pixels, self.pixels - 1
        if grid == "asymmetric":
            offset = 0.0
        elif grid == "floor":  # Positions are multiples of 1/pixels, so half of that keeps them off the ties.
            offset = max(0.5 / self.pixels, 2 * TIE) - 0.5
        elif grid in ("half_pixel", "warp") or (grid == "edges" and not gaps):
            offset = (step - 1) / 2
        elif grid == "edges":
            step, offset = self.length / gaps, -0.5
        else:
            step, offset = (self.length - 1) / max(gaps, 1), 0
        return step, self.first + offset - step * self.start


def uses_tables(convention: Convention) -> bool:
    return (convention.grid, convention.filter) == ("floor", "nearest") and not convention.antialias


def whole(size: Size) -> Box:
    return 0, 0, size[0] - 1, size[1] - 1


def _scaling(x: tuple[float, float], y: tuple[float, float]) -> Array:
    return np.array([[x[0], 0, x[1]], [0, y[0], y[1]], [0, 0, 1]])


def place_by_matrix(matrix: Array, source: Size, size: Size | None, convention: Convention) -> Placement:
    size = size or source
    if matrix.shape == (4, 4):
        grid = "edges" if convention.grid == "edges" else "half_pixel"
        to_uv = _scaling((1, 0.5), (1, 0.5)) @ _scaling(
            *(_AxisMapping(0, side, 0, 1).map(grid) for side in size)
        )
        upward = _scaling((1, 0), (-1, 1) if convention.origin == "bottom" else (1, 0))
        affine = np.vstack([matrix[:2, [0, 1, 3]], (0, 0, 1)])
        matrix = _scaling((source[0], -0.5), (source[1], -0.5)) @ upward @ affine @ upward @ to_uv
    # Any multiple of a matrix is the same map. This one has a divisor of 1 at the centre.
    divisor = matrix[2] @ ((size[0] - 1) / 2, (size[1] - 1) / 2, 1)
    with np.errstate(all="ignore"):
        return Placement(size, as_numbers(matrix / (divisor or 1), "The matrix"), whole(source))


def matrix_for(
    source_size: Size,
    size: Size | None = None,
    *,
    fit: str = "stretch",
    rotate: float = 0,
    flip: str | None = None,
    crop: tuple[int, int, int, int] | None = None,
    region: tuple[float, ...] | None = None,
    convention: str = "opencv",
    grid: str | None = None,
    short_side: int | None = None,
) -> Array:
    """The 3x3 matrix from the tensor's pixels to the source's.

    Args:
        source_size, size: The (width, height) of the frame, and of the tensor.
        fit: "stretch", "fit" for a letterbox, or "fill" to cut the sides.
        rotate: Degrees clockwise.
        flip: "horizontal", "vertical" or "both".
        crop: (x, y, width, height). Only these pixels exist.
        region: (centre x, centre y, width, height, angle), a rectangle that may reach outside the frame.
        convention, grid, short_side: As for a Converter.

    >>> matrix_for((1920, 1080), (640, 640), fit="fit").tolist()
    [[3.0, 0.0, 1.0], [0.0, 3.0, -419.0], [0.0, 0.0, 1.0]]
    """
    framing = Framing.of(fit, rotate, flip, crop, region, short_side)
    resolved = conventions.resolve(convention, framing.fit, {"grid": grid, "antialias": False})
    size = None if size is None else as_size(size, "size")
    return framing.place(as_size(source_size, "source_size"), size, resolved).matrix + 0.0


def to_source(matrix: Any, points: Any) -> Array:
    """Where (x, y) points of the tensor lie in the source.

    Args:
        matrix: As `matrix_for` gives.
        points: An array whose last axis is (x, y).

    >>> to_source(matrix_for((8, 8), (4, 4)), (0, 0)).tolist()
    [0.5, 0.5]
    """
    matrix, points = as_matrix(matrix), as_numbers(points, "The points")
    if matrix.shape != (3, 3) or points.shape[-1:] != (2,):
        raise InputError(
            f"This takes a 3x3 matrix and (x, y) pairs; got shapes {matrix.shape} and {points.shape}."
        )
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    with np.errstate(all="ignore"):
        return np.asarray(mapped[..., :2] / mapped[..., 2:])
