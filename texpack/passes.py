"""The routes between plain data and plans' textures. Each is one gather pass.

A buffer is folded here, since a pass can only read and write textures.
"""

from __future__ import annotations

from math import prod

import numpy as np

from .backends.base import Feature, Job, Resource, Spec, Texture, odd_side, require_room
from .device import Device, kept_program, mover_of
from .errors import DeviceLimitError
from .languages.bindings import TARGET
from .layouts.folding import to_texture
from .layouts.planning import Plan
from .layouts.shapes import ceil_div
from .layouts.steps import Chain
from .shaders.blocks import dequantiser, uniforms_for
from .shaders.routes import Grid, Route
from .storage import FLOAT32, Array

_STRIP_BYTES = 32 << 20
_MAX_POSITIONS = 2**31 - 1  # Shaders count in 32 bits.


def spec_for(plan: Plan, device: Device) -> Spec:
    """The plan's texture, after checking that the device can hold it."""
    plan = plan.in_texture()
    lanes = 4 if plan.lanes == 3 else plan.lanes  # GL need not draw into three lanes.
    kind = plan.layout.kind if plan.is_layered else "2d"
    spec = Spec(plan.width, plan.height, lanes, plan.dtype, plan.layers, kind)
    require_room(device, spec, plan)
    if plan.width * plan.height * plan.layers * plan.lanes > _MAX_POSITIONS:
        raise DeviceLimitError(
            f"Shape {plan.title} has more than {_MAX_POSITIONS} slots, the limit.", "Split the tensor."
        )
    return spec


def upload(texels: Array, plan: Plan, device: Device) -> Texture | None:
    """Upload the plan's texels as they are. None where there are none."""
    spec = spec_for(plan, device)
    texels = to_texture(texels, plan)
    if spec.lanes > plan.lanes:
        texels = np.concatenate([texels, np.zeros_like(texels[..., :1])], axis=-1)
    mover = mover_of(device)
    with mover.held():  # A released device refuses an empty tensor too.
        return mover.upload(spec, texels) if texels.size else None


def encode(values: Array, plan: Plan, device: Device, is_rgba8: bool = False) -> Texture | None:
    """Upload the values as they lie in memory, and let a shader pack them."""
    if not plan.size:
        return _blank(plan, device)
    spec = spec_for(plan, device)
    plain_spec, plain_grid = _plain(plan, device, is_rgba8)
    mover = mover_of(device)
    with mover.held():
        plain = mover.upload(plain_spec, values)
        try:
            return mover.gather(plain, _route_into(plan, (), plain_grid), spec)
        finally:
            plain.release()


def plain_route(plan: Plan, device: Device, is_rgba8: bool = False) -> tuple[Route, Spec]:
    """From the plan's texture to plain data."""
    spec, grid = _plain(plan, device, is_rgba8)
    return Route(grid, plan.size, plan.element_to_position, _grid(plan)), spec


def decode(texture: Texture, plan: Plan, device: Device, is_rgba8: bool = False) -> Array:
    """Let a shader unpack the texture, and read that: in strips, to spare a second large texture."""
    route, spec = plain_route(plan, device, is_rgba8)
    strip = spec._replace(height=ceil_div(spec.height, ceil_div(spec.nbytes, _STRIP_BYTES)))
    values = np.empty(spec.shape, spec.dtype)
    mover = mover_of(device)
    with mover.held():
        for start in range(0, spec.height, strip.height):
            start = min(start, spec.height - strip.height)  # The last strip overlaps the one before.
            plain = mover.gather(texture, route, strip, start)
            try:
                plain.read(into=values[start : start + strip.height])
            finally:
                plain.release()
    shape = (*plan.shape, 4) if is_rgba8 else plan.shape
    return values.reshape(-1)[: prod(shape)].reshape(shape)


def dequantise(texels: Array, plan: Plan, device: Device) -> Array:
    """Let a shader decode blocks. This is arithmetic, so it is no gather pass."""
    form, features = plan.layout.blocks, device.backend.info.features
    assert form is not None
    target = _plain(plan.plain, device, False)[0]._replace(dtype=np.dtype("uint32"))
    values = uniforms_for(form, plan.shape) | {"size": plan.size, "target_width": target.width}
    resources = {
        "bytes": Resource(spec_for(plan, device), to_texture(texels, plan)),
        TARGET: Resource(target, np.zeros(target.shape, target.dtype)),
    }
    program = kept_program(device, dequantiser(form, "330" if Feature.DESKTOP_GLSL in features else "300 es"))
    uniforms = {
        name: each.converted(values[name]) for name, each in program.bindings.items() if name in values
    }
    words = program.run(Job(uniforms, resources, (TARGET,)))[TARGET]
    return words.view(FLOAT32).reshape(-1)[: plan.size].reshape(plan.shape)


def regather(
    texture: Texture | None, source: Plan, chain: Chain, target: Plan, device: Device
) -> Texture | None:
    """A new texture whose element i is the source's element at the end of `chain`."""
    if texture is None or not target.size:
        return _blank(target, device)
    route = _route_into(target, chain + source.element_to_position, _grid(source))
    return mover_of(device).gather(texture, route, spec_for(target, device))


def _blank(plan: Plan, device: Device) -> Texture | None:
    """An empty tensor has texels only if its extent was forced."""
    spec_for(plan, device)
    return upload(np.zeros(plan.texels_shape, plan.dtype), plan, device)


def _route_into(plan: Plan, element_to_source: Chain, source: Grid) -> Route:
    positions = plan.stream_length * len(plan.channels)
    return Route(_grid(plan), positions, plan.position_to_element + element_to_source, source)


def _grid(plan: Plan) -> Grid:
    plan = plan.in_texture()
    return Grid(plan.width, plan.height, plan.layers, plan.channels)


def _plain(plan: Plan, device: Device, is_rgba8: bool) -> tuple[Spec, Grid]:
    """The RGBA texture for the flat tensor. Its width is a power of two, which is cheap to divide by."""
    channels = (0,) if is_rgba8 else (0, 1, 2, 3)
    texels = ceil_div(plan.size, len(channels))
    width = min(max(1 << (texels.bit_length() + 1) // 2, 16), device.max_texture_size)
    height = odd_side(ceil_div(texels, width), device.max_texture_size)
    spec = Spec(width, height, 4, np.dtype(np.uint8) if is_rgba8 else plan.dtype, is_normalised=is_rgba8)
    require_room(device, spec, plan)
    return spec, Grid(width, height, 1, channels)
