"""Which slot holds which element. A slot's number is its place in `texels.ravel()`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._support.validation import as_integers
from .._support.vocabulary import DATA, PADDING, SPARE, name_buffer_element, name_slot, plural
from ..errors import InputError, OutOfRangeError
from ..storage import Array, DType
from .blocks import places
from .blocks.places import BlockPlace
from .layout import Layout
from .pattern import Arrangement, Pattern
from .shapes import Shape, row_major_strides
from .steps import Chain, follow, lead_alike, strided, transposed, untransposed
from .strides import Striding


class Slot(NamedTuple):
    """One lane of one texel.

    Args:
        x, y, layer: The texel. Row 0 is the first that glReadPixels returns.
        lane: 0 to 3, for R, G, B and A.

    >>> tp.plan((2, 2)).locate((1, 0)) == tp.Slot(x=0, y=0, layer=0, lane=2)
    True
    """

    x: int
    y: int
    layer: int
    lane: int


@dataclass(frozen=True, repr=False)
class SlotMap:
    """The part of a Plan that views read.

    The layout orders a stream of texels, which fills the texture row by row. A position counts along
    the stream, over the lanes in `channels` only. A buffer is the stream itself, so its height is 1.
    """

    shape: Shape
    layout: Layout
    dtype: DType
    width: int
    height: int
    layers: int
    lanes: int
    max_texture_size: int
    channels: tuple[int, ...] = field(compare=False)  # the lanes that the stream fills, in its order
    pattern: Pattern = field(compare=False)
    arrangement: Arrangement = field(compare=False)
    is_folded: bool = False  # The layout is a buffer's, but this plan holds it in a 2D texture.

    @property
    def is_buffer(self) -> bool:
        """Whether this is one-dimensional memory, and no texture."""
        return self.layout.kind == "buffer" and not self.is_folded

    @property
    def nbytes(self) -> int:
        """The size of the buffer or the texture, with its padding and spare slots."""
        return prod(self.texels_shape) * self.dtype.itemsize

    @property
    def size(self) -> int:
        """The number of elements in the tensor."""
        return prod(self.shape)

    @property
    def stream_length(self) -> int:
        """The number of texels that hold data. Any after them are the spare tail."""
        if not self.size:
            return 0
        return self.layout.buffer_length(self.shape) or prod(self.arrangement.field_sizes[:3])

    @property
    def is_layered(self) -> bool:
        return self.layout.kind in ("array", "3d")

    @property
    def texels_shape(self) -> Shape:
        """The shape of the array that a readback gives."""
        shape = (self.height, self.width, self.lanes)
        return (self.layers, *shape) if self.is_layered else shape

    @cached_property
    def position_to_element(self) -> Chain:
        """Steps from a stream position to a flat index; padding falls outside their limits."""
        if view := self._view:
            return view.position_to_element(self.shape)
        axis_sizes, group_sizes, term_sizes, _ = self.arrangement
        return (
            untransposed(term_sizes, self.pattern.term_order)
            + strided(self._padded_sizes(), row_major_strides(group_sizes), group_sizes)
            + transposed(axis_sizes, self.pattern.axis_order)
        )

    @cached_property
    def element_to_position(self) -> Chain:
        """Steps from a flat index to a stream position."""
        if view := self._view:
            return view.element_to_position(self.shape)
        axis_sizes, group_sizes, term_sizes, _ = self.arrangement
        return (
            untransposed(axis_sizes, self.pattern.axis_order)
            + strided(group_sizes, row_major_strides(self._padded_sizes()))
            + transposed(term_sizes, self.pattern.term_order)
        )

    @property
    def _view(self) -> Striding | None:
        if self.layout.blocks:
            raise InputError(
                f"This needs a slot for each element, and {self.layout} holds them in blocks of bytes.",
                "Name another layout. A kernel that reads blocks is a complete shader, without accessors.",
                option="layout",
            )
        return self.layout.view if self.size else None

    def _padded_sizes(self) -> list[int]:
        term_sizes = self.arrangement.term_sizes
        return [prod([term_sizes[place] for place in terms]) for terms in self.pattern.group_terms]

    def locate(self, index: int | Iterable[int]) -> Slot | BlockPlace:
        """The slot that holds this element, or its block, byte and bits. Negative indices count from the end.

        Args:
            index: One number for each axis.

        >>> tp.plan((2, 3, 5), "packed").locate((1, 2, 4))
        Slot(x=2, y=3, layer=0, lane=0)
        """
        index = as_integers(index, "An index")
        pairs = list(zip(index, self.shape, strict=False))
        if len(index) != len(self.shape) or not all(-size <= i < size for i, size in pairs):
            raise OutOfRangeError(f"Index {index} is not an element of a tensor of shape {self.shape}.")
        element = 0
        for i, size in pairs:
            element = element * size + i % size
        if self.layout.blocks:
            return places.locate(self.layout.blocks, self.shape, element)
        texel, channel = divmod(follow(self.element_to_position, element)[0], len(self.channels))
        row, x = divmod(texel, self.width)
        layer, y = divmod(row, self.height)
        return Slot(x, y, layer, self.channels[channel])

    def index_at(self, x: int, y: int, lane: int = 0, layer: int = 0) -> Shape | None:
        """The index of the element in this slot, or None for padding and spare slots.

        Args:
            x, y, layer: The texel.
            lane: 0 to 3, for R, G, B and A.

        >>> tp.plan((3, 3)).index_at(1, 0, lane=2)
        (1, 2)
        """
        x, y, lane, layer = slot = as_integers((x, y, lane, layer), "x, y, lane and layer")
        sizes = (self.width, self.height, self.lanes, self.layers)
        for name, value, size in zip(("x", "y", "lane", "layer"), slot, sizes, strict=True):
            if not 0 <= value < size:
                memory = "buffer" if self.is_buffer else "texture"
                raise OutOfRangeError(f"{name}={value} is outside the {memory}, which is {self.describe()}.")
        texel = (layer * self.height + y) * self.width + x
        if texel >= self.stream_length or lane not in self.channels:
            return None
        position = texel * len(self.channels) + self.channels.index(lane)
        element, is_data = follow(self.position_to_element, position)
        strides = zip(row_major_strides(self.shape), self.shape, strict=True)
        return tuple(element // stride % size for stride, size in strides) if is_data else None

    def has_the_slots_of(self, other: SlotMap) -> bool:
        """Whether both plans put every flat index in the same slot of the same kind of texture.

        Args:
            other: The plan to compare with.
        """
        if self.layout.blocks or other.layout.blocks:
            return self == other
        forms = {
            (p.layout.kind, p.is_folded, p.texels_shape, p.channels, p.size, p.dtype) for p in (self, other)
        }
        if len(forms) > 1:
            return False
        return not self.size or lead_alike(self.element_to_position, other.element_to_position, self.size)

    def describe(self) -> str:
        """The size and the type of the texture or the buffer, in words."""
        if self.is_buffer and (blocks := self.layout.blocks):
            count = prod(places.grid_of(blocks, self.shape))
            return f"{plural(count, 'block')} of {blocks.values} values ({plural(self.nbytes, 'byte')})"
        if self.is_buffer:
            elements = plural(prod(self.texels_shape), "element")
            return f"{elements} of {self.dtype} ({plural(self.nbytes, 'byte')})"
        layers = f" in {plural(self.layers, 'layer')}" if self.is_layered else ""
        return f"{self.width}x{self.height} texels{layers} of {self.lanes} x {self.dtype}"

    @property
    def title(self) -> str:
        return f"{self.shape} as {self.layout}"

    def to_dict(self) -> dict[str, Any]:
        """The shape, texel type and extent, as plain values for JSON."""
        extent = {name: getattr(self, name) for name in ("width", "height", "layers", "lanes")}
        if self.is_buffer:
            extent |= {"is_buffer": True, "nbytes": self.nbytes}
        return {"shape": self.shape, "layout": str(self.layout), "storage": self.dtype.name, **extent}


def slot_at(plan: SlotMap, number: int) -> Slot:
    """The slot that has this place in `texels.ravel()`."""
    layer, y, x, lane = map(int, np.unravel_index(number, (plan.layers, plan.height, plan.width, plan.lanes)))
    return Slot(x, y, layer, lane)


def slot_number(plan: SlotMap, slot: Slot) -> int:
    return ((slot.layer * plan.height + slot.y) * plan.width + slot.x) * plan.lanes + slot.lane


def describe_slot(plan: SlotMap, number: int) -> str:
    """Where a slot lies: by element and byte in a buffer, and by texel and lane in a texture."""
    if plan.is_buffer:
        return name_buffer_element(number, plan.dtype.itemsize)
    x, y, layer, lane = slot_at(plan, number)
    return name_slot(x, y, layer if plan.is_layered else None, lane)


def classify(plan: SlotMap, slots: Array) -> tuple[Array, Array]:
    """Each slot's kind, and the flat index of its element (0 where it has none)."""
    if not plan.size:
        return np.full(slots.shape, SPARE, np.uint8), np.zeros_like(slots)
    texel, lane = np.divmod(slots, plan.lanes)
    channel = np.array([plan.channels.index(n) if n in plan.channels else -1 for n in range(plan.lanes)])[
        lane
    ]
    in_stream = (channel >= 0) & (texel >= 0) & (texel < plan.stream_length)
    element, is_data = follow(plan.position_to_element, texel * len(plan.channels) + channel)
    is_data &= in_stream
    gaps = SPARE if plan.layout.gaps_are_spare else PADDING
    return np.where(is_data, DATA, in_stream * gaps).astype(np.uint8), element * is_data


def slots_of(plan: SlotMap, elements: Array) -> Array:
    texel, channel = np.divmod(follow(plan.element_to_position, elements)[0], len(plan.channels))
    slots: Array = texel * plan.lanes + np.take(plan.channels, channel)
    return slots


def count_kinds(plan: SlotMap) -> tuple[int, int, int]:
    """How many slots are spare, padding and data."""
    padding = 0 if plan.layout.gaps_are_spare else plan.stream_length * len(plan.channels) - plan.size
    return plan.layers * plan.height * plan.width * plan.lanes - padding - plan.size, padding, plan.size
