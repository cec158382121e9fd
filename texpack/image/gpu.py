"""Runs a converter's frames on one device."""

from __future__ import annotations

from .. import passes
from ..backends.base import Spec
from ..backends.gl.frames import FramePass
from ..backends.gl.readbacks import FrameFuture, Readbacks
from ..backends.gl.textures import GLTexture
from ..device import Device, opengl_of
from ..layouts.planning import plan
from ..layouts.steps import strided
from ..storage import Array
from ..tensor import TextureTensor
from . import shader
from .frames import Frame
from .geometry import MAX_SIDE, Placement
from .options import Settings

_RGBA_IMAGE = "h w c -> | h | w | c"


class GpuEngine:
    def __init__(self, device: Device, settings: Settings, is_for_one_frame: bool) -> None:
        self.device, self.settings, self.is_for_one_frame = device, settings, is_for_one_frame
        self._programs: dict[tuple[str, str], shader.Program] = {}
        self._backend = opengl_of(device, "The image converter")
        self._pass = FramePass(self._backend)
        self._readbacks = Readbacks(self._backend)

    def to_array(self, frame: Frame, placement: Placement) -> Array:
        with self._backend.held():
            pixels = self._draw(frame, placement).read(corner=self._spec(placement))
        return self.settings.arrange(pixels)

    def to_future(self, frame: Frame, placement: Placement) -> FrameFuture:
        self._readbacks.make_room()
        with self._backend.held():
            return self._readbacks.start(
                self._draw(frame, placement), self._spec(placement), self.settings.arrange
            )

    def to_tensor(self, frame: Frame, placement: Placement) -> TextureTensor:
        """A gather pass puts the drawn pixels into the layout."""
        settings, (width, height) = self.settings, placement.size
        assert settings.layout is not None
        target = plan(
            settings.shape(placement.size),
            settings.layout,
            storage=settings.dtype,
            max_texture_size=settings.max_texture_size,
        )
        with self._backend.held():
            drawn = self._draw(frame, placement)
            source = plan(
                drawn.spec.shape, _RGBA_IMAGE, storage=settings.dtype, max_texture_size=MAX_SIDE + 1
            )
            axes = [(height, 4 * source.width), (width, 4), (settings.channels, 1)]
            sizes, strides = zip(*(axes[2:] + axes[:2] if settings.is_planar else axes), strict=True)
            texture = passes.regather(drawn, source, strided(sizes, strides), target, self.device)
        return TextureTensor(target, self.device, texture, is_clean=True)

    def close(self) -> None:
        self._readbacks.close()
        self._pass.release()

    def _draw(self, frame: Frame, placement: Placement) -> GLTexture:
        kind = frame.format, frame.texel_type
        if kind not in self._programs:
            size = None if self.is_for_one_frame else placement.size
            self._programs[kind] = shader.program(frame, self.settings, size)
        texts, options = self._programs[kind]
        planes = {"pixels": frame.pixels, "chroma": frame.chroma, "table": shader.table_plane(placement)}
        return self._pass.draw(
            texts, options | shader.geometry(placement), planes, placement.size, self.settings.dtype
        )

    def _spec(self, placement: Placement) -> Spec:
        return Spec(*placement.size, self.settings.channels, self.settings.dtype)
