"""MNN's NC4HW4, on the CPU, in OpenCL, in OpenGL and in Vulkan. A vector is a row of channels."""

from collections.abc import Callable
from dataclasses import replace

from ..._support.validation import as_flag, as_positive
from ...errors import InputError
from ..layout import RAN_ENGINE, RAN_SHADERS, READ_SOURCE, Layout, declare
from ..shapes import MAX_RANK


def mnn_nc4hw4(block: int = 4, batch_outermost: bool = False) -> Layout:
    if as_positive(block, "block") not in (4, 8, 16):
        raise InputError(f"block must be 4, 8 or 16; got {block}.")
    outer = f"n c/{block}" if as_flag(batch_outermost, "batch_outermost") else f"c/{block} n"
    within_block = f" c%{block}/4" if block > 4 else ""
    evidence = READ_SOURCE if block > 4 or batch_outermost else RAN_ENGINE
    return declare(f"n c a... -> {outer} a{within_block} | c%4", evidence)


def mnn_opencl_image2d() -> Layout:
    patterns = dict.fromkeys(range(3), "n c -> | n | c/4 | c%4")
    patterns |= dict.fromkeys(range(3, MAX_RANK + 1), "n c h w... -> | n h | c/4 w | c%4")
    return declare(patterns, READ_SOURCE)


def mnn_opengl_3d() -> Layout:
    patterns = dict.fromkeys(range(3), "1 c -> c/4 | | | c%4")
    patterns |= {3: "1 c h -> c/4 | h | | c%4", 4: "1 c h w -> c/4 | h | w | c%4"}
    return declare(patterns, READ_SOURCE, is_3d=True, gaps_are_spare=True)


def mnn_vulkan_image() -> Layout:
    return replace(mnn_opencl_image2d(), evidence=RAN_SHADERS)


def mnn_vulkan_buffer() -> Layout:
    return replace(mnn_nc4hw4(), evidence=RAN_SHADERS)


LAYOUTS: list[Callable[..., Layout]] = [
    mnn_nc4hw4,
    mnn_opencl_image2d,
    mnn_opengl_3d,
    mnn_vulkan_image,
    mnn_vulkan_buffer,
]
