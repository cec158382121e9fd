"""One run of a user's program: what is bound to it, and the draw or the dispatch."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, TexpackError
from ..layouts.shapes import Shape, ceil_div
from ..shaders.kernels import Shader
from ..shaders.programs import opaque_type
from ..storage import Array, bits
from .device import Device
from .objects import delete
from .surfaces import Spec, Surface, check_error
from .textures import longest_side, odd_side
from .uniforms import (
    OPAQUE_TYPES,
    binding_kept,
    image_format,
    member_kind,
    sampled_at,
    set_uniform,
    set_unit,
)

_GUARD_TEXELS = 1024
_WORK_GROUP_SIZE = 0x8267
_LAYER_UNIFORMS = ("tp_layer", "layer")


class Overrun(TexpackError):
    """A shader wrote past the end of its output buffer."""


class Operand(NamedTuple):
    spec: Spec
    texels: Array
    memory: int | None  # how many texels a buffer layout has


class Job(NamedTuple):
    shader: Shader
    uniforms: Mapping[str, Any]
    inputs: Mapping[str, Operand]
    output: Operand  # with what the texels hold beforehand
    workgroups: Shape | None


class Bindings:
    """Gives each active uniform, sampler, image and buffer of a program its value, or says which has none."""

    def __init__(self, device: Device, program: Any, job: Job, undo: ExitStack) -> None:
        self.session, self.program, self.job, self.undo = device._session, program, job, undo
        self.user = job.shader.user
        self.unbound = {
            name: program[name] for name in program if member_kind(program[name]) and name[:3] != "gl_"
        }
        self._units = iter(range(len(self.unbound)))
        for name, operand in job.inputs.items():
            sampler, block = job.shader.samplers[name], self.user.block_of(job.shader.samplers[name])
            if member := self.unbound.pop(sampler, None) or self.unbound.pop(block, None):
                self._bind(member, operand if sampler == name else _widened(operand, device))
            elif not job.shader.uniforms and not self.user.mentions(name):
                raise InputError(f"The shader has nothing called {name!r}.", "Name each input as it does.")
        for name, value in {**job.shader.uniforms, **job.uniforms}.items():
            if name in job.uniforms and not self.user.mentions(name):
                raise InputError(f"The shader has no uniform {name!r}.", "Check its spelling.")
            if name in self.unbound:
                self._set(self.unbound.pop(name), value)

    def draw(self, triangle: Any) -> Array:
        """Each layer is drawn into a 2D texture of its own, which any fragment shader can do."""
        spec, before, _ = self.job.output
        layer_uniforms = [self.unbound.pop(name) for name in _LAYER_UNIFORMS if name in self.unbound]
        self._require_all_bound()
        declared = self.user.output_types()
        if declared and spec.dtype.kind not in (kind[0].replace("v", "f") for kind in declared):
            raise InputError(
                f"The shader writes {declared[0]}, but the output is {spec.dtype}.",
                "Check storage=.",
                option="storage",
            )
        if self.job.workgroups is not None:
            raise InputError("workgroups= is for a compute shader, and this one has no local_size.")
        texels = before.reshape(spec.layers, spec.height, spec.width, spec.lanes).copy()
        canvas = self.undo.enter_context(self.session.scratch(spec._replace(layers=1, kind="2d")))
        self.undo.callback(self.session.drawer.park)
        for layer in range(spec.layers):
            for uniform in layer_uniforms:
                set_uniform(uniform, layer)
            canvas.write(texels[layer])
            canvas.as_framebuffer().viewport = (0, 0, spec.width, spec.height)
            canvas.as_framebuffer().use()
            triangle.render(vertices=3)
            check_error(self.session.context, "drawing the kernel into", spec)
            texels[layer] = canvas.read()
        return texels.reshape(spec.shape)

    def dispatch(self) -> Array:
        spec, before, memory = self.job.output
        writable = [
            name for name, member in self.unbound.items() if member_kind(member) in ("image", "buffer")
        ]
        if len(writable) != 1:
            raise InputError(
                "A compute shader must use exactly one image or buffer that is not an input, for its output; "
                f"this one uses {', '.join(writable) or 'none'}."
            )
        member = self.unbound.pop(writable[0])
        self._require_all_bound()
        if member_kind(member) == "image":
            target: Surface = self._bind(member, self.job.output)
            self._run((spec.width, spec.height, spec.layers))
            return target.read()
        # Texels past the end show an overrun, unless the shader takes its bound from the buffer's length.
        texels, used = before.copy(), len(_memory(before, memory))
        guarded = np.full(
            (used + _GUARD_TEXELS * (not self.user.mentions("length")), spec.lanes), before.flat[0]
        )
        buffer = self._bind(member, Operand(spec, guarded, None))
        self._run(
            (used, 1, 1) if memory or self.user.is_one_dimensional else (spec.width, spec.height, spec.layers)
        )
        buffer.read_into(guarded)
        if count := np.count_nonzero((bits(guarded[used:]) != bits(before.flat[0])).any(axis=1)):
            raise Overrun(f"The shader wrote {count} texels past the end of its output, which has {used}.")
        _memory(texels, memory)[:] = guarded[:used]
        return texels

    def _run(self, invocations: Shape) -> None:
        local = (ctypes.c_int * 3)()
        self.session.gl.glGetProgramiv(self.program.glo, _WORK_GROUP_SIZE, local)
        groups = self.job.workgroups or tuple(map(ceil_div, invocations, local))
        self.program.run(*groups)
        self.session.context.memory_barrier()
        check_error(self.session.context, f"dispatching {groups} work groups into", self.job.output.spec)

    def _bind(self, member: Any, operand: Operand) -> Any:
        kind, spec, unit = member_kind(member), operand.spec, self._unit_for(member)
        if kind == "buffer":
            buffer = self._buffer(_memory(operand.texels, operand.memory))
            member.binding = unit
            buffer.bind_to_storage_buffer(unit)
            return buffer
        declared, needed = (
            OPAQUE_TYPES.get(getattr(member, "gl_type", 0)),
            opaque_type(spec.dtype.kind, spec.kind, "image" if kind == "image" else "sampler"),
        )
        if declared != needed:
            raise InputError(f"{member.name} must be declared as {needed}, since its tensor is in a {spec}.")
        surface = self.undo.enter_context(self.session.scratch(spec))
        surface.write(operand.texels)
        set_unit(member, unit, self.session.gl)
        if kind == "sampler":
            self.undo.enter_context(sampled_at(unit, surface, self.session.gl))
            return surface
        written = self.user.image_format_of(member.name)
        if written and written != image_format(spec):
            raise InputError(
                f"{member.name} is {written}, but its tensor is {image_format(spec)}.",
                "Check storage=.",
                option="storage",
            )
        surface.texture.bind_to_image(unit)
        return surface

    def _set(self, member: Any, value: Any) -> None:
        if member_kind(member) == "uniform":
            declaration = self.user.declaration_of(member.name)
            if declaration and "[" not in declaration and np.size(value) > member.dimension:
                raise InputError(
                    f"Uniform {member.name} takes {member.dimension} values, but was given {np.size(value)}."
                )
            set_uniform(member, value)
        elif member_kind(member) == "block":
            data = np.ascontiguousarray(value).tobytes()
            if len(data) <= member.size - 16:  # A driver rounds the size up.
                raise InputError(f"Uniform block {member.name} takes {member.size} bytes; got {len(data)}.")
            member.binding = unit = self._unit_for(member)
            self._buffer(data.ljust(member.size, b"\0")).bind_to_uniform_block(unit)
        else:
            raise InputError(f"{member.name} takes a tensor.", "Name it in inputs=, not in uniforms=.")

    def _unit_for(self, member: Any) -> int:
        unit, kind = next(self._units), member_kind(member)
        if self.session.is_shared and kind in ("buffer", "block", "image"):
            self.undo.enter_context(binding_kept(kind, unit, self.session.gl))
        return unit

    def _buffer(self, data: Any) -> Any:
        buffer = self.session.context.buffer(data)
        self.undo.callback(delete, buffer)
        return buffer

    def _require_all_bound(self) -> None:
        for name, member in self.unbound.items():
            if member_kind(member) not in ("uniform", "block"):
                raise InputError(
                    f"The shader reads {name}, which is not one of the inputs.",
                    "Add it to inputs=.",
                    option="inputs",
                )
            if not re.search(rf"\b{re.escape(name)}\s*(?:\[[^]]*\]\s*)?=", self.user.declaration_of(name)):
                raise InputError(
                    f"The shader reads uniform {name}, which has no value.",
                    "Add it to uniforms=.",
                    option="uniforms",
                )


def _widened(operand: Operand, device: Device) -> Operand:
    """With odd sides. The accessors hide the larger texture."""
    spec, texels, _ = operand
    width, height = (odd_side(side, longest_side(device, spec.kind)) for side in (spec.width, spec.height))
    wider = np.zeros((*texels.shape[:-3], height, width, spec.lanes), texels.dtype)
    wider[..., : spec.height, : spec.width, :] = texels
    return Operand(spec._replace(width=width, height=height), wider, None)


def _memory(texels: Array, count: int | None) -> Array:
    return texels.reshape(-1, texels.shape[-1])[:count]
