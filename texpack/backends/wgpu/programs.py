"""WgpuProgram: a shader module, with a pipeline for each set of overrides."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from functools import lru_cache
from typing import Any

import numpy as np
import wgpu

from ...errors import DeviceLimitError, InputError
from ...storage import Array
from ..base import Info, Job, Program, Resource, local_size_with, require_local_size
from .reflection import Module, Slot

_NUMBERS = {"f": "float", "i": "sint", "u": "uint"}


class WgpuProgram(Program):
    def __init__(self, device: Any, info: Info, shader: Any, module: Module) -> None:
        self.bindings, self.local_size = module.bindings, module.local_size
        self._device, self._info, self._shader, self._module = device, info, shader, module
        self._pipeline = lru_cache(maxsize=64)(self._new_pipeline)
        count = 1 + max((slot.group for slot in module.slots.values()), default=0)
        self._groups = [
            {name: slot for name, slot in module.slots.items() if slot.group == n} for n in range(count)
        ]
        entries = [
            [
                {"binding": slot.number, "visibility": wgpu.ShaderStage.COMPUTE, **slot.layout}
                for slot in group.values()
            ]
            for group in self._groups
        ]
        try:
            self._layouts = [device.create_bind_group_layout(entries=each) for each in entries]
            self._layout = device.create_pipeline_layout(bind_group_layouts=self._layouts)
        except wgpu.GPUError as error:
            raise _refusal(error) from None
        self._sampler = device.create_sampler()

    def run(self, job: Job) -> dict[str, Array]:
        try:
            with ExitStack() as undo:
                return self._run(job, undo)
        except wgpu.GPUValidationError as error:
            raise _refusal(error) from None

    def _run(self, job: Job, undo: ExitStack) -> dict[str, Array]:
        device, made = self._device, {}
        pipeline = self._pipeline(tuple((name, value.item()) for name, value in job.uniforms.items()))
        for name, resource in job.resources.items():
            slot = self._module.slots[name]
            made[name] = self._buffer(resource) if "buffer" in slot.layout else self._texture(resource, slot)
            undo.callback(made[name].destroy)
        encoder = device.create_command_encoder()
        commands = encoder.begin_compute_pass()
        commands.set_pipeline(pipeline)
        for number, group in enumerate(self._groups):
            entries = [
                {"binding": slot.number, "resource": self._view(made.get(name), slot)}
                for name, slot in group.items()
            ]
            commands.set_bind_group(
                number, device.create_bind_group(layout=self._layouts[number], entries=entries)
            )
        commands.dispatch_workgroups(*job.groups)
        commands.end()
        device.queue.submit([encoder.finish()])
        return {name: self._read(made[name], job.resources[name]) for name in job.results}

    def _new_pipeline(self, overrides: tuple[tuple[str, float], ...]) -> Any:
        limits, values = self._device.limits, {name: np.array([value]) for name, value in overrides}
        sides = [limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz"]
        most = limits["max-compute-invocations-per-workgroup"]
        require_local_size(local_size_with(self, values), sides, most, self._info.renderer)
        constants = {(*self.bindings[name].aliases, name)[0]: value for name, value in overrides}
        stage = {"module": self._shader, "entry_point": self._module.entry, "constants": constants}
        return self._device.create_compute_pipeline(layout=self._layout, compute=stage)

    def _buffer(self, resource: Resource) -> Any:
        data = resource.data.tobytes()
        if len(data) > self._device.limits["max-storage-buffer-binding-size"]:
            raise DeviceLimitError(
                f"A tensor has {len(data)} bytes, more than {self._info.renderer} can bind."
            )
        buffer = self._device.create_buffer(
            size=len(data) + -len(data) % 4, usage="STORAGE|UNIFORM|COPY_SRC|COPY_DST"
        )
        self._device.queue.write_buffer(buffer, 0, data.ljust(buffer.size, b"\0"))
        return buffer

    def _texture(self, resource: Resource, slot: Slot) -> Any:
        spec, use = resource.spec, "TEXTURE" if "texture" in slot.layout else "STORAGE"
        texture = self._device.create_texture(
            size=(spec.width, spec.height, spec.layers),
            dimension="3d" if spec.kind == "3d" else "2d",
            format=f"{'rgba'[: spec.lanes]}{8 * spec.dtype.itemsize}{_NUMBERS[spec.dtype.kind]}",
            usage=f"{use}_BINDING|COPY_SRC|COPY_DST",
        )
        self._device.queue.write_texture(
            {"texture": texture}, resource.data.tobytes(), _rows(resource), texture.size
        )
        return texture

    def _view(self, made: Any, slot: Slot) -> Any:
        kind, layout = next(iter(slot.layout.items()))
        if kind == "sampler":
            return self._sampler
        return {"buffer": made} if kind == "buffer" else made.create_view(dimension=layout["view_dimension"])

    def _read(self, made: Any, resource: Resource) -> Array:
        queue, spec = self._device.queue, resource.spec
        if spec.kind == "buffer":
            data = queue.read_buffer(made)
        else:
            data = queue.read_texture({"texture": made}, _rows(resource), made.size)
        return np.frombuffer(bytes(data)[: spec.nbytes], spec.dtype).reshape(spec.shape)


def _rows(resource: Resource) -> Mapping[str, int]:
    spec = resource.spec
    return {
        "offset": 0,
        "bytes_per_row": spec.width * spec.lanes * spec.dtype.itemsize,
        "rows_per_image": spec.height,
    }


def _refusal(error: Any) -> InputError:
    return InputError(f"wgpu refuses the kernel: {' '.join(str(error.message).split()):.1000}")
