"""Session: a Vulkan device with all of its features on, and one queue."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
_MAPPED = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT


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
        limits = self.limits = self._properties.limits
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
        chain: list[Any] = []
        for minor, kinds in _LATER_FEATURES.items():
            for kind in kinds if minor <= _minor(self.physical) else ():
                chain.append(kind(pNext=chain[-1] if chain else None))
        features = vk.VkPhysicalDeviceFeatures2(pNext=chain[-1] if chain else None)
        vk.vkGetPhysicalDeviceFeatures2(self.physical, features)
        self.features = {
            name for each in (features.features, *chain) for name in dir(each) if getattr(each, name) == 1
        }
        subgroups = vk.VkPhysicalDeviceSubgroupProperties()
        vk.vkGetPhysicalDeviceProperties2(self.physical, vk.VkPhysicalDeviceProperties2(pNext=subgroups))
        self.capabilities = capabilities_of(self.features, subgroups.supportedOperations)

        families = enumerate(vk.vkGetPhysicalDeviceQueueFamilyProperties(self.physical))
        family = next(number for number, each in families if each.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, queueCount=1, pQueuePriorities=[1.0])
        self.device = vk.vkCreateDevice(
            self.physical, vk.VkDeviceCreateInfo(pNext=features, pQueueCreateInfos=[queue]), None
        )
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
        wanted = _MAPPED if is_mapped else 0
        kind = next(
            number
            for number in range(self._memory.memoryTypeCount)
            if needs.memoryTypeBits >> number & 1
            and self._memory.memoryTypes[number].propertyFlags & wanted == wanted
        )
        allocation = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=kind)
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


def _minor(device: Any) -> int:
    return int(min(vk.VK_VERSION_MINOR(vk.vkGetPhysicalDeviceProperties(device).apiVersion), _NEWEST))
