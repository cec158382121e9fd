"""GLBackend: a GL context as a Mover and a Runner."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING

import numpy as np

from ..._support import interrupts
from ..._support.vocabulary import plural
from ...errors import DeviceError, DeviceLimitError
from ...shaders.routes import Grid, Route
from ...storage import FLOAT32, Array, bits
from ..base import Mover, Request, Runner, Spec, Stage, UnwrittenTexels, as_bits, require_room
from ..glsl import GatherPass
from . import contexts
from .programs import GLProgram
from .session import GLSession
from .surfaces import Surface
from .textures import GLTexture

if TYPE_CHECKING:
    import moderngl

# Small layers cost less when many are drawn at once and then copied. These go straight to the texture.
LARGE_LAYER_TEXELS = 1 << 12
_CANVAS_TEXELS = 1 << 18
_MAX_BUFFER_BYTES = 0x90DE
# Quiet and signalling NaNs with payloads, and denormals: GLSL lets a driver change them.
_FRAGILE_FLOATS = (0x7FC12345, 0xFFC00001, 0x7F800001, 0xFFA55AA5, 0x00000001, 0x807FFFFF)


def open_backend(request: Request) -> GLBackend:
    adapter = contexts.choose(request.index, request.name, request.require_hardware)
    return GLBackend(GLSession(adapter.context, adapter.binding, adapter.index, request.pool_bytes))


def readiness() -> str:
    return plural(len(contexts.indices()), "device")


class GLBackend(Mover, Runner):
    def __init__(self, session: GLSession) -> None:
        self.session, self.info = session, session.info

    @staticmethod
    def of(context: object) -> GLBackend:
        return GLBackend(GLSession.of(context))

    @property
    def is_closed(self) -> bool:
        return self.session.is_closed

    def close(self) -> None:
        self.session.close()

    def held(self) -> AbstractContextManager[object]:
        """Make the context current, and lock out other threads."""
        return self.session

    @contextmanager
    def lent(self) -> Iterator[moderngl.Context]:
        """Make the context current for the user's own GL calls."""
        with self.session.current:
            self.session.is_shared = True
            with interrupts.allowed():
                yield self.session.context

    def count_textures(self) -> int:
        with self.session:
            return self.session.count_in_use()

    @contextmanager
    def under_test(self, with_constants: bool = False) -> Iterator[None]:
        with self.session:
            pool, drawer = self.session.pool, self.session.drawer
            before = pool.poisons, drawer.specialise_after
            pool.poisons, drawer.specialise_after = True, 0 if with_constants else drawer.specialise_after
            try:
                yield
            finally:
                pool.poisons, drawer.specialise_after = before

    def compile(self, source: str, stage: Stage) -> GLProgram:
        return GLProgram(self.session, source, stage)

    def allocate(self, spec: Spec, subject: str) -> GLTexture:
        """A storage buffer, or a texture in its real format, that lasts from one dispatch to the next."""
        with self.session:
            if spec.kind != "buffer":
                require_room(self.info, spec, subject, "It cannot run here.")
            elif spec.nbytes > (limit := self.session.gl.integers(_MAX_BUFFER_BYTES)[0] % 2**32):
                raise DeviceLimitError(
                    f"{subject} has {spec.nbytes} bytes, but {self.info.renderer} allows {limit}."
                )
            return GLTexture.allocate(self.session, spec, spec)

    def upload(self, spec: Spec, values: Array) -> GLTexture:
        return self._upload(spec, values, self._stored)

    def gather(self, source: GLTexture, route: Route, spec: Spec, first_row: int = 0) -> GLTexture:
        return self._gather(source, route, spec, first_row, self._stored)

    def keeps_float_bits(self) -> bool:
        """False if a shader's copy of float32 changes NaNs or denormals. Any other change is a fault."""
        if self.session.keeps_float_bits is None:
            spec, grid = Spec(3, 3, 4, FLOAT32), Grid(3, 3, 1, (0, 1, 2, 3))
            given, count = np.linspace(-1e9, np.pi, 36, dtype=FLOAT32), len(_FRAGILE_FLOATS)
            bits(given)[:count] = _FRAGILE_FLOATS
            with self.session, ExitStack() as undo:
                undo.callback((source := self._upload(spec, given, as_bits)).release)
                undo.callback(
                    (copy := self._gather(source, Route(grid, 36, (), grid), spec, 0, as_bits)).release
                )
                is_same = bits(copy.read()).ravel() == bits(given)
            self.session.keeps_float_bits = bool(is_same[:count].all() or not is_same[count:].all())
        return self.session.keeps_float_bits

    def _stored(self, spec: Spec) -> Spec:
        if spec.dtype == FLOAT32 and not self.keeps_float_bits():
            return spec._replace(dtype=np.dtype(np.uint32))
        return as_bits(spec)

    def _upload(self, spec: Spec, values: Array, stored: Callable[[Spec], Spec]) -> GLTexture:
        with (
            self.session,
            GLTexture.allocate(self.session, spec, stored(spec)).released_on_error() as texture,
        ):
            if values.nbytes == spec.nbytes:
                texture.surface.write(values)
            else:
                texture.surface.write_start(np.ascontiguousarray(values).reshape(-1))
        return texture

    def _gather(
        self, source: GLTexture, route: Route, spec: Spec, first_row: int, stored: Callable[[Spec], Spec]
    ) -> GLTexture:
        session, drawer = self.session, self.session.drawer
        is_large = spec.width * spec.height >= LARGE_LAYER_TEXELS
        draws_layers = spec.kind != "2d" and is_large and spec.layers <= session.max_drawn_layers
        variant, conversion, may_refuse = GatherPass.between(source.spec, spec, stored, draws_layers)
        if self.info.renderer.startswith("llvmpipe") and source.spec.size == route.source[:2]:
            variant = variant._replace(samples=True)
        with (
            session,
            source.as_source(stored(source.spec)) as origin,
            GLTexture.allocate(session, spec, stored(spec)).released_on_error() as target,
        ):
            triangle = drawer.prepare(variant, route, conversion)
            # In a user's context, conditional rendering could skip the draw and leave the pool's old texels.
            is_counted = may_refuse or session.is_shared
            if session.is_shared and session.gl.is_counting_samples():
                raise DeviceError(
                    "texpack cannot draw inside your samples query.", "Call it outside `with query:`."
                )
            with drawer.texel_counter if is_counted else nullcontext():
                if spec.kind == "2d":
                    drawer.draw(triangle, origin, target.surface, range(first_row, first_row + spec.height))
                elif draws_layers:
                    drawer.draw_layers(triangle, origin, target.surface)
                else:
                    _draw_through_canvas(session, triangle, origin, target.surface)
            if is_counted and drawer.texel_counter.samples != spec.width * spec.height * spec.layers:
                raise UnwrittenTexels(f"The driver skipped texels of a {spec}. Is conditional rendering on?")
        return target


def _draw_through_canvas(
    session: GLSession, triangle: moderngl.VertexArray, source: Surface, target: Surface
) -> None:
    """Draw a batch of layers, one above the other, into a 2D canvas, and copy them across."""
    spec = target.spec
    rows = min(_CANVAS_TEXELS // spec.width, session.info.max_texture_size)
    batch = min(max(rows // spec.height, 1), spec.layers)
    canvas_spec = spec._replace(height=batch * spec.height, layers=1, kind="2d")
    with (
        session.scratch(canvas_spec) as canvas,
        session.scratch(canvas_spec._replace(kind="buffer")) as buffer,
    ):
        for first in range(0, spec.layers, batch):
            stop = min(first + batch, spec.layers)
            session.drawer.draw(triangle, source, canvas, range(first * spec.height, stop * spec.height))
            target.copy_from(canvas, buffer, (0, 0, first, spec.width, spec.height, stop - first))
