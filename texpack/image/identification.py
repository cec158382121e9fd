"""Finds the settings that turn a frame into somebody's tensor."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..debug.masks import spread
from ..errors import InputError
from ..storage import Array, as_array, storage_type
from .colours import YUV_SOURCES
from .cpu import PIXELS_AT_ONCE, Sampler
from .frames import Frame, Source
from .geometry import Size
from .normalisation import Fit, fit_levels, has_detail
from .options import Options, Settings

Choices = dict[str, Any]  # some of a Converter's options


@dataclass(frozen=True, repr=False)
class Match:
    """True if settings were found. `options` are a Converter's, and reproduce the tensor.

    Attributes:
        options: A Converter's keywords, or None.
        error: How near they come, in levels.
        outliers: The pixels that they do not give.
        alternatives: Other settings that fit as well.

    >>> tp.image.identify(np.zeros((8, 8, 3), np.uint8), np.ones((4, 4, 3))).ok
    False
    """

    options: Choices | None
    error: float  # the largest, in levels, leaving out `outliers`
    outliers: int = 0  # pixels, as where a tie between two nearest pixels fell the other way
    alternatives: list[Choices] = field(default_factory=list)  # that fit as well
    _remark: str = ""

    @property
    def ok(self) -> bool:
        return self.options is not None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.options is None:
            return f"Nothing fits. {self._remark}"
        outliers = f", but for {self.outliers} pixels" if self.outliers else ""
        lines = [
            f"These settings give the tensor to within {self.error:.2f} levels{outliers}:",
            f"  {spell(self.options)}",
        ]
        for other in self.alternatives:
            differing = {
                name: other.get(name)
                for name in {**self.options, **other}
                if other.get(name) != self.options.get(name)
            }
            lines.append(f"Or with {spell(differing)}")
        return "\n".join(lines)


def spell(options: Choices) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


# In the order in which they are preferred, where several give the same.
_SAMPLINGS: list[Choices] = [
    {"convention": "opencv"},
    {"convention": "opencv", "filter": "nearest"},
    {"convention": "mnn"},
    {"convention": "mnn", "filter": "bilinear"},
    {"convention": "mediapipe"},
    {"convention": "unity"},
    {"convention": "opencv", "filter": "nearest", "grid": "half_pixel"},
    *(
        {"convention": convention, "filter": filter, "grid": grid}
        for grid in ("align_corners", "asymmetric")
        for convention, filter in (("mnn", "nearest"), ("mnn", "bilinear"), ("opencv", "bilinear"))
    ),
]
_TURNS: list[Choices] = [
    {}, {"flip": "horizontal"}, {"flip": "vertical"}, {"rotate": 90}, {"rotate": 180}, {"rotate": 270},
    {"rotate": 90, "flip": "horizontal"}, {"rotate": 270, "flip": "horizontal"},
]  # fmt: skip
_YUV = [
    {"yuv_matrix": matrix, "yuv_range": range}
    for matrix, range in product(("bt601", "bt709"), ("video", "full"))
]
_SAMPLE_PIXELS, _SHORTLIST, _CONFIRMED = 160, 30, 6
_MIN_PIXELS = 12


class _Candidate(NamedTuple):
    frame: Frame
    pixels: Array  # the tensor as (height, width, channels)
    sample: Array  # the flat indices of some pixels
    options: Choices

    def but(self, changes: Choices) -> _Candidate:
        return self._replace(options=self.options | changes)

    def fit(self, is_whole: bool = False) -> Fit:
        height, width, _ = self.pixels.shape
        places = np.arange(height * width) if is_whole else self.sample
        y, x = np.divmod(places, width)
        dark = self._levels(x, y, 0)
        has_bars = self.options.get("fit") == "fit" and self.options["wrap"] == "constant"
        shares = (self._levels(x, y, 255) - dark)[:, 0] / 255 if has_bars else np.zeros(len(x))
        return fit_levels(dark, shares, self.pixels[y, x], self.options["convention"] == "unity", is_whole)

    def _levels(self, x: Array, y: Array, padding: int) -> Array:
        settings = Settings(Options(**self.options, padding=padding))
        sampler = Sampler(self.frame, settings, settings.place(self.frame.size))
        parts = (slice(start, start + PIXELS_AT_ONCE) for start in range(0, len(x), PIXELS_AT_ONCE))
        return np.concatenate([sampler.levels(x[part], y[part]) for part in parts])


def identify(
    frame: Any,
    tensor: Any,
    source_format: str | None = None,
    source_size: Size | None = None,
    *,
    stride: int = 0,
) -> Match:
    """Search the conventions, colour orders, YUV forms, turns and fits, and solve for mean and scale.

    Args:
        frame: An array, bytes, planes, a Pillow image, a file's path, or a moderngl texture.
        tensor: What some preprocessing made of it.
        source_format: RGB, BGR, RGBA, BGRA, GRAY, NV21, NV12 or I420. An array's channels give the default.
        source_size: For a frame that is a buffer.
        stride: The bytes in a row of such a buffer, if rows are padded.

    >>> photo = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
    >>> identify(photo, photo[..., ::-1] / 255).options["format"]
    'BGR'
    """
    frames = _readings(frame, Source.of(source_format, source_size, stride))
    tensor = as_array(tensor)
    forms = [(pixels, _sample_of(pixels), form) for pixels, form in _forms(tensor)]
    if count := np.count_nonzero(~np.isfinite(tensor)):
        return Match(None, np.inf, _remark=f"The tensor has {count} values that are NaN or infinite.")
    candidates = [
        _Candidate(read, pixels, sample, {"source_format": read.format, **form, **sampling, **turn, **fit})
        for read in frames
        for pixels, sample, form in forms
        for sampling, turn, fit in product(_SAMPLINGS, _TURNS, _fits(read.size, form["size"]))
    ]
    # Colours come second: with the right geometry, even the wrong YUV matrix is a near fit.
    shortlist = [candidate for _, candidate in _ranked(candidates)[:_SHORTLIST]]
    ranked = _ranked([variant for candidate in shortlist for variant in _variants(candidate)])
    nearest = ranked[0][0]
    hopeful = [
        candidate
        for fit, candidate in ranked
        if fit.holds and fit.mean_error <= 1.5 * nearest.mean_error + 0.02
    ]
    confirmed = [
        (fit, c) for c in sorted(hopeful, key=_oddness)[:_CONFIRMED] if (fit := c.fit(is_whole=True)).holds
    ]
    if not confirmed:
        if np.isinf(nearest.mean_error):
            return Match(None, np.inf, _remark="The frame or the tensor is too plain to tell.")
        tried = spell(ranked[0][1].options)
        remark = f"The nearest is off by {nearest.mean_error:.3g} levels on average: {tried}"
        return Match(None, nearest.error, _remark=remark)
    least = min(fit.mean_error for fit, _ in confirmed)
    (best, _), *_ = equals = sorted(
        (pair for pair in confirmed if pair[0].mean_error <= 1.1 * least + 0.002),
        key=lambda pair: not pair[0].is_usual,
    )
    raw: Choices = {"source_size": frames[0].size} if source_size else {}
    raw |= {"stride": stride} if stride else {}
    options, *others = ({**raw, **candidate.options, **fit.options} for fit, candidate in equals)
    return Match(options, best.error, best.outliers, others)


def _sample_of(pixels: Array) -> Array:
    """From all over, and as many from where the detail is."""
    flat = pixels.reshape(-1, pixels.shape[2])
    details = np.flatnonzero(has_detail(flat))
    return np.union1d(spread(len(flat), _SAMPLE_PIXELS), details[spread(len(details), _SAMPLE_PIXELS)])


def _ranked(candidates: list[_Candidate]) -> list[tuple[Fit, _Candidate]]:
    return sorted(
        ((candidate.fit(), candidate) for candidate in candidates),
        key=lambda pair: round(pair[0].mean_error, 3),
    )


def _oddness(candidate: _Candidate) -> int:
    return sum(
        name in candidate.options for name in ("grid", "filter", "flip", "rotate", "fit", "yuv_matrix")
    )


def _readings(given: Any, source: Source) -> list[Frame]:
    """A YUV frame is read in each form, and so is a frame whose bytes do not say what they are."""
    is_flat = isinstance(given, bytes | bytearray | memoryview) or (
        isinstance(given, np.ndarray) and given.ndim < 3
    )
    formats: list[str | None] = [source.format]
    if source.format in YUV_SOURCES or (source.format is None and is_flat):
        formats += YUV_SOURCES
    frames: dict[str, Frame] = {}
    errors = []
    for format in formats:
        try:
            frame = source._replace(format=format).read(given).on_cpu()
            frames.setdefault(frame.format, frame)
        except InputError as error:
            errors.append(error)
    if not frames:
        raise errors[0]
    return list(frames.values())


def _forms(tensor: Array) -> Iterator[tuple[Array, Choices]]:
    """Each way to see the tensor as an image, with the options that give that form."""
    batch = {"batch": True} if tensor.ndim == 4 and len(tensor) == 1 else {}
    image = tensor[0] if batch else tensor[..., None] if tensor.ndim == 2 else tensor
    views = [(image, {}), (np.moveaxis(image, 0, -1), {"order": "CHW"})] if image.ndim == 3 else []
    views = [
        (pixels, order)
        for pixels, order in views
        if pixels.shape[2] in (1, 3, 4) and pixels[..., 0].size >= _MIN_PIXELS
    ]
    if not views:
        raise InputError(
            f"A tensor of shape {tensor.shape} is not one image of 1, 3 or 4 channels, HWC or CHW, with at "
            f"least {_MIN_PIXELS} pixels.",
            "Reshape it, or give --shape.",
            option="shape",
        )
    dtype = storage_type(None, tensor.dtype).name
    for pixels, order in views:
        used = next(n for n in (1, 3, 4) if not pixels[..., n:].any())
        padded = {"channels": 4} if used < pixels.shape[2] == 4 else {}
        used = used if padded else pixels.shape[2]
        for format in {1: ["GRAY"], 3: ["RGB", "BGR"], 4: ["RGBA", "BGRA"]}[used]:
            form = {"format": format, "size": pixels.shape[1::-1], "dtype": dtype, **padded, **order, **batch}
            yield pixels[..., :used], form


def _fits(source: Size, size: Size) -> list[Choices]:
    if source[0] == source[1] and size[0] == size[1]:
        return [{}]
    return [{}, {"fit": "fit", "wrap": "constant"}, {"fit": "fill"}]


def _variants(candidate: _Candidate) -> Iterator[_Candidate]:
    bars: list[Choices] = [{}] + ([{"wrap": "clamp"}] if candidate.options.get("fit") == "fit" else [])
    is_yuv = candidate.frame.chroma is not None and candidate.options["format"] != "GRAY"
    own: list[Choices] = [{}] if candidate.options["convention"] == "mnn" else []
    for wrap, yuv in product(bars, [*own, *_YUV] if is_yuv else [{}]):
        yield candidate.but(wrap | yuv)
