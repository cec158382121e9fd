"""Plan: where each element of one shape lies in one layout."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from .._support.validation import as_positive
from ..errors import InputError, TooLargeError, UnsuitableShapeError
from ..storage import BYTES, FLOAT32, DType, Storage, storage_type
from ..views.view import View
from . import registry, viewing
from .blocks.places import require_whole_blocks
from .extents import Extent, Stream, as_written, square
from .folding import folded
from .layout import Layout
from .pattern import UNIT_AXIS, Arrangement, Pattern
from .registry import LayoutLike
from .reindexing import by_reshape
from .shapes import Shape, ShapeLike, as_shape, ceil_div, row_major_strides
from .slots import SlotMap
from .steps import follow, lead_alike, strided

DEFAULT_LIMIT = 16384
_MAX_LAYERS = 1 << 20


@dataclass(frozen=True, repr=False)
class Plan(SlotMap):
    """The texture or the buffer that holds one shape in one layout. Get one from `texpack.plan`.

    Attributes:
        shape, dtype: The tensor's sizes and its texel type.
        layout: The Layout.
        width, height, layers: The texture's extent in texels. A buffer has a height of 1.
        lanes: The values in a texel. For a buffer, the values in one of its vectors, such as a vec4.
        is_folded: Whether this is a buffer layout in a 2D texture, as `in_texture` gives it.
        max_texture_size: The limit under which it was planned.

    >>> p = plan((2, 3, 5))
    >>> p.width, p.height, p.lanes
    (3, 4, 4)
    """

    @property
    def offset(self) -> int:
        """Of the first element in a buffer, in elements. Only a view has one that is not zero."""
        return (self.layout.view.offset or 0) if self.layout.view else 0

    @cached_property
    def strides(self) -> Shape:
        """The step along each axis of a view or a plain buffer, in elements.

        >>> plan((2, 3), "webgpu_buffer").strides, plan((2, 3), "strided(offset=5, strides=(1, 4))").strides
        ((3, 1), (1, 4))
        """
        strides = tuple(row_major_strides(self.shape))
        if self.layout.view:
            return self.layout.view.strides_for(self.shape)
        if not self.size or (self.layout.blocks and self.layout.blocks.row_step > 1):
            return strides
        chain = self.element_to_position
        strides = tuple(follow(chain, step)[0] if step < self.size else step for step in strides)
        if self.layout.kind != "buffer" or not lead_alike(chain, strided(self.shape, strides), self.size):
            raise InputError(f"Shape {self.title} is no plain buffer, so it has no strides.")
        return strides

    @property
    def plain(self) -> Plan:
        """For a view or for blocks, the same tensor in a plain buffer of its own. Otherwise itself."""
        if not (self.layout.view or self.layout.blocks):
            return self
        dtype = FLOAT32 if self.layout.blocks else self.dtype
        return plan(self.shape, "webgpu_buffer", storage=dtype, max_texture_size=self.max_texture_size)

    def in_texture(self) -> Plan:
        """The plan of the texture that holds this tensor on a device.

        A buffer is folded into a near-square 2D texture, which must be within `max_texture_size`. Any other
        plan is returned as it is.

        >>> buffer = plan((2, 5), "webgpu_buffer")
        >>> buffer.describe(), buffer.in_texture().describe()
        ('10 elements of float32 (40 bytes)', '4x3 texels of 1 x float32')
        """
        texture, limit = folded(self), self.max_texture_size
        if self.is_buffer and texture.width > limit:
            raise TooLargeError(
                f"Shape {self.title} has {self.describe()}, but on a device a buffer lies in a texture, and "
                f"max_texture_size={limit} allows {limit**2 * self.lanes} elements.",
                f"Raise max_texture_size to at least {texture.width} or split the tensor.",
                option="max_texture_size",
            )
        return texture

    def reshape_is_free(self, *shape: Any) -> bool:
        """Whether the reshaped tensor has this very texture, slot for slot.

        Args:
            *shape: The new sizes, of which one may be -1.

        >>> plan((2, 4, 6)).reshape_is_free(8, 6), plan((2, 3, 6)).reshape_is_free(6, 6)
        (True, False)
        """
        new_shape = by_reshape(self.shape, shape).shape
        try:
            reshaped = _plan(new_shape, self.layout, self.dtype, self.max_texture_size, None, None)
        except UnsuitableShapeError:
            return False
        return self.has_the_slots_of(folded(reshaped) if self.is_folded else reshaped)

    def show(self, **window: int) -> View:
        """A picture of where each element lies.

        Args:
            **window: `x`, `y` and `layer` place the part that is shown, and `columns`, `rows` and `layers`
                size it. For a buffer, `start` and `count` do, in elements, and for blocks `block` draws one.

        >>> view = plan((40, 40)).show(x=8, columns=2)
        """
        if self.layout.blocks:
            return viewing.block_view(self, self.plain, None, window)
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
    """Work out the texture or the buffer for a shape, with no GPU.

    Args:
        shape: The tensor's sizes.
        layout: A layout, its name or a pattern.
        max_texture_size: The longest side allowed. A layout that may refold does so to meet it.
            It limits a buffer only on a device.
        width, height: Force the extent of a 2D texture. Given one, the other is the smallest that holds the
            data. A buffer is then folded into that texture.
        storage: The texel type, such as "float16". By default it is the array's own, or else float32.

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
    if layout.alignment:
        pattern = layout.alignment.applied(pattern, shape, dtype.itemsize)
    arrangement = pattern.arrange(shape)
    _require_allowed_sizes(shape, layout, pattern, arrangement)
    layers, rows, columns, used_lanes = arrangement.field_sizes
    if layout.blocks:
        require_whole_blocks(layout.blocks, shape, layout)
        dtype = BYTES
    if layout.view:
        layout.view.require_no_overlap(shape)
    if length := layout.buffer_length(shape):
        rows, columns = 1, length
    if 0 in shape:
        rows = columns = 0
        layers = int(layout.kind in ("2d", "buffer"))
    stream = Stream(shape, columns, rows, limit)
    is_forced = bool(width or height)
    if is_forced:
        width, height = _forced_extent(layout, stream, width, height)
    else:
        width, height = _own_extent(layout, stream) if stream.length else (0, 0)
    # Packers pass a plan's extent back in. For a buffer too long to be a texture's row, that is no request.
    is_long_buffer = (width, height) == as_written(stream) and width > limit
    is_folded = layout.kind == "buffer" and is_forced and not is_long_buffer
    if layout.kind != "buffer" or is_folded:
        _require_within_limit(
            layout, stream, (width, height, layers) if layout.kind == "3d" else (width, height)
        )
    if layers > _MAX_LAYERS:
        raise TooLargeError(
            f"Shape {shape} as {layout} needs {layers} layers, and the limit is {_MAX_LAYERS}.",
            "Name a 2D layout.",
        )
    channels = pattern.channels or tuple(range(used_lanes or 1))
    lanes = 4 if pattern.channels else len(channels)
    return Plan(
        shape, layout, dtype, width, height, layers, lanes, limit, channels, pattern, arrangement, is_folded
    )


