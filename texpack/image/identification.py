"""Finds the settings that turn a frame into somebody's tensor."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..judging.masks import spread
from ..storage import Array, as_array, storage_type
from . import decoding
from .colours import PACKED_SOURCES, YUV_SOURCES
from .frames import FrameFormat, SourceFrame, as_bytes
from .geometry import Size
from .matches import Match, picture_of, spell
from .normalisation import has_detail
from .recipes import PLAIN_SAMPLINGS, Choices, Recipe
from .search import Form, RecipeSearch

_SAMPLE_PIXELS, _MIN_PIXELS = 160, 12
_UNRELATED_LEVELS = 128


def identify(
    frame: Any,
    tensor: Any,
    source_format: str | None = None,
    source_size: Size | None = None,
    *,
    stride: int = 0,
) -> Match:
    """Search the conventions, filters, colours, turns, fits and crops, and solve for mean and scale.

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
    source = FrameFormat.of(source_format, source_size, stride)
    frames, tensor = _readings(frame, source), as_array(tensor)
    search = RecipeSearch(list(_forms(tensor)))
    if count := np.count_nonzero(~np.isfinite(tensor)):
        return Match(None, np.inf, remark=f"The tensor has {count} values that are NaN or infinite.")
    search.of_whole_frames(frames)
    strides = dict.fromkeys(map(id, frames), stride)
    if not search.confirmed():
        for other, misread in _with_other_strides(frame, source, frames[0]):
            strides |= dict.fromkeys(map(id, misread), other)
            search.of_whole_frames(misread, PLAIN_SAMPLINGS[:5])
    if not search.confirmed():
        search.of_parts(frames)

    def options_of(recipe: Recipe) -> Choices:
        raw: Choices = {"source_size": frames[0].size} if source_size else {}
        raw |= {"stride": strides[id(recipe.frame)]} if strides[id(recipe.frame)] else {}
        return {**raw, **recipe.options, **search.on_all_pixels(recipe).options}

    equals = search.confirmed()
    recipe = equals[0][1] if equals else search.nearest()
    fit, options = search.on_all_pixels(recipe), options_of(recipe)
    if np.isinf(fit.mean_error):
        return Match(None, np.inf, remark="The frame or the tensor is too plain to tell.")
    draw = partial(picture_of, recipe, fit)
    if equals:
        others, remark = (
            [options_of(each) for _, each in equals[1:]],
            _on_strides(stride, strides[id(recipe.frame)]),
        )
        return Match(options, fit.error, fit.outliers, others, remark, options, draw)
    remark = f"The nearest is off by {fit.mean_error:.3g} levels on average: {spell(options)}"
    if reshaped := _on_a_reshape(frames, tensor):
        remark = reshaped
    elif fit.mean_error > _UNRELATED_LEVELS:
        remark = f"The tensor may not come from this frame. {remark}"
    return Match(None, fit.error, remark=remark, nearest=options, draw=draw)


def _on_a_reshape(frames: list[SourceFrame], tensor: Array) -> str:
    """Whether its memory has the channels at the other end than its shape says."""
    batch, image = tensor.shape[:-3], tensor.shape[-3:]
    for turn in (-1, 1) if len(image) == 3 else ():
        shape = (*batch, *np.roll(image, turn).tolist())
        if image[0 if turn < 0 else -1] not in (3, 4):
            continue
        with suppress(InputError):  # That shape may have too few pixels.
            search = RecipeSearch(list(_forms(tensor.reshape(shape))))
            search.of_whole_frames(frames)
            if search.confirmed():
                return f"With the shape {shape} it would, so it was reshaped where it needed a transpose."
    return ""


def _on_strides(given: int, found: int) -> str:
    if given == found:
        return ""
    if not found:
        return f"The stride of {given} bytes was ignored: the rows were read as if they had no padding."
    return f"The rows were read with a stride of {found} bytes."


def _with_other_strides(
    given: Any, source: FrameFormat, frame: SourceFrame
) -> Iterator[tuple[int, list[SourceFrame]]]:
    """Read the frame with no row padding, and with the stride that the buffer's length suggests."""
    if not source.size:
        return
    with suppress(InputError):
        if isinstance(given, str | os.PathLike):
            given = decoding.load(given, [])
        memory, (width, height) = as_bytes(given).reshape(-1), source.size
        rows = height + (height + 1) // 2 if frame.format in YUV_SOURCES else height
        tight = width * PACKED_SOURCES.get(frame.format, 1)
        for stride in dict.fromkeys((tight, -(-memory.size // rows))):
            if stride >= tight and stride != (source.stride or tight):
                other = 0 if stride == tight else stride
                yield (
                    other,
                    _readings(memory, source._replace(format=source.format or frame.format, stride=other)),
                )


def _sample_of(pixels: Array) -> Array:
    """Indices of sample pixels, half spread evenly and half from where the image has detail."""
    flat = pixels.reshape(-1, pixels.shape[2])
    details = np.flatnonzero(has_detail(flat))
    return np.union1d(spread(len(flat), _SAMPLE_PIXELS), details[spread(len(details), _SAMPLE_PIXELS)])


def _readings(given: Any, source: FrameFormat) -> list[SourceFrame]:
    """Read the frame in each format that it could have. YUV and untyped bytes are tried in every YUV form."""
    is_flat = isinstance(given, bytes | bytearray | memoryview) or (
        isinstance(given, np.ndarray) and given.ndim < 3
    )
    formats: list[str | None] = [source.format]
    if source.format in YUV_SOURCES or (source.format is None and is_flat):
        formats += YUV_SOURCES
    frames: dict[str, SourceFrame] = {}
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


def _forms(tensor: Array) -> Iterator[Form]:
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
            yield pixels[..., :used], _sample_of(pixels[..., :used]), form
