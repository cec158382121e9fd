"""The WebGL back ends of ONNX Runtime Web and TensorFlow.js.

docs/reference/layouts.md explains the extents.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import isqrt, prod

from ..._support.validation import as_flag, as_positive
from ...errors import InputError, TooLargeError
from ..extents import Extent, Stream, square, square_when_too_large
from ..layout import RAN_ENGINE, Layout, declare
from ..pattern import lanes_named
from ..shapes import Shape, ceil_div
from .own import BLOCKS_2X2

_SINGLE = "i... -> | | i |"


def ort_packed() -> Layout:
    return declare(BLOCKS_2X2, RAN_ENGINE, extent=partial(_grid, _fold_blocks))


def ort_unpacked() -> Layout:
    return declare(_SINGLE, RAN_ENGINE, extent=_exchanged_grid)


def ort_unpacked_reversed() -> Layout:
    return declare(_SINGLE, RAN_ENGINE, extent=partial(_grid, _fold))


def ort_packed_last_dim() -> Layout:
    return declare("f j... -> | f | j/4 | j%4", RAN_ENGINE, extent=square_when_too_large)


def ort_exact_size() -> Layout:
    return declare(_SINGLE, RAN_ENGINE, extent=_exact_factors)


def tfjs_packed(uploaded: bool = False, narrow_limit: int | None = None) -> Layout:
    return declare(BLOCKS_2X2, RAN_ENGINE, extent=_tfjs_grid(_fold_blocks, uploaded, narrow_limit))


def tfjs_unpacked(uploaded: bool = False, narrow_limit: int | None = None) -> Layout:
    return declare(_SINGLE, RAN_ENGINE, extent=_tfjs_grid(_fold, uploaded, narrow_limit))


def tfjs_dense() -> Layout:
    return declare(
        "i... -> | | i/4 | i%4", RAN_ENGINE, extent=_tall_square, gaps_are_spare=True, is_download=True
    )


def tfjs_import(channels: str = "RGBA") -> Layout:
    if not isinstance(channels, str) or lanes_named(channels) is None:
        raise InputError(f"channels must be different letters out of RGBA, such as 'BGR'; got {channels!r}.")
    pattern = f"i... -> | | i/{len(channels)} | i%{len(channels)} @{channels}"
    return declare(pattern, RAN_ENGINE, extent=_tall_square, gaps_are_spare=True)


LAYOUTS: list[Callable[..., Layout]] = [
    ort_packed,
    ort_unpacked,
    ort_unpacked_reversed,
    ort_packed_last_dim,
    ort_exact_size,
    tfjs_packed,
    tfjs_unpacked,
    tfjs_dense,
    tfjs_import,
]

_Fold = Callable[[Shape, int], Extent | None]


def _fold(sizes: Sequence[int], limit: int) -> Extent | None:
    """The first way to cut the axes into rows and columns that fits, if there is one."""
    if len(sizes) != 2:
        sizes = [size for size in sizes if size != 1]
    cuts = {0: [0], 1: [0], 2: [1], 3: [2, 1], 4: [3, 1]}.get(len(sizes), [])
    extents = ((prod(sizes[cut:]), prod(sizes[:cut])) for cut in cuts)
    return next((extent for extent in extents if max(extent) <= limit), None)


def _fold_blocks(shape: Shape, limit: int) -> Extent | None:
    rows, columns = (1, 1, *shape)[-2:]
    extent = _fold((*shape[:-2], rows + rows % 2, columns + columns % 2), 2 * limit)
    # ONNX Runtime rounds an odd height down and loses data; TensorFlow.js rounds up.
    return extent and (extent[0] // 2, ceil_div(extent[1], 2))


def _grid(fold: _Fold, stream: Stream, uploaded: bool = False, narrow_limit: int | None = None) -> Extent:
    shape = (prod(stream.shape[:-2]), *(1, 1, *stream.shape)[-2:]) if uploaded else stream.shape
    extent = fold(shape, stream.limit)
    if extent is None or (narrow_limit and min(extent) == 1 and max(extent) > narrow_limit):
        return _tall_square(stream)
    return extent


def _tfjs_grid(fold: _Fold, uploaded: bool, narrow_limit: int | None) -> Callable[[Stream], Extent]:
    if narrow_limit is not None:
        narrow_limit = as_positive(narrow_limit, "narrow_limit")
    return partial(_grid, fold, uploaded=as_flag(uploaded, "uploaded"), narrow_limit=narrow_limit)


def _exchanged_grid(stream: Stream) -> Extent:
    height, width = _grid(_fold, stream)
    return width, height


def _tall_square(stream: Stream) -> Extent:
    height, width = square(stream.length)
    return width, height


def _exact_factors(stream: Stream) -> Extent:
    for width in range(isqrt(stream.length), min(stream.length + 1, stream.limit)):
        if stream.length % width == 0:
            return width, stream.length // width
    raise TooLargeError(
        f"Shape {stream.shape} as ort_exact_size needs exactly {stream.length} texels, which has no factor "
        f"from {isqrt(stream.length)} up that is below max_texture_size={stream.limit}.",
        "Raise max_texture_size or use ort_unpacked.",
    )
