"""ComputeProgram: a compute shader with fixed bindings, kept for as long as its owner lives."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from ..errors import CompileError, DeviceLimitError, InputError
from ..shaders.user_text import UserText
from ..storage import Array
from .device import Device
from .programs import OPAQUE_TYPES, image_format, member_kind, opaque_type, require_compute, set_uniform
from .surfaces import Spec, Surface, check_error
from .textures import Texture, require_room

_MAX_BUFFER_BYTES, _MAX_BUFFER_BINDINGS, _MAX_IMAGE_UNITS = 0x90DE, 0x90DD, 0x8F38


def allocate(device: Device, spec: Spec, contents: Array | None, subject: str) -> Texture:
    """A storage buffer, or a texture in its real format. Without contents it holds zeros."""
    with device._session as session:
        if spec.kind != "buffer":
            require_room(device, spec, subject, "It cannot run here.")
        elif spec.nbytes > (limit := session.gl.integers(_MAX_BUFFER_BYTES)[0] % 2**32):
            raise DeviceLimitError(
                f"{subject} has {spec.nbytes} bytes, but {device.renderer} allows {limit}."
            )
        with Texture(device, spec, session.take(spec)).released_on_error() as texture:
            texture.surface.write(np.zeros(prod(spec.shape), spec.dtype) if contents is None else contents)
        return texture


class ComputeProgram:
    """`bindings` gives the object at each (is a buffer, number). The shader may use no other."""

    def __init__(
        self,
        device: Device,
        header: str,
        source: str,
        uniforms: Mapping[str, Array],
        bindings: Mapping[tuple[bool, int], Spec],
    ) -> None:
        self.device, user = device, UserText(source)
        with device._session as session:
            require_compute(session.context, device.renderer)
            try:
                self._program = session.context.compute_shader(header + user.code)
            except Exception as error:
                session.context.clear_errors()
                problems = user.explain(str(error), header.count("\n") + 1)
                raise CompileError(f"it does not compile on {device.renderer}:\n{problems}") from None
            session.drawer.compiles += 1
            for is_buffer, number in bindings:
                if number >= (
                    limit := session.gl.integers(_MAX_BUFFER_BINDINGS if is_buffer else _MAX_IMAGE_UNITS)[0]
                ):
                    raise DeviceLimitError(f"it has binding {number}, but {device.renderer} has {limit}.")
            for name in self._program:
                member = self._program[name]
                if member_kind(member) in ("buffer", "image", "sampler", "block"):
                    self._require_bound(member, bindings, user)
                elif name in uniforms:  # One that the linker removed is not a member.
                    _set(member, uniforms[name])

    def run(self, surfaces: list[tuple[int, Surface]], groups: tuple[int, ...]) -> None:
        with self.device._session as session:
            for number, surface in surfaces:
                if surface.spec.kind == "buffer":
                    surface.texture.bind_to_storage_buffer(number)
                else:
                    surface.texture.bind_to_image(number)
            self._program.run(*groups)
            session.context.memory_barrier()
            check_error(session.context, "dispatching", f"program in {groups} work groups")

    def _require_bound(self, member: Any, bindings: Mapping[tuple[bool, int], Spec], user: UserText) -> None:
        """Or it would use whatever the last program left at that binding."""
        kind, number = member_kind(member), ctypes.c_int()
        if kind not in ("buffer", "image"):
            raise InputError(
                f"its shader has the {kind} {member.name}, and only buffers and images are bound."
            )
        if kind == "buffer":
            number.value = member.binding
        else:
            self.device._session.gl.glGetUniformiv(member.program_obj, member.location, ctypes.byref(number))
        if (spec := bindings.get((kind == "buffer", number.value))) is None:
            raise InputError(
                f"its shader uses the {kind} {member.name} at binding {number.value}, which has no object."
            )
        if kind == "image":
            declared = user.image_format_of(member.name) or image_format(spec), OPAQUE_TYPES[member.gl_type]
            if declared != (needed := (image_format(spec), opaque_type(spec, "image"))):
                raise InputError(
                    f"its image {member.name} is {' '.join(declared)}, but its object {' '.join(needed)}."
                )

    def __del__(self) -> None:
        if hasattr(self, "_program"):
            self.device._session.orphans.append(self._program)


def _set(uniform: Any, values: Array) -> None:
    """`values` are (count, components). An array may be given in part, as in GL."""
    is_float = uniform.fmt[-1] == "f"
    if values.shape[1] != uniform.dimension or is_float != (values.dtype.kind == "f"):
        raise InputError(
            f"its uniform {uniform.name} is {values.shape[1]} x {values.dtype}, unlike the shader's."
        )
    set_uniform(uniform, np.pad(values, ((0, max(uniform.array_length - len(values), 0)), (0, 0))))
