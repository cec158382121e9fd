"""Device: a GPU, or a software renderer, that holds tensors."""

from __future__ import annotations

import os
import re
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import singledispatch
from numbers import Integral
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from .._support import fork, interrupts
from .._support.validation import as_whole
from ..errors import DeviceError, InputTypeError, ReleasedError
from . import adapters
from .objects import is_released
from .session import Session

if TYPE_CHECKING:
    import moderngl

POOL_BYTES = 256 << 20

DeviceLike: TypeAlias = "Device | moderngl.Context"


class Device:
    """A headless GL context: EGL on Linux, and the system's own back end elsewhere.

    Choose it by `index`, or by `name`, any part of the renderer's name; by default the first hardware
    GPU, or else the software renderer. Released textures are kept for reuse, up to `pool_bytes`.
    Any thread may call a device, and the caller's current context is left as it was.
    """

    _has_moderngl: ClassVar[bool] = True
    _lock: ClassVar[threading.RLock] = threading.RLock()
    _default: ClassVar[Device | None] = None
    _by_context: ClassVar[weakref.WeakValueDictionary[int, Device]] = weakref.WeakValueDictionary()

    def __init__(
        self,
        index: int | None = None,
        name: str | None = None,
        require_hardware: bool = False,
        *,
        pool_bytes: int = POOL_BYTES,
    ) -> None:
        if not isinstance(index, Integral | None) or not isinstance(name, str | None):
            raise InputTypeError(f"Choose a device with index=0 or name='NVIDIA'; got {index=}, {name=}.")
        pool_bytes = as_whole(pool_bytes, "pool_bytes")
        adapter = adapters.choose(None if index is None else int(index), name, require_hardware)
        self._start(Session(adapter.context, adapter.binding, False, pool_bytes), adapter.index)

    def _start(self, session: Session, index: int | None) -> None:
        self._session = session
        self.index = index
        self.renderer: str = session.info["GL_RENDERER"]
        self.version: str = session.info["GL_VERSION"]
        self.is_hardware = adapters.is_hardware(self.renderer)
        sides = (session.info["GL_MAX_TEXTURE_SIZE"], *session.info["GL_MAX_VIEWPORT_DIMS"])
        self.max_texture_size: int = min(sides)
        self.max_layers: int = session.info["GL_MAX_ARRAY_TEXTURE_LAYERS"]
        self.max_3d_size: int = session.info["GL_MAX_3D_TEXTURE_SIZE"]
        self._by_context[id(session.context)] = self

    @classmethod
    def from_context(cls, context: moderngl.Context) -> Device:
        """The device of a moderngl context that stays the user's: texpack never releases it."""
        fork.refuse_inherited_driver()
        if not isinstance(context, getattr(sys.modules.get("moderngl"), "Context", ())):
            raise InputTypeError(f"Expected a tp.Device or a moderngl context, not {context!r}.")
        if is_released(context):
            raise ReleasedError("This moderngl context has been released.", "Create a new one.")
        with cls._lock:
            known = cls._by_context.get(id(context))
            if known is not None and not known._session.is_closed:
                return known
            device = cls.__new__(cls)
            device._start(Session(context, adapters.binding_of(context), True, POOL_BYTES), None)
            vars(context)["_texpack_device"] = device  # so that its programs last as long as the context
            return device

    @classmethod
    def default(cls) -> Device:
        """The device that serves `device=None`. TEXPACK_DEVICE, an index or a name, chooses it."""
        fork.refuse_inherited_driver()
        with cls._lock:
            if cls._default is None or cls._default._session.is_closed:
                cls._default = open_device(None)
            return cls._default

    @contextmanager
    def current(self) -> Iterator[moderngl.Context]:
        """Make the moderngl context current, for GL calls of your own."""
        with self._session.current:
            self._session.is_shared = True
            with interrupts.allowed():
                yield self._session.context

    @property
    def live_textures(self) -> int:
        """How many of texpack's textures are in use. Those waiting in the pool do not count."""
        if self._session.is_closed:
            return 0
        with self._session as session:
            return session.count_in_use()

    def release(self) -> None:
        """Free the device and every tensor on it. A second call does nothing."""
        self._session.close()

    def __enter__(self) -> Device:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __del__(self) -> None:
        if hasattr(self, "_session") and not sys.is_finalizing():
            with suppress(DeviceError):
                self.release()

    def __reduce__(self) -> str:
        raise InputTypeError("A device cannot be copied or pickled.", "Open one in each process.")

    def __repr__(self) -> str:
        return f"<Device {self.renderer}{', released' * self._session.is_closed}>"


def open_device(choice: str | None, require_hardware: bool = False) -> Device:
    """The device that a word stands for: an index or part of a name. With none, TEXPACK_DEVICE's word."""
    choice = (choice or os.environ.get("TEXPACK_DEVICE", "")).strip()
    if re.fullmatch("-?[0-9]{1,9}", choice):
        return Device(index=int(choice), require_hardware=require_hardware)
    return Device(name=choice or None, require_hardware=require_hardware)


def as_device(device: DeviceLike | None) -> Device:
    if device is None:
        return Device.default()
    return device if isinstance(device, Device) else Device.from_context(device)


@singledispatch
@contextmanager
def under_test(device: Device, with_constants: bool = False) -> Iterator[None]:
    """Inside, every texture starts out as poison, and `with_constants` gives each route its own program."""
    with device._session as session:
        pool, drawer = session.pool, session.drawer
        before = pool.poisons, drawer.specialise_after
        pool.poisons, drawer.specialise_after = True, 0 if with_constants else drawer.specialise_after
        try:
            yield
        finally:
            pool.poisons, drawer.specialise_after = before
