"""The six utilities of ONNX Runtime Web's pack and unpack tests, with upstream's results."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from . import reference
from ._support.validation import as_positive
from .backends.base import Spec, require_room
from .backends.gl.textures import GLTexture
from .device import Device, DeviceLike, as_device, opengl_of
from .errors import InputError
from .layouts.planning import Plan, plan
from .layouts.shapes import ShapeLike, as_shape
from .reference.samples import ascending
from .storage import FLOAT32, Array, as_array


def create_ascending_array(size: int) -> Array:
    """1, 2, ..., size.

    Args:
        size: How many.

    >>> create_ascending_array(3).tolist()
    [1.0, 2.0, 3.0]
    """
    return ascending((size,))


def generate_array_for_unpacked_texture(array: object) -> Array:
    """Each value followed by three zeros.

    Args:
        array: The values, read flat.

    >>> generate_array_for_unpacked_texture([7]).tolist()
    [7.0, 0.0, 0.0, 0.0]
    """
    values = _flat_float32(array)
    texels = np.zeros((values.size, 4), FLOAT32)
    texels[:, 0] = values
    return texels.reshape(-1)


def create_texture_from_array(context: DeviceLike, array: object, width: int, height: int) -> Any:
    """An RGBA32F texture, NEAREST and clamped, that holds the first width * height * 4 values.

    Args:
        context: A moderngl context or a Device.
        array: The values, read flat.
        width, height: In texels.

    >>> texture = create_texture_from_array(tp.Device.default(), [1, 2, 3, 4], 1, 1)
    >>> texture.size
    (1, 1)
    >>> texture.release()
    """
    spec = Spec(as_positive(width, "width"), as_positive(height, "height"), 4, FLOAT32)
    values = _leading_values(array, prod(spec.shape), f"A {spec}")
    device = as_device(context)
    require_room(device, spec, "The array", "Give a smaller width and height.")
    return (
        opengl_of(device, "A moderngl texture").upload(spec, values.reshape(spec.shape)).for_user().expose()
    )


def create_array_from_texture(context: DeviceLike, texture: Any, width: int, height: int) -> Array:
    """The RGBA values of the texture's first `width` columns and `height` rows, through a framebuffer.

    Args:
        context: A moderngl context or a Device.
        texture: A moderngl 2D texture of that context.
        width, height: In texels.

    >>> t = tp.pack([[1.0, 2.0], [3.0, 4.0]])
    >>> create_array_from_texture(t.device, t.texture, 1, 1).tolist()
    [1.0, 2.0, 3.0, 4.0]
    """
    width, height = as_positive(width, "width"), as_positive(height, "height")
    source = GLTexture.borrow(texture)
    spec = source.spec
    if Device.from_context(texture.ctx) is not as_device(context):
        raise InputError("The texture belongs to another context.", "Pass the context that made it.")
    if spec.kind != "2d":
        raise InputError(
            f"Only a 2D texture can be read this way, not a {spec}.", "Use tp.wrap(...).texels()."
        )
    if width > spec.width or height > spec.height:
        raise InputError(f"Cannot read {width}x{height} texels from a {spec}.", "Give its own size or less.")
    rgba = np.zeros((height, width, 4), FLOAT32)
    rgba[..., 3] = 1  # What GL gives for a texture without alpha.
    rgba[..., : spec.lanes] = source.read(corner=spec)[:height, :width]
    return rgba.reshape(-1)


def get_expected_element_count(shape: ShapeLike, is_packed: bool = True) -> int:
    """The number of values in the 2x2 block stream, or if not packed in the tensor.

    Args:
        shape: The tensor's sizes.
        is_packed: Whether to count the padding of 2x2 blocks.

    >>> get_expected_element_count((3, 3)), get_expected_element_count((3, 3), is_packed=False)
    (16, 9)
    """
    return 4 * _block_stream(shape).stream_length if is_packed else prod(as_shape(shape))


def generate_expected(array: object, shape: ShapeLike) -> Array:
    """The 2x2 block stream of the tensor, with no extent and so no tail.

    Args:
        array: The values, read flat.
        shape: The tensor's sizes.

    >>> generate_expected([1, 2], (2, 1)).tolist()
    [1.0, 0.0, 2.0, 0.0]
    """
    blocks = _block_stream(shape)
    tensor = _leading_values(array, blocks.size, f"Shape {blocks.shape}").reshape(blocks.shape)
    return reference.pack(tensor, "packed", max_texture_size=blocks.max_texture_size).reshape(-1)


def _block_stream(shape: ShapeLike) -> Plan:
    sizes = as_shape(shape)
    return plan(sizes, "packed", max_texture_size=max(prod(sizes), 1))  # too high ever to refold


def _flat_float32(array: object) -> Array:
    """Rounds as a Float32Array does."""
    with np.errstate(all="ignore"):
        return as_array(array).astype(FLOAT32, copy=False).reshape(-1)


def _leading_values(array: object, count: int, subject: str) -> Array:
    """Upstream ignores values past those it needs."""
    values = _flat_float32(array)
    if values.size < count:
        raise InputError(
            f"{subject} needs {count} values, but the array has {values.size}.", "Check the size."
        )
    return values[:count]
