"""Solves for the mean, scale and padding that turn levels into a tensor's values."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..storage import Array

_TOLERANCE = 1.25  # levels: engines differ by one, and the line through their values by a little
_MAX_OUTLIERS = 0.02
_MIN_RANGE = 8
_IMAGENET = (123.675, 116.28, 103.53), (1 / 58.395, 1 / 57.12, 1 / 57.375)
_USUAL: list[tuple[Any, Any]] = [
    (0, 1), (0, 1 / 255), (127.5, 1 / 127.5), (128, 1 / 128), (127.5, 1 / 128), (128, 1), _IMAGENET,
    (_IMAGENET[0][::-1], _IMAGENET[1][::-1]),
]  # fmt: skip


class Fit(NamedTuple):
    mean_error: float = np.inf  # in levels
    error: float = np.inf
    outliers: int = 0
    holds: bool = False
    is_usual: bool = False
    options: dict[str, Any] = {}  # noqa: RUF012  A tuple's default is never changed.


@np.errstate(all="ignore")
def fit_levels(levels: Array, shares: Array, values: Array, truncates: bool, is_final: bool) -> Fit:
    """The arrays are (pixels, channels). In `levels`, black padding makes up `shares` of each pixel."""
    is_integer = values.dtype.kind != "f"
    precision = 0.5 if is_integer else float(np.finfo(values.dtype).eps) * abs(values).max() / 2
    values, is_picture = values.astype(np.float64), shares == 0
    colours = min(levels.shape[1], 3)
    line = _line(levels[is_picture, :colours], values[is_picture, :colours]) if is_picture.any() else None
    if line is None:
        return Fit()
    lines = [line, *(usual for usual in _USUAL if np.size(usual[0]) in (1, colours))] if is_final else [line]
    fits = [
        _judge(levels, shares, values, mean, scale, precision, is_integer, truncates) for mean, scale in lines
    ]
    usual = [fit for fit in fits[1:] if fit.holds and fit.mean_error <= 1.2 * fits[0].mean_error + 0.01]
    return min(usual, key=lambda fit: fit.mean_error)._replace(is_usual=True) if usual else fits[0]


def _line(levels: Array, values: Array) -> tuple[Any, Any] | None:
    """Least squares for each channel, and again without the worst pixels."""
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
        weights = (errors <= 4 * errors.mean(axis=0) + 1e-3).astype(float)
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
) -> Fit:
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
    return Fit(
        float(errors.mean()),
        float(errors[is_near].max(initial=0)),
        outliers,
        outliers <= _MAX_OUTLIERS * len(errors),
        False,
        options,
    )


def _with_alpha(
    levels: Array, values: Array, is_picture: Array, mean: Any, scale: Any
) -> tuple[Any, Any, Array]:
    """Alpha is often flat, and then any line fits: the colours' is tried first, and then one through zero."""
    lines = [(mean, scale)] * (np.size(mean) == np.size(scale) == 1) + [(0, 1), (0, 1 / 255)]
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
