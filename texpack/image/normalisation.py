"""Solves for the mean, scale and padding that turn levels into a tensor's values."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..storage import Array

_TOLERANCE = 1.25  # levels: engines differ by one, and the line through their values by a little
_MAX_OUTLIERS = 0.02
_MIN_RANGE = 8
_MIN_INTEGER_SCALE = 1 / 8  # Coarser steps would fit anything.
_ON_WHOLE_LEVELS = 0.97
# In levels, for floats and for integers: what a free line gains by following an engine's way of rounding.
_BIAS = (0.1, 0.4)
_IMAGENET = (123.675, 116.28, 103.53), (1 / 58.395, 1 / 57.12, 1 / 57.375)
_USUAL: list[tuple[Any, Any]] = [
    (0, 1), (0, 1 / 255), (127.5, 1 / 127.5), (128, 1 / 128), (127.5, 1 / 128), (128, 1), _IMAGENET,
    (_IMAGENET[0][::-1], _IMAGENET[1][::-1]),
]  # fmt: skip


class LevelFit(NamedTuple):
    mean_error: float = np.inf  # in levels
    error: float = np.inf
    outliers: int = 0
    holds: bool = False
    is_usual: bool = False
    options: dict[str, Any] = {}  # noqa: RUF012  A tuple's default is never changed.


@np.errstate(all="ignore")
def fit_levels(levels: Array, shares: Array, values: Array, truncates: bool, is_final: bool) -> LevelFit:
    """Solve for mean, scale and padding.

    The arrays are (pixels, channels). In `levels`, black padding makes up `shares` of each pixel.
    """
    is_integer = values.dtype.kind != "f"
    precision = 0.5 if is_integer else float(np.finfo(values.dtype).eps) * abs(values).max() / 2
    values, is_picture, colours = values.astype(np.float64), shares == 0, min(levels.shape[1], 3)
    own_levels, own_values = levels[is_picture, :colours], values[is_picture, :colours]
    line = _line(own_levels, own_values) if is_picture.any() else None
    if line is None or (is_integer and np.abs(line[1]).min() < _MIN_INTEGER_SCALE):
        return LevelFit()
    # Floats that keep to whole levels were rounded early, and show their mean to the last digit.
    if not is_integer and (abs(phase := _phase(own_values / line[1] + line[0])) > _ON_WHOLE_LEVELS).all():
        if (abs(_phase(own_levels)) < _ON_WHOLE_LEVELS).any():
            return LevelFit()
        line = _through_whole_levels(own_values, line[0] - np.angle(phase) / (2 * np.pi), line[1])
    known = _USUAL if is_final else ([(0, 1), (128, 1)] if is_integer else [])
    lines = [line, *(usual for usual in known if np.size(usual[0]) in (1, colours))]
    fits = [
        _judge(levels, shares, values, mean, scale, precision, is_integer, truncates) for mean, scale in lines
    ]
    usual = [
        fit for fit in fits[1:] if fit.holds and fit.mean_error <= fits[0].mean_error + _BIAS[is_integer]
    ]
    return min(usual, key=lambda fit: fit.mean_error)._replace(is_usual=True) if usual else fits[0]


def has_detail(pixels: Array) -> Array:
    """A mask of the pixels that differ from the background. A flat background fits any recipe."""
    return np.asarray((pixels != np.median(pixels, axis=0)).any(axis=1))


def _phase(levels: Array) -> Array:
    """The circular mean of each channel's fractional parts. Its magnitude is 1 if they are all equal."""
    angles = 2 * np.pi * levels
    return np.asarray(np.cos(angles).mean(axis=0) + 1j * np.sin(angles).mean(axis=0))


def _through_whole_levels(values: Array, mean: Any, scale: Any) -> tuple[Any, Any]:
    return _line(np.rint(values / scale + mean), values) or (mean, scale)


def _line(levels: Array, values: Array) -> tuple[Any, Any] | None:
    """Fit mean and scale by least squares for each channel, then refit without the outliers."""
    if np.ptp(levels, axis=0).min() < _MIN_RANGE:
        return None
    weights = np.ones(levels.shape)
    for _ in range(2):
        level, value = (np.average(array, axis=0, weights=weights) for array in (levels, values))
        scale = (weights * (levels - level) * (values - value)).sum(axis=0) / (
            weights * (levels - level) ** 2
        ).sum(axis=0)
        if not np.isfinite(scale).all() or not scale.all():
            return None
        mean = level - value / scale
        errors = abs(values / scale + mean - levels)
        weights = (errors <= np.maximum(4 * errors.mean(axis=0), _TOLERANCE)).astype(float)
        if (
            np.nanmax(kept := np.where(weights, levels, np.nan), axis=0) - np.nanmin(kept, axis=0)
            < _MIN_RANGE
        ).any():
            break
    return _tidy(np.round(mean, 3)), _tidy(scale)


def _tidy(numbers: Array) -> Any:
    rounded = [float(f"{number:.6g}") + 0.0 for number in numbers]
    return rounded[0] if len(set(rounded)) == 1 else tuple(rounded)


def _judge(
    levels: Array,
    shares: Array,
    values: Array,
    mean: Any,
    scale: Any,
    precision: float,
    is_integer: bool,
    truncates: bool,
) -> LevelFit:
    colours = min(levels.shape[1], 3)
    options: dict[str, Any] = {}
    seen = values[:, :colours] / scale + mean
    wanted = levels[:, :colours]
    if (shares == 1).any():
        padding = np.median(seen[shares == 1], axis=0).round().clip(0, 255)
        wanted = wanted + shares[:, None] * padding
        options["padding"] = int(padding[0]) if np.ptp(padding) == 0 else tuple(map(int, padding))
    if is_integer:
        stored = (wanted - mean) * scale
        wanted = (
            np.trunc(stored + np.sign(stored) * 1e-3) if truncates else np.floor(stored + 0.5)
        ) / scale + mean
    errors = abs(seen - wanted).max(axis=1)
    if levels.shape[1] == 4:
        mean, scale, alpha_errors = _with_alpha(levels[:, 3], values[:, 3], shares == 0, mean, scale)
        errors = np.maximum(errors, alpha_errors)
    is_near = errors <= _TOLERANCE + min(precision / np.abs(scale).min(), 2)
    outliers = int(np.count_nonzero(~is_near))
    options |= {"mean": mean, "scale": scale}
    return LevelFit(
        float(errors.mean()),
        float(errors[is_near].max(initial=0)),
        outliers,
        outliers <= _MAX_OUTLIERS * int(np.count_nonzero(has_detail(values))),
        False,
        options,
    )


def _with_alpha(
    levels: Array, values: Array, is_picture: Array, mean: Any, scale: Any
) -> tuple[Any, Any, Array]:
    """Choose alpha's mean and scale.

    A constant alpha fits any line, so the colours' line is tried first, and then one through zero.
    """
    lines = ([(mean, scale)] if np.size(mean) == np.size(scale) == 1 else []) + [(0, 1), (0, 1 / 255)]
    lines.append(
        _line(levels[is_picture, None], values[is_picture, None])
        or (0, float(np.median(values / levels)) or 1)
    )
    errors = [abs(values / step + offset - levels) * is_picture for offset, step in lines]
    best = int(np.argmin([np.nan_to_num(each.mean(), nan=np.inf).round(1) for each in errors]))
    both = (
        _tidy(np.append(np.broadcast_to(own, 3), alpha))
        for own, alpha in zip((mean, scale), lines[best], strict=True)
    )
    return (mean, scale, errors[best]) if lines[best] == (mean, scale) else (*both, errors[best])
