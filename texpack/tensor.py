"""TextureTensor, a tensor that lives in a texture, and the calls that make one."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from . import passes
from .backends.base import Texture, UnwrittenTexels
from .backends.gl.textures import GLTexture
from .device import Device, DeviceLike, as_device, opengl_of
from .errors import DeviceError, InexactError, InputError, InputTypeError, ReleasedError, amended
from .layouts import planning, reindexing
from .layouts.folding import from_texture
from .layouts.inputs import Sizing, adopt_extent, plan_dump, plan_tensor
from .layouts.layout import Layout
from .layouts.planning import DEFAULT_LIMIT, Plan
from .layouts.registry import LayoutLike
from .layouts.reindexing import Reindexing
from .layouts.shapes import Shape, ShapeLike
from .reference import rgba8
from .reference.packing import decode, encode
from .storage import Array, DType, Storage, convert, storage_type
from .views.view import View


class TextureTensor:
    """A tensor on a device. Get one from `pack`, `from_texels` or `wrap`.

    Each operation is one pass on the GPU, and gives a new tensor with zero in its padding. The result keeps
    the layout, the texel type and max_texture_size unless the call names others. Of a view or of blocks it is
    a plain buffer, since other elements would need other strides, or be rounded again.

    Attributes:
        plan: Where each element lies. For a buffer layout, `plan.in_texture()` describes `texture`.
        device: The Device that holds it.

    >>> with pack([[1.0, 2.0], [3.0, 4.0]]) as t:
    ...     t[:, 1].numpy().tolist()
    [2.0, 4.0]
    """

    def __init__(self, plan: Plan, device: Device, texture: Texture | None, is_clean: bool = False) -> None:
        self.plan = plan
        self.device = device
        self._texture = texture  # GL has no texture without texels.
        self._is_clean = is_clean  # A shader of ours wrote its padding.
        self._is_released = False
        self._exposed: Any = None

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
        with opengl_of(self.device, "A moderngl texture").held():
            texture = self._live_texture()
            if isinstance(texture, GLTexture) and self._exposed is None:
                self._texture = texture = texture.for_user()
                self._exposed = texture.expose()
            return self._exposed

    def texels(self) -> Array:
        """The texture or the buffer as it is, with its padding and spare slots."""
        texture = self._live_texture()
        if texture is None:
            return np.zeros(self.plan.texels_shape, self.dtype)
        return np.ascontiguousarray(from_texture(texture.read(), self.plan)[..., : self.plan.lanes])

    def numpy(self) -> Array:
        """The tensor, decoded by a fragment program."""
        texture = self._live_texture()
        if form := self.layout.blocks:
            is_ours = self.plan.size and not form.gguf_type
            return (
                passes.dequantise(self.texels(), self.plan, self.device)
                if is_ours
                else decode(self.texels(), self.plan)
            )
        if texture is None or not self.plan.size:
            return np.empty(self.shape, self.dtype)
        return passes.decode(texture, self.plan, self.device)

    def to_rgba8(self) -> Array:
        """The four bytes of each element's float32, drawn into an RGBA8 texture and read from that."""
        texture = self._live_texture()
        if self.dtype.kind != "f":
            raise InputError(
                f"RGBA8 bytes stand for floats, and this tensor is {self.dtype}.", "Use numpy()."
            )
        if texture is None or not self.plan.size:
            return np.empty((*self.shape, 4), np.uint8)
        return passes.decode(texture, self.plan, self.device, is_rgba8=True)

    def to(self, layout: LayoutLike | None = None, **keywords: Any) -> TextureTensor:
        """The same tensor in another layout, or with `storage=` in another texel type.

        Args:
            layout: The result's layout, by default this one's.
            **keywords: Those of `tp.plan`, for the result.

        >>> pack([1.0, 2.0]).to("unpacked", storage="float16").dtype
        dtype('float16')
        """
        return self._gather(Reindexing(self.shape), self._plan_for(self.shape, layout, **keywords))

    def __getitem__(self, key: Any) -> TextureTensor:
        return self.select(key)

    def __iter__(self) -> NoReturn:
        raise InputTypeError("A tensor on the GPU cannot be iterated or searched.", "Use its .numpy().")

    def __contains__(self, value: object) -> bool:
        return value in iter(self)

    def select(self, key: Any, layout: LayoutLike | None = None, **keywords: Any) -> TextureTensor:
        """`self[key]`, with a choice of layout.

        Args:
            key: Integers, slices, None and an ellipsis, as numpy takes them.
            layout: The result's layout, by default this one's.
            **keywords: Those of `tp.plan`, for the result.

        >>> pack([1.0, 2.0, 3.0]).select(np.s_[1:], "unpacked").numpy().tolist()
        [2.0, 3.0]
        """
        chosen = reindexing.by_index(self.shape, key)
        return self._gather(chosen, self._plan_for(chosen.shape, layout, **keywords))

    def slice(
        self, starts: Any, ends: Any, layout: LayoutLike | None = None, **keywords: Any
    ) -> TextureTensor:
        """`self[start:end]` along every axis. As in Paddle-Lite, rank-4 `paddle_metal` gives (0, 2, 3, 1).

        Args:
            starts, ends: One number for each axis. Negative ones count from the end.
            layout: The result's layout, by default this one's.
            **keywords: Those of `tp.plan`, for the result.

        >>> pack([1.0, 2.0, 3.0]).slice([1], [-1]).numpy().tolist()
        [2.0]
        """
        chosen = reindexing.by_bounds(self.shape, starts, ends)
        if layout is None and len(self.shape) == 4:
            layout = self.layout.slices_into
        return self._gather(chosen, self._plan_for(chosen.shape, layout, **keywords))

    def transpose(self, *axes: Any, layout: LayoutLike | None = None, **keywords: Any) -> TextureTensor:
        """The axes in another order; by default reversed.

        Args:
            *axes: The new order, as numpy takes it.
            layout: The result's layout, by default this one's.
            **keywords: Those of `tp.plan`, for the result.

        >>> pack([[1.0, 2.0]]).transpose().shape
        (2, 1)
        """
        chosen = reindexing.by_transpose(self.shape, axes)
        return self._gather(chosen, self._plan_for(chosen.shape, layout, **keywords))

    def reshape(self, *shape: Any, layout: LayoutLike | None = None, **keywords: Any) -> TextureTensor:
        """The same elements in another shape. Where that is free, the result shares this texture.

        Args:
            *shape: The new sizes, of which one may be -1.
            layout: The result's layout, by default this one's.
            **keywords: Those of `tp.plan`, for the result.

        >>> pack([1.0, 2.0]).reshape(-1, 1).shape
        (2, 1)
        """
        chosen = reindexing.by_reshape(self.shape, shape)
        plan, texture = self._plan_for(chosen.shape, layout, **keywords), self._live_texture()
        if texture and self._is_clean and self.plan.has_the_slots_of(plan) and texture.share():
            return TextureTensor(plan, self.device, texture, is_clean=True)
        return self._gather(chosen, plan)

    def reshape_is_free(self, *shape: Any) -> bool:
        """Whether the reshaped tensor has this very texture, slot for slot.

        Args:
            *shape: The new sizes, of which one may be -1.
        """
        return self.plan.reshape_is_free(*shape)

    def _plan_for(
        self,
        shape: Shape,
        layout: LayoutLike | None,
        *,
        storage: Storage = None,
        max_texture_size: int | None = None,
        width: int | None = None,
        height: int | None = None,
        **unknown: object,
    ) -> Plan:
        if unknown:
            raise InputTypeError(
                f"There is no keyword {min(unknown)!r}.",
                "Use storage, max_texture_size, width or height, and give a layout's options to tp.layout().",
            )
        try:
            plan = planning.plan(
                shape,
                self.plan.plain.layout if layout is None else layout,
                storage=storage_type(storage, self.plan.plain.dtype),
                max_texture_size=self.plan.max_texture_size if max_texture_size is None else max_texture_size,
                width=width,
                height=height,
            )
            plan.in_texture()  # A buffer that no texture holds gets the same hint.
            return plan
        except InputError as error:
            if layout is not None or shape == self.shape:
                raise
            hint = "Each operation takes layout=; to index, write t.select(np.s_[0], layout=...)."
            raise amended(error, hint=hint) from None

    def _gather(self, chosen: Reindexing, plan: Plan) -> TextureTensor:
        if self.layout.blocks or plan.layout.blocks:
            return _packed(chosen.apply(self.numpy()), plan, self.device)
        try:
            texture = passes.regather(self._live_texture(), self.plan, chosen.chain, plan, self.device)
        except UnwrittenTexels:
            try:
                convert(chosen.apply(self.numpy()), plan.dtype)
            except InexactError as inexact:  # This one names the element.
                raise inexact from None
            raise
        return TextureTensor(plan, self.device, texture, is_clean=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise InputError(
                "A tensor on the GPU cannot be viewed without a copy.", "Leave out copy=False.", option="copy"
            )
        return np.asarray(self.numpy(), dtype)

    def release(self) -> None:
        """Free the texture now rather than at garbage collection. A second call does nothing."""
        self._is_released = True
        texture, self._texture = self._texture, None
        if texture:
            texture.release()

    def __enter__(self) -> TextureTensor:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> str:
        raise InputTypeError(
            "A tensor on the GPU cannot be copied or pickled.", "Take .numpy() or .texels()."
        )

    def show(self, **window: int) -> View:
        """A picture of the tensor beside its texture.

        Args:
            **window: `x`, `y` and `layer` place the part that is shown, and `columns`, `rows` and `layers`
                size it. For a buffer, `start` and `count` do, in elements, and for blocks `block` draws one.

        >>> view = pack([1.0, 2.0]).show()
        """
        from .debug.pictures import view_texels  # The debugger takes as long to load as all the rest.

        return view_texels(self.texels(), self.plan, window)

    def __repr__(self) -> str:
        try:
            return repr(self.show())
        except (DeviceError, ReleasedError) as error:
            return f"{self.plan.title}: {error}"

    def _repr_html_(self) -> str | None:
        with suppress(DeviceError, ReleasedError):
            return self.show()._repr_html_()
        return None

    def _live_texture(self) -> Texture | None:
        texture = self._texture  # before the test, as another thread may be releasing it
        if self._is_released:
            raise ReleasedError(f"This tensor of shape {self.shape} has been released.", "Pack it again.")
        return texture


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
    """Upload `array` as plain data, and encode it with a fragment program. Blocks are quantised on the CPU.

    Args:
        array: Anything that numpy reads.
        layout: A layout, its name or a pattern.
        storage, max_texture_size, width, height: As for `tp.plan`.
        device: A Device or a moderngl context. By default it is `Device.default()`.

    >>> pack([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], "packed").texels().tolist()
    [[[1.0, 2.0, 4.0, 5.0], [3.0, 0.0, 6.0, 0.0]]]
    """
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan, values = plan_tensor(array, layout, storage, sizing)
    return _packed(values, plan, as_device(device))


def _packed(values: Array, plan: Plan, device: Device) -> TextureTensor:
    passes.spec_for(plan, device)  # Refuse before converting, which copies.
    if plan.layout.blocks:
        return TextureTensor(plan, device, passes.upload(encode(values, plan), plan, device))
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
    """Upload four bytes for each float32 as an RGBA8 texture, and decode that with a fragment program.

    Args:
        data: Bytes, or uint8 with a last axis of 4. Each float32 has its lowest byte first.
        shape: The tensor's sizes.
        layout: A layout, its name or a pattern.
        storage, max_texture_size, width, height: As for `tp.plan`.
        device: A Device or a moderngl context. By default it is `Device.default()`.

    >>> from_rgba8(bytes([0, 0, 0, 64]), (1,)).numpy().tolist()
    [2.0]
    """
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
    """Upload a dump of texels as it is.

    Args:
        texels: A dump: an array of (height, width, lanes), with layers first if there are any, a flat one,
            or bytes.
        shape: The tensor's sizes.
        layout: A layout, its name or a pattern.
        storage, max_texture_size, width, height: As for `tp.plan`.
        device: A Device or a moderngl context. By default it is `Device.default()`.

    >>> from_texels([1.0, 2.0, 3.0, 4.0], (2, 2)).numpy().tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan, dump = plan_dump(texels, shape, layout, storage, sizing)
    if plan.is_buffer and plan.layout.view:  # Its buffer may go on.
        plan, dump = replace(plan, width=plan.stream_length), dump[:, : plan.stream_length]
    if plan.is_buffer and plan.width > plan.stream_length:  # It is a whole texture, flattened.
        plan = plan.in_texture()
        dump = dump.reshape(plan.texels_shape)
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
    """Upload a dump of texels, and decode it with a fragment program.

    Args:
        texels: A dump: an array of (height, width, lanes), with layers first if there are any, a flat one,
            or bytes.
        shape: The tensor's sizes.
        layout: A layout, its name or a pattern.
        storage, max_texture_size, width, height: As for `tp.plan`.
        device: A Device or a moderngl context. By default it is `Device.default()`.

    >>> unpack([1.0, 0.0, 2.0, 0.0], (2, 1)).tolist()
    [[1.0], [2.0]]
    """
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
    """See a moderngl texture as a tensor. Nothing is copied, and the texture stays yours to release.

    Args:
        texture: A moderngl 2D, array or 3D texture.
        shape: The tensor's sizes.
        layout: A layout, its name or a pattern.
        storage, max_texture_size, width, height: As for `tp.plan`.

    >>> owner = pack([[1.0, 2.0], [3.0, 4.0]])
    >>> wrap(owner.texture, (4,), "tfjs_dense").numpy().tolist()
    [1.0, 2.0, 3.0, 4.0]
    """
    borrowed = GLTexture.borrow(texture)
    spec = borrowed.spec
    sizing = Sizing(max_texture_size=max_texture_size, width=width, height=height)
    plan = planning.plan(shape, layout, storage=storage_type(storage, spec.dtype), **sizing).in_texture()
    if width is None and height is None and spec.kind == "2d":
        plan = adopt_extent(plan, spec.width, spec.height, borrowed.read)
    fits = spec.shape[:-1] == plan.texels_shape[:-1] and spec.lanes in (plan.lanes, 4)
    if not fits or spec.dtype != plan.dtype:
        raise InputError(
            f"Shape {plan.shape} as {plan.layout} needs {plan.describe()}, but this is a {spec}.",
            "Check the shape, the layout and "
            f"storage={', or give width= and height=' if not plan.is_layered else ''}.",
            option="storage",
        )
    return TextureTensor(plan, Device.from_context(texture.ctx), borrowed)
