"""Runs a converter's frames on one device."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .. import passes
from ..backends.base import CompiledShader, Job, Resource, Spec, Texture, as_bits, require_room
from ..backends.gl.backend import GLBackend
from ..backends.gl.frames import FramePass
from ..backends.gl.readbacks import FrameFuture, Readbacks
from ..backends.gl.textures import GLTexture
from ..device import Device, mover_of, runner_of
from ..languages.bindings import TARGET
from ..layouts.planning import plan
from ..layouts.steps import strided
from ..storage import Array
from ..tensor import TextureTensor
from .frames import SourceFrame
from .geometry import MAX_SIDE, Placement
from .options import Settings
from .shader import ROWS, ConversionPass, Passes

_RGBA_IMAGE = "h w c -> | h | w | c"


class GpuEngine(ABC):
    def __init__(self, device: Device, passes: Passes) -> None:
        self.device, self.passes, self.settings = device, passes, passes.settings

    @staticmethod
    def on(device: Device, settings: Settings, is_for_one_frame: bool) -> GpuEngine:
        if isinstance(device.backend, GLBackend):
            return _OnOpenGL(device, device.backend, Passes(settings, is_for_one_frame, "330", True))
        mover_of(device)
        return _OnRunner(device, Passes(settings, is_for_one_frame, "300 es", False))

    @abstractmethod
    def to_array(self, frame: SourceFrame, placement: Placement) -> Array: ...

    @abstractmethod
    def to_future(self, frame: SourceFrame, placement: Placement) -> FrameFuture: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _draw(self, frame: SourceFrame, placement: Placement) -> Texture:
        """Draw a frame into the first rows and columns of an RGBA texture."""

    def to_tensor(self, frame: SourceFrame, placement: Placement) -> TextureTensor:
        """Draw a frame, and gather its pixels into the layout."""
        settings, (width, height) = self.settings, placement.size
        assert settings.layout is not None
        target = plan(
            settings.shape(placement.size),
            settings.layout,
            storage=settings.dtype,
            max_texture_size=settings.max_texture_size,
        )
        with self.device.backend.held():
            drawn = self._draw(frame, placement)
            source = plan(
                drawn.spec.shape, _RGBA_IMAGE, storage=settings.dtype, max_texture_size=MAX_SIDE + 1
            )
            axes = [(height, 4 * source.width), (width, 4), (settings.channels, 1)]
            sizes, strides = zip(*(axes[2:] + axes[:2] if settings.is_planar else axes), strict=True)
            texture = passes.regather(drawn, source, strided(sizes, strides), target, self.device)
        return TextureTensor(target, self.device, texture, is_clean=True)


class _OnOpenGL(GpuEngine):
    """Converts frames on OpenGL, and reuses its textures between frames."""

    def __init__(self, device: Device, backend: GLBackend, passes: Passes) -> None:
        super().__init__(device, passes)
        self._backend, self._pass, self._readbacks = backend, FramePass(backend), Readbacks(backend)

    def to_array(self, frame: SourceFrame, placement: Placement) -> Array:
        with self._backend.held():
            pixels = self._draw(frame, placement).read(corner=self._spec(placement))
        return self.settings.arrange(pixels)

    def to_future(self, frame: SourceFrame, placement: Placement) -> FrameFuture:
        self._readbacks.make_room()
        with self._backend.held():
            return self._readbacks.start(
                self._draw(frame, placement), self._spec(placement), self.settings.arrange
            )

    def close(self) -> None:
        self._readbacks.close()
        self._pass.release()

    def _draw(self, frame: SourceFrame, placement: Placement) -> GLTexture:
        *earlier, last = self.passes.of(frame, placement)
        return self._run(last, {ROWS: self._run(earlier[0], {}, ROWS)} if earlier else {}, "result")

    def _run(self, step: ConversionPass, drawn: dict[str, GLTexture], name: str) -> GLTexture:
        uniforms = step.uniforms | {f"frame_{key}": value for key, value in step.geometry.items()}
        return self._pass.draw(
            step.texts, uniforms, step.planes | drawn, name, Spec(*step.size, 4, step.dtype)
        )

    def _spec(self, placement: Placement) -> Spec:
        return Spec(*placement.size, self.settings.channels, self.settings.dtype)


class _OnRunner(GpuEngine):
    """Converts frames on a Runner, such as a browser. Each pass is a job with arrays in and out."""

    def __init__(self, device: Device, passes: Passes) -> None:
        super().__init__(device, passes)
        self._programs: dict[str, CompiledShader] = {}

    def to_array(self, frame: SourceFrame, placement: Placement) -> Array:
        return self.settings.arrange(self._pixels(frame, placement)[..., : self.settings.channels].copy())

    def to_future(self, frame: SourceFrame, placement: Placement) -> FrameFuture:
        future = FrameFuture()
        future.set_result(self.to_array(frame, placement))
        return future

    def close(self) -> None:
        while self._programs:
            self._programs.popitem()[1].release()

    def _draw(self, frame: SourceFrame, placement: Placement) -> Texture:
        spec = Spec(*placement.size, 4, self.settings.dtype)
        return mover_of(self.device).upload(spec, self._pixels(frame, placement))

    def _pixels(self, frame: SourceFrame, placement: Placement) -> Array:
        *earlier, last = self.passes.of(frame, placement)
        return self._run(last, {ROWS: self._run(earlier[0], {})} if earlier else {})

    def _run(self, step: ConversionPass, drawn: dict[str, Array]) -> Array:
        text = step.texts[1]
        program = self._programs[text] = self._programs.get(text) or runner_of(self.device).compile(
            text, "fragment"
        )
        planes = {name: each for name, each in (step.planes | drawn).items() if name in program.bindings}
        resources = {name: _as_resource(plane) for name, plane in planes.items()}
        target = as_bits(Spec(*step.size, 4, step.dtype))
        for spec in (target, *(each.spec for each in resources.values())):
            require_room(self.device, spec, "The frame or its result", "Use a smaller one.")
        sizes = [
            1 / side
            for name in ("pixels", "chroma")
            for side in (resources[name].spec if name in resources else target).size
        ]
        values: dict[str, Any] = step.uniforms | step.geometry | {"texel_sizes": sizes}
        uniforms = {
            name: np.ravel(values[name]).astype(each.dtype)[: each.components * each.count]
            for name, each in program.bindings.items()
            if each.kind == "uniform"
        }
        resources[TARGET] = Resource(target, np.zeros(target.shape, target.dtype))
        return program.run(Job(uniforms, resources, (TARGET,)))[TARGET].view(step.dtype)


def _as_resource(plane: Array) -> Resource:
    plane = np.pad(plane, [(0, 0), (0, 0), (0, int(plane.shape[2] == 3))])
    height, width, lanes = plane.shape
    return Resource(Spec(width, height, lanes, plane.dtype, is_normalised=plane.dtype == np.uint8), plane)
