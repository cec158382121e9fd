"""PNG and uncompressed DDS. The file's first row becomes row 0."""

from __future__ import annotations

import io
import struct
import warnings

import numpy as np

from ..storage import Array
from .options import Options, Unreadable, require_bytes

# Lanes and type, by DXGI_FORMAT, and by the D3DFORMAT that older files give as their FourCC.
_DXGI = {
    2: (4, "f4"), 3: (4, "u4"), 4: (4, "i4"), 6: (3, "f4"), 7: (3, "u4"), 8: (3, "i4"),
    10: (4, "f2"), 12: (4, "u2"), 14: (4, "i2"), 16: (2, "f4"), 17: (2, "u4"), 18: (2, "i4"),
    28: (4, "u1"), 30: (4, "u1"), 32: (4, "i1"), 34: (2, "f2"), 36: (2, "u2"), 38: (2, "i2"),
    41: (1, "f4"), 42: (1, "u4"), 43: (1, "i4"), 50: (2, "u1"), 52: (2, "i1"),
    54: (1, "f2"), 57: (1, "u2"), 59: (1, "i2"), 62: (1, "u1"), 64: (1, "i1"),
}  # fmt: skip
_D3D = {111: (1, "f2"), 112: (2, "f2"), 113: (4, "f2"), 114: (1, "f4"), 115: (2, "f4"), 116: (4, "f4")}
_DX10 = int.from_bytes(b"DX10", "little")
_HAS_PITCH, _IS_VOLUME, _TEXTURE_3D = 0x8, 0x200000, 4
_MAX_DEFLATE_RATIO = 1032


def read_png(data: bytes, options: Options) -> Array:
    from PIL import PngImagePlugin

    if len(data) < 33 or b"IEND" not in data[-1024:]:
        raise Unreadable("is a truncated PNG")
    width, height, depth, colours = struct.unpack_from(">IIBB", data, 16)
    if depth > 8:
        raise Unreadable(f"is a PNG of {depth} bits a channel. Save it as RGBA8, or as DDS")
    channels = {2: 3, 4: 2, 6: 4}.get(colours, 1)
    if width * height * channels * depth // 8 > _MAX_DEFLATE_RATIO * len(data):
        raise Unreadable(
            f"is truncated: its header claims {width}x{height} pixels, which {len(data)} bytes cannot hold"
        )
    require_bytes(4 * width * height, 4 * width * height)
    try:
        with warnings.catch_warnings(), PngImagePlugin.PngImageFile(io.BytesIO(data)) as image:
            warnings.simplefilter("ignore")
            # Optimisers drop alpha or make a palette where they can.
            return np.asarray(image.convert("RGBA"))
    except Exception as error:  # Pillow raises several kinds.
        raise Unreadable(f"is a damaged or truncated PNG ({error})") from error


def read_dds(data: bytes, options: Options) -> Array:
    """The top mip level of every layer."""
    if len(data) < 128 or (data[84:88] == b"DX10" and len(data) < 148):
        raise Unreadable("has a truncated DDS header")
    flags, height, width, pitch, depth, mips = struct.unpack_from("<6I", data, 8)
    (code,), (caps,) = struct.unpack_from("<I", data, 84), struct.unpack_from("<I", data, 112)
    start, slices, is_volume, formats = 128, 1, bool(caps & _IS_VOLUME), _D3D
    if code == _DX10:
        code, dimension, _, slices = struct.unpack_from("<4I", data, 128)
        start, is_volume, formats = 148, is_volume or dimension == _TEXTURE_3D, _DXGI
    if code not in formats:
        raise Unreadable(
            f"is a DDS of format {code}, which is compressed or packed. Save it as uncompressed floats"
        )
    if not width or not height or mips > 32:
        raise Unreadable(f"has a damaged DDS header, with {width}x{height} texels and {mips} mip levels")
    lanes, dtype = formats[code][0], np.dtype("<" + formats[code][1])
    texel = lanes * dtype.itemsize
    layers = max(depth if is_volume else slices, 1)
    row = width * texel
    if flags & _HAS_PITCH and mips <= 1 and pitch > row and len(data) - start == layers * height * pitch:
        row = pitch
    # An array keeps each layer's mip levels together, and a volume each level's layers.
    smaller = sum(max(width >> level, 1) * max(height >> level, 1) * texel for level in range(1, mips))
    layer = height * row + (0 if is_volume else smaller)
    require_bytes(layers * layer, len(data) - start)
    texels = np.ndarray(
        (layers, height, width, lanes), dtype, data, start, (layer, row, texel, dtype.itemsize)
    )
    return texels if is_volume or layers > 1 else texels[0]
