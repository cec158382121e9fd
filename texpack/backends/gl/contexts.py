"""Finds the machine's GL devices, opens a context on one, and says what to do if that fails."""

from __future__ import annotations

import ctypes
import os
import queue
import re
import shutil
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from ..._support import fork
from ...errors import DeviceError
from ..base import is_hardware
from . import window_system
from .locking import DeviceLock
from .moderngl_internals import can_be_entered, default_context_kept

if TYPE_CHECKING:
    import moderngl

_FORCED_INDEX = "GLCONTEXT_DEVICE_INDEX"
_OLDEST_VERSION, _NEWER_VERSIONS = 330, (460, 450, 430, 410)
_HAS_HIDDEN_WINDOWS, _LASTING_THREAD = sys.platform == "win32", "texpack contexts"
_opening = DeviceLock()
_Result = TypeVar("_Result")


_INSTALL_COMMANDS = {
    "apt-get": "apt-get install -y --no-install-recommends libegl1 libgl1-mesa-dri",
    "dnf": "dnf install -y libglvnd-egl mesa-libEGL mesa-dri-drivers",
    "pacman": "pacman -S --needed --noconfirm libglvnd mesa",
    "zypper": "zypper install -y libglvnd Mesa-libEGL1 Mesa-dri",
    "apk": "apk add mesa-egl mesa-dri-gallium",
}


# Part of glcontext's message, what it means, and the variables that can bring it about.
_FAILURES = [
    ("not loaded", "the EGL library is missing", ("GLCONTEXT_LINUX_LIBEGL", "GLCONTEXT_LINUX_LIBGL")),
    (
        "found 0 devices",
        "EGL found no vendor driver, so eglQueryDevicesEXT lists no device",
        ("__EGL_VENDOR_LIBRARY_FILENAMES", "__EGL_VENDOR_LIBRARY_DIRS"),
    ),
    (
        "eglInitialize",
        "the vendor's driver did not start",
        ("GALLIUM_DRIVER", "MESA_LOADER_DRIVER_OVERRIDE", "LIBGL_DRIVERS_PATH", "VK_ICD_FILENAMES"),
    ),
    (
        "eglCreateContext",
        "the driver does not offer OpenGL 3.3",
        ("MESA_GL_VERSION_OVERRIDE", "GLCONTEXT_GLVERSION"),
    ),
]


NVIDIA_CONTAINER_HINT = "In an NVIDIA container, start it with NVIDIA_DRIVER_CAPABILITIES=all."


@dataclass(frozen=True)
class Adapter:
    """An open context that is not current, and how to make it so."""

    index: int
    renderer: str
    context: moderngl.Context
    binding: window_system.CurrentContext


def indices() -> list[int]:
    """The indices of the GL devices. If there are none it is [0], so that opening it reports the reason."""
    if sys.platform != "linux":
        return [0]
    if forced := os.environ.get(_FORCED_INDEX):  # glcontext obeys this whatever it is asked.
        if not re.fullmatch("[0-9]{1,9}", forced):
            raise DeviceError(f"{_FORCED_INDEX}={forced} is not a device's index.", "Correct it or unset it.")
        return [int(forced)]
    return list(range(_count_egl_devices() or 1))


def _count_egl_devices() -> int:
    try:
        library = ctypes.CDLL(window_system.egl_library_name())
        find = window_system.function(library, "eglGetProcAddress", ctypes.c_void_p, ctypes.c_char_p)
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
    if sys.platform == "win32" and sys.maxsize < 2**32:
        raise DeviceError("texpack cannot call OpenGL from 32-bit Python.", "Install a 64-bit Python.")
    opened: list[Adapter] = []
    failures: dict[int, str] = {}

    def is_wanted(adapter: Adapter) -> bool:
        return index in (None, adapter.index) and (name or "").lower() in adapter.renderer.lower()

    for candidate in sorted(indices(), key=lambda candidate: candidate != index):
        try:
            opened.append(_in_lasting_thread(partial(_open, candidate)))
        except DeviceError as error:
            failures[candidate] = str(error)
        else:
            if is_wanted(opened[-1]) and (index is not None or is_hardware(opened[-1].renderer)):
                break
    wanted = sorted(filter(is_wanted, opened), key=lambda adapter: not is_hardware(adapter.renderer))
    chosen = wanted[0] if wanted and (is_hardware(wanted[0].renderer) or not require_hardware) else None
    for adapter in opened:
        if adapter is not chosen:
            release(adapter.context, adapter.binding)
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
        advice = f"Install the GPU's EGL driver. {NVIDIA_CONTAINER_HINT}"
    else:
        asked = [] if index is None else [f"index {index}"]
        if name is not None:
            asked.append(f"{name!r} in its name")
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
        import_module("moderngl")
    except ImportError as error:
        raise DeviceError(f"{error}.", "Run: pip install moderngl glcontext") from error

    # glcontext's default names need libGL and the linker's cache, which a bare machine lacks.
    library = window_system.egl_library_name()
    egl: dict[str, Any] = {"backend": "egl", "device_index": index, "libegl": library, "libgl": library}
    with _opening, default_context_kept():
        previous = window_system.current()
        window_system.switch(previous, None)
        try:
            context = _newest_context(egl if sys.platform == "linux" else {})
            fork.note_driver_started()
            if (own := window_system.current()) is None:
                raise RuntimeError("the new context did not become current")
            return Adapter(index, context.info["GL_RENDERER"], context, own)
        except Exception as error:  # glcontext raises nothing narrower.
            raise DeviceError(explain(str(error))) from error
        finally:
            window_system.switch(window_system.current(), previous)


