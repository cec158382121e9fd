"""Which feature of a device each SPIR-V capability needs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

_ALWAYS = ("Matrix", "Shader", "ImageQuery", "StorageImageExtendedFormats", "Sampled1D", "Image1D")
_SUBGROUP_KINDS = ("", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative", "Clustered", "Quad")
_FLOAT_CONTROLS = (
    "DenormPreserve",
    "DenormFlushToZero",
    "SignedZeroInfNanPreserve",
    "RoundingModeRTE",
    "RoundingModeRTZ",
)
_FEATURES = {
    **{f"shader{mode}Float{bits}": [mode] for mode in _FLOAT_CONTROLS for bits in (16, 32, 64)},
    "VK_VERSION_1_2": ["ShaderNonUniform"],
    "shaderFloat16": ["Float16"],
    "shaderFloat64": ["Float64"],
    "shaderInt8": ["Int8"],
    "shaderInt16": ["Int16"],
    "shaderInt64": ["Int64"],
    "shaderBufferInt64Atomics": ["Int64Atomics"],
    "shaderImageGatherExtended": ["ImageGatherExtended"],
    "shaderSampledImageArrayDynamicIndexing": ["SampledImageArrayDynamicIndexing"],
    "shaderStorageImageArrayDynamicIndexing": ["StorageImageArrayDynamicIndexing"],
    "shaderStorageImageReadWithoutFormat": ["StorageImageReadWithoutFormat"],
    "shaderStorageImageWriteWithoutFormat": ["StorageImageWriteWithoutFormat"],
    "storageBuffer16BitAccess": ["StorageBuffer16BitAccess", "StorageUniformBufferBlock16"],
    "uniformAndStorageBuffer16BitAccess": ["UniformAndStorageBuffer16BitAccess", "StorageUniform16"],
    "storagePushConstant16": ["StoragePushConstant16"],
    "storageBuffer8BitAccess": ["StorageBuffer8BitAccess"],
    "uniformAndStorageBuffer8BitAccess": ["UniformAndStorageBuffer8BitAccess"],
    "storagePushConstant8": ["StoragePushConstant8"],
    "variablePointers": ["VariablePointers"],
    "variablePointersStorageBuffer": ["VariablePointersStorageBuffer"],
    "vulkanMemoryModel": ["VulkanMemoryModel"],
    "vulkanMemoryModelDeviceScope": ["VulkanMemoryModelDeviceScope"],
    "shaderBufferFloat32AtomicAdd": ["AtomicFloat32AddEXT"],
    "shaderSharedInt64Atomics": ["Int64Atomics"],
    "shaderIntegerDotProduct": [
        "DotProduct",
        "DotProductInputAll",
        "DotProductInput4x8Bit",
        "DotProductInput4x8BitPacked",
    ],
}


def capabilities_of(features: Iterable[str], subgroup_operations: int) -> frozenset[str]:
    """`subgroup_operations` are VkSubgroupFeatureFlags."""
    subgroups = (
        f"GroupNonUniform{kind}" for bit, kind in enumerate(_SUBGROUP_KINDS) if subgroup_operations >> bit & 1
    )
    return frozenset((*_ALWAYS, *subgroups, *(name for each in features for name in _FEATURES.get(each, ()))))


def without_lacking_float_controls(disassembly: str, features: Collection[str]) -> tuple[str, list[str]]:
    """The module without the modes that the device lacks, as engines leave them out too, and those modes."""
    dropped = []
    for mode in _FLOAT_CONTROLS:
        widths = re.findall(rf"^OpExecutionMode \S+ {mode} (\d+)$", disassembly, re.MULTILINE)
        lacking = [bits for bits in widths if f"shader{mode}Float{bits}" not in features]
        lines = [rf"OpExecutionMode \S+ {mode} {bits}" for bits in lacking]
        if lacking == widths:
            lines.append(f"OpCapability {mode}")
        for line in lines:
            disassembly = re.sub(rf"^{line}\n", "", disassembly, flags=re.MULTILINE)
        dropped += [f"{mode} for float{bits}" for bits in lacking]
    return disassembly, dropped
