"""ComputeProgram: a compute shader with fixed bindings, kept for as long as its owner lives."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..errors import CompileError, DeviceLimitError, InputError
from ..shaders.programs import opaque_type
from ..shaders.user_text import UserText
from ..storage import Array
from .device import Device
from .surfaces import Spec, Surface, check_error
from .textures import Texture, require_room
from .uniforms import (
    OPAQUE_TYPES,
    binding_kept,
    image_format,
    member_kind,
    require_compute,
    set_uniform,
)

_MAX_BUFFER_BYTES, _MAX_BUFFER_BINDINGS, _MAX_IMAGE_UNITS = 0x90DE, 0x90DD, 0x8F38
_ELEMENTS = {"vec4": "float32", "ivec4": "int32"}


def allocate(device: Device, spec: Spec, contents: Array | bytes, subject: str) -> Texture:
    """A storage buffer, or a texture in its real format. Zeros follow the contents."""
    with device._session as session:
        if spec.kind != "buffer":
            require_room(device, spec, subject, "It cannot run here.")
        elif spec.nbytes > (limit := session.gl.integers(_MAX_BUFFER_BYTES)[0] % 2**32):
            raise DeviceLimitError(
                f"{subject} has {spec.nbytes} bytes, but {device.renderer} allows {limit}."
            )
        with Texture(device, spec, session.take(spec)).released_on_error() as texture:
            fill(texture, contents)
        return texture


def fill(texture: Texture, contents: Array | bytes) -> None:
    data = (
        np.frombuffer(contents, np.uint8)
        if isinstance(contents, bytes)
        else np.ascontiguousarray(contents).view(np.uint8)
    )
    missing = texture.spec.nbytes - data.size
    texture.surface.write(np.concatenate([data, np.zeros(missing, np.uint8)]) if missing else data)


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
        self.doubts: list[str] = []  # what runs, but is unlikely to be meant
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
                elif member_kind(member):  # One that the linker removed is not a member.
                    self._set(member, uniforms)

    def run(self, surfaces: list[tuple[int, Surface]], groups: tuple[int, ...]) -> None:
        with self.device._session as session, ExitStack() as undo:
            for number, surface in surfaces:
                is_buffer = surface.spec.kind == "buffer"
                if session.is_shared:
                    undo.enter_context(binding_kept("buffer" if is_buffer else "image", number, session.gl))
                (surface.texture.bind_to_storage_buffer if is_buffer else surface.texture.bind_to_image)(
                    number
                )
            self._program.run(*groups)
            session.context.memory_barrier()
            check_error(session.context, "dispatching", f"program in {groups} work groups")

    def _require_bound(self, member: Any, bindings: Mapping[tuple[bool, int], Spec], user: UserText) -> None:
        """Or it would use whatever the last program left at that binding."""
        kind, first = member_kind(member), ctypes.c_int()
        if kind not in ("buffer", "image"):
            raise InputError(
                f"its shader has the {kind} {member.name}, and only buffers and images are bound."
            )
        if kind == "buffer":
            first.value = member.binding
        else:
            self.device._session.gl.glGetUniformiv(member.program_obj, member.location, ctypes.byref(first))
        for number in range(first.value, first.value + getattr(member, "array_length", 1)):
            if (spec := bindings.get((kind == "buffer", number))) is None:
                raise InputError(
                    f"its shader uses the {kind} {member.name} at binding {number}, which has no object."
                )
            if kind == "image":
                declared = (
                    user.image_format_of(member.name) or image_format(spec),
                    OPAQUE_TYPES[member.gl_type],
                )
                if declared != (
                    needed := (image_format(spec), opaque_type(spec.dtype.kind, spec.kind, "image"))
                ):
                    raise InputError(
                        f"its image {member.name} is {' '.join(declared)}, but its object {' '.join(needed)}."
                    )
            elif (
                _ELEMENTS.get(element := user.element_type_of(member.name), spec.dtype.name)
                != spec.dtype.name
            ):
                self.doubts.append(f"its buffer {member.name} holds {element}, but its object {spec.dtype}.")

    def _set(self, uniform: Any, given: Mapping[str, Array]) -> None:
        """Values are (count, components). An array may be given in parts, each from an index on."""
        values, is_set = (
            np.zeros((uniform.array_length, uniform.dimension)),
            np.zeros(uniform.array_length, bool),
        )
        for name, part in given.items():
            if found := re.fullmatch(rf"{re.escape(uniform.name)}(?:\[([0-9]{{1,9}})\])?", name):
                if part.shape[1] != uniform.dimension or (uniform.fmt[-1] == "f") != (part.dtype.kind == "f"):
                    raise InputError(
                        f"its uniform {name} is {part.shape[1]} x {part.dtype}, unlike the shader's."
                    )
                rows = slice(start := int(found[1] or 0), start + len(part))
                values[rows], is_set[rows] = part[: len(values[rows])], True
        if is_set.any():
            set_uniform(uniform, values)
        else:
            self.doubts.append(
                f"its shader reads the uniform {uniform.name}, which has no value and so is zero."
            )

    def __del__(self) -> None:
        if hasattr(self, "_program"):
            self.device._session.orphans.append(self._program)
