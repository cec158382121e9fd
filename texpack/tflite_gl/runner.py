"""Runs a model's programs in order, as TFLite's runtime does."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress

import numpy as np

from .._support import interrupts
from ..backends.base import NO_GROUPS, Info, Spec, suited
from ..backends.gl.programs import GLProgram
from ..backends.gl.textures import GLTexture
from ..backends.glsl import require_compute
from ..device import Device, opengl_of
from ..errors import (
    CompileError,
    DeviceError,
    DeviceLimitError,
    InputError,
    TexpackError,
    UnsuitableDeviceError,
    amended,
)
from ..languages import loop_probes, prepare
from ..languages.base import Source
from ..languages.glsl.rewrites import with_loop_probe
from ..languages.glsl.text import GlslText
from ..layouts.shapes import ceil_div
from ..storage import Array
from .flow import Use, shared_objects
from .parts import Object, Program, Uniform

_HEADER = "#version 310 es\nlayout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;\n"
_KINDS = {"BUFFER": "buffer", "TEXTURE": "image"}
_ELEMENTS = {"vec4": "float32", "ivec4": "int32"}


class ModelRunner:
    """Holds a model's programs and constants on one device."""

    def __init__(self, shaders: Sequence[str], programs: Sequence[Program], device: Device) -> None:
        self.backend, self.programs = opengl_of(device, "A compiled model"), programs
        self._specs = {i: _spec(shared.largest) for i, shared in shared_objects(programs).items()}
        self.doubts: list[str] = []
        with self.backend.held():
            require_compute(self.backend.info)
            self._compiled = [self._compile(number, shaders) for number in range(len(programs))]
            self._constants = {
                (number, place): self._allocate(_spec(each), each.data, f"Program {number}, object {place}")
                for number, program in enumerate(programs)
                for place, each in enumerate(program.objects)
                if each.global_id is None
            }
            counts = loop_probes.buffer_contents()
            self._loops = self._allocate(Spec(1, 1, 4, counts.dtype, kind="buffer"), counts, "A loop probe")
            self._run_item({}, {}, is_warm_up=True)

    def run(self, feeds: Mapping[int, Array], items: int, wanted: Collection[Use]) -> list[Array]:
        """Run the model.

        Batch items run one by one in the same objects, since drivers restrict a range's offset.
        """
        read: dict[Use, list[Array]] = {use: [] for use in wanted}
        with self.backend.held():  # for the whole run, as a program may write to a constant
            self._restore_constants()
            for item in range(items):
                self._run_item({i: memory.reshape(items, -1)[item] for i, memory in feeds.items()}, read)
        return [np.concatenate(read[use]) for use in wanted]

    def _run_item(
        self, feeds: Mapping[int, Array], read: dict[Use, list[Array]], is_warm_up: bool = False
    ) -> None:
        with ExitStack() as undo:
            objects = {}
            for i, spec in self._specs.items():
                objects[i] = self._allocate(spec, feeds.get(i, b""), f"Object {i}")
                undo.callback(objects[i].release)
            for number, program in enumerate(self.programs):
                self._dispatch(number, objects, NO_GROUPS if is_warm_up else program.number_workgroups)
                for use in read.keys() & {Use(number, each) for each in program.objects if each.data is None}:
                    read[use].append(_as_seen_by(use.object, objects))
                interrupts.deliver()

    def _dispatch(self, number: int, objects: Mapping[int, GLTexture], groups: tuple[int, ...]) -> None:
        program = self.programs[number]
        textures = {
            (_KINDS[each.type], each.binding): (
                self._constants[number, place] if each.global_id is None else objects[each.global_id]
            )
            for place, each in enumerate(program.objects)
        }
        by_name = {
            name: [textures[binding.kind, binding.number + element] for element in range(binding.count)]
            for name, binding in self._compiled[number].bindings.items()
            if binding.kind != "uniform" and name != loop_probes.BUFFER
        }
        if is_probed := loop_probes.BUFFER in self._compiled[number].bindings:
            _fill(self._loops, loop_probes.buffer_contents())
            by_name[loop_probes.BUFFER] = [self._loops]
        self._compiled[number].dispatch_on(by_name, groups)
        if is_probed and self._loops.read().flat[0]:
            raise DeviceError(
                f"Program {number}, with shader {program.shader_index}: {loop_probes.CUT_SHORT}"
            )

    def _allocate(self, spec: Spec, contents: Array | bytes, subject: str) -> GLTexture:
        with self.backend.allocate(spec, subject).released_on_error() as texture:
            _fill(texture, contents)
        return texture

    def _restore_constants(self) -> None:
        """Upload the constants again, so that no run depends on the one before."""
        for (number, place), texture in self._constants.items():
            if (each := self.programs[number].objects[place]).access != "READ":
                _fill(texture, each.data)

    def _compile(self, number: int, shaders: Sequence[str]) -> GLProgram:
        program = self.programs[number]
        name = f"Program {number}, with shader {program.shader_index}: "
        interrupts.deliver()
        try:
            compiled = self._link(_HEADER.format(*program.workgroup_size), shaders[program.shader_index])
            doubts = [
                *_check_objects(compiled, program, self.backend.info),
                *_set_uniforms(compiled, program),
            ]
        except UnsuitableDeviceError:
            raise
        except TexpackError as error:
            raise amended(error, before=name) from None
        self.doubts += [name + doubt for doubt in doubts]
        return compiled

    def _link(self, header: str, source: str) -> GLProgram:
        user, code = prepare(Source(source)), GlslText.of(source).code
        try:
            compiled = self.backend.compile(header + code, "compute")
        except CompileError as error:
            headline = f"it does not compile on {self.backend.info.renderer}:"
            raise user.explain(error, headline, header.count("\n") + 1) from None
        if loop_probes.is_needed(user.facts, self.backend.info.renderer):
            with suppress(CompileError):
                return self.backend.compile(with_loop_probe(header + code), "compute")
        return compiled


