"""Uniforms and bindings of any program but the gather pass. Needs the context to be current."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import DeviceError, InputError
from ..storage import as_array, convert
from .state import TEXTURE_TARGETS, RawGL
from .surfaces import Spec, Surface

if TYPE_CHECKING:
    import moderngl

# GL's codes for the types of samplers and images.
OPAQUE_TYPES = {
    0x8B5E: "sampler2D", 0x8DC1: "sampler2DArray", 0x8B5F: "sampler3D",
    0x8DCA: "isampler2D", 0x8DCF: "isampler2DArray", 0x8DCB: "isampler3D",
    0x8DD2: "usampler2D", 0x8DD7: "usampler2DArray", 0x8DD3: "usampler3D",
    0x904D: "image2D", 0x9053: "image2DArray", 0x904E: "image3D",
    0x9058: "iimage2D", 0x905E: "iimage2DArray", 0x9059: "iimage3D",
    0x9063: "uimage2D", 0x9069: "uimage2DArray", 0x9064: "uimage3D",
}  # fmt: skip
_UNIFORM_TYPES = {"f": "float32", "d": "float64", "i": "int32", "I": "uint32"}
_TEXTURE_BINDINGS = {"2d": 0x8069, "array": 0x8C1D, "3d": 0x806A}
# A target, and what to ask for: a buffer with its start and size, or the arguments of glBindImageTexture.
_INDEXED_BINDINGS = {
    "buffer": (0x90D2, 0x90D3, 0x90D4, 0x90D5),
    "block": (0x8A11, 0x8A28, 0x8A29, 0x8A2A),
    "image": (0, 0x8F3A, 0x8F3B, 0x8F3C, 0x8F3D, 0x8F3E, 0x906E),
}
_FIRST_UNIT, _SAMPLER_BINDING = 0x84C0, 0x8919


def require_compute(context: moderngl.Context, renderer: str) -> None:
    if context.version_code < 430:
        major, minor = divmod(context.version_code // 10, 10)
        raise DeviceError(
            f"Compute shaders need OpenGL 4.3, and {renderer} has {major}.{minor}.",
            "If you made the context, ask for more with require=450: NVIDIA gives only what is asked.",
        )


def member_kind(member: Any) -> str:
    """Empty for a member that takes no value, such as a varying."""
    if opaque := OPAQUE_TYPES.get(getattr(member, "gl_type", 0)):
        return "image" if "image" in opaque else "sampler"
    return {"Uniform": "uniform", "UniformBlock": "block", "StorageBlock": "buffer"}.get(
        type(member).__name__, ""
    )


def image_format(spec: Spec) -> str:
    return f"{'rgba'[: spec.lanes]}{8 * spec.dtype.itemsize}{spec.dtype.kind.replace('u', 'ui')}"


def set_uniform(uniform: Any, value: object) -> None:
    """A matrix is given column by column. The compiler may drop the unused end of an array."""
    try:
        values = convert(as_array(value), np.dtype(_UNIFORM_TYPES[uniform.fmt[-1]])).ravel()
    except InputError as error:
        raise InputError(f"Uniform {uniform.name}: {error}") from None
    needed = uniform.dimension * uniform.array_length
    if values.size < needed or values.size % uniform.dimension:
        raise InputError(f"Uniform {uniform.name} takes {needed} values, but was given {values.size}.")
    uniform.write(values[:needed].tobytes())


def set_unit(uniform: Any, unit: int, gl: RawGL) -> None:
    """moderngl knows only some of the types of images."""
    gl.glUseProgram(uniform.program_obj)
    gl.glUniform1i(uniform.location, unit)


@contextmanager
def sampled_at(
    unit: int, surface: Surface, gl: RawGL, sampler: moderngl.Sampler | None = None
) -> Iterator[None]:
    """Binds a texture, and afterwards puts back what the user had in its unit."""
    target = TEXTURE_TARGETS[surface.spec.kind]
    gl.glActiveTexture(_FIRST_UNIT + unit)
    users_texture, users_sampler = (
        gl.integers(name)[0] for name in (_TEXTURE_BINDINGS[surface.spec.kind], _SAMPLER_BINDING)
    )
    if sampler:
        sampler.use(unit)
    else:
        gl.glBindSampler(unit, 0)
    gl.glBindTexture(target, surface.texture.glo)
    try:
        yield
    finally:
        gl.glActiveTexture(_FIRST_UNIT + unit)
        gl.glBindTexture(target, users_texture)
        gl.glBindSampler(unit, users_sampler)


@contextmanager
def binding_kept(kind: str, number: int, gl: RawGL) -> Iterator[None]:
    """Afterwards the user's "buffer", uniform "block" or "image" is at this binding again."""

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
