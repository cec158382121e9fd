"""The images of TVM, MACE, TNN and Metal Performance Shaders, and WebGPU's buffers."""

from collections.abc import Callable
from functools import partial

from ..layout import PLAIN_BUFFER, RAN_DRIVER, RAN_SHADERS, READ_SOURCE, Alignment, Layout, declare

_read = partial(declare, evidence=READ_SOURCE, ranks=[4])


def tvm_texture() -> Layout:
    return _read("n c h w -> n c/4 | h | w | c%4")


def tvm_texture_nhwc() -> Layout:
    return _read("n h w c -> n | h | w c/4 | c%4")


def tvm_texture_weight() -> Layout:
    return _read("o i h w -> | o/4 | i h w | o%4")


def mace_tensor() -> Layout:
    return _read("n h w c -> | n h | c/4 w | c%4")


def mace_filter() -> Layout:
    return _read("o i h w -> | o/4 h w | i | o%4")


def tnn_filter() -> Layout:
    return mace_filter()


def mps_image() -> Layout:
    """The image of Metal Performance Shaders, as PyTorch fills it."""
    return tvm_texture()


def webgpu_copy() -> Layout:
    """A texture, or its n layers, after a copy into a buffer."""
    return declare("n h w c -> | n h | w | c", RAN_DRIVER, ranks=[3, 4], alignment=Alignment("w", 256))


def webgpu_buffer() -> Layout:
    """The tensors of TensorFlow.js and ONNX Runtime Web."""
    return declare(PLAIN_BUFFER, RAN_SHADERS)


LAYOUTS: list[Callable[..., Layout]] = [
    tvm_texture,
    tvm_texture_nhwc,
    tvm_texture_weight,
    mace_tensor,
    mace_filter,
    tnn_filter,
    mps_image,
    webgpu_copy,
    webgpu_buffer,
]
