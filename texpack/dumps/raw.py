"""Raw bytes, with an offset and a row pitch."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from math import prod

import numpy as np

from .._support.origin import Doubt
from ..layouts.shapes import ceil_div
from ..storage import Array
from .options import Contents, Options, Unreadable

_MAX_HEADER_WORDS = 16


def read_raw(data: bytes, options: Options) -> Contents:
    """Flat, or (rows, width, lanes) if the width is known. The last row may lack its padding."""
    dtype = (options.dtype or options.raw_default).newbyteorder(options.byte_order or "|")
    offset, row_pitch, width, lanes = options.offset, options.row_pitch, options.width, options.lanes
    size = len(data) - offset
    if size <= 0:
        raise Unreadable(f"has {len(data)} bytes, so nothing follows offset={offset}")
    if width is None:
        if row_pitch is not None:
            raise Unreadable("has a row pitch, so give the texels in a row too, with width= (--width)")
        if size % dtype.itemsize:
            raise Unreadable(
                f"has {size} bytes of data, which is not a whole number of {dtype.name} values",
                "It is truncated, or needs dtype= ({prefix}dtype) or offset= ({prefix}offset)",
            )
        values = np.frombuffer(data, dtype, offset=offset)
        return Contents(values) if offset else Contents(values, doubts=tuple(_headers(data, values)))
    row = width * lanes * dtype.itemsize
    pitch = row if row_pitch is None else row_pitch
    if pitch < row:
        raise Unreadable(
            f"cannot have row_pitch={pitch}: it counts bytes, and a row of {width} texels takes {row}"
        )
    rows = ceil_div(size, pitch)
    if size not in (rows * pitch, (rows - 1) * pitch + row):
        raise Unreadable(
            f"has {size} bytes of data, which is not a whole number of rows of {pitch} bytes",
            "It is truncated, or needs another row_pitch=, width=, offset= or dtype=",
        )
    strides = (min(pitch, size), lanes * dtype.itemsize, dtype.itemsize)
    return Contents(np.ndarray((rows, width, lanes), dtype, data, offset, strides))


def states_size(header: Array, size: int) -> bool:
    """Some run of it, such as the sizes after a rank, multiplies to the count of values or of texels."""
    sizes = [int(word) for word in header[:_MAX_HEADER_WORDS] if word and np.isfinite(word)]
    runs = (prod(sizes[start:stop]) for start, stop in combinations(range(len(sizes) + 1), 2))
    return any(size in (count, 4 * count) for count in runs if count > 1)


def _headers(data: bytes, values: Array) -> Iterator[Doubt]:
    """A header of 32-bit or 64-bit sizes. Among 32-bit integers it would not stand out."""
    if values.itemsize == 4 and values.dtype.kind != "f":
        return
    for offset in range(4, min(4 * _MAX_HEADER_WORDS + 1, len(data)), 4):
        rest = values[offset // values.itemsize :]
        sizes = np.frombuffer(data, "<u4", offset // 4)
        if states_size(sizes, rest.size) or states_size(sizes, rest.nbytes):
            yield Doubt(f"seems to have a header of sizes. If so, pass {{prefix}}offset {offset}", rest)