def _newest_context(settings: dict[str, Any]) -> moderngl.Context:
    """Create a context of the newest GL version.

    Mesa and macOS always give their newest, but NVIDIA gives exactly the version that is asked for.
    """
    import moderngl

    for version in () if sys.platform == "darwin" else _NEWER_VERSIONS:
        with suppress(Exception):  # A fault that is not about the version comes again below.
            return moderngl.create_context(version, standalone=True, **settings)
    return moderngl.create_context(_OLDEST_VERSION, standalone=True, **settings)


def release(context: moderngl.Context, own: window_system.CurrentContext) -> None:
    """Release a context and restore the current one.

    On WGL and CGL, glcontext unbinds whichever is current, which may be the user's.
    """
    previous = window_system.current()
    _in_lasting_thread(context.release)
    if previous and previous != own and not previous.is_current():
        previous.bind()


def _in_lasting_thread(work: Callable[[], _Result]) -> _Result:
    """On Windows, run `work` in a thread that never exits.

    A context's hidden window is destroyed with the thread that made it.
    """
    if not _HAS_HIDDEN_WINDOWS or threading.current_thread().name == _LASTING_THREAD:
        return work()
    result: Future[_Result] = Future()
    _lasting_threads_queue().put((work, result))
    return result.result()


@cache
def _lasting_threads_queue() -> queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]]:
    def serve() -> None:
        while True:
            work, result = waiting.get()
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)
            del work, result

    waiting: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
    # An executor's thread would end before the user's exit handlers run.
    threading.Thread(target=serve, name=_LASTING_THREAD, daemon=True).start()
    return waiting


def binding_of(context: moderngl.Context) -> window_system.CurrentContext:
    """How to make a user's context current, whether or not it is so now."""
    fork.refuse_inherited_driver()
    fork.note_driver_started()
    previous = found = window_system.current()
    if can_be_entered(context):
        with _opening:
            window_system.switch(previous, None)
            with context:
                found = window_system.current()
            window_system.switch(window_system.current(), previous)
    if found is None:
        raise DeviceError(
            "The moderngl context cannot be made current in this thread.", "Call from the thread that has it."
        )
    return found


def install_command() -> str | None:
    """The command that installs EGL and Mesa here, if the package manager is a known one."""
    command = next((command for tool, command in _INSTALL_COMMANDS.items() if shutil.which(tool)), None)
    if command is None or sys.platform != "linux":
        return None
    sudo = "sudo " if os.geteuid() else ""
    return (f"{sudo}apt-get update && " if command.startswith("apt-get") else "") + sudo + command


def explain(message: str) -> str:
    if sys.platform != "linux":
        return f"{message}. Install a graphics driver with OpenGL 3.3."
    cause, variables = next(
        ((cause, variables) for part, cause, variables in _FAILURES if part in message),
        ("the driver refused", ()),
    )
    lines = [f"{cause} ({message})."]
    lines += [
        f"{name}={os.environ[name]} is set: correct it or unset it."
        for name in variables
        if name in os.environ
    ]
    command = install_command()
    lines.append(
        f"To install EGL and Mesa, run: {command}" if command else "Install EGL and Mesa's DRI drivers."
    )
    if os.path.exists("/dev/nvidiactl"):
        lines.append(NVIDIA_CONTAINER_HINT)
    return "\n".join(lines)
