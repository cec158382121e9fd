"""What a shader needs, against the device's limits and against those that WebGPU gives by default."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from ...errors import InputError
from ...languages.wgsl.reflection import WgslInterface
from ..base import Need, local_size_needs, require_limits

DEFAULTS = {
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeX": 256,
    "maxComputeWorkgroupSizeY": 256,
    "maxComputeWorkgroupSizeZ": 64,
    "maxComputeWorkgroupStorageSize": 16384,
    "maxBindGroups": 4,
    "maxBindingsPerBindGroup": 1000,
    "maxUniformBufferBindingSize": 65536,
    "maxStorageBufferBindingSize": 128 << 20,
    "maxUniformBuffersPerShaderStage": 12,
    "maxStorageBuffersPerShaderStage": 8,
    "maxSampledTexturesPerShaderStage": 16,
    "maxStorageTexturesPerShaderStage": 4,
    "maxSamplersPerShaderStage": 16,
}
_KINDS = {
    "uniform": "uniform buffers",
    "storage": "storage buffers",
    "read-only-storage": "storage buffers",
    "texture": "sampled textures",
    "storage_texture": "storage textures",
    "sampler": "samplers",
}


def of_device(limits: Mapping[str, int]) -> dict[str, int]:
    """wgpu-py's, by the names that they have in WebGPU."""
    by_letters = {name.replace("-", ""): limit for name, limit in limits.items()}
    return {name: by_letters[name.lower()] for name in DEFAULTS}


def binding_needs(module: WgslInterface) -> Iterator[Need]:
    """Without those of texpack's own guards and probes."""
    counts: Counter[str] = Counter()
    for name, slot in module.slots.items():
        if name.startswith("tp_"):
            continue
        kind = slot.layout["buffer"]["type"] if "buffer" in slot.layout else next(iter(slot.layout))
        counts[_KINDS[kind]] += 1
        yield Need(slot.group + 1, "bind groups", "maxBindGroups")
        yield Need(slot.number + 1, "binding numbers", "maxBindingsPerBindGroup")
        if "buffer" in slot.layout:
            limit = "maxUniformBufferBindingSize" if kind == "uniform" else "maxStorageBufferBindingSize"
            yield Need(module.bindings[name].size, f"bytes for {name}", limit)
    for what, count in counts.items():
        yield Need(count, what, f"max{what.title().replace(' ', '')}PerShaderStage")


def checked(
    module: WgslInterface, overrides: Mapping[str, float], limits: Mapping[str, int], renderer: str
) -> list[str]:
    """Raises for what is over the device's limits. Gives a remark for what is over WebGPU's defaults."""
    needs, remarks = list(binding_needs(module)), []
    try:
        local_size, shared_bytes = module.sizes_with(overrides)
    except InputError as error:
        remarks.append(f"Its work group was not checked against any limit: {error.problem}")
    else:
        sides = [f"maxComputeWorkgroupSize{axis}" for axis in "XYZ"]
        needs += local_size_needs(local_size, sides, "maxComputeInvocationsPerWorkgroup")
        needs.append(Need(shared_bytes, "bytes of workgroup memory", "maxComputeWorkgroupStorageSize"))
    require_limits(needs, limits, renderer)
    if over := [each for each in needs if each.amount > DEFAULTS[each.limit]]:
        told = (f"{amount:,} {what}, where {limit} is {DEFAULTS[limit]:,}" for amount, what, limit in over)
        remarks.append(
            f"The shader needs more than WebGPU's default limits: {'; '.join(told)}. "
            "A page must ask for that in requiredLimits, and not every device grants it."
        )
    return remarks
