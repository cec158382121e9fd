"""VulkanProgram: a module, with a pipeline for each set of constants."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from ...languages.spirv.reflection import PUSH, Descriptor, SpirvInterface
from ...storage import Array
from ..base import CompiledShader, Job, Need, local_size_needs, local_size_with, require_limits
from .resources import Buffer, Image, barrier
from .session import Session

_COMPUTE, _AS_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.VK_PIPELINE_BIND_POINT_COMPUTE
_MAX_PIPELINES = 64
_COUNTED = {
    "maxPerStageDescriptorUniformBuffers": ("uniform blocks", ["UNIFORM_BUFFER"]),
    "maxPerStageDescriptorStorageBuffers": ("storage buffers", ["STORAGE_BUFFER"]),
    "maxPerStageDescriptorStorageImages": ("storage images", ["STORAGE_IMAGE"]),
    "maxPerStageDescriptorSampledImages": ("sampled images", ["SAMPLED_IMAGE", "COMBINED_IMAGE_SAMPLER"]),
    "maxPerStageDescriptorSamplers": ("samplers", ["SAMPLER", "COMBINED_IMAGE_SAMPLER"]),
}
_SIZED = {
    "UNIFORM_BUFFER": "maxUniformBufferRange",
    "STORAGE_BUFFER": "maxStorageBufferRange",
    PUSH: "maxPushConstantsSize",
}


def _descriptor_type(slot: Descriptor) -> Any:
    return getattr(vk, f"VK_DESCRIPTOR_TYPE_{slot.descriptor}")


def _needs(module: SpirvInterface) -> Iterator[Need]:
    """Those that no constant changes."""
    for limit, (what, descriptors) in _COUNTED.items():
        yield Need(
            sum(each.length for each in module.slots.values() if each.descriptor in descriptors), what, limit
        )
    for name, slot in module.slots.items():
        yield Need(slot.set + 1, "descriptor sets", "maxBoundDescriptorSets")
        if slot.descriptor in _SIZED:
            yield Need(module.bindings[name].size, f"bytes for {name}", _SIZED[slot.descriptor])


class VulkanProgram(CompiledShader):
    def __init__(
        self, session: Session, binary: bytes, module: SpirvInterface, remarks: Sequence[str]
    ) -> None:
        require_limits(_needs(module), session.limits, session.info.renderer)
        self.remarks, self._shared_bytes = remarks, module.shared_bytes
        self.bindings, self.local_size = module.bindings, module.local_size
        self._session, self._entry, self._objects = session, module.entry, ExitStack()
        self._slots = {name: slot for name, slot in module.slots.items() if slot.descriptor != PUSH}
        self._pushed = next((name for name in module.slots if name not in self._slots), None)
        self._pipelines: dict[tuple[tuple[str, bytes], ...], Any] = {}
        self._bound: dict[str, Buffer] = {}
        set_count = 1 + max((slot.set for slot in self._slots.values()), default=0)
        push_bytes = self.bindings[self._pushed].size if self._pushed else 0
        with session.checked():
            self._module = session.create(self._objects, "ShaderModule", codeSize=len(binary), pCode=binary)
            layouts = [self._set_layout(number) for number in range(set_count)]
            ranges = [vk.VkPushConstantRange(stageFlags=_COMPUTE, size=push_bytes)] if push_bytes else None
            self._layout = session.create(
                self._objects, "PipelineLayout", pSetLayouts=layouts, pPushConstantRanges=ranges
            )
            sizes = [
                vk.VkDescriptorPoolSize(_descriptor_type(slot), slot.length) for slot in self._slots.values()
            ]
            pool = session.create(
                self._objects, "DescriptorPool", maxSets=set_count, pPoolSizes=sizes or None
            )
            allocation = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
            self._sets = vk.vkAllocateDescriptorSets(session.device, allocation)

    def run(self, job: Job) -> dict[str, Array]:
        with self._session.checked():
            pipeline, made = self._pipeline(job.uniforms), self._filled(job)
            images = {name: each for name, each in made.items() if isinstance(each, Image)}
            with self._session.recording() as commands:
                for image in images.values():
                    image.upload(commands)
                barrier(commands)
                vk.vkCmdBindPipeline(commands, _AS_COMPUTE, pipeline)
                vk.vkCmdBindDescriptorSets(
                    commands, _AS_COMPUTE, self._layout, 0, len(self._sets), self._sets, 0, None
                )
                if self._pushed:
                    data = job.resources[self._pushed].data.tobytes()
                    vk.vkCmdPushConstants(
                        commands, self._layout, _COMPUTE, 0, len(data), vk.ffi.from_buffer(data)
                    )
                vk.vkCmdDispatch(commands, *(*job.groups, 1, 1)[:3])
                barrier(commands)
                for name in images.keys() & job.results:
                    images[name].download(commands)
                barrier(commands)
            return {name: made[name].read() for name in job.results}

    def release(self) -> None:
        self._release_pipelines()
        self._objects.close()

    def _release_pipelines(self) -> None:
        while self._pipelines:
            vk.vkDestroyPipeline(self._session.device, self._pipelines.popitem()[1], None)

    def _set_layout(self, number: int) -> Any:
        entries = [
            vk.VkDescriptorSetLayoutBinding(slot.number, _descriptor_type(slot), slot.length, _COMPUTE)
            for slot in self._slots.values()
            if slot.set == number
        ]
        return self._session.create(self._objects, "DescriptorSetLayout", pBindings=entries or None)

    def _pipeline(self, constants: Mapping[str, Array]) -> Any:
        key = tuple((name, value.tobytes()) for name, value in constants.items())
        if key in self._pipelines:
            return self._pipelines[key]
        if len(self._pipelines) >= _MAX_PIPELINES:
            self._release_pipelines()
        session, sides = self._session, [f"maxComputeWorkGroupSize[{axis}]" for axis in range(3)]
        needs = local_size_needs(local_size_with(self, constants), sides, "maxComputeWorkGroupInvocations")
        needs.append(
            Need(self._shared_bytes(constants), "bytes of shared memory", "maxComputeSharedMemorySize")
        )
        require_limits(needs, session.limits, session.info.renderer)
        data, entries = b"", []
        for name, value in key:
            entries.append(vk.VkSpecializationMapEntry(self.bindings[name].number, len(data), len(value)))
            data += value
        values = vk.VkSpecializationInfo(
            pMapEntries=entries or None, dataSize=len(data), pData=vk.ffi.from_buffer(data)
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=_COMPUTE, module=self._module, pName=self._entry, pSpecializationInfo=values
        )
        creation = vk.VkComputePipelineCreateInfo(stage=stage, layout=self._layout)
        self._pipelines[key] = vk.vkCreateComputePipelines(session.device, None, 1, [creation], None)[0]
        return self._pipelines[key]

    def _filled(self, job: Job) -> dict[str, Buffer]:
        """A case runs under several poisons, so the last job's resources often suit."""
        session, resources = (
            self._session,
            {name: each for name, each in job.resources.items() if name != self._pushed},
        )
        specs = {name: each.spec for name, each in resources.items()}
        if session.last_job != (self, specs):
            session.last_job = None
            session.job_objects.close()
            self._bound = self._bind(job, session.job_objects)
            session.last_job = self, specs
        for name, resource in resources.items():
            self._bound[name].write(resource.data)
        return self._bound

    def _bind(self, job: Job, undo: ExitStack) -> dict[str, Buffer]:
        session, made, writes = self._session, dict[str, Buffer](), []
        for name, slot in self._slots.items():
            is_buffer = slot.descriptor.endswith("BUFFER")
            names = [name] if name in job.resources else [f"{name}[{n}]" for n in range(slot.length)]
            for each in names if slot.descriptor != "SAMPLER" else ():
                spec, is_storage = job.resources[each].spec, slot.descriptor == "STORAGE_IMAGE"
                made[each] = (
                    Buffer(session, undo, spec) if is_buffer else Image(session, undo, spec, is_storage)
                )
            described = [
                made[each].description if each in made else vk.VkDescriptorImageInfo(sampler=session.sampler)
                for each in names
            ]
            writes.append(
                vk.VkWriteDescriptorSet(
                    dstSet=self._sets[slot.set],
                    dstBinding=slot.number,
                    descriptorCount=slot.length,
                    descriptorType=_descriptor_type(slot),
                    **{"pBufferInfo" if is_buffer else "pImageInfo": described},
                )
            )
        vk.vkUpdateDescriptorSets(session.device, len(writes), writes, 0, None)
        return made
