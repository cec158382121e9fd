"""The ways to get a TextureTensor: from an array, a dump, RGBA8 bytes or a moderngl texture."""

from __future__ import annotations

from typing import Any

from .errors import InputError
from .gl import passes
from .gl.device import DeviceLike, as_device
from .gl.textures import Texture
from .layouts import planning
from .layouts.inputs import Sizing, adopt_extent, plan_dump, plan_tensor
from .layouts.planning import DEFAULT_LIMIT
from .layouts.registry import LayoutLike
from .layouts.shapes import ShapeLike
from .reference import rgba8
from .storage import Array, Storage, convert, storage_type
from .tensor import TextureTensor


def pack(
    array: object,
    layout: LayoutLike = "packed",
    *,
    storage: Storage = None,
    device: DeviceLike | None = None,
    max_texture_size: int = DEFAULT_LIMIT,
    width: int | None = None,
    height: int | None = None,
) -> TextureTensor:
    """Upload `array` as plain data, and encode it with a fragment program.

    >>> pack([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], "packed").texels().tolist()
    [[[1.0, 2.0, 4.0, 5.0], [3.0, 0.0, 6.0, 0.0]]]
    """
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan, values = plan_tensor(array, layout, storage, sizing)
    device = as_device(device)
    passes.spec_for(plan, device)  # Refuse before converting, which copies.
    return TextureTensor(
        plan, device, passes.encode(convert(values, plan.dtype), plan, device), is_clean=True
    )


def from_rgba8(
    data: object,
    shape: ShapeLike,
    layout: LayoutLike = "packed",
    *,
    storage: Storage = None,
    device: DeviceLike | None = None,
    max_texture_size: int = DEFAULT_LIMIT,
    width: int | None = None,
    height: int | None = None,
) -> TextureTensor:
    """Upload four bytes for each float32 as an RGBA8 texture, and decode that with a fragment program."""
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan = planning.plan(shape, layout, storage=storage, **sizing)
    if plan.dtype.kind != "f":
        raise InputError(f"RGBA8 bytes stand for floats, so storage cannot be {plan.dtype}.")
    texels, device = rgba8.as_texels(data, plan.shape), as_device(device)
    return TextureTensor(plan, device, passes.encode(texels, plan, device, is_rgba8=True), is_clean=True)


def from_texels(
    texels: object,
    shape: ShapeLike,
    layout: LayoutLike = "packed",
    *,
    storage: Storage = None,
    device: DeviceLike | None = None,
    max_texture_size: int = DEFAULT_LIMIT,
    width: int | None = None,
    height: int | None = None,
) -> TextureTensor:
    """Upload a dump of texels as it is."""
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan, dump = plan_dump(texels, shape, layout, storage, sizing)
    device = as_device(device)
    return TextureTensor(plan, device, passes.upload(dump, plan, device))


def unpack(
    texels: object,
    shape: ShapeLike,
    layout: LayoutLike = "packed",
    *,
    storage: Storage = None,
    device: DeviceLike | None = None,
    max_texture_size: int = DEFAULT_LIMIT,
    width: int | None = None,
    height: int | None = None,
) -> Array:
    """Upload a dump of texels, and decode it with a fragment program."""
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    with from_texels(texels, shape, layout, storage=storage, device=device, **sizing) as tensor:
        return tensor.numpy()


def wrap(
    texture: Any,
    shape: ShapeLike,
    layout: LayoutLike = "packed",
    *,
    storage: Storage = None,
    max_texture_size: int = DEFAULT_LIMIT,
    width: int | None = None,
    height: int | None = None,
) -> TextureTensor:
    """See a moderngl texture as a tensor. Nothing is copied, and the texture stays yours to release."""
    borrowed = Texture.borrow(texture)
    spec = borrowed.spec
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan = planning.plan(shape, layout, storage=storage_type(storage, spec.dtype), **sizing)
    if width is None and height is None and spec.kind == "2d":
        plan = adopt_extent(plan, spec.width, spec.height, borrowed.read)
    fits = spec.shape[:-1] == plan.texels_shape[:-1] and spec.lanes in (plan.lanes, 4)
    if not fits or spec.dtype != plan.dtype:
        raise InputError(
            f"Shape {plan.shape} as {plan.layout} needs {plan.describe()}, but this is a {spec}. "
            "Check the shape, the layout and "
            f"storage={', or give width= and height=' * (not plan.is_layered)}."
        )
    return TextureTensor(plan, borrowed.device, borrowed)
