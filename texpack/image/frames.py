"""Reads every accepted form of frame into a SourceFrame: planes of bytes, or textures."""

from __future__ import annotations

import os
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..backends.gl.frames import is_texture, read_levels, texture_form
from ..errors import InputError, InputTypeError
from ..storage import Array, as_array, convert
from . import colours, decoding
from .colours import PACKED_SOURCES, THREE_PLANES, YUV_SOURCES
from .geometry import Size, as_size


class Plane(NamedTuple):
    """One plane of a YUV frame, as Android's YUV_420_888 gives it.

    Args:
        data: Bytes, or an array of them.
        row_stride: The bytes from one row to the next. 0 means no gap.
        pixel_stride: The bytes from one sample to the next.

    >>> planes = Plane(bytes([235] * 4)), Plane(bytes([128])), Plane(bytes([128]))
    >>> tp.image.convert(planes, "I420", (2, 2), dtype="uint8")[0, 0].tolist()
    [255, 255, 255]
    """

    data: Any
    row_stride: int = 0
    pixel_stride: int = 1


def halved(size: Size) -> Size:
    return (size[0] + 1) // 2, (size[1] + 1) // 2


def as_stride(stride: Any, name: str) -> int:
    if not isinstance(stride, Integral) or not 0 <= int(stride) < 2**31:
        raise InputError(f"{name} is a number of bytes, or 0 for tight rows; got {stride!r}.")
    return int(stride)


def row_stride_for(stride: int, row: int, name: str) -> int:
    if 0 < stride < row:
        raise InputError(
            f"The {name} is {stride} bytes, but a row takes {row}.", "Give it in bytes, or 0 for tight rows."
        )
    return stride or row


def as_bytes(given: Any) -> Array:
    try:
        array = np.frombuffer(given, np.uint8) if isinstance(given, bytes) else as_array(given)
    except InputError:
        raise InputTypeError(
            f"A frame is an array, bytes, a Pillow image, a path or a texture; got {given!r:.80}."
        ) from None
    if array.dtype.kind in "fb":
        raise InputTypeError(
            f"A frame holds bytes, but this one is {array.dtype}.", "Scale it to 0..255, as uint8."
        )
    if array.dtype == np.int8:  # Java's bytes
        return array.view(np.uint8)
    if array.dtype != np.uint8 and array.size and not 0 <= array.min() <= array.max() <= 255:
        raise InputError(
            f"A frame holds levels from 0 to 255, but this one has {array.min()} to {array.max()}."
        )
    return convert(array, np.dtype(np.uint8))


def plane_of(given: Any, size: Size, channels: int, name: str, stride: int = 0) -> Array:
    plane = given if isinstance(given, Plane) else Plane(given, stride, channels)
    array, shape = as_bytes(plane.data), (size[1], size[0], channels)
    if array.ndim > 1 and not isinstance(given, Plane):
        if array.shape not in (shape, (shape[0], shape[1] * channels)):
            raise InputError(
                f"The {name} plane must have shape {shape[: 2 + (channels > 1)]}, but has {array.shape}."
            )
        return array.reshape(shape)
    step = max(as_stride(plane.pixel_stride, "pixel_stride"), channels)
    stride = as_stride(plane.row_stride, "row_stride") or size[0] * step
    row_stride_for(stride, (size[0] - 1) * step + channels, f"{name} plane's row stride")
    return view_of(array.reshape(-1), 0, shape, (stride, step, 1), f"The {name} plane")


def view_of(memory: Array, start: int, shape: tuple[int, ...], strides: tuple[int, ...], what: str) -> Array:
    """A bounds-checked strided view of the memory. The last row may lack its padding."""
    needed = start + sum((count - 1) * stride for count, stride in zip(shape, strides, strict=True)) + 1
    if memory.size < needed:
        raise InputError(f"{what} needs {needed} bytes, but {memory.size} were given.")
    return as_strided(np.ascontiguousarray(memory)[start:], shape, strides, writeable=False)


_BY_CHANNELS = {1: "GRAY", 3: "RGB", 4: "RGBA"}


