"""Finds the machine's GL devices and opens a context on one."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._support import fork
from ..errors import DeviceError
from . import binding, remedies
from .locking import DeviceLock

if TYPE_CHECKING:
    import moderngl

_SOFTWARE = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render", "gdi generic")
_FORCED_INDEX = "GLCONTEXT_DEVICE_INDEX"
_OLDEST_VERSION, _NEWER_VERSIONS = 330, (460, 450, 430, 410)
_opening = DeviceLock()


@dataclass(frozen=True)
class Adapter:
    """An open context that is not current, and how to make it so."""

    index: int
    renderer: str
    context: moderngl.Context
    binding: binding.Binding


def is_hardware(renderer: str) -> bool:
    return not any(name in renderer.lower() for name in _SOFTWARE)


def indices() -> list[int]:
    """The devices that can be asked for. With none, opening device 0 tells why."""
    if sys.platform != "linux":
        return [0]
    if forced := os.environ.get(_FORCED_INDEX):  # glcontext obeys this whatever it is asked.
        if not re.fullmatch("[0-9]{1,9}", forced):
            raise DeviceError(f"{_FORCED_INDEX}={forced} is not a device's index.", "Correct it or unset it.")
        return [int(forced)]
    return list(range(_count_egl_devices() or 1))


def _count_egl_devices() -> int:
    try:
        library = ctypes.CDLL(binding.egl_library_name())
        find = binding.function(library, "eglGetProcAddress", ctypes.c_void_p, ctypes.c_char_p)
    except (AttributeError, OSError):
        return 0
    count = ctypes.c_int()
    if address := find(b"eglQueryDevicesEXT"):
        query = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(address)
        query(0, None, ctypes.byref(count))
    return count.value


def choose(index: int | None, name: str | None, require_hardware: bool) -> Adapter:
    """Open the first device that meets the request, a hardware one if there is a choice."""
    fork.refuse_inherited_driver()
    opened: list[Adapter] = []
    failures: dict[int, str] = {}

    def is_wanted(adapter: Adapter) -> bool:
        return index in (None, adapter.index) and (name or "").lower() in adapter.renderer.lower()

    for candidate in sorted(indices(), key=lambda candidate: candidate != index):
        try:
            opened.append(_open(candidate))
        except DeviceError as error:
            failures[candidate] = str(error)
        else:
            if is_wanted(opened[-1]) and (index is not None or is_hardware(opened[-1].renderer)):
                break
    wanted = sorted(filter(is_wanted, opened), key=lambda adapter: not is_hardware(adapter.renderer))
    chosen = wanted[0] if wanted and (is_hardware(wanted[0].renderer) or not require_hardware) else None
    for adapter in opened:
        if adapter is not chosen:
            adapter.context.release()
    if chosen:
        return chosen
    if not opened or index in failures:
        raise DeviceError(f"Cannot open a GL device: {failures.get(index or 0) or min(failures.items())[1]}")
    raise DeviceError(_no_match(index, name, bool(wanted), opened, failures))


def _no_match(
    index: int | None, name: str | None, only_software: bool, opened: list[Adapter], failures: dict[int, str]
) -> str:
    if only_software:
        problem = "A hardware GPU was required, but the device renders in software."
        advice = f"Install the GPU's EGL driver. {remedies.NVIDIA_CONTAINER_HINT}"
    else:
        asked = [f"index {index}"] * (index is not None) + [f"{name!r} in its name"] * (name is not None)
        problem = f"No GL device has {' and '.join(asked)}."
        advice = "Choose one by its index or by part of its name; CUDA_VISIBLE_DEVICES has no effect on EGL."
    if _FORCED_INDEX in os.environ:
        advice += f" {_FORCED_INDEX} is set, and hides every other device."
    names = {adapter.index: adapter.renderer for adapter in opened}
    names |= {index: f"unusable: {failure.splitlines()[0]}" for index, failure in failures.items()}
    listing = "".join(f"\n  {index}: {names[index]}" for index in sorted(names))
    return f"{problem} The devices are:{listing}\n{advice}"


def _open(index: int) -> Adapter:
    """Open a context and leave the thread's current context, and moderngl's default one, as they were."""
    try:
        import moderngl
    except ImportError as error:
        raise DeviceError(f"{error}.", "Run: pip install moderngl glcontext") from error

    # glcontext's default names need libGL and the linker's cache, which a bare machine lacks.
    library = binding.egl_library_name()
    egl: dict[str, Any] = {"backend": "egl", "device_index": index, "libegl": library, "libgl": library}
    store: Any = moderngl._store  # type: ignore[attr-defined]
    with _opening:
        previous, users_default = binding.current(), store.default_context
        binding.switch(previous, None)
        try:
            context = _newest_context(egl if sys.platform == "linux" else {})
            fork.note_driver_started()
            if (own := binding.current()) is None:
                raise RuntimeError("the new context did not become current")
            return Adapter(index, context.info["GL_RENDERER"], context, own)
        except Exception as error:  # glcontext raises nothing narrower.
            raise DeviceError(remedies.explain(str(error))) from error
        finally:
            store.default_context = users_default
            binding.switch(binding.current(), previous)


def _newest_context(settings: dict[str, Any]) -> moderngl.Context:
    """Mesa and macOS give their newest version whatever is asked for, but NVIDIA gives exactly that one."""
    import moderngl

    for version in () if sys.platform == "darwin" else _NEWER_VERSIONS:
        with suppress(Exception):  # A fault that is not about the version comes again below.
            return moderngl.create_context(version, standalone=True, **settings)
    return moderngl.create_context(_OLDEST_VERSION, standalone=True, **settings)


def binding_of(context: moderngl.Context) -> binding.Binding:
    """How to make a user's context current, whether or not it is so now."""
    fork.refuse_inherited_driver()
    fork.note_driver_started()
    previous = found = binding.current()
    # Only glcontext's contexts can be entered; one that came through a loader must be current already.
    if hasattr(context.mglo._context, "standalone"):
        with _opening:
            binding.switch(previous, None)
            with context:
                found = binding.current()
            binding.switch(binding.current(), previous)
    if found is None:
        raise DeviceError(
            "The moderngl context cannot be made current in this thread.", "Call from the thread that has it."
        )
    return found
