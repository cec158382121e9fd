"""Session: a Vulkan device with all of its features on, and one queue."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import vulkan as vk

from ...errors import DeviceError, DeviceLimitError
from ..base import Feature, Info, Request, chosen_by
from .capabilities import capabilities_of

_NEWEST = 3  # the minor version
_LATER_FEATURES = {
    2: (vk.VkPhysicalDeviceVulkan11Features, vk.VkPhysicalDeviceVulkan12Features),
    3: (vk.VkPhysicalDeviceVulkan13Features,),
}
# Each with the minor version that took it in, if any did, and the struct of its features.
_EXTENSIONS = {
    "VK_KHR_8bit_storage": (2, vk.VkPhysicalDevice8BitStorageFeatures),
    "VK_KHR_shader_atomic_int64": (2, vk.VkPhysicalDeviceShaderAtomicInt64Features),
    "VK_KHR_shader_float16_int8": (2, vk.VkPhysicalDeviceShaderFloat16Int8Features),
    "VK_KHR_shader_float_controls": (2, None),
    "VK_KHR_shader_subgroup_extended_types": (2, vk.VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures),
    "VK_KHR_vulkan_memory_model": (2, vk.VkPhysicalDeviceVulkanMemoryModelFeatures),
    "VK_EXT_scalar_block_layout": (2, vk.VkPhysicalDeviceScalarBlockLayoutFeatures),
    "VK_KHR_shader_integer_dot_product": (3, vk.VkPhysicalDeviceShaderIntegerDotProductFeatures),
    "VK_KHR_shader_non_semantic_info": (3, None),
    "VK_EXT_shader_atomic_float": (None, vk.VkPhysicalDeviceShaderAtomicFloatFeaturesEXT),
    "VK_KHR_portability_subset": (None, None),  # A device that offers it, as MoltenVK's do, requires it.
}
_FEATURES_OF_1_1 = (vk.VkPhysicalDevice16BitStorageFeatures, vk.VkPhysicalDeviceVariablePointersFeatures)
_MAPPED = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED, _LOCAL = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT


class NoDriver(Exception):
    pass


class Session:
    """It lasts as long as its process. With the validation layer on, what that reports is raised."""

    def __init__(self, request: Request) -> None:
        self._complaints: list[str] = []
        self.job_objects = ExitStack()  # The buffers and images of one job stay until the next.
        self.last_job: object = None
        try:
            devices = [each for each in vk.vkEnumeratePhysicalDevices(self._open_instance()) if _minor(each)]
        except vk.VkError:
            raise NoDriver from None
        if not devices:
            raise NoDriver
        names = [f"{vk.vkGetPhysicalDeviceProperties(each).deviceName} on Vulkan" for each in devices]
        number = chosen_by(request, names, "Vulkan")
        self.physical, self.version = devices[number], f"1.{_minor(devices[number])}"
        self._properties = vk.vkGetPhysicalDeviceProperties(self.physical)  # It owns the limits' memory.
        self._memory = vk.vkGetPhysicalDeviceMemoryProperties(self.physical)
        limits = self._properties.limits
        self.limits = {name: getattr(limits, name) for name in dir(limits) if name.startswith("max")}
        for axis, side in enumerate(self.limits.pop("maxComputeWorkGroupSize")):
            self.limits[f"maxComputeWorkGroupSize[{axis}]"] = side
        self.info = Info(
            "vulkan",
            names[number],
            f"Vulkan {self.version}",
            limits.maxImageDimension2D,
            limits.maxImageArrayLayers,
            limits.maxImageDimension3D,
            request,
            frozenset([Feature.COMPUTE]),
            tuple(limits.maxComputeWorkGroupCount),
        )
        self._open_device()

    def _open_instance(self) -> Any:
        offered = [each.extensionName for each in vk.vkEnumerateInstanceExtensionProperties(None)]
        extensions = [
            name for name in ("VK_EXT_debug_utils", "VK_KHR_portability_enumeration") if name in offered
        ]
        creation = vk.VkInstanceCreateInfo(
            flags=int("VK_KHR_portability_enumeration" in extensions),
            pApplicationInfo=vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, _NEWEST, 0)),
            ppEnabledExtensionNames=extensions or None,
        )
        instance = vk.vkCreateInstance(creation, None)
        if "VK_EXT_debug_utils" in extensions:
            self._listening = vk.VkDebugUtilsMessengerCreateInfoEXT(
                messageSeverity=vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                messageType=vk.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
                pfnUserCallback=self._hear,
            )
            vk.vkGetInstanceProcAddr(instance, "vkCreateDebugUtilsMessengerEXT")(
                instance, self._listening, None
            )
        return instance

    def _hear(self, severity: int, kind: int, data: Any, user_data: Any) -> int:
        self._complaints.append(vk.ffi.string(data.pMessage).decode(errors="replace"))
        return 0

    def _open_device(self) -> None:
        """Robust access is among the features, so that a stray read does not crash the driver."""
        minor = _minor(self.physical)
        offered = [
            each.extensionName for each in vk.vkEnumerateDeviceExtensionProperties(self.physical, None)
        ]
        extensions = extensions_to_enable(offered, minor)
        kinds = [kind for since, each in _LATER_FEATURES.items() if since <= minor for kind in each]
        chain: list[Any] = []
        for kind in filter(
            None, [*(kinds or _FEATURES_OF_1_1), *(_EXTENSIONS[name][1] for name in extensions)]
        ):
            chain.append(kind(pNext=chain[-1] if chain else None))
        features = vk.VkPhysicalDeviceFeatures2(pNext=chain[-1] if chain else None)
        vk.vkGetPhysicalDeviceFeatures2(self.physical, features)
        self.features = {
            name for each in (features.features, *chain) for name in dir(each) if getattr(each, name) == 1
        }
        controls = vk.VkPhysicalDeviceFloatControlsProperties()
        has_controls = minor >= 2 or "VK_KHR_shader_float_controls" in extensions
        subgroups = vk.VkPhysicalDeviceSubgroupProperties(pNext=controls if has_controls else None)
        vk.vkGetPhysicalDeviceProperties2(self.physical, vk.VkPhysicalDeviceProperties2(pNext=subgroups))
        self.features |= {name for name in dir(controls) if getattr(controls, name) == 1}
        self.features |= {f"VK_VERSION_1_{each}" for each in range(minor + 1)}
        self.capabilities = capabilities_of(self.features, subgroups.supportedOperations)

        families = enumerate(vk.vkGetPhysicalDeviceQueueFamilyProperties(self.physical))
        family = next(number for number, each in families if each.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, queueCount=1, pQueuePriorities=[1.0])
        creation = vk.VkDeviceCreateInfo(
            pNext=features, pQueueCreateInfos=[queue], ppEnabledExtensionNames=extensions or None
        )
        self.device = vk.vkCreateDevice(self.physical, creation, None)
        self._queue = vk.vkGetDeviceQueue(self.device, family, 0)
        self._pool = vk.vkCreateCommandPool(
            self.device, vk.VkCommandPoolCreateInfo(queueFamilyIndex=family), None
        )
        allocation = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        self._commands = vk.vkAllocateCommandBuffers(self.device, allocation)[0]
        clamped = {f"addressMode{axis}": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE for axis in "UVW"}
        self.sampler = vk.vkCreateSampler(self.device, vk.VkSamplerCreateInfo(**clamped), None)

    def create(self, undo: ExitStack, kind: str, **fields: Any) -> Any:
        """An object such as a "Buffer", from the fields of its create info. `undo` destroys it."""
        made = getattr(vk, f"vkCreate{kind}")(self.device, getattr(vk, f"Vk{kind}CreateInfo")(**fields), None)
        undo.callback(getattr(vk, f"vkDestroy{kind}"), self.device, made, None)
        return made

    def allocate(self, undo: ExitStack, needs: Any, is_mapped: bool) -> Any:
        flags = [self._memory.memoryTypes[n].propertyFlags for n in range(self._memory.memoryTypeCount)]
        *better, last = ranked_memory_types(flags, needs.memoryTypeBits, is_mapped)
        for kind in better:
            with suppress(vk.VkErrorOutOfDeviceMemory):  # The next may have a larger heap.
                return self._allocate(undo, needs.size, kind)
        return self._allocate(undo, needs.size, last)

    def _allocate(self, undo: ExitStack, size: int, kind: int) -> Any:
        allocation = vk.VkMemoryAllocateInfo(allocationSize=size, memoryTypeIndex=kind)
        memory = vk.vkAllocateMemory(self.device, allocation, None)
        undo.callback(vk.vkFreeMemory, self.device, memory, None)
        return memory

    @contextmanager
    def recording(self) -> Iterator[Any]:
        """A command buffer, which has run by the end of the `with`."""
        vk.vkResetCommandPool(self.device, self._pool, 0)
        vk.vkBeginCommandBuffer(self._commands, vk.VkCommandBufferBeginInfo())
        yield self._commands
        vk.vkEndCommandBuffer(self._commands)
        self._raise_complaints()
        vk.vkQueueSubmit(self._queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[self._commands])], None)
        vk.vkQueueWaitIdle(self._queue)

    @contextmanager
    def checked(self) -> Iterator[None]:
        """A lost device is left to end the process, so that a new one follows."""
        try:
            yield
        except (vk.VkErrorOutOfDeviceMemory, vk.VkErrorOutOfHostMemory):
            raise DeviceLimitError(f"{self.info.renderer} has too little memory for these tensors.") from None
        except vk.VkError:
            self._raise_complaints()
            raise
        self._raise_complaints()

    def _raise_complaints(self) -> None:
        complaints, self._complaints = self._complaints, []
        if complaints:
            raise DeviceError(f"Vulkan's validation layer reports: {complaints[0]:.2000}")


def extensions_to_enable(offered: Collection[str], minor: int) -> list[str]:
    return [
        name for name, (since, _) in _EXTENSIONS.items() if name in offered and (not since or minor < since)
    ]


def ranked_memory_types(flags: Sequence[int], allowed: int, is_mapped: bool) -> list[int]:
    """The best first: cached for what the host reads, and local to the device for the rest.

    Other properties, such as protected memory, need features of their own.
    """
    required, preferred = (_MAPPED, _CACHED) if is_mapped else (0, _LOCAL)
    usable = [
        number
        for number, each in enumerate(flags)
        if allowed >> number & 1 and each & required == required and not each & ~(_MAPPED | _CACHED | _LOCAL)
    ]
    return sorted(usable, key=lambda number: not flags[number] & preferred)


def _minor(device: Any) -> int:
    return int(min(vk.VK_VERSION_MINOR(vk.vkGetPhysicalDeviceProperties(device).apiVersion), _NEWEST))