class SourceFrame(NamedTuple):
    """Each plane is a (height, width, channels) array of bytes, or a moderngl texture."""

    format: str
    size: Size
    pixels: Any  # the luma of a YUV frame
    chroma: Any = None  # pairs: V then U for NV21, and otherwise U then V

    @property
    def is_on_gpu(self) -> bool:
        return is_texture(self.pixels)

    @property
    def texel_type(self) -> str:
        """The texel type as a moderngl dtype string."""
        return str(self.pixels.dtype) if self.is_on_gpu else "f1"

    def on_cpu(self) -> SourceFrame:
        if not self.is_on_gpu:
            return self
        return self._replace(pixels=read_levels(self.pixels), chroma=self.chroma and read_levels(self.chroma))


class FrameFormat(NamedTuple):
    """The declared format, size and stride of frames.

    An array's or an image's own size and format override these.
    """

    format: str | None
    size: Size | None
    stride: int

    @staticmethod
    def of(format: Any, size: Any, stride: Any) -> FrameFormat:
        source = FrameFormat(
            None if format is None else colours.source_format(format),
            None if size is None else as_size(size, "source_size"),
            as_stride(stride, "stride"),
        )
        if source.format and source.size:
            row_stride_for(source.stride, source.size[0] * PACKED_SOURCES.get(source.format, 1), "stride")
        return source

    def read(self, given: Any) -> SourceFrame:
        if isinstance(given, str | os.PathLike):
            needed = {"source_format": self.format, "source_size": self.size}
            given = decoding.load(given, [name for name, value in needed.items() if not value])
        elif isinstance(given, bytes | bytearray) and (not self.size or decoding.is_encoded(given)):
            given = decoding.decode(
                bytes(given), "The frame", "For raw bytes, give source_format and source_size."
            )
        if decoding.is_pillow(given):
            return FrameFormat(None, None, 0).frame_of_pixels(decoding.levels_of(given))
        if is_texture(given):
            return self._textures(given)
        if self._is_planes(given):
            return self._textures(*given) if all(map(is_texture, given)) else self._planes(*given)
        if self.format == THREE_PLANES:
            raise InputError(
                f"{THREE_PLANES} is a tuple of Y, U and V.", "For one buffer, name NV21, NV12 or I420."
            )
        array = as_bytes(given)
        if array.ndim < 2:
            return self.frame_of_bytes(array)
        if array.ndim > 3 or (self.format in YUV_SOURCES and array.shape[2:] not in ((), (1,))):
            raise InputError(f"An array of shape {array.shape} is not one {self.format or 'RGB'} frame.")
        if self.format in YUV_SOURCES:
            size = (array.shape[1], len(array) * 2 // 3)
            return (
                FrameFormat(self.format, as_size(size, "The frame's size"), 0)
                if self._names_its_size(array)
                else self
            ).frame_of_bytes(array)
        if array.ndim == 2 and self.format not in (None, "GRAY"):  # rows of bytes
            if self.size and array.shape != (
                self.size[1],
                self.stride or self.size[0] * PACKED_SOURCES[self.format],
            ):
                raise InputError(
                    f"An array of shape {array.shape} is not the rows of a {self.size} {self.format} frame."
                )
            return self.frame_of_bytes(array)
        frame = self.frame_of_pixels(array)
        is_padded = self.stride and self.size and array.size == self.stride * self.size[1]
        return self._replace(format=frame.format).frame_of_bytes(array) if is_padded else frame

    def _is_planes(self, given: Any) -> bool:
        if not isinstance(given, tuple | list) or isinstance(given, Plane) or len(given) not in (2, 3):
            return False
        return self.format in (None, THREE_PLANES, *YUV_SOURCES) and not any(
            isinstance(part, list | tuple | Integral) and not isinstance(part, Plane) for part in given
        )

    def _names_its_size(self, array: Array) -> bool:
        """Whether the array has OpenCV's 4:2:0 form, with one and a half times the frame's rows."""
        if self.size and (array.shape[1::-1] == self.size or self.size[0] % 2 or self.size[1] % 2):
            return False
        return not self.stride and len(array) % 3 == array.shape[1] % 2 == 0

    def frame_of_pixels(self, array: Array) -> SourceFrame:
        array = array if array.ndim == 3 else array[..., None]
        format = self.format or _BY_CHANNELS.get(array.shape[2], "RGB")
        if array.shape[2] != PACKED_SOURCES[format]:
            raise InputError(
                f"A {format} frame has shape (height, width, {PACKED_SOURCES[format]}), but this one has "
                f"{array.shape}.",
                "Check source_format.",
            )
        return SourceFrame(format, as_size(array.shape[1::-1], "The frame's size"), array)

    def frame_of_bytes(self, array: Array) -> SourceFrame:
        if not (self.format and self.size):
            raise InputError(f"A frame of shape {array.shape} needs source_format and source_size.")
        memory, (width, height), what = (
            array.reshape(-1),
            self.size,
            f"A {self.size[0]}x{self.size[1]} {self.format} frame",
        )
        channels = PACKED_SOURCES.get(self.format, 1)
        stride = row_stride_for(self.stride, width * channels, "stride")
        if self.stride:
            what += f" with stride {stride}"
        if self.format in PACKED_SOURCES:
            return SourceFrame(
                self.format,
                self.size,
                view_of(memory, 0, (height, width, channels), (stride, channels, 1), what),
            )
        columns, rows = halved(self.size)
        start = stride * height
        if self.format != "I420":
            strides = (max(stride, 2 * columns), 2, 1)
        else:  # Chroma rows have half the stride, or as in MNN all of it: the length tells which.
            is_wide = stride > width and 0 <= start + 2 * rows * stride - memory.size <= stride - columns
            chroma_stride = stride if is_wide else (stride + 1) // 2
            strides = (chroma_stride, 1, chroma_stride * rows)
        chroma = view_of(memory, start, (rows, columns, 2), strides, what)
        return SourceFrame(
            self.format, self.size, view_of(memory, 0, (height, width, 1), (stride, 1, 1), what), chroma
        )

    def _planes(self, luma: Any, *chroma: Any) -> SourceFrame:
        own = as_bytes(luma) if not isinstance(luma, Plane) else None
        size = (
            as_size(own.shape[1::-1], "The frame's size") if own is not None and own.ndim > 1 else self.size
        )
        if size is None:
            raise InputError("Planes that are flat need source_size.")
        pixels = plane_of(luma, size, 1, "Y", self.stride)
        if len(chroma) == 2:
            if self.stride and any(
                not isinstance(plane, Plane) and as_bytes(plane).ndim < 2 for plane in chroma
            ):
                raise InputError(
                    "stride= is the luma's.", "Give U and V as tp.image.Plane, with their own strides."
                )
            planes = [
                plane_of(plane, halved(size), 1, name) for plane, name in zip(chroma, "UV", strict=True)
            ]
            return SourceFrame("I420", size, pixels, np.concatenate(planes, axis=2))
        if self.format not in ("NV21", "NV12"):
            raise InputError(
                "Two planes need source_format='NV21' or 'NV12'. Otherwise give three: Y, U and V."
            )
        return SourceFrame(
            self.format, size, pixels, plane_of(chroma[0], halved(size), 2, "chroma", self.stride)
        )

    def _textures(self, pixels: Any, *chroma: Any) -> SourceFrame:
        size, lanes = texture_form(pixels)
        if not chroma and self.format not in YUV_SOURCES:
            format = self.format or _BY_CHANNELS.get(lanes, "RGB")
            if lanes < PACKED_SOURCES[format] or (format == "GRAY" and lanes > 1):
                raise InputError(
                    f"A texture of {lanes} components cannot be a {format} frame.", "Check source_format."
                )
            return SourceFrame(format, size, pixels)
        forms = [texture_form(plane) for plane in chroma]
        if (
            self.format not in ("NV21", "NV12")
            or forms != [(halved(size), 2)]
            or chroma[0].dtype != pixels.dtype
        ):
            raise InputError(
                "On the GPU a YUV frame is NV21 or NV12, as a pair of textures of one type: "
                "the luma, and the chroma at half its size with two components."
            )
        return SourceFrame(self.format, size, pixels, chroma[0])
