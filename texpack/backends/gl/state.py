"""Sets a user's GL state aside while texpack draws, through raw calls that moderngl does not offer."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from .moderngl_internals import function_loader, keep_bound_framebuffer

if TYPE_CHECKING:
    import moderngl

DITHER = 0x0BD0
_SWITCHES = {
    "DITHER": DITHER, "BLEND": 0x0BE2, "CULL_FACE": 0x0B44, "DEPTH_TEST": 0x0B71, "STENCIL_TEST": 0x0B90,
    "SCISSOR_TEST": 0x0C11, "COLOR_LOGIC_OP": 0x0BF2, "RASTERIZER_DISCARD": 0x8C89,
    **{f"CLIP_DISTANCE{number}": 0x3000 + number for number in range(8)},
}.values()  # fmt: skip
_PIXEL_STORE = {
    "UNPACK_SWAP_BYTES": 0x0CF0, "UNPACK_ROW_LENGTH": 0x0CF2, "UNPACK_SKIP_ROWS": 0x0CF3,
    "UNPACK_SKIP_PIXELS": 0x0CF4, "UNPACK_SKIP_IMAGES": 0x806D, "UNPACK_IMAGE_HEIGHT": 0x806E,
    "PACK_SWAP_BYTES": 0x0D00, "PACK_ROW_LENGTH": 0x0D02, "PACK_SKIP_ROWS": 0x0D03,
    "PACK_SKIP_PIXELS": 0x0D04, "PACK_SKIP_IMAGES": 0x806B, "PACK_IMAGE_HEIGHT": 0x806C,
}.values()  # fmt: skip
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
_COLOUR_MASK, _DEPTH_MASK, _ALIGNMENTS = 0x0C23, 0x0B72, (0x0CF5, 0x0D05)
_SAMPLE_QUERIES, _CURRENT_QUERY = (0x8914, 0x8C2F), 0x8865
TEXTURE_TARGETS = {"2d": 0x0DE1, "array": 0x8C1A, "3d": 0x806F}
# The base level, and the swizzle of each lane.
_SAMPLING_DEFAULTS = {0x813C: 0, 0x8E42: 0x1903, 0x8E43: 0x1904, 0x8E44: 0x1905, 0x8E45: 0x1906}
_TEXTURE_BINDINGS = {"2d": 0x8069, "array": 0x8C1D, "3d": 0x806A}
# A target, and what to ask for: a buffer with its start and size, or the arguments of glBindImageTexture.
_INDEXED_BINDINGS = {
    "buffer": (0x90D2, 0x90D3, 0x90D4, 0x90D5),
    "block": (0x8A11, 0x8A28, 0x8A29, 0x8A2A),
    "image": (0, 0x8F3A, 0x8F3B, 0x8F3C, 0x8F3D, 0x8F3E, 0x906E),
}
_FIRST_UNIT, _SAMPLER_BINDING = 0x84C0, 0x8919


class RawGL:
    """The GL functions of one context that take only integers and pointers, by name."""

    def __init__(self, context: moderngl.Context) -> None:
        self._load = function_loader(context)

    def __getattr__(self, name: str) -> Any:
        self.__dict__[name] = self.typed(name, ctypes.c_ubyte)
        return self.__dict__[name]

    def typed(self, name: str, result: type) -> Any:
        """Load a GL function with this result type. C's calling convention is right on 64-bit Windows too."""
        return ctypes.CFUNCTYPE(result)(self._load(name))

    def integers(self, name: int) -> list[int]:
        values = (ctypes.c_int * 4)()
        self.glGetIntegerv(name, values)
        return list(values)

    def is_counting_samples(self) -> bool:
        return any(self.ask("glGetQueryiv", target, _CURRENT_QUERY) for target in _SAMPLE_QUERIES)

    def ask(self, call: str, *arguments: object) -> int:
        """The integer that a call writes through its last argument."""
        value = ctypes.c_int()
        getattr(self, call)(*arguments, ctypes.byref(value))
        return value.value


@contextmanager
def set_aside(context: moderngl.Context, gl: RawGL) -> Iterator[None]:
    """Reset the GL state to that of a new context, and restore the user's afterwards."""
    with ExitStack() as restore:
        restore.callback(context.clear_errors)
        for query, call, target in _BINDINGS:
            restore.callback(getattr(gl, call), *[*target, gl.integers(query)[0]])
        restore.callback(gl.glViewport, *gl.integers(_VIEWPORT))
        restore.callback(gl.glColorMaski, 0, *gl.integers(_COLOUR_MASK))
        restore.callback(gl.glDepthMask, gl.integers(_DEPTH_MASK)[0])
        for setting in _ALIGNMENTS:
            restore.callback(gl.glPixelStorei, setting, gl.integers(setting)[0])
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
        keep_bound_framebuffer(context, restore)
        context.clear_errors()
        yield


@contextmanager
def sampled_plainly(texture: Any, kind: str, gl: RawGL) -> Iterator[None]:
    """Temporarily reset a texture's swizzle and base level, which would change what a shader fetches."""
    target, unit = TEXTURE_TARGETS[kind], texture.ctx.default_texture_unit

    def apply(settings: dict[int, int]) -> None:
        texture.use(unit)
        for name, value in settings.items():
            gl.glTexParameteri(target, name, value)

    texture.use(unit)
    users = {name: gl.ask("glGetTexParameteriv", target, name) for name in _SAMPLING_DEFAULTS}
    apply(_SAMPLING_DEFAULTS)
    try:
        yield
    finally:
        apply(users)


@contextmanager
def sampled_at(
    unit: int, texture: Any, kind: str, gl: RawGL, sampler: moderngl.Sampler | None = None
) -> Iterator[None]:
    """Binds a texture, and afterwards puts back what the user had in its unit."""
    target = TEXTURE_TARGETS[kind]
    gl.glActiveTexture(_FIRST_UNIT + unit)
    users_texture, users_sampler = (
        gl.integers(name)[0] for name in (_TEXTURE_BINDINGS[kind], _SAMPLER_BINDING)
    )
    if sampler:
        sampler.use(unit)
    else:
        gl.glBindSampler(unit, 0)
    gl.glBindTexture(target, texture.glo)
    try:
        yield
    finally:
        gl.glActiveTexture(_FIRST_UNIT + unit)
        gl.glBindTexture(target, users_texture)
        gl.glBindSampler(unit, users_sampler)


@contextmanager
def binding_kept(kind: str, number: int, gl: RawGL) -> Iterator[None]:
    """Restore the user's "buffer", uniform "block" or "image" at this binding afterwards."""

    def ask(name: int) -> int:
        value = ctypes.c_int64()
        gl.glGetInteger64i_v(name, number, ctypes.byref(value))
        return value.value

    target, *names = _INDEXED_BINDINGS[kind]
    before = [*map(ask, names)]
    try:
        yield
    finally:
        if kind == "image":
            gl.glBindImageTexture(number, *before)
        elif before[2]:
            gl.glBindBufferRange(target, number, before[0], *map(ctypes.c_ssize_t, before[1:]))
        else:
            gl.glBindBufferBase(target, number, before[0])
