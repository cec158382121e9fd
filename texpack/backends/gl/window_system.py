"""Asks which context is current in this thread, and switches it.

moderngl can only enter a context. Leaving one unbinds it rather than restoring the one before, and a
failed switch is silent, so these calls go straight to the window system's library.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

_EGL_DRAW, _EGL_READ = 0x3059, 0x305A


class _System(NamedTuple):
    """One of EGL, GLX, WGL and CGL."""

    name: str
    getters: list[Callable[[], int | None]]  # for the arguments of make_current; the context is the last
    make_current: Callable[..., object]
    has_display: bool = False  # as the first argument, which unbinding needs too


class CurrentContext(NamedTuple):
    """A context with its display and surfaces, as it was current."""

    system: _System
    handles: tuple[int | None, ...]

    def is_current(self) -> bool:
        return self.system.getters[-1]() == self.handles[-1]

    def bind(self) -> bool:
        return bool(self.system.make_current(*self.handles))

    def unbind(self) -> None:
        display = self.handles[0] if self.system.has_display else None
        self.system.make_current(display, *[None] * (len(self.handles) - 1))

    @property
    def moves_between_threads(self) -> bool:
        """False for GLX, which ends the process if a context is current in another thread."""
        return self.system.name != "GLX"


def function(library: Any, name: str, result: Any, *arguments: Any) -> Any:
    call = library[name]
    call.restype, call.argtypes = result, arguments
    return call


def egl_library_name() -> str:
    return os.environ.get("GLCONTEXT_LINUX_LIBEGL") or "libEGL.so.1"


def _wgl_library_name() -> str:
    """The name of the GL library that glcontext loads on Windows."""
    name = os.environ.get("GLCONTEXT_WIN_LIBGL") or "opengl32.dll"
    return os.path.abspath(name) if "/" in name or "\\" in name else name


def _getters(library: Any, prefix: str, *names: str) -> list[Any]:
    return [function(library, f"{prefix}GetCurrent{name}", ctypes.c_void_p) for name in names]


def _setter(library: Any, name: str, handles: int) -> Any:
    return function(library, name, ctypes.c_int, *[ctypes.c_void_p] * handles)


def _egl(library: Any) -> _System:
    display, context = _getters(library, "egl", "Display", "Context")
    surface = function(library, "eglGetCurrentSurface", ctypes.c_void_p, ctypes.c_int)
    getters = [display, partial(surface, _EGL_DRAW), partial(surface, _EGL_READ), context]
    return _System("EGL", getters, _setter(library, "eglMakeCurrent", 4), has_display=True)


def _glx(library: Any) -> _System:
    getters = _getters(library, "glX", "Display", "Drawable", "ReadDrawable", "Context")
    return _System("GLX", getters, _setter(library, "glXMakeContextCurrent", 4), has_display=True)


def _wgl(library: Any) -> _System:
    return _System("WGL", _getters(library, "wgl", "DC", "Context"), _setter(library, "wglMakeCurrent", 2))


def _cgl(library: Any) -> _System:
    error_of = _setter(library, "CGLSetCurrentContext", 1)
    return _System("CGL", _getters(library, "CGL", "Context"), lambda context: not error_of(context))


@cache
def _systems() -> list[_System]:
    if sys.platform == "win32":
        return [_wgl(ctypes.WinDLL(_wgl_library_name()))]
    if sys.platform == "darwin":
        return [_cgl(ctypes.CDLL("/System/Library/Frameworks/OpenGL.framework/OpenGL"))]
    systems = []
    for system, library in ((_egl, egl_library_name()), (_glx, "libGLX.so.0")):
        with suppress(AttributeError, OSError):  # No context can be current in a library that is missing.
            systems.append(system(ctypes.CDLL(library)))
    return systems


def current() -> CurrentContext | None:
    for system in _systems():
        if system.getters[-1]():
            return CurrentContext(system, tuple([getter() for getter in system.getters]))
    return None


def switch(old: CurrentContext | None, new: CurrentContext | None) -> bool:
    """Make `new` current in place of `old`. A thread can hold a context of only one window system."""
    if old == new:
        return True
    if old and not (new and new.system is old.system):
        old.unbind()
    return new is None or new.bind()
