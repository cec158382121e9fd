"""GLSession: one GL context, made current around each call and put back afterwards."""

from __future__ import annotations

import sys
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

from ..._support import fork
from ...errors import DeviceError, InputTypeError, ReleasedError
from ..base import POOL_BYTES, Feature, Info, Request, Spec
from . import contexts, state, window_system
from .drawing import Drawer
from .locking import DeviceLock
from .moderngl_internals import delete, is_released
from .surfaces import Pool, Surface

if TYPE_CHECKING:
    import moderngl


_MAX_FRAMEBUFFER_LAYERS, _LAYER_LIMIT_EXTENSION = 0x9317, "GL_ARB_framebuffer_no_attachments"
_MAX_GROUPS = 0x91BE
_by_context: weakref.WeakValueDictionary[int, GLSession] = weakref.WeakValueDictionary()
_finding = threading.RLock()


def _describe(context: moderngl.Context, index: int | None) -> Info:
    limits, version, extensions = context.info, context.version_code, context.extensions
    has = {
        Feature.FLOAT_TARGETS: True,
        Feature.DESKTOP_GLSL: True,
        Feature.COMPUTE: version >= 430,
        Feature.GLSL_ES_300: version >= 430 or "GL_ARB_ES3_compatibility" in extensions,
        Feature.GLSL_ES_310: version >= 450 or "GL_ARB_ES3_1_compatibility" in extensions,
    }
    return Info(
        "gl",
        limits["GL_RENDERER"],
        limits["GL_VERSION"],
        min(limits["GL_MAX_TEXTURE_SIZE"], *limits["GL_MAX_VIEWPORT_DIMS"]),
        limits["GL_MAX_ARRAY_TEXTURE_LAYERS"],
        limits["GL_MAX_3D_TEXTURE_SIZE"],
        Request(index, limits["GL_RENDERER"]),
        frozenset(feature for feature in has if has[feature]),
    )


class Current:
    """A re-entrant context manager that locks a GL context and makes it current in this thread."""

    def __init__(
        self, context: moderngl.Context, own: window_system.CurrentContext, is_borrowed: bool
    ) -> None:
        self.context = context
        self.lock = DeviceLock()
        self.is_closed = False
        self.binding = own
        self._previous: list[window_system.CurrentContext | None] = []
        self._home_thread = threading.get_ident() if is_borrowed and not own.moves_between_threads else None

    def __enter__(self) -> None:
        self.lock.__enter__()
        try:
            if self.is_closed or is_released(self.context):
                raise ReleasedError(
                    "This device has been released, with its tensors.", "Open a new tp.Device()."
                )
            previous = window_system.current()
            if self._home_thread not in (None, threading.get_ident()) and previous != self.binding:
                raise DeviceError("A GLX context works only in the thread that handed it to texpack.")
            if not window_system.switch(previous, self.binding):
                window_system.switch(window_system.current(), previous)
                raise DeviceError(
                    "The GL context cannot be made current, most likely because another thread has it.",
                    "Call from that thread, or leave `with context:` there first.",
                )
            self._previous.append(previous)
        except BaseException:
            self.lock.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            window_system.switch(window_system.current(), self._previous.pop())
        finally:
            self.lock.__exit__()


