"""WgpuProgram: a shader module, with a pipeline for each set of overrides."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
import wgpu

from ...errors import DeviceLimitError, InputError
from ...languages.wgsl.reflection import GroupEntry, WgslInterface
from ...storage import Array
from ..base import CompiledShader, Info, Job, Spec, require_limits
from . import limits

_NUMBERS = {"f": "float", "i": "sint", "u": "uint"}


class WgpuProgram(CompiledShader):
    def __init__(self, device: Any, info: Info, shader: Any, module: WgslInterface) -> None:
        self.bindings, self.local_size = module.bindings, module.local_size
        self._device, self._info, self._shader, self._module = device, info, shader, module
        self._limits = limits.of_device(device.limits)
        require_limits(limits.binding_needs(module), self._limits, info.renderer)
        self._pipeline = lru_cache(maxsize=64)(self._new_pipeline)
        self._readable = lru_cache(maxsize=4)(self._new_readable)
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
            return self._run(job)
        except wgpu.GPUOutOfMemoryError:
            raise DeviceLimitError(
                f"{self._info.renderer} has too little memory for these tensors."
            ) from None
        except wgpu.GPUValidationError as error:
            raise _refusal(error) from None

    def _run(self, job: Job) -> dict[str, Array]:
        pipeline, self.remarks = self._pipeline(
            tuple((name, value.item()) for name, value in job.uniforms.items())
        )
        specs, queue = {name: each.spec for name, each in job.resources.items()}, self._device.queue
        made, groups = _bound(self, tuple(specs.items()))
        for name, (spec, data) in job.resources.items():
            if spec.kind == "buffer":
                queue.write_buffer(made[name], 0, data.tobytes().ljust(made[name].size, b"\0"))
            else:
                queue.write_texture({"texture": made[name]}, data.tobytes(), _rows(spec), made[name].size)
        encoder = self._device.create_command_encoder()
        commands = encoder.begin_compute_pass()
        commands.set_pipeline(pipeline)
        for number, group in enumerate(groups):
            commands.set_bind_group(number, group)
        commands.dispatch_workgroups(*job.groups)
        commands.end()
        # Mapping is slow, so all buffers come back in one.
        buffers = [name for name in job.results if specs[name].kind == "buffer"]
        *starts, total = accumulate((made[name].size for name in buffers), initial=0)
        for name, start in zip(buffers, starts, strict=True):
            encoder.copy_buffer_to_buffer(made[name], 0, self._readable(total), start, made[name].size)
        queue.submit([encoder.finish()])
        mapped, results = self._mapped(self._readable(total)) if buffers else b"", {}
        for name in job.results:
            spec, texture = specs[name], {"texture": made[name]}
            octets = (
                mapped[starts[buffers.index(name)] :]
                if name in buffers
                else queue.read_texture(texture, _rows(spec), made[name].size)
            )
            results[name] = np.frombuffer(octets, spec.dtype, prod(spec.shape)).reshape(spec.shape)
        return results

    def bind(self, specs: tuple[tuple[str, Spec], ...]) -> tuple[dict[str, Any], list[Any]]:
        """New resources, and the bind groups that hold them."""
        slots, groups = self._module.slots, []
        made = {
            name: self._buffer(spec) if spec.kind == "buffer" else self._texture(spec, slots[name])
            for name, spec in specs
        }
        for layout, group in zip(self._layouts, self._groups, strict=True):
            entries = [
                {"binding": slot.number, "resource": self._view(made.get(name), slot)}
                for name, slot in group.items()
            ]
            groups.append(self._device.create_bind_group(layout=layout, entries=entries))
        return made, groups

    def _new_pipeline(self, overrides: tuple[tuple[str, float], ...]) -> tuple[Any, list[str]]:
        """With the remarks on it."""
        remarks = limits.checked(self._module, dict(overrides), self._limits, self._info.renderer)
        constants = {(*self.bindings[name].aliases, name)[0]: value for name, value in overrides}
        stage = {"module": self._shader, "entry_point": self._module.entry, "constants": constants}
        return self._device.create_compute_pipeline(layout=self._layout, compute=stage), remarks

    def _buffer(self, spec: Spec) -> Any:
        if spec.nbytes > (limit := self._device.limits["max-storage-buffer-binding-size"]):
            problem = f"A tensor has {spec.nbytes:,} bytes, and maxStorageBufferBindingSize is {limit:,}"
            raise DeviceLimitError(f"{problem} on {self._info.renderer}.")
        return self._device.create_buffer(
            size=spec.nbytes + -spec.nbytes % 4, usage="STORAGE|UNIFORM|COPY_SRC|COPY_DST"
        )

    def _new_readable(self, size: int) -> Any:
        return self._device.create_buffer(size=size, usage="MAP_READ|COPY_DST")

    def _texture(self, spec: Spec, slot: GroupEntry) -> Any:
        return self._device.create_texture(
            size=(spec.width, spec.height, spec.layers),
            dimension="3d" if spec.kind == "3d" else "2d",
            format=f"{'rgba'[: spec.lanes]}{8 * spec.dtype.itemsize}{_NUMBERS[spec.dtype.kind]}",
            usage=f"{'TEXTURE' if 'texture' in slot.layout else 'STORAGE'}_BINDING|COPY_SRC|COPY_DST",
        )

    def _view(self, made: Any, slot: GroupEntry) -> Any:
        kind, layout = next(iter(slot.layout.items()))
        if kind == "sampler":
            return self._sampler
        return {"buffer": made} if kind == "buffer" else made.create_view(dimension=layout["view_dimension"])

    def _mapped(self, buffer: Any) -> Any:
        buffer.map_sync("READ")
        data = buffer.read_mapped()
        buffer.unmap()
        return data


# A case runs under several poisons, so the last job's resources often suit.
_bound = lru_cache(maxsize=1)(WgpuProgram.bind)


def _rows(spec: Spec) -> Mapping[str, int]:
    return {
        "offset": 0,
        "bytes_per_row": spec.width * spec.lanes * spec.dtype.itemsize,
        "rows_per_image": spec.height,
    }


def _refusal(error: Any) -> InputError:
    return InputError(f"wgpu refuses the kernel: {' '.join(str(error.message).split()):.1000}")
