"""Sets a user's GL state aside while texpack draws, through raw calls that moderngl does not offer."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import moderngl

DITHER = 0x0BD0
# Then blend, cull face, depth, stencil and scissor tests, logic op, rasterizer discard, and clip distances.
_SWITCHES = (DITHER, 0x0BE2, 0x0B44, 0x0B71, 0x0B90, 0x0C11, 0x0BF2, 0x8C89, *range(0x3000, 0x3008))
# Swap bytes, row length, skip rows, skip pixels, skip images and image height: unpacking, then packing.
_PIXEL_STORE = (
    0x0CF0,
    0x0CF2,
    0x0CF3,
    0x0CF4,
    0x806D,
    0x806E,
    0x0D00,
    0x0D02,
    0x0D03,
    0x0D04,
    0x806B,
    0x806C,
)
# What to ask for, and the call and target that put it back.
_BINDINGS = (
    (0x8CA6, "glBindFramebuffer", (0x8CA9,)),  # for drawing
    (0x8CAA, "glBindFramebuffer", (0x8CA8,)),  # for reading
    (0x8B8D, "glUseProgram", ()),
    (0x85B5, "glBindVertexArray", ()),
    (0x84E0, "glActiveTexture", ()),
)
_PIXEL_BUFFERS = {0x88ED: 0x88EB, 0x88EF: 0x88EC}  # binding to target: pack, unpack
_VIEWPORT, _POLYGON_MODE, _FRONT_AND_BACK, _FILL = 0x0BA2, 0x0B40, 0x0408, 0x1B02


class RawGL:
    """The GL functions of one context that take only integers and pointers, by name."""

    def __init__(self, context: moderngl.Context) -> None:
        self._loader = context.mglo._context

    def __getattr__(self, name: str) -> Any:
        load = getattr(self._loader, "load_opengl_function", None) or self._loader.load
        convention = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)
        self.__dict__[name] = convention(ctypes.c_ubyte)(load(name))
        return self.__dict__[name]

    def integers(self, name: int) -> list[int]:
        values = (ctypes.c_int * 4)()
        self.glGetIntegerv(name, values)
        return list(values)


@contextmanager
def set_aside(context: moderngl.Context, gl: RawGL) -> Iterator[None]:
    """Inside, drawing and transfers behave as in a new context. Afterwards the user's state is back."""
    with ExitStack() as restore:
        restore.callback(context.clear_errors)
        for query, call, target in _BINDINGS:
            restore.callback(getattr(gl, call), *[*target, gl.integers(query)[0]])
        restore.callback(gl.glViewport, *gl.integers(_VIEWPORT))
        for switch in filter(gl.glIsEnabled, _SWITCHES):
            gl.glDisable(switch)
            restore.callback(gl.glEnable, switch)
        for setting in _PIXEL_STORE:
            if value := gl.integers(setting)[0]:
                gl.glPixelStorei(setting, 0)
                restore.callback(gl.glPixelStorei, setting, value)
        for query, buffer_target in _PIXEL_BUFFERS.items():
            if buffer := gl.integers(query)[0]:
                gl.glBindBuffer(buffer_target, 0)
                restore.callback(gl.glBindBuffer, buffer_target, buffer)
        restore.callback(gl.glPolygonMode, _FRONT_AND_BACK, gl.integers(_POLYGON_MODE)[0] or _FILL)
        gl.glPolygonMode(_FRONT_AND_BACK, _FILL)
        # moderngl remembers the bound framebuffer in two places of its own.
        restore.callback(setattr, context, "fbo", context.fbo)
        restore.callback(context.mglo.fbo.use)
        context.clear_errors()
        yield
