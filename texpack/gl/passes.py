"""The passes between plain data and a plan's texture. Each is one gather."""

from __future__ import annotations

import numpy as np

from ..errors import DeviceLimitError
from ..layouts.planning import Plan
from ..layouts.shapes import ceil_div
from ..shaders.programs import Variant
from ..shaders.routes import Grid, Route
from ..storage import Array
from .device import Device
from .surfaces import Spec
from .textures import Texture, require_room

_MAX_POSITIONS = 2**31 - 1  # Shaders count in 32 bits.


def spec_for(plan: Plan, device: Device) -> Spec:
    """The plan's texture, after checking that the device can hold it."""
    spec = Spec(plan.width, plan.height, plan.lanes, plan.dtype)
    require_room(device, spec, plan)
    if plan.width * plan.height * plan.layers * plan.lanes > _MAX_POSITIONS:
        raise DeviceLimitError(f"{plan} has more than {_MAX_POSITIONS} slots, the limit. Split the tensor.")
    return spec


def encode(values: Array, plan: Plan, device: Device) -> Texture:
    """Upload the values as they lie in memory, and let a shader pack them."""
    plain_spec, plain_grid = _plain(plan, device)
    positions = plan.stream_length * len(plan.channels)
    route = Route(_grid(plan), positions, plan.position_to_element, plain_grid)
    with device._session:
        plain = Texture.allocate(device, plain_spec)
        try:
            plain.surface.write_start(np.ascontiguousarray(values).reshape(-1))
            return _gather(route, plain, spec_for(plan, device))
        finally:
            plain.release()


def decode(texture: Texture, plan: Plan) -> Array:
    """Let a shader unpack the texture into plain data, and read that."""
    plain_spec, plain_grid = _plain(plan, texture.device)
    route = Route(plain_grid, plan.size, plan.element_to_position, _grid(plan))
    with texture.device._session:
        plain = _gather(route, texture, plain_spec)
        try:
            return plain.surface.read().reshape(-1)[: plan.size].reshape(plan.shape)
        finally:
            plain.release()


def _gather(route: Route, source: Texture, spec: Spec) -> Texture:
    variant = Variant.between(source.spec.dtype, spec.dtype)
    with source.as_source() as surface, Texture.allocate(source.device, spec).released_on_error() as target:
        source.device._session.drawer.draw(variant, route, surface, target.surface)
    return target


def _grid(plan: Plan) -> Grid:
    return Grid(plan.width, plan.height, plan.layers, plan.channels)


def _plain(plan: Plan, device: Device) -> tuple[Spec, Grid]:
    """The RGBA texture for the flat tensor. Its width is a power of two, which is cheap to divide by."""
    texels = ceil_div(plan.size, 4)
    width = min(max(1 << (texels.bit_length() + 1) // 2, 16), device.max_texture_size)
    height = ceil_div(texels, width)
    spec = Spec(width, height, 4, plan.dtype)
    require_room(device, spec, plan)
    return spec, Grid(width, height, 1, (0, 1, 2, 3))
