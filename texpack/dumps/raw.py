"""Raw bytes, with an offset and a row pitch."""

from __future__ import annotations

import numpy as np

from ..layouts.shapes import ceil_div
from .doubts import in_raw_bytes
from .options import Contents, Options, Unreadable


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
        return Contents(values) if offset else Contents(values, doubts=lambda: in_raw_bytes(data, values))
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
