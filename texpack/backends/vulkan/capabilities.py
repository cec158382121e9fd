"""Which feature of a device each SPIR-V capability needs."""

from __future__ import annotations

from collections.abc import Iterable

_ALWAYS = ("Matrix", "Shader", "ImageQuery", "StorageImageExtendedFormats", "Sampled1D", "Image1D")
_SUBGROUP_KINDS = ("", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative", "Clustered", "Quad")
_FEATURES = {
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
