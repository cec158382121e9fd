"""ExecuTorch's Vulkan 3D textures, with the default axis map, and its buffers."""

from collections.abc import Callable
from functools import partial

from ..layout import RAN_SHADERS, READ_SOURCE, Layout, declare

_declare = partial(declare, evidence=RAN_SHADERS, ranks=range(5), is_3d=True)
_buffer = partial(declare, evidence=RAN_SHADERS, ranks=range(5))


def executorch_width_packed() -> Layout:
    return _declare("n c h w -> n c | h | w/4 | w%4")


def executorch_height_packed() -> Layout:
    return _declare("n c h w -> n c | h/4 | w | h%4")


def executorch_channels_packed() -> Layout:
    return _declare("n c h w -> n c/4 | h | w | c%4")


def executorch_buffer_width_packed() -> Layout:
    return declare("n... c h w -> n c h w |", RAN_SHADERS)


def executorch_buffer_height_packed() -> Layout:
    return declare("n... c h w -> n c w h |", RAN_SHADERS)


def executorch_buffer_channels_packed() -> Layout:
    return declare("n... c h w -> n h w c |", RAN_SHADERS)


def executorch_int8_4w() -> Layout:
    return _buffer("n c h w -> n c h w/4 | w%4")


def executorch_int8_4c() -> Layout:
    return _buffer("n c h w -> n h w c/4 | c%4")


def executorch_int8_4c1w() -> Layout:
    return _buffer("n c h w -> n h c/4 w | c%4")


# Its packer leaves unwritten the words of these two that are all padding.
def executorch_int8_4w4c() -> Layout:
    return _buffer("n c h w -> n h w/4 c/4 w%4 | c%4", gaps_are_spare=True)


def executorch_int8_4h4w() -> Layout:
    return _buffer("n c h w -> n c h/4 w/4 h%4 | w%4", gaps_are_spare=True)


def executorch_int8_4w4c_texture() -> Layout:
    """The engine's texel has 16 bytes, so its texture is a quarter as wide."""
    pattern = "n c h w -> n c/4 | h | w/4 w%4 | c%4"
    return _declare(pattern, evidence=READ_SOURCE, gaps_are_spare=True, texel_is_words=True)


LAYOUTS: list[Callable[..., Layout]] = [
    executorch_width_packed,
    executorch_height_packed,
    executorch_channels_packed,
    executorch_buffer_width_packed,
    executorch_buffer_height_packed,
    executorch_buffer_channels_packed,
    executorch_int8_4w,
    executorch_int8_4c,
    executorch_int8_4c1w,
    executorch_int8_4w4c,
    executorch_int8_4h4w,
    executorch_int8_4w4c_texture,
]
