"""Device: a GPU, or a software renderer, that holds tensors."""

from __future__ import annotations

import os
import re
import threading
import weakref
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from typing import TYPE_CHECKING, TypeAlias, cast

from ._support import fork
from ._support.validation import as_whole
from .backends import BACKENDS, DEFAULT, open_backend, open_isolated
from .backends.base import POOL_BYTES, Backend, CompiledShader, Mover, Request, Runner
from .backends.gl.backend import GLBackend
from .errors import InputTypeError, UnsuitableDeviceError

if TYPE_CHECKING:
    from moderngl import Context  # noqa: TID251  For annotations only.

DeviceLike: TypeAlias = "Device | Context"

_lock = threading.RLock()
_default: Device | None = None
_workers: dict[str, Device] = {}
_by_session: weakref.WeakValueDictionary[int, Device] = weakref.WeakValueDictionary()


class Device:
    """A headless GL context: EGL on Linux, WGL on Windows and CGL on macOS.

    Any thread may call a device, and the caller's current context is left as it was. By default it is the
    first hardware GPU, or else the software renderer.

    Args:
        index: The device's number, as `texpack doctor` lists it.
        name: Any part of the renderer's name, in any case.
        require_hardware: Raise DeviceError if the device renders in software.
        pool_bytes: How much released textures may take while they wait for reuse.

    >>> with tp.Device() as device:
    ...     tp.pack([1.0, 2.0], device=device).numpy()
    array([1., 2.], dtype=float32)
    """

    backend: Backend
    index: int | None
    renderer: str
    version: str
    is_hardware: bool
    max_texture_size: int
    max_layers: int
    max_3d_size: int
    programs: dict[str, CompiledShader]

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
        index = None if index is None else int(index)
        request = Request(index, name, require_hardware, as_whole(pool_bytes, "pool_bytes"))
        _attach(self, open_backend(DEFAULT, request))

    @classmethod
    def from_context(cls, context: Context) -> Device:
        """The device of a moderngl context.

        Args:
            context: Your context. It stays yours: texpack never releases it.

        >>> with tp.Device() as device, device.current() as context:
        ...     tp.Device.from_context(context) is device
        True
        """
        backend = GLBackend.of(context)
        with _lock:
            return _by_session.get(id(backend.session)) or _attach(cls.__new__(cls), backend)

    @classmethod
    def default(cls) -> Device:
        """The device that serves `device=None`. TEXPACK_DEVICE, an index or a name, chooses it.

        >>> tp.pack([1.0]).device is tp.Device.default()
        True
        """
        global _default
        fork.refuse_inherited_driver()
        with _lock:
            if _default is None or _default.backend.is_closed:
                _default = open_device(None)
            return _default

    def current(self) -> AbstractContextManager[Context]:
        """Make the moderngl context current inside `with`, for GL calls of your own.

        >>> with tp.Device.default().current() as context:
        ...     context.version_code >= 330
        True
        """
        return opengl_of(self, "A moderngl context").lent()

    @property
    def live_textures(self) -> int:
        """How many of texpack's textures are in use. Those waiting in the pool do not count."""
        return 0 if self.backend.is_closed else mover_of(self).count_textures()

    def release(self) -> None:
        """Free the device and every tensor on it. A second call does nothing.

        >>> tp.Device().release()
        """
        self.backend.close()

    def __enter__(self) -> Device:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> str:
        raise InputTypeError("A device cannot be copied or pickled.", "Open one in each process.")

    def __repr__(self) -> str:
        return f"<Device {self.renderer}{', released' if self.backend.is_closed else ''}>"


def _attach(device: Device, backend: Backend) -> Device:
    info = backend.info
    device.backend, device.index = backend, info.request.index
    device.renderer, device.version, device.is_hardware = info.renderer, info.version, info.is_hardware
    device.max_texture_size, device.max_layers = info.max_texture_size, info.max_layers
    device.max_3d_size, device.programs = info.max_3d_size, {}
    if isinstance(backend, GLBackend):
        _by_session[id(backend.session)] = device
    return device


def device_of(backend: Backend) -> Device:
    return _attach(Device.__new__(Device), backend)


def device_on(api: str, request: Request) -> Device:
    """A device of any back end in the table."""
    return device_of(open_backend(api, request))


def open_device(choice: str | None, require_hardware: bool = False) -> Device:
    """A word names a back end, a GL device's index or part of its name. With none, TEXPACK_DEVICE's does."""
    choice = (choice or os.environ.get("TEXPACK_DEVICE", "")).strip()
    if choice in BACKENDS:
        return device_on(choice, Request(require_hardware=require_hardware))
    if re.fullmatch("-?[0-9]{1,9}", choice):
        return Device(index=int(choice), require_hardware=require_hardware)
    return Device(name=choice or None, require_hardware=require_hardware)


def set_default(device: Device) -> None:
    global _default
    _default = device


def as_device(device: DeviceLike | None) -> Device:
    if device is None:
        return Device.default()
    return device if isinstance(device, Device) else Device.from_context(device)


def mover_of(device: Device) -> Mover:
    if not hasattr(device.backend, "gather"):  # isinstance on a protocol would be a tenth of a small pass.
        raise UnsuitableDeviceError(f"{_title(device)} runs users' kernels only, and holds no tensors.")
    return cast(Mover, device.backend)


def runner_of(device: Device) -> Runner:
    if not isinstance(device.backend, Runner):
        raise UnsuitableDeviceError(f"{_title(device)} cannot run a shader of yours.")
    return device.backend


def kept_program(device: Device, source: str) -> CompiledShader:
    """One of texpack's own fragment shaders, which is compiled once for a device."""
    if source not in device.programs:
        device.programs[source] = runner_of(device).compile(source, "fragment")
    return device.programs[source]


def opengl_of(device: Device, purpose: str) -> GLBackend:
    if not isinstance(device.backend, GLBackend):
        raise UnsuitableDeviceError(f"{purpose} needs OpenGL, and this device is {_title(device)}.")
    return device.backend


def _title(device: Device) -> str:
    return BACKENDS[device.backend.info.api].title


def _default_on(api: str) -> Device:
    """It is kept, since its worker takes a while to start."""
    with _lock:
        if api not in _workers or _workers[api].backend.is_closed:
            _workers[api] = device_on(api, Request())
        return _workers[api]


def opened(device: DeviceLike | str | None, api: str = "") -> AbstractContextManager[Device]:
    """For kernels. A name opens a device for the `with`. `api` is the back end, if only one will do."""
    if api and device in (None, api):
        return nullcontext(_default_on(api))
    if api and isinstance(device, str) and device not in BACKENDS:
        return device_on(api, Request(int(device)) if device.isdecimal() else Request(name=device))
    if isinstance(device, str) and device in BACKENDS and device != DEFAULT:
        return device_of(open_isolated(device, Request()))
    return open_device(device) if isinstance(device, str) else nullcontext(as_device(device))
