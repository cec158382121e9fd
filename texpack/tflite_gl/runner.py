"""Runs a model's programs in order, as TFLite's runtime does."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from .._support import interrupts
from ..errors import TexpackError, amended
from ..gl.compute import ComputeProgram, allocate, fill
from ..gl.device import Device
from ..gl.surfaces import Spec
from ..gl.textures import Texture
from ..gl.uniforms import require_compute
from ..layouts.shapes import ceil_div
from ..storage import Array
from .flow import Use, shared_objects
from .parts import Object, Program, Uniform
from .tensors import Snapshot

_HEADER = "#version 310 es\nlayout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;\n"


class Runner:
    """Holds a model's programs and constants on one device."""

    def __init__(self, shaders: Sequence[str], programs: Sequence[Program], device: Device) -> None:
        self.device, self.programs = device, programs
        self._specs = {i: _spec(shared.largest) for i, shared in shared_objects(programs).items()}
        with device._session as session:
            require_compute(session.context, device.renderer)
            self._compiled = [self._compile(number, shaders) for number in range(len(programs))]
            self._constants = {
                (number, place): allocate(device, _spec(each), each.data, f"Program {number}, object {place}")
                for number, program in enumerate(programs)
                for place, each in enumerate(program.objects)
                if each.global_id is None
            }

    def run(self, feeds: Mapping[int, Array], items: int, wanted: Collection[Use]) -> list[Snapshot]:
        """Batch items go through one by one, in the same objects, since drivers restrict a range's offset."""
        read: dict[Use, list[Array]] = {use: [] for use in wanted}
        with self.device._session:  # for the whole run, as a program may write to a constant
            self._restore_constants()
            for item in range(items):
                self._run_item({i: memory.reshape(items, -1)[item] for i, memory in feeds.items()}, read)
        return [Snapshot(*use, np.concatenate(read[use])) for use in wanted]

    def _run_item(self, feeds: Mapping[int, Array], read: dict[Use, list[Array]]) -> None:
        with ExitStack() as undo:
            objects = {}
            for i, spec in self._specs.items():
                objects[i] = allocate(self.device, spec, feeds.get(i, b""), f"Object {i}")
                undo.callback(objects[i].release)
            for number, program in enumerate(self.programs):
                self._dispatch(number, objects)
                for use in read.keys() & {Use(number, each) for each in program.objects if each.data is None}:
                    read[use].append(_as_seen_by(use.object, objects))
                interrupts.deliver()

    def _dispatch(self, number: int, objects: Mapping[int, Texture]) -> None:
        program = self.programs[number]
        textures = (
            self._constants[number, place] if each.global_id is None else objects[each.global_id]
            for place, each in enumerate(program.objects)
        )
        surfaces = [
            (each.binding, texture.surface) for each, texture in zip(program.objects, textures, strict=True)
        ]
        self._compiled[number].run(surfaces, program.number_workgroups)

    def _restore_constants(self) -> None:
        """So that no run depends on the one before."""
        for (number, place), texture in self._constants.items():
            if (each := self.programs[number].objects[place]).access != "READ":
                fill(texture, each.data)

    def _compile(self, number: int, shaders: Sequence[str]) -> ComputeProgram:
        program = self.programs[number]
        uniforms = {uniform.name: _values(uniform) for uniform in program.parameters}
        bindings = {(each.type == "BUFFER", each.binding): _spec(each) for each in program.objects}
        name = f"Program {number}, with shader {program.shader_index}"
        interrupts.deliver()
        try:
            header = _HEADER.format(*program.workgroup_size)
            compiled = ComputeProgram(self.device, header, shaders[program.shader_index], uniforms, bindings)
        except TexpackError as error:
            raise amended(error, before=f"{name}: ") from None
        for doubt in compiled.doubts:  # TFLite runs such a program too.
            warnings.warn(f"{name}: {doubt}", stacklevel=1)
        return compiled


def _as_seen_by(each: Object, objects: Mapping[int, Texture]) -> Array:
    """A reused buffer may be larger than this use of it, and of another type."""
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