class GLSession:
    """A re-entrant context manager that makes a GL context current, in the state that texpack needs."""

    def __init__(
        self, context: moderngl.Context, own: window_system.CurrentContext, index: int | None, budget: int
    ) -> None:
        """`index` is the device's number, or None for a user's context."""
        is_borrowed = index is None
        self.context = context
        self.current = Current(context, own, is_borrowed)
        self.is_borrowed = is_borrowed
        self.is_shared = is_borrowed  # The user can reach the context and may have changed its state.
        # The garbage collector runs in any thread at any moment, so it only leaves a note here.
        self.dropped: deque[tuple[Surface, bool]] = deque()
        self.orphans: deque[Any] = deque()  # other moderngl objects, to delete
        self.gl = state.RawGL(context)
        self.keeps_float_bits: bool | None = None  # whether a shader's copy does, once that is known
        self._thread: int | None = None
        self._depth = 0
        self._users_state: ExitStack | None = None
        with self.current, state.set_aside(context, self.gl):
            self.info = _describe(context, index)
            has_layer_limit = context.version_code >= 430 or _LAYER_LIMIT_EXTENSION in context.extensions
            self.max_drawn_layers = (
                self.gl.integers(_MAX_FRAMEBUFFER_LAYERS)[0] if has_layer_limit else self.info.max_layers
            )
            if Feature.COMPUTE in self.info.features:
                self.info.max_groups = tuple(self.gl.ask("glGetIntegeri_v", _MAX_GROUPS, n) for n in range(3))
            self.pool = Pool(context, budget)
            self.drawer = Drawer(context, self.gl)
        if not is_borrowed:
            with self.current:
                self.gl.glDisable(state.DITHER)  # It is on by default, and may alter RGBA8 targets.
        _by_context[id(context)] = self

    @staticmethod
    def of(context: Any) -> GLSession:
        """Find or create the session of a moderngl context. texpack never releases a user's context."""
        fork.refuse_inherited_driver()
        is_a_context = isinstance(context, getattr(sys.modules.get("moderngl"), "Context", ()))
        if not is_a_context:
            raise InputTypeError(f"Expected a tp.Device or a moderngl context, not {context!r}.")
        if is_released(context):
            raise ReleasedError("This moderngl context has been released.", "Create a new one.")
        with _finding:
            session = _by_context.get(id(context))
            if session is None or session.is_closed:
                session = GLSession(context, contexts.binding_of(context), None, POOL_BYTES)
                vars(context)["_texpack_session"] = (
                    session  # so that its programs last as long as the context
                )
            return session

    def __enter__(self) -> GLSession:
        if self._thread != threading.get_ident():
            self.current.__enter__()
            try:
                self._users_state = self._set_state_aside() if self.is_shared else None
            except BaseException:
                self.current.__exit__()
                raise
            self._thread = threading.get_ident()
        elif fork.driver_is_inherited() or not self.current.binding.is_current():
            raise DeviceError(
                "An earlier call on this device was cut off halfway.", "Open a new tp.Device()."
            )
        self._depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if self._depth:
            return
        self._thread = None
        try:  # An ExitStack for all of this would be a twentieth of a small pass.
            with self._users_state or nullcontext():
                self._collect()
                if self.pool.has_deleted_large_texture:
                    self._free_deleted_textures()
        finally:
            self.current.__exit__()

    def _free_deleted_textures(self) -> None:
        """Make the driver free deleted textures.

        This takes a draw, so it is skipped in a user's context and during their query.
        """
        if not self.is_borrowed and not self.gl.is_counting_samples():
            self.drawer.forget_textures()
            self.pool.has_deleted_large_texture = False

    def _set_state_aside(self) -> ExitStack:
        with ExitStack() as entered:
            entered.enter_context(state.set_aside(self.context, self.gl))
            self.drawer.park()
            return entered.pop_all()

    def take(self, spec: Spec) -> Surface:
        self._collect()
        return self.pool.take(spec)

    @contextmanager
    def scratch(self, spec: Spec) -> Iterator[Surface]:
        surface = self.take(spec)
        try:
            yield surface
        finally:
            self.pool.give_back(surface)

    def count_in_use(self) -> int:
        self._collect()
        return len(self.pool.in_use)

    def _collect(self) -> None:
        while self.dropped:
            self.pool.give_back(*self.dropped.popleft())
        while self.orphans:
            delete(self.orphans.popleft())

    @property
    def is_closed(self) -> bool:
        return self.current.is_closed or is_released(self.context) or fork.driver_is_inherited()

    def close(self) -> None:
        """Delete all of texpack's objects, and the context unless it is the user's."""
        if self.is_closed:
            return
        with suppress(ReleasedError), self.current:  # Another thread may have closed it meanwhile.
            self.pool.delete_all()
            self.drawer.delete_all()
            self.dropped.clear()
            self.current.is_closed = True
        if not self.is_borrowed:
            with self.current.lock:
                contexts.release(self.context, self.current.binding)

    def __del__(self) -> None:
        if hasattr(self, "drawer") and not sys.is_finalizing():
            with suppress(DeviceError):
                self.close()
