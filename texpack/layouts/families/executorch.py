"""ExecuTorch's Vulkan 3D textures, with the default axis map."""

from collections.abc import Callable
from functools import partial

from ..layout import RAN_SHADERS, Layout, declare

_declare = partial(declare, evidence=RAN_SHADERS, ranks=range(5), is_3d=True)


def executorch_width_packed() -> Layout:
    return _declare("n c h w -> n c | h | w/4 | w%4")


def executorch_height_packed() -> Layout:
    return _declare("n c h w -> n c | h/4 | w | h%4")


def executorch_channels_packed() -> Layout:
    return _declare("n c h w -> n c/4 | h | w | c%4")


LAYOUTS: list[Callable[..., Layout]] = [
    executorch_width_packed,
    executorch_height_packed,
    executorch_channels_packed,
]
