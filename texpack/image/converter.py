"""Converter: frames in, tensors out."""

from __future__ import annotations

import threading
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import partial
from typing import Any

from .._support.validation import as_choice
from ..backends.gl.readbacks import FrameFuture
from ..device import Device, DeviceLike, as_device
from ..errors import InputError, InputTypeError, ReleasedError
from ..storage import Array
from . import cpu, geometry
from .frames import FrameFormat, SourceFrame
from .geometry import Placement, Size, as_size
from .gpu import GpuEngine
from .options import ConverterOptions, Settings


class _State:
    def __init__(self, options: ConverterOptions, engine: str, device: DeviceLike | None) -> None:
        self.settings = Settings(options)
        self.is_on_cpu = as_choice(engine, "engine", ("gl", "cpu")) == "cpu"
        if self.is_on_cpu and self.settings.layout:
            raise InputError(
                "engine='cpu' makes no texture.",
                "Leave out layout=, and use tp.reference.pack.",
                option="layout",
            )
        self.device = None if device is None else as_device(device)
        self.engines: dict[Device, GpuEngine] = {}
        self.last: Placement | None = None
        self.is_closed = False
        self.lock = threading.RLock()


@dataclass(frozen=True, eq=False, repr=False)
class Converter(ConverterOptions):
    """Turns frames into tensors with fragment shaders. Sizes are (width, height).

    Args:
        source_format: RGB, BGR, RGBA, BGRA, GRAY, NV21, NV12 or I420. An array's channels give the default.
        source_size: For a frame that is a buffer.
        stride: The bytes in a row of such a buffer, if rows are padded.
        format: The tensor's colours: RGB, BGR, RGBA, BGRA, GRAY, YCrCb, YUV, XYZ, HSV, HSV_FULL, BGR555 or
            BGR565.
        size: The tensor's, by default the source's.
        channels: 4 adds channels of zero to 1 or 3.
        matrix: From the tensor's (x, y, 1) to the source's. It replaces all the other geometry.
        fit: "stretch", "fit" for a letterbox, or "fill" to cut the sides.
        rotate: Degrees clockwise.
        flip: "horizontal", "vertical" or "both".
        crop: (x, y, width, height). Only these pixels exist.
        region: (centre x, centre y, width, height, angle), a rectangle that may reach outside the frame.
        short_side: Resize until the shorter side has this length, and then crop the centre to `size`.
        convention: A preset for how pixels are sampled and rounded: "opencv", "pillow", "mnn", "unity",
            "mediapipe" or "mediapipe_cpu".
        grid: Where output pixels lie in the source: "half_pixel", "floor", "asymmetric", "align_corners",
            "edges" or "warp".
        wrap, padding: "clamp" repeats the edge, and "constant" uses `padding`, a level or a colour.
        mean, scale: Each value is (level - mean) * scale. One number, or one for each channel.
        dtype: The tensor's type. Integers saturate.
        order, batch: "HWC" or "CHW", and whether there is a leading axis of 1.
        layout, max_texture_size: Give a TextureTensor in this layout, with no readback.
        filter: "nearest", "bilinear", "bicubic", "lanczos" or "area". This and the following override the
            convention.
        antialias: Whether the filters are Pillow's, which widen as the frame shrinks, and not OpenCV's.
        transfer: "srgb_to_linear", "linear_to_srgb", or "linear_light" for one before the filter and the
            other after it.
        alpha: "straight", "premultiply", "unpremultiply", or "weighted" for both, as in Pillow.
        first_axis: Which of a resize's two passes comes first: "x", "y", or "auto" as in Pillow 13.
        origin: Whether v = 0 of a 4x4 matrix is at the "top" or the "bottom".
        border: How samples at the frame's edge meet the padding: "blend", "span" or "hard".
        bars: Whether a letterbox's bars are "whole" pixels or "fractional", or rounded as by "torchvision".
        rounding: When values become whole levels: "early", "late" or "truncate".
        yuv_matrix, yuv_range: "bt601", "bt709" or "mnn", and "video" or "full".
        chroma: How half-size chroma is sampled: "replicated" or "paired".
        arithmetic: Whose colour formulas: "opencv" or "mnn".
        engine: "gl", or "cpu" for the numpy reference.
        device: A Device or a moderngl context. By default it is `Device.default()`.

    >>> with Converter("GRAY", size=(2, 1), format="GRAY", scale=0.5) as convert:
    ...     convert([[10, 20, 30, 50]]).tolist()
    [[[7.5], [20.0]]]
    """

    _: KW_ONLY
    engine: str = "gl"
    device: DeviceLike | None = None
    _state: _State = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_state", _State(self, self.engine, self.device))

    def __call__(
        self, frame: Any, matrix: Any = None, *, source_size: Size | None = None, stride: int | None = None
    ) -> Any:
        """A new array, or with `layout` a TextureTensor.

        Args:
            frame: An array, bytes, planes, a Pillow image, a file's path, or a moderngl texture.
            matrix, source_size, stride: Replace the converter's, for this frame only.
        """
        return self._run(*self._prepare(frame, matrix, source_size, stride))

    def submit(
        self, frame: Any, matrix: Any = None, *, source_size: Size | None = None, stride: int | None = None
    ) -> FrameFuture:
        """Convert without waiting for the GPU. The frame's memory is yours again as soon as this returns.

        Args:
            frame: An array, bytes, planes, a Pillow image, a file's path, or a moderngl texture.
            matrix, source_size, stride: Replace the converter's, for this frame only.

        >>> with Converter(format="GRAY") as convert:
        ...     convert.submit([[10]]).result().tolist()
        [[[10.0]]]
        """
        read, placement = self._prepare(frame, matrix, source_size, stride)
        if self._state.is_on_cpu or self._state.settings.layout:
            future = FrameFuture()
            future.set_result(self._run(read, placement))
            return future
        return self._engine(read).to_future(read, placement)

    def to_source(self, points: Any) -> Array:
        """Where (x, y) points of the tensor lie in the last frame, or before any in one of `source_size`.

        Args:
            points: An array whose last axis is (x, y).

        >>> Converter("RGB", (8, 8), size=(4, 4)).to_source((0, 0)).tolist()
        [0.5, 0.5]
        """
        settings, placement = self._state.settings, self._state.last
        if placement is None and settings.source.size is None:
            raise InputError(
                "The source's size is not known yet.", "Convert a frame first, or give source_size."
            )
        placement = placement or settings.place(as_size(settings.source.size, "source_size"))
        return geometry.to_source(placement.matrix, points)

    def close(self) -> None:
        """Finish the frames in flight, and free the textures. A second call does nothing."""
        with self._state.lock:
            self._state.is_closed = True
            engines, self._state.engines = self._state.engines, {}
        for engine in engines.values():
            engine.close()

    def __enter__(self) -> Converter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the options, without any GL objects."""
        return partial(Converter, **{f.name: getattr(self, f.name) for f in fields(self) if f.init}), ()

    def __repr__(self) -> str:
        given = ((f.name, getattr(self, f.name), f.default) for f in fields(self) if f.init)
        unusual = (f"{name}={value!r}" for name, value, default in given if repr(value) != repr(default))
        return f"Converter({', '.join(unusual)})"

    def _prepare(
        self, given: Any, matrix: Any, size: Size | None, stride: int | None
    ) -> tuple[SourceFrame, Placement]:
        self._require_open()
        source = self._state.settings.source
        if size is not None or stride is not None:  # A stride belongs to one size.
            kept_stride = source.stride if size is None or as_size(size, "source_size") == source.size else 0
            source = FrameFormat.of(
                source.format,
                source.size if size is None else size,
                kept_stride if stride is None else stride,
            )
        frame = source.read(given)
        self._state.last = placement = self._state.settings.place(frame.size, matrix)
        return frame, placement

    def _run(self, frame: SourceFrame, placement: Placement) -> Any:
        settings = self._state.settings
        if self._state.is_on_cpu:
            return settings.arrange(cpu.run(frame.on_cpu(), settings, placement))
        engine = self._engine(frame)
        return engine.to_tensor(frame, placement) if settings.layout else engine.to_array(frame, placement)

    def _engine(self, frame: SourceFrame) -> GpuEngine:
        """The GPU engine for a frame. A texture is converted in its own context."""
        state, planes = self._state, filter(None, (frame.pixels, frame.chroma) if frame.is_on_gpu else ())
        devices = {*(as_device(plane.ctx) for plane in planes), *filter(None, [state.device])}
        if len(devices) > 1:
            raise InputError("The frame's textures and device= must all belong to one context.")
        device = devices.pop() if devices else Device.default()
        with state.lock:
            self._require_open()
            return state.engines.get(device) or state.engines.setdefault(
                device, GpuEngine.on(device, state.settings, isinstance(self, _ForOneFrame))
            )

    def _require_open(self) -> None:
        if self._state.is_closed:
            raise ReleasedError("This converter has been closed.", "Make a new one.")


class _ForOneFrame(Converter):
    """A converter for one call. Its options stay uniforms, so a call with other values needs no compile."""


def convert(
    frame: Any, source_format: str | None = None, source_size: Size | None = None, **options: Any
) -> Any:
    """One frame through a Converter with these options. Its program stays compiled for the next call.

    Args:
        frame: An array, bytes, planes, a Pillow image, a file's path, or a moderngl texture.
        source_format: RGB, BGR, RGBA, BGRA, GRAY, NV21, NV12 or I420. An array's channels give the default.
        source_size: For a frame that is a buffer.
        **options: Those of Converter.

    >>> convert([[10, 30]], format="GRAY", size=(1, 1)).tolist()
    [[[20.0]]]
    """
    if unknown := options.keys() - {member.name for member in fields(Converter) if member.init}:
        raise InputTypeError(f"There is no option {min(unknown)!r}. help(tp.image.Converter) lists them.")
    with _ForOneFrame(source_format, source_size, **options) as converter:
        return converter(frame)
