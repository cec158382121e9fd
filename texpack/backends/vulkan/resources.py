"""The buffers and images of one dispatch."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import numpy as np
import vulkan as vk

from ...errors import DeviceLimitError, UnsuitableDeviceError
from ...storage import Array
from ..base import Spec
from .session import Session

_COPIES = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
_BUFFER_USES = _COPIES | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
_VIEWS = {
    "2d": vk.VK_IMAGE_VIEW_TYPE_2D,
    "array": vk.VK_IMAGE_VIEW_TYPE_2D_ARRAY,
    "3d": vk.VK_IMAGE_VIEW_TYPE_3D,
}
_NUMBERS = {"f": "SFLOAT", "i": "SINT", "u": "UINT"}
_GENERAL, _COLOUR = vk.VK_IMAGE_LAYOUT_GENERAL, vk.VK_IMAGE_ASPECT_COLOR_BIT


class Buffer:
    """In memory that the host sees too."""

    def __init__(self, session: Session, undo: ExitStack, spec: Spec) -> None:
        self.spec, device, size = spec, session.device, spec.nbytes + -spec.nbytes % 4
        if size > (limit := session.limits["maxStorageBufferRange"]):
            problem = f"A tensor has {size:,} bytes, and maxStorageBufferRange is {limit:,}"
            raise DeviceLimitError(f"{problem} on {session.info.renderer}.")
        self.buffer = session.create(undo, "Buffer", size=size, usage=_BUFFER_USES)
        memory = session.allocate(undo, vk.vkGetBufferMemoryRequirements(device, self.buffer), is_mapped=True)
        vk.vkBindBufferMemory(device, self.buffer, memory, 0)
        self._mapped = vk.vkMapMemory(device, memory, 0, spec.nbytes, 0)
        self.description = vk.VkDescriptorBufferInfo(buffer=self.buffer, range=size)

    def write(self, data: Array) -> None:
        self._mapped[:] = data.tobytes()

    def read(self) -> Array:
        return np.frombuffer(self._mapped, self.spec.dtype).reshape(self.spec.shape).copy()


class Image(Buffer):
    """Its texels travel through the buffer."""

    def __init__(self, session: Session, undo: ExitStack, spec: Spec, is_storage: bool) -> None:
        super().__init__(session, undo, spec)
        device = session.device
        lanes = "".join(f"{lane}{8 * spec.dtype.itemsize}" for lane in "RGBA"[: spec.lanes])
        format = getattr(vk, f"VK_FORMAT_{lanes}_{_NUMBERS[spec.dtype.kind]}")
        use = vk.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT if is_storage else vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT
        if not vk.vkGetPhysicalDeviceFormatProperties(session.physical, format).optimalTilingFeatures & use:
            raise UnsuitableDeviceError(f"{session.info.renderer} cannot bind a {spec}.")
        depth, layers = (spec.layers, 1) if spec.kind == "3d" else (1, spec.layers)
        extent = vk.VkExtent3D(spec.width, spec.height, depth)
        self._image = session.create(
            undo,
            "Image",
            imageType=vk.VK_IMAGE_TYPE_3D if spec.kind == "3d" else vk.VK_IMAGE_TYPE_2D,
            format=format,
            extent=extent,
            mipLevels=1,
            arrayLayers=layers,
            samples=1,
            usage=vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
            | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
            | (vk.VK_IMAGE_USAGE_STORAGE_BIT if is_storage else vk.VK_IMAGE_USAGE_SAMPLED_BIT),
        )
        memory = session.allocate(undo, vk.vkGetImageMemoryRequirements(device, self._image), is_mapped=False)
        vk.vkBindImageMemory(device, self._image, memory, 0)
        self._whole = vk.VkImageSubresourceRange(aspectMask=_COLOUR, levelCount=1, layerCount=layers)
        view = session.create(
            undo,
            "ImageView",
            image=self._image,
            viewType=_VIEWS[spec.kind],
            format=format,
            subresourceRange=self._whole,
        )
        all_layers = vk.VkImageSubresourceLayers(aspectMask=_COLOUR, layerCount=layers)
        self._region = vk.VkBufferImageCopy(imageSubresource=all_layers, imageExtent=extent)
        self.description = vk.VkDescriptorImageInfo(
            sampler=session.sampler, imageView=view, imageLayout=_GENERAL
        )

    def upload(self, commands: Any) -> None:
        made_ready = vk.VkImageMemoryBarrier(
            dstAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT,
            newLayout=_GENERAL,
            image=self._image,
            subresourceRange=self._whole,
        )
        stages = vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, vk.VK_PIPELINE_STAGE_TRANSFER_BIT
        vk.vkCmdPipelineBarrier(commands, *stages, 0, 0, None, 0, None, 1, [made_ready])
        vk.vkCmdCopyBufferToImage(commands, self.buffer, self._image, _GENERAL, 1, [self._region])

    def download(self, commands: Any) -> None:
        vk.vkCmdCopyImageToBuffer(commands, self._image, _GENERAL, self.buffer, 1, [self._region])


def barrier(commands: Any) -> None:
    """What follows, the host included, sees all that was written before."""
    accesses = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT | vk.VK_ACCESS_HOST_READ_BIT
    everything = vk.VkMemoryBarrier(srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT, dstAccessMask=accesses)
    stages = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
    vk.vkCmdPipelineBarrier(
        commands, stages, stages | vk.VK_PIPELINE_STAGE_HOST_BIT, 0, 1, [everything], 0, None, 0, None
    )
