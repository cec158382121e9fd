"""Runs one gather pass into a new texture of any kind."""

from __future__ import annotations

from array import array
from contextlib import nullcontext
from functools import singledispatch
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import DeviceError
from ..shaders.programs import Variant, conversion_uniform
from ..shaders.routes import Route
from ..storage import FLOAT32, Array, DType
from .device import Device
from .session import Session
from .surfaces import Spec, Surface
from .textures import Texture, as_bits

if TYPE_CHECKING:
    import moderngl

# Small layers cost less when many are drawn at once and then copied. These go straight to the texture.
LARGE_LAYER_TEXELS = 1 << 12
_CANVAS_TEXELS = 1 << 18


class UnwrittenTexels(DeviceError):
    """The shader met a value that the target's type cannot hold, or the driver did not draw."""


@singledispatch
def upload_start(device: Device, spec: Spec, values: Array) -> Texture:
    """A new texture that starts with these values. Another kind of device replaces this and `gather`."""
    with device._session, Texture.allocate(device, spec).released_on_error() as texture:
        if values.nbytes == spec.nbytes:
            texture.surface.write(values)
        else:
            texture.surface.write_start(np.ascontiguousarray(values).reshape(-1))
    return texture


class Pass(NamedTuple):
    variant: Variant
    conversion: array[int] | None
    may_refuse: bool  # a value that the target's type cannot hold

    @staticmethod
    def between(source: Spec, target: Spec, draws_layers: bool = False) -> Pass:
        types = _value_type(source), _value_type(target)
        converts = types[0] != types[1]
        return Pass(
            Variant(_shader_kind(source), source.kind, _shader_kind(target), converts, draws_layers),
            conversion_uniform(*types) if converts else None,
            converts and any(dtype.kind != "f" for dtype in types),
        )


@singledispatch
def gather(source: Texture, route: Route, spec: Spec, first_row: int = 0) -> Texture:
    """A 2D target may take only some of the route's rows, from `first_row` on."""
    device = source.device
    draws_layers = spec.kind != "2d" and spec.width * spec.height >= LARGE_LAYER_TEXELS
    variant, conversion, may_refuse = Pass.between(source.spec, spec, draws_layers)
    with (
        device._session as session,
        source.as_source() as origin,
        Texture.allocate(device, spec).released_on_error() as target,
    ):
        drawer, surface = session.drawer, target.surface
        triangle = drawer.prepare(variant, route, conversion)
        # In a user's context, conditional rendering could skip the draw and leave the pool's old texels.
        is_counted = may_refuse or session.is_shared
        if session.is_shared and session.gl.is_counting_samples():
            raise DeviceError(
                "texpack cannot draw inside your samples query.", "Call it outside `with query:`."
            )
        with drawer.texel_counter if is_counted else nullcontext():
            if spec.kind == "2d":
                drawer.draw(triangle, origin, surface, range(first_row, first_row + spec.height))
            elif draws_layers:
                drawer.draw_layers(triangle, origin, surface)
            else:
                _draw_through_canvas(session, triangle, origin, surface, device.max_texture_size)
        if is_counted and drawer.texel_counter.samples != spec.width * spec.height * spec.layers:
            raise UnwrittenTexels(f"The driver skipped texels of a {spec}. Is conditional rendering on?")
    return target


def _value_type(spec: Spec) -> DType:
    return FLOAT32 if spec.is_normalised else spec.dtype


def _shader_kind(spec: Spec) -> str:
    return "rgba8" if spec.is_normalised else as_bits(spec).dtype.kind


def _draw_through_canvas(
    session: Session, triangle: moderngl.VertexArray, source: Surface, target: Surface, max_rows: int
) -> None:
    """Draw a batch of layers, one above the other, into a 2D canvas, and copy them across."""
    spec = target.spec
    batch = min(min(_CANVAS_TEXELS // spec.width, max_rows) // spec.height, spec.layers)
    canvas_spec = spec._replace(height=batch * spec.height, layers=1, kind="2d")
    with (
        session.scratch(canvas_spec) as canvas,
        session.scratch(canvas_spec._replace(kind="buffer")) as buffer,
    ):
        for first in range(0, spec.layers, batch):
            stop = min(first + batch, spec.layers)
            session.drawer.draw(triangle, source, canvas, range(first * spec.height, stop * spec.height))
            target.copy_from(canvas, buffer, (0, 0, first, spec.width, spec.height, stop - first))
