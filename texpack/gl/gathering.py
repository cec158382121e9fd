"""Runs one gather pass into a new texture of any kind."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING

from ..errors import DeviceError
from ..shaders.programs import Variant, conversion_uniform
from ..shaders.routes import Route
from ..storage import FLOAT32, DType
from .session import Session
from .surfaces import Spec, Surface
from .textures import Texture

if TYPE_CHECKING:
    import moderngl

BAND_TEXELS = 1 << 18


class UnwrittenTexels(DeviceError):
    """The shader met a value that the target's type cannot hold, or the driver did not draw."""


def gather(route: Route, source: Texture, spec: Spec) -> Texture:
    device = source.device
    types = _value_type(source.spec), _value_type(spec)
    converts = types[0] != types[1]
    may_refuse = converts and any(dtype.kind != "f" for dtype in types)
    with (
        device._session as session,
        source.as_source() as origin,
        Texture.allocate(device, spec).released_on_error() as target,
    ):
        drawer, surface = session.drawer, target.surface
        variant = Variant(_shader_kind(origin.spec), origin.spec.kind, _shader_kind(surface.spec), converts)
        triangle = drawer.prepare(variant, route, conversion_uniform(*types) if converts else None)
        # In a user's context, conditional rendering could skip the draw and leave the pool's old texels.
        is_counted = may_refuse or session.is_shared
        if session.is_shared and session.gl.is_counting_samples():
            raise DeviceError("texpack cannot draw inside your samples query. Call it outside `with query:`.")
        with drawer.texel_counter if is_counted else nullcontext():
            if spec.kind == "2d":
                drawer.draw(triangle, origin, surface, range(spec.height))
            else:
                _draw_layers(session, triangle, origin, surface, device.max_texture_size)
        if is_counted and drawer.texel_counter.samples != spec.width * spec.height * spec.layers:
            raise UnwrittenTexels(f"The driver skipped texels of a {spec}. Is conditional rendering on?")
    return target


def _value_type(spec: Spec) -> DType:
    return FLOAT32 if spec.is_normalised else spec.dtype


def _shader_kind(spec: Spec) -> str:
    return "rgba8" if spec.is_normalised else spec.dtype.kind


def _draw_layers(
    session: Session, triangle: moderngl.VertexArray, source: Surface, target: Surface, max_rows: int
) -> None:
    """Draw many layers at once into a canvas and copy them across: a draw for each costs far more."""
    spec = target.spec
    rows = min(max(BAND_TEXELS // spec.width, 1), max_rows, spec.height * spec.layers)
    canvas_spec = spec._replace(height=rows - rows % spec.height or rows, layers=1, kind="2d")
    with (
        session.scratch(canvas_spec) as canvas,
        session.scratch(canvas_spec._replace(kind="buffer")) as buffer,
    ):
        for y, layer, height, layers in _bands(spec, canvas_spec.height):
            first_row = layer * spec.height + y
            session.drawer.draw(triangle, source, canvas, range(first_row, first_row + height * layers))
            target.copy_from(canvas, buffer, (0, y, layer, spec.width, height, layers))


def _bands(spec: Spec, rows: int) -> Iterator[tuple[int, int, int, int]]:
    """Boxes of at most `rows` rows: whole layers, or parts of one. They keep the canvas small."""
    layers, height = max(rows // spec.height, 1), min(rows, spec.height)
    for layer in range(0, spec.layers, layers):
        for y in range(0, spec.height, height):
            yield y, layer, min(height, spec.height - y), min(layers, spec.layers - layer)
