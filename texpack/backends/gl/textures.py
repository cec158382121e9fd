"""Texture: a surface with an owner and a lifetime, safe to hold and to drop in any thread."""

from __future__ import annotations

import copy
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from ...errors import DeviceError, InputTypeError, ReleasedError
from ...storage import STORAGE_NAMES, Array
from ..base import Spec, Texture, as_bits
from .moderngl_internals import is_released, mark_released
from .session import GLSession
from .state import sampled_plainly
from .surfaces import Surface

_KINDS = {"Texture": "2d", "TextureArray": "array", "Texture3D": "3d"}
_FORMATS = {f"{dtype.kind}{dtype.itemsize}": dtype for dtype in map(np.dtype, STORAGE_NAMES)}


class GLTexture(Texture):
    """A texture with counted owners.

    Its bits may be stored as integers, as float16's are, until the user asks for the GL object.
    """

    def __init__(self, session: GLSession, spec: Spec, surface: Surface, is_borrowed: bool = False) -> None:
        self.session = session
        self.spec = spec
        self._surface: Surface | None = surface
        self._is_borrowed = is_borrowed
        self._twin: weakref.ref[Any] | None = None
        self._owners = 1

    @classmethod
    def allocate(cls, session: GLSession, spec: Spec, stored: Spec | None = None) -> GLTexture:
        with session:
            return cls(session, spec, session.take(stored or as_bits(spec)))

    @classmethod
    def borrow(cls, texture: Any) -> GLTexture:
        """A user's moderngl texture, which texpack reads and never releases."""
        moderngl = sys.modules.get("moderngl")
        kinds = [kind for name, kind in _KINDS.items() if isinstance(texture, getattr(moderngl, name, ()))]
        if not kinds:
            raise InputTypeError(f"Expected a moderngl texture, not {texture!r}.")
        if is_released(texture):
            raise ReleasedError("This moderngl texture has been released.")
        if kinds == ["2d"] and (texture.samples or texture.depth):
            raise InputTypeError("A tensor needs a colour texture without multisampling.")
        if texture.dtype not in _FORMATS:
            raise InputTypeError(
                f"A tensor's texture is one of {', '.join(_FORMATS)}; this one has dtype {texture.dtype!r}."
            )
        width, height, layers = (*texture.size, 1)[:3]
        spec = Spec(width, height, texture.components, _FORMATS[texture.dtype], layers, kinds[0])
        return cls(GLSession.of(texture.ctx), spec, Surface(spec, texture), is_borrowed=True)

    @property
    def _is_in_users_reach(self) -> bool:
        return self._is_borrowed or self._twin is not None

    def share(self) -> bool:
        """Add an owner. Returns False if the user can reach the texture, and so may have written to it."""
        with self.session:
            if self._surface is None or self._is_in_users_reach:
                return False
            self._owners += 1
            return True

    @property
    def surface(self) -> Surface:
        """The underlying surface. Use it inside the device's session, so that no other thread releases it."""
        if self._surface is None or is_released(self._surface.texture):
            raise ReleasedError("This tensor's texture has been released.", "Pack or wrap it again.")
        return self._surface

    def read(self, into: Array | None = None, corner: Spec | None = None) -> Array:
        """Read all texels, or a corner of them through a framebuffer."""
        with self.session:
            try:
                return self.surface.read(corner, into).view(self.spec.dtype)
            finally:
                if self._is_borrowed and self._surface:
                    self._surface.delete_framebuffer()

    @contextmanager
    def as_source(self, stored: Spec) -> Iterator[Surface]:
        """A surface of the `stored` form, from which a shader fetches exactly this texture's bits."""
        surface = self.surface
        with ExitStack() as undo:
            if surface.spec != stored:
                surface = self._copy_into(undo.enter_context(self.session.scratch(stored)))
            elif self._is_in_users_reach:
                undo.enter_context(sampled_plainly(surface.texture, self.spec.kind, self.session.gl))
            yield surface

    def _copy_into(self, target: Surface) -> Surface:
        """Copy the bits into `target`.

        A raw copy is preferred, since some drivers fill a pixel buffer with a shader.
        """
        session = self.session
        if "GL_ARB_copy_image" in session.context.extensions and self.surface.can_be_copied_raw():
            target.copy_image(self.surface, session.gl)
        else:
            with session.scratch(self.spec._replace(kind="buffer")) as buffer:
                target.copy_from(self.surface, buffer)
        return target

    def for_user(self) -> GLTexture:
        """An unshared texture in its real format.

        If that needs a copy, the caller's ownership moves to the copy.
        """
        with self.session as session:
            if self.surface.spec == self.spec and self._owners == 1:
                return self
            with GLTexture(self.session, self.spec, session.take(self.spec)).released_on_error() as own:
                self._copy_into(own.surface)
            self.release()
            return own

    def expose(self) -> Any:
        """The moderngl object, for the user. It keeps the texture alive, and finds its context by itself.

        The user gets a twin of the pool's object, so that the pool's reference does not count as theirs.
        """
        with self.session:
            if self._is_borrowed:
                return self.surface.texture
            twin = copy.copy(self.surface.texture)
            for name in ("read", "read_into", "write"):
                setattr(twin, name, self._in_session(name))
            twin.release = self._free
            self._twin = weakref.ref(twin)
            return twin

    def _in_session(self, method: str) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            with self.session:
                return getattr(self.surface.texture, method)(*arguments, **keywords)

        return call

    @contextmanager
    def released_on_error(self) -> Iterator[GLTexture]:
        try:
            yield self
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        """Each owner calls this once. The last call frees the texture."""
        if self.session.is_closed:
            return
        with self.session.current.lock:
            self._owners -= 1
            if self._owners <= 0:
                self._free()

    def _free(self) -> None:
        session = self.session
        if session.is_closed:
            return
        with session.current.lock:
            is_small = self.spec.nbytes <= session.pool.budget >> 12 and self._twin is None
            self._drop()
            if twin := self._twin and self._twin():
                mark_released(twin)
        if is_small:  # Switching context would cost more than leaving it to the next call.
            return
        # A session collects what was dropped. If the context is busy elsewhere, the next call does.
        with suppress(DeviceError, ReleasedError), session:
            pass

    def _drop(self) -> None:
        surface, self._surface = self._surface, None
        if surface and not self._is_borrowed:
            # The user may have changed the settings of a texture that they have seen.
            self.session.dropped.append((surface, self._twin is None))

    __del__ = _drop
