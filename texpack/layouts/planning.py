"""Plan: where each element of one shape lies in one layout."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import prod
from typing import Any, NamedTuple

from ..errors import InputError, OutOfRangeError, TooLargeError
from ..storage import DType, Storage, storage_type
from ..validation import as_integers, as_positive
from ..views.view import View
from ..vocabulary import plural
from . import registry, viewing
from .extents import Extent, Stream, as_written, square
from .model import Layout
from .pattern import UNIT_AXIS, Arrangement, Pattern
from .registry import LayoutLike
from .selection import by_reshape
from .shapes import Shape, ShapeLike, as_shape, ceil_div, row_major_strides
from .steps import Chain, follow, lead_alike, strided, transposed, untransposed

DEFAULT_LIMIT = 16384
_MAX_LAYERS = 1 << 20


class Slot(NamedTuple):
    """One lane of one texel."""

    x: int
    y: int
    layer: int
    lane: int


@dataclass(frozen=True, repr=False)
class Plan:
    """The texture that holds one shape in one layout. Get one from `texpack.plan`.

    The layout orders a stream of texels, which fills the texture row by row. A position counts along
    the stream, over the lanes in `channels` only.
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

    @property
    def size(self) -> int:
        """The number of elements in the tensor."""
        return prod(self.shape)

    @property
    def stream_length(self) -> int:
        """The number of texels that hold data. Any after them are the spare tail."""
        return prod(self.arrangement.field_sizes[:3]) if self.size else 0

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
        axis_sizes, group_sizes, term_sizes, _ = self.arrangement
        return (
            untransposed(term_sizes, self.pattern.term_order)
            + strided(self._padded_sizes(), row_major_strides(group_sizes), group_sizes)
            + transposed(axis_sizes, self.pattern.axis_order)
        )

    @cached_property
    def element_to_position(self) -> Chain:
        """Steps from a flat index to a stream position."""
        axis_sizes, group_sizes, term_sizes, _ = self.arrangement
        return (
            untransposed(axis_sizes, self.pattern.axis_order)
            + strided(group_sizes, row_major_strides(self._padded_sizes()))
            + transposed(term_sizes, self.pattern.term_order)
        )

    def _padded_sizes(self) -> list[int]:
        term_sizes = self.arrangement.term_sizes
        return [prod([term_sizes[place] for place in places]) for places in self.pattern.group_terms]

    def locate(self, index: int | Iterable[int]) -> Slot:
        """The slot that holds this element. Negative indices count from the end.

        >>> plan((2, 3, 5), "packed").locate((1, 2, 4))
        Slot(x=2, y=3, layer=0, lane=0)
        """
        index = as_integers(index, "An index")
        pairs = list(zip(index, self.shape, strict=False))
        if len(index) != len(self.shape) or not all(-size <= i < size for i, size in pairs):
            raise OutOfRangeError(f"Index {index} is not an element of a tensor of shape {self.shape}.")
        element = 0
        for i, size in pairs:
            element = element * size + i % size
        texel, channel = divmod(follow(self.element_to_position, element)[0], len(self.channels))
        row, x = divmod(texel, self.width)
        layer, y = divmod(row, self.height)
        return Slot(x, y, layer, self.channels[channel])

    def index_at(self, x: int, y: int, lane: int = 0, layer: int = 0) -> Shape | None:
        """The index of the element in this slot, or None for padding and spare slots."""
        x, y, lane, layer = slot = as_integers((x, y, lane, layer), "x, y, lane and layer")
        sizes = (self.width, self.height, self.lanes, self.layers)
        for name, value, size in zip(("x", "y", "lane", "layer"), slot, sizes, strict=True):
            if not 0 <= value < size:
                raise OutOfRangeError(f"{name}={value} is outside the texture, which is {self.describe()}.")
        texel = (layer * self.height + y) * self.width + x
        if texel >= self.stream_length or lane not in self.channels:
            return None
        position = texel * len(self.channels) + self.channels.index(lane)
        element, is_data = follow(self.position_to_element, position)
        strides = zip(row_major_strides(self.shape), self.shape, strict=True)
        return tuple(element // stride % size for stride, size in strides) if is_data else None

    def reshape_is_free(self, *shape: Any) -> bool:
        """Whether the reshaped tensor has this very texture, slot for slot.

        >>> plan((2, 4, 6)).reshape_is_free(8, 6), plan((2, 3, 6)).reshape_is_free(6, 6)
        (True, False)
        """
        new_shape = by_reshape(self.shape, shape).shape
        try:
            return self.has_the_slots_of(
                _plan(new_shape, self.layout, self.dtype, self.max_texture_size, None, None)
            )
        except InputError:  # The layout has no texture for that shape.
            return False

    def has_the_slots_of(self, other: Plan) -> bool:
        """Whether both plans put every flat index in the same slot of the same kind of texture."""
        if len({(p.layout.kind, p.texels_shape, p.channels, p.size, p.dtype) for p in (self, other)}) > 1:
            return False
        return not self.size or lead_alike(self.element_to_position, other.element_to_position, self.size)

    def describe(self) -> str:
        layers = f" in {plural(self.layers, 'layer')}" if self.is_layered else ""
        return f"{self.width}x{self.height} texels{layers} of {self.lanes} x {self.dtype}"

    @property
    def title(self) -> str:
        return f"{self.shape} as {self.layout}"

    def to_dict(self) -> dict[str, Any]:
        extent = {name: getattr(self, name) for name in ("width", "height", "layers", "lanes")}
        return {"shape": self.shape, "layout": str(self.layout), "storage": self.dtype.name, **extent}

    def show(self, **window: int) -> View:
        """A picture. `x`, `y` and `layer` place its window, and `columns`, `rows` and `layers` size it."""
        return viewing.view(self, None, window)

    def __repr__(self) -> str:
        return repr(self.show())

    def _repr_html_(self) -> str:
        return self.show()._repr_html_()


def plan(
    shape: ShapeLike,
    layout: LayoutLike = "packed",
    *,
    max_texture_size: int = DEFAULT_LIMIT,
    width: int | None = None,
    height: int | None = None,
    storage: Storage = None,
) -> Plan:
    """Work out the texture for a shape, with no GPU. `width` and `height` force the extent.

    >>> plan((3, 3), "packed")
    (3, 3) as packed: 2x2 texels of 4 x float32, 44% padding
    y=0 [0 1 3 4] [2 . 5 .]
    y=1 [6 7 . .] [8 . . .]
    (numbers are flat indices; . padding)
    """
    return _plan(
        as_shape(shape),
        registry.layout(layout),
        storage_type(storage),
        as_positive(max_texture_size, "max_texture_size"),
        None if width is None else as_positive(width, "width"),
        None if height is None else as_positive(height, "height"),
    )


@lru_cache(maxsize=4096)
def _plan(
    shape: Shape, layout: Layout, dtype: DType, limit: int, width: int | None, height: int | None
) -> Plan:
    pattern = layout.pattern_for(shape)
    arrangement = pattern.arrange(shape)
    _require_allowed_sizes(shape, layout, pattern, arrangement)
    layers, rows, columns, used_lanes = arrangement.field_sizes
    if 0 in shape:
        rows = columns = 0
        layers = int(layout.kind in ("2d", "buffer"))
    stream = Stream(shape, columns, rows, limit)
    if width or height:
        width, height = _forced_extent(layout, stream, width, height)
    else:
        width, height = _own_extent(layout, stream) if stream.length else (0, 0)
    _require_within_limit(layout, stream, (width, height, layers) if layout.kind == "3d" else (width, height))
    if layers > _MAX_LAYERS:
        raise TooLargeError(
            f"Shape {shape} as {layout} needs {layers} layers, and the limit "
            f"is {_MAX_LAYERS}. Name a 2D layout."
        )
    channels = pattern.channels or tuple(range(used_lanes or 1))
    lanes = 4 if pattern.channels else len(channels)
    return Plan(shape, layout, dtype, width, height, layers, lanes, limit, channels, pattern, arrangement)


def _require_allowed_sizes(shape: Shape, layout: Layout, pattern: Pattern, arrangement: Arrangement) -> None:
    for axis, name in enumerate(pattern.axes):
        if name == UNIT_AXIS and arrangement.axis_sizes[axis] != 1:
            raise InputError(
                f"Layout {layout} has no room for axis "
                f"{pattern.place_of(axis, len(shape))} of shape {shape}: "
                "its size must be 1. Store one item at a time or name another layout."
            )
    lanes = arrangement.field_sizes[3]
    if lanes > 4 or (pattern.channels and lanes != len(pattern.channels)):
        allowed = f"exactly {len(pattern.channels)}" if pattern.channels else "at most 4"
        raise InputError(
            f"Shape {shape} as {layout} puts {lanes} channels in one texel, which holds {allowed}. "
            "Name a layout that splits the channels."
        )


def _own_extent(layout: Layout, stream: Stream) -> Extent:
    if layout.extent is not as_written and stream.length > stream.limit**2:
        raise TooLargeError(
            f"Shape {stream.shape} as {layout} needs {stream.length} texels, but max_texture_size="
            f"{stream.limit} allows {stream.limit**2}. "
            f"Raise max_texture_size to at least {square(stream.length)[0]} or split the tensor."
        )
    return layout.extent(stream)


def _forced_extent(layout: Layout, stream: Stream, width: int | None, height: int | None) -> Extent:
    width = width or ceil_div(stream.length, height or 1)
    height = height or ceil_div(stream.length, width)
    if layout.kind in ("array", "3d") and (width, height) != as_written(stream):
        raise InputError(
            f"Each layer of shape {stream.shape} as {layout} is {stream.columns}x{stream.rows} texels, and "
            f"cannot be forced to {width}x{height}. Leave out width and height."
        )
    if width * height < stream.length:
        raise TooLargeError(
            f"Shape {stream.shape} as {layout} needs {stream.length} texels, but a texture of "
            f"{width}x{height} has {width * height}. Give a larger width or height."
        )
    return width, height


def _require_within_limit(layout: Layout, stream: Stream, sides: Shape) -> None:
    if max(sides) > stream.limit:
        raise TooLargeError(
            f"Shape {stream.shape} as {layout} needs a texture of {'x'.join(map(str, sides))} texels, but "
            f"max_texture_size={stream.limit} allows {stream.limit} a side. "
            f"Raise max_texture_size to {max(sides)} or split the tensor."
        )
