"""PNG. The file's first row becomes row 0."""

from __future__ import annotations

import io
import struct
import warnings

import numpy as np

from ..storage import Array
from .options import Options, Unreadable, require_room

_MAX_DEFLATE_RATIO = 1032


def read_png(data: bytes, options: Options) -> Array:
    from PIL import PngImagePlugin

    if len(data) < 33 or b"IEND" not in data[-1024:]:
        raise Unreadable("is a truncated PNG")
    width, height, depth, colours = struct.unpack_from(">IIBB", data, 16)
    if depth > 8:
        raise Unreadable(f"is a PNG of {depth} bits a channel. Save it as RGBA8, or as DDS")
    channels = {2: 3, 4: 2, 6: 4}.get(colours, 1)
    require_room(4 * width * height, f"{width}x{height} pixels", options)
    if width * height * channels * depth // 8 > _MAX_DEFLATE_RATIO * len(data):
        raise Unreadable(
            f"is truncated: its header claims {width}x{height} pixels, which {len(data)} bytes cannot hold"
        )
    try:
        with warnings.catch_warnings(), PngImagePlugin.PngImageFile(io.BytesIO(data)) as image:
            warnings.simplefilter("ignore")
            # Optimisers drop alpha or make a palette where they can.
            return np.asarray(image.convert("RGBA"))
    except Exception as error:  # Pillow raises several kinds.
        raise Unreadable(f"is a damaged or truncated PNG ({error})") from error
