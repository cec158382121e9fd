"""An object's memory as a [B, H, W, C] tensor, through the PHWC4 layout."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from .. import reference
from .._support.validation import as_integers
from ..debug.checking import check, show
from ..debug.report import Report
from ..errors import InputError
from ..layouts.inputs import dump_as_array
from ..layouts.shapes import Shape, as_shape, ceil_div
from ..storage import Array, as_array, convert
from ..views.view import View
from .parts import Object

LAYOUT = "tflite_phwc4"
_NO_LIMIT = 1 << 30  # These textures are never made.


def memory_of(given: Any, each: Object, is_dynamic: bool) -> Array:
    """The flat memory of one or more batch items. `given` is flat memory or a tensor."""
    assert each.dtype is not None
    name = f"Input {each.global_id}"
    if getattr(given, "dtype", None) == np.uint8 and given.ndim == 1:
        raise InputError(
            f"{name} is flat uint8.", "Give its .tobytes() if it is memory, or convert its values."
        )
    try:
        array = convert(dump_as_array(given, each.dtype), each.dtype)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    count = 4 * prod(each.size)
    if array.ndim == 4:
        _require_shape(name, array.shape, each, ceil_div(_values_in(array.shape), count) if is_dynamic else 1)
        return reference.pack(array, LAYOUT, max_texture_size=_NO_LIMIT).reshape(-1)
    if array.shape[1:] not in ((), (4,), (each.size[0], 4)):
        raise InputError(f"{name} has shape {array.shape}.", "Give [B, H, W, C], or the flat memory.")
    if not array.size or (array.size % count if is_dynamic else array.size != count):
        needed = f"a multiple of {count}" if is_dynamic else count
        raise InputError(f"{name} has {array.size} values, but its size {each.size} takes {needed}.")
    return array.reshape(-1)


def shape_for(wanted: Any, each: Object, items: int) -> Shape:
    """The full shape of a tensor. `wanted` is a shape, or only the number of channels."""
    sizes = as_integers(wanted, "An output's shape")
    if len(sizes) == 1 and sizes[0] > 0:
        width, height, depth = (*each.size, 1, 1)[:3]
        sizes = (items * depth // ceil_div(sizes[0], 4), height, width, sizes[0])
    _require_shape(f"Object {each.global_id}", as_shape(sizes), each, items)
    return sizes


def tensor_of(memory: Array, shape: Shape) -> Array:
    return reference.unpack(memory, shape, LAYOUT, max_texture_size=_NO_LIMIT)


def _values_in(shape: Shape) -> int:
    return prod(shape[:3]) * 4 * ceil_div(shape[3], 4)


def _require_shape(name: str, shape: Shape, each: Object, items: int) -> None:
    """Raise unless the shape fits the object.

    A size of fewer than three axes gives only the element count.
    """
    fits = len(shape) == 4 and 0 < _values_in(shape) == 4 * items * prod(each.size)
    is_turned = (
        fits and each.size[:2] != (shape[2], shape[1]) and (len(each.size) == 3 or each.size == shape[1:3])
    )
    if not fits or is_turned or shape[0] % items:
        batch = f", for each of {items} batch items" if items > 1 else ""
        raise InputError(
            f"{name} has size {each.size}{batch}, which cannot be shape {shape}: "
            "[B, H, W, C] has size (W, H, B * ceil(C / 4))."
        )


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What one program left in one object. The file does not say how many channels that has.

    Attributes:
        program: The program's number.
        object: The Object that it wrote.
        memory: Its contents, flat.

    >>> text = "layout(std430, binding = 0) buffer B { vec4 x; }; void main() { x = vec4(7.0); }"
    >>> x = Object(0, 1, global_id=0, access="WRITE")
    >>> (snapshot,) = tp.tflite_gl.Model([text], [tp.tflite_gl.Program(0, objects=[x])]).trace({})
    >>> snapshot.tensor((1, 1, 1, 3)).tolist()
    [[[[7.0, 7.0, 7.0]]]]
    """

    program: int
    object: Object
    memory: Array = field(repr=False)

    @property
    def global_id(self) -> int | None:
        return self.object.global_id

    @property
    def texels(self) -> Array:
        """The memory as (layers, height, width, 4)."""
        width, height = (*self.object.size, 1)[:2]
        return self.memory.reshape(-1, height, width, 4)

    def tensor(self, shape: Any) -> Array:
        """The object's contents, without their padding.

        Args:
            shape: [B, H, W, C], or just C.
        """
        return tensor_of(self.memory, self._shape(shape))

    def show(self, shape: Any = 4, **window: int) -> View:
        """A picture of the object as a tensor.

        Args:
            shape: [B, H, W, C], or just C.
            **window: `x`, `y` and `layer` place the part that is shown, and `columns`, `rows` and `layers`
                size it.
        """
        return show(
            self.memory,
            self._shape(shape),
            LAYOUT,
            storage=None,
            max_texture_size=_NO_LIMIT,
            width=None,
            height=None,
            **window,
        )

    def check(self, expected: Any, **options: Any) -> Report:
        """`tp.check` against a [B, H, W, C] tensor. It ignores padding, where shaders may write.

        Args:
            expected: The right tensor.
            **options: Those of `tp.check`.
        """
        defaults = {"padding": "ignore", "storage": self.memory.dtype, "max_texture_size": _NO_LIMIT}
        self._shape(as_array(expected).shape)
        return check(self.memory, expected, LAYOUT, **{**defaults, **options})

    def _shape(self, wanted: Any) -> Shape:
        return shape_for(wanted, self.object, self.memory.size // (4 * prod(self.object.size)))
