"""Texture: a surface with an owner and a lifetime, safe to hold and to drop in any thread."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ..errors import DeviceError, DeviceLimitError, InputTypeError, ReleasedError
from ..storage import STORAGE_NAMES, Array
from .device import Device
from .session import is_released
from .surfaces import Spec, Surface

_FORMATS = {f"{dtype.kind}{dtype.itemsize}": dtype for dtype in map(np.dtype, STORAGE_NAMES)}


class Texture:
    def __init__(self, device: Device, surface: Surface, is_borrowed: bool = False) -> None:
        self.device = device
        self.spec = surface.spec
        self._surface: Surface | None = surface
        self._is_borrowed = is_borrowed
        self._exposed: Any = surface.texture if is_borrowed else None

    @classmethod
    def allocate(cls, device: Device, spec: Spec) -> Texture:
        with device._session as session:
            return cls(device, session.take(spec))

    @classmethod
    def upload(cls, device: Device, spec: Spec, texels: Array) -> Texture:
        with device._session, cls.allocate(device, spec).released_on_error() as texture:
            texture.surface.write(texels)
        return texture

    @classmethod
    def borrow(cls, texture: Any) -> Texture:
        """A user's moderngl texture, which texpack reads and never releases."""
        moderngl = sys.modules.get("moderngl")
        if moderngl is None or not isinstance(texture, moderngl.Texture):
            raise InputTypeError(f"Expected a moderngl texture, not {texture!r}.")
        if is_released(texture):
            raise ReleasedError("This moderngl texture has been released.")
        if texture.dtype not in _FORMATS or texture.samples or texture.depth:
            raise InputTypeError(
                f"A tensor needs a colour texture of dtype {', '.join(_FORMATS)} without multisampling; "
                f"this one has dtype {texture.dtype!r}, samples={texture.samples} and depth={texture.depth}."
            )
        spec = Spec(texture.width, texture.height, texture.components, _FORMATS[texture.dtype])
        return cls(Device.from_context(texture.ctx), Surface(spec, texture), is_borrowed=True)

    @property
    def is_released(self) -> bool:
        return self._surface is None or is_released(self._surface.texture) or self.device._session.is_closed

    @property
    def surface(self) -> Surface:
        """For use inside the device's session, which keeps other threads from releasing it."""
        if self._surface is None or is_released(self._surface.texture):
            raise ReleasedError("This tensor's texture has been released. Pack or wrap it again.")
        return self._surface

    def read(self, through_framebuffer: bool = False) -> Array:
        with self.device._session:
            try:
                return self.surface.read(through_framebuffer)
            finally:
                if self._is_borrowed and self._surface:
                    self._surface.delete_framebuffer()

    @contextmanager
    def as_source(self) -> Iterator[Surface]:
        """A swizzle that the user has set would change what a shader fetches."""
        surface = self.surface
        swizzle = "RGBA" if self._exposed is None else surface.texture.swizzle
        if swizzle != "RGBA":
            surface.texture.swizzle = "RGBA"
        try:
            yield surface
        finally:
            if swizzle != "RGBA":
                surface.texture.swizzle = swizzle

    def expose(self) -> Any:
        """The moderngl object, for the user. It keeps the texture alive, and finds its context by itself.

        The user gets a twin of the pool's object, so that the pool's reference does not count as theirs.
        """
        with self.device._session:
            surface = self.surface
            if self._exposed is None:
                twin = self._exposed = copy.copy(surface.texture)
                for name in ("read", "read_into", "write"):
                    setattr(twin, name, self._in_session(name))
                twin.release = self.release
            return self._exposed

    def _in_session(self, method: str) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            with self.device._session:
                return getattr(self.surface.texture, method)(*arguments, **keywords)

        return call

    @contextmanager
    def released_on_error(self) -> Iterator[Texture]:
        try:
            yield self
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        session = self.device._session
        if session.is_closed:
            return
        with session.current.lock:
            surface = self._surface
            self._drop()
            if surface and self._exposed is not None and not self._is_borrowed:
                self._exposed.mglo = sys.modules["moderngl"].InvalidObject()
        # A session collects what was dropped. If the context is busy elsewhere, the next call does.
        with suppress(DeviceError, ReleasedError), session:
            pass

    def _drop(self) -> None:
        surface, self._surface = self._surface, None
        if surface and not self._is_borrowed:
            # The user may have changed the settings of a texture that they have seen.
            self.device._session.dropped.append((surface, self._exposed is None))

    __del__ = _drop


def require_room(device: Device, spec: Spec, subject: object) -> None:
    if max(spec.width, spec.height) > device.max_texture_size:
        raise DeviceLimitError(
            f"{subject} needs a {spec}, but {device.renderer} allows {device.max_texture_size} a side. "
            f"Pass max_texture_size={device.max_texture_size}, or split the tensor."
        )
