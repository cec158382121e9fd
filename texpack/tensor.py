"""TextureTensor: a tensor that lives in a texture."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .errors import InputError, InputTypeError, ReleasedError
from .gl import passes
from .gl.device import Device, DeviceLike, as_device
from .gl.textures import Texture
from .layouts import planning
from .layouts.inputs import Sizing, plan_dump, plan_tensor, with_extent
from .layouts.model import Layout
from .layouts.planning import DEFAULT_LIMIT, Plan
from .layouts.registry import LayoutLike
from .layouts.shapes import Shape, ShapeLike
from .storage import Array, DType, Storage, convert, storage_type


class TextureTensor:
    """A tensor on a device. Get one from `pack`, `from_texels` or `wrap`."""

    def __init__(self, plan: Plan, device: Device, texture: Texture | None) -> None:
        self.plan = plan
        self.device = device
        self._texture = texture  # GL has no texture without texels.
        self._is_released = False

    @property
    def shape(self) -> Shape:
        return self.plan.shape

    @property
    def dtype(self) -> DType:
        """The stored type."""
        return self.plan.dtype

    @property
    def layout(self) -> Layout:
        return self.plan.layout

    @property
    def texture(self) -> Any:
        """The moderngl texture, or None if it would have no texels."""
        texture = self._live_texture()
        return texture and texture.expose()

    def texels(self) -> Array:
        """The texture as it is, with its padding and spare slots."""
        texture = self._live_texture()
        return texture.read() if texture else np.zeros(self.plan.texels_shape, self.dtype)

    def numpy(self) -> Array:
        """The tensor, decoded by a fragment program."""
        texture = self._live_texture()
        if texture is None or not self.plan.size:
            return np.empty(self.shape, self.dtype)
        return passes.decode(texture, self.plan)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise InputError("A tensor on the GPU cannot be viewed without a copy. Leave out copy=False.")
        return np.asarray(self.numpy(), dtype)

    def release(self) -> None:
        """Free the texture now rather than at garbage collection. A second call does nothing."""
        self._is_released = True
        if self._texture:
            self._texture.release()

    def __enter__(self) -> TextureTensor:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> str:
        raise InputTypeError("A tensor on the GPU cannot be copied or pickled. Take .numpy() or .texels().")

    def __repr__(self) -> str:
        is_released = self._is_released or (self._texture and self._texture.is_released)
        contents = "released" if is_released else self.plan.describe()
        return f"<TextureTensor {self.shape} as {self.layout}: {contents}>"

    def _live_texture(self) -> Texture | None:
        if self._is_released:
            raise ReleasedError(f"This tensor of shape {self.shape} has been released. Pack it again.")
        return self._texture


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
    if not plan.size:
        return _upload(np.zeros(plan.texels_shape, plan.dtype), plan, device)
    return TextureTensor(plan, device, passes.encode(convert(values, plan.dtype), plan, device))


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
    return _upload(dump, plan, as_device(device))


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
    if width is None and height is None:
        plan = with_extent(plan, spec.width, spec.height) or plan
    if spec.lanes == 4:
        plan = replace(plan, lanes=4)
    if passes.spec_for(plan, borrowed.device) != spec:
        raise InputError(
            f"Shape {plan.shape} as {plan.layout} needs {plan.describe()}, but this is a {spec}. "
            "Check the shape, the layout and storage=."
        )
    return TextureTensor(plan, borrowed.device, borrowed)


def _upload(texels: Array, plan: Plan, device: Device) -> TextureTensor:
    spec = passes.spec_for(plan, device)
    with device._session:
        return TextureTensor(plan, device, Texture.upload(device, spec, texels) if texels.size else None)