def _require_allowed_sizes(shape: Shape, layout: Layout, pattern: Pattern, arrangement: Arrangement) -> None:
    for axis, name in enumerate(pattern.axes):
        if name == UNIT_AXIS and arrangement.axis_sizes[axis] != 1:
            raise UnsuitableShapeError(
                f"Layout {layout} has no room for axis {pattern.place_of(axis, len(shape))} of shape "
                f"{shape}: its size must be 1.",
                "Store one item at a time or name another layout.",
            )
    lanes = arrangement.field_sizes[3]
    if lanes > 4 or (pattern.channels and lanes != len(pattern.channels)):
        allowed = f"exactly {len(pattern.channels)}" if pattern.channels else "at most 4"
        raise UnsuitableShapeError(
            f"Shape {shape} as {layout} puts {lanes} channels in one texel, which holds {allowed}.",
            "Name a layout that splits the channels.",
        )


def _own_extent(layout: Layout, stream: Stream) -> Extent:
    if layout.extent is not as_written and stream.length > stream.limit**2:
        raise TooLargeError(
            f"Shape {stream.shape} as {layout} needs {stream.length} texels, but "
            f"max_texture_size={stream.limit} allows {stream.limit**2}.",
            f"Raise max_texture_size to at least {square(stream.length)[0]} or split the tensor.",
            option="max_texture_size",
        )
    return layout.extent(stream)


def _forced_extent(layout: Layout, stream: Stream, width: int | None, height: int | None) -> Extent:
    width = width or ceil_div(stream.length, height or 1)
    height = height or ceil_div(stream.length, width)
    if layout.kind in ("array", "3d") and (width, height) != as_written(stream):
        raise InputError(
            f"Each layer of shape {stream.shape} as {layout} is {stream.columns}x{stream.rows} texels, and "
            f"cannot be forced to {width}x{height}.",
            "Leave out width and height.",
        )
    if width * height < stream.length:
        raise TooLargeError(
            f"Shape {stream.shape} as {layout} needs {stream.length} texels, but a texture of "
            f"{width}x{height} has {width * height}.",
            "Give a larger width or height.",
        )
    return width, height


def _require_within_limit(layout: Layout, stream: Stream, sides: Shape) -> None:
    if max(sides) > stream.limit:
        raise TooLargeError(
            f"Shape {stream.shape} as {layout} needs a texture of {'x'.join(map(str, sides))} texels, but "
            f"max_texture_size={stream.limit} allows {stream.limit} a side.",
            f"Raise max_texture_size to {max(sides)} or split the tensor.",
            option="max_texture_size",
        )