def _check_objects(compiled: GLProgram, program: Program, info: Info) -> Iterator[str]:
    """Raise unless each binding has a suitable object. Yields warnings about suspicious ones."""
    specs = {(_KINDS[each.type], each.binding): _spec(each) for each in program.objects}
    for kind, number in specs:
        if number >= (limit := compiled.max_bindings(kind)):
            raise DeviceLimitError(f"it has binding {number}, but {info.renderer} has {limit}.")
    for name, binding in compiled.bindings.items():
        if binding.kind == "uniform" or name == loop_probes.BUFFER:
            continue
        if binding.kind not in _KINDS.values():
            raise InputError(
                f"its shader has the {binding.kind} {name}, and only buffers and images are bound."
            )
        for number in range(binding.number, binding.number + binding.count):
            if (spec := specs.get((binding.kind, number))) is None:
                raise InputError(
                    f"its shader uses the {binding.kind} {name} at binding {number}, which has no object."
                )
            if binding.kind == "image":
                needed = suited(binding, spec)
                declared = f"{binding.format or needed.format} {binding.type}"
                if declared != (wanted := f"{needed.format} {needed.type}"):
                    raise InputError(f"its image {name} is {declared}, but its object {wanted}.")
            elif len(binding.members) == 1:
                element = binding.members[0].type
                if spec.dtype != _ELEMENTS.get(element, spec.dtype):
                    yield f"its buffer {name} holds {element}, but its object {spec.dtype}."


def _set_uniforms(compiled: GLProgram, program: Program) -> Iterator[str]:
    """Set the uniforms, and yield a warning for each that has no value.

    An array may be given in parts, each with a start index.
    """
    for name, binding in compiled.bindings.items():
        if binding.kind != "uniform":
            continue
        values, is_set = np.zeros((binding.count, binding.components)), False
        for uniform in program.parameters:
            if found := re.fullmatch(rf"{re.escape(name)}(?:\[([0-9]{{1,9}})\])?", uniform.name):
                part = _values(uniform)
                if part.shape[1] != binding.components or (binding.dtype.kind == "f") != (
                    part.dtype.kind == "f"
                ):
                    raise InputError(
                        f"its uniform {uniform.name} is {part.shape[1]} x {part.dtype}, unlike the shader's."
                    )
                rows = values[int(found[1] or 0) :][: len(part)]
                rows[:], is_set = part[: len(rows)], is_set or bool(len(rows))
        if is_set:
            compiled.set_uniforms({name: binding.converted(values)})
        else:
            yield f"its shader reads the uniform {name}, which has no value and so is zero."


def _fill(texture: GLTexture, contents: Array | bytes) -> None:
    """Upload the contents, padded with zeros."""
    data = np.frombuffer(
        contents if isinstance(contents, bytes) else np.ascontiguousarray(contents), np.uint8
    )
    missing = texture.spec.nbytes - data.size
    texture.surface.write(np.pad(data, (0, missing)) if missing else data)


def _as_seen_by(each: Object, objects: Mapping[int, GLTexture]) -> Array:
    """Read an object as one use sees it. A reused buffer may be larger, and of another type."""
    assert each.global_id is not None and each.dtype is not None
    return objects[each.global_id].read().reshape(-1).view(np.uint8)[: each.nbytes].view(each.dtype)


def _spec(each: Object) -> Spec:
    assert each.dtype is not None
    if each.type == "BUFFER":
        return Spec(
            ceil_div(max(each.nbytes, len(each.data or b"")), 4 * each.dtype.itemsize),
            1,
            4,
            each.dtype,
            kind="buffer",
        )
    width, height, layers = (*each.size, 1, 1)[:3]
    return Spec(width, height, 4, each.dtype, layers, "array" if len(each.size) == 3 else "2d")


def _values(uniform: Uniform) -> Array:
    values = np.array(uniform.data, uniform.type.lower().removesuffix("_2"))
    return values.reshape(-1, 2 if uniform.type == "INT32_2" else len(values))
