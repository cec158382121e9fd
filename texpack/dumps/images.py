"""PNG, uncompressed DDS and OpenEXR. A file's first row becomes row 0."""

from __future__ import annotations

import io
import os
import struct
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from ..storage import Array, DType
from .options import Options, Unreadable, choose_key, optional_package, require_bytes, require_memory

_MAX_DEFLATE_RATIO = 1032

# Lanes and type, by DXGI_FORMAT, and by the D3DFORMAT that older files give as their FourCC.
_DXGI = {
    2: (4, "f4"), 3: (4, "u4"), 4: (4, "i4"), 6: (3, "f4"), 7: (3, "u4"), 8: (3, "i4"),
    10: (4, "f2"), 12: (4, "u2"), 14: (4, "i2"), 16: (2, "f4"), 17: (2, "u4"), 18: (2, "i4"),
    28: (4, "u1"), 30: (4, "u1"), 32: (4, "i1"), 34: (2, "f2"), 36: (2, "u2"), 38: (2, "i2"),
    41: (1, "f4"), 42: (1, "u4"), 43: (1, "i4"), 50: (2, "u1"), 52: (2, "i1"),
    54: (1, "f2"), 57: (1, "u2"), 59: (1, "i2"), 62: (1, "u1"), 64: (1, "i1"),
    # Normalised formats give the integers that they store.
    11: (4, "u2"), 13: (4, "i2"), 29: (4, "u1"), 31: (4, "i1"), 35: (2, "u2"), 37: (2, "i2"),
    49: (2, "u1"), 51: (2, "i1"), 56: (1, "u2"), 58: (1, "i2"), 61: (1, "u1"), 63: (1, "i1"), 65: (1, "u1"),
    87: (4, "u1"), 88: (4, "u1"), 91: (4, "u1"), 93: (4, "u1"),
}  # fmt: skip
_DXGI_BGRA = (87, 88, 91, 93)
_D3D = {
    36: (4, "u2"), 110: (4, "i2"),
    111: (1, "f2"), 112: (2, "f2"), 113: (4, "f2"), 114: (1, "f4"), 115: (2, "f4"), 116: (4, "f4"),
}  # fmt: skip
_DX10 = int.from_bytes(b"DX10", "little")
_HAS_PITCH, _IS_VOLUME, _TEXTURE_3D, _TEXTURE_CUBE, _CUBE_FACES = 0x8, 0x200000, 4, 0x4, 0xFC00
_IS_YUV, _IS_SIGNED = 0x200, 0x80000

# The types that each compression rounds.
_LOSSY = {"PXR24": ("float32",), "B44": ("float16",), "DWA": ("float16", "float32")}
_SILENCING = threading.Lock()  # Two threads would restore each other's streams.


def read_png(data: bytes, options: Options) -> Array:
    from PIL import PngImagePlugin

    if len(data) < 33 or b"IEND" not in data[-1024:]:
        raise Unreadable("is a truncated PNG")
    width, height, depth, colours = struct.unpack_from(">IIBB", data, 16)
    if depth > 8:
        raise Unreadable(f"is a PNG of {depth} bits a channel", "Save it as RGBA8, or as DDS")
    channels = {2: 3, 4: 2, 6: 4}.get(colours, 1)
    require_memory(4 * width * height, f"{width}x{height} pixels", options)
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


def read_dds(data: bytes, options: Options) -> Array:
    """The top mip level of every layer, with its lanes in the order R, G, B, A."""
    if len(data) < 128 or (data[84:88] == b"DX10" and len(data) < 148):
        raise Unreadable("has a truncated DDS header")
    flags, height, width, pitch, depth, mips = struct.unpack_from("<6I", data, 8)
    (code,), (caps,) = struct.unpack_from("<I", data, 84), struct.unpack_from("<I", data, 112)
    start, slices, is_volume = 128, (caps & _CUBE_FACES).bit_count(), bool(caps & _IS_VOLUME)
    if code == _DX10:
        code, dimension, kind, slices = struct.unpack_from("<4I", data, 128)
        start, is_volume = 148, is_volume or dimension == _TEXTURE_3D
        if kind & _TEXTURE_CUBE:
            slices *= 6
        order, dtype = _by_code(code, _DXGI)
        if code in _DXGI_BGRA:
            order = [2, 1, 0, 3]
    else:
        order, dtype = _by_code(code, _D3D) if code else _by_masks(data)
    if not width or not height or mips > 32:
        raise Unreadable(f"has a damaged DDS header, with {width}x{height} texels and {mips} mip levels")
    lanes = len(order)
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
    if order != sorted(order):
        texels = texels[..., order]
    return texels if is_volume or layers > 1 else texels[0]


def _by_code(code: int, formats: dict[int, tuple[int, str]]) -> tuple[list[int], DType]:
    if code not in formats:
        raise Unreadable(
            f"is a DDS of format {code}, which is compressed or packed", "Save it as uncompressed floats"
        )
    lanes, name = formats[code]
    return list(range(lanes)), np.dtype("<" + name)


def _by_masks(data: bytes) -> tuple[list[int], DType]:
    """Where each lane lies in a texel. One that no mask names, as in BGRX, comes last."""
    flags, _, bits, *masks = struct.unpack_from("<7I", data, 80)
    named = [mask for mask in masks if mask & ((1 << min(bits, 32)) - 1)]
    for size in (8, 16):
        places = [((1 << size) - 1) << shift for shift in range(0, min(bits, 32), size)]
        is_whole = bits <= 32 and bits % size == 0 and len(set(named) & set(places)) == len(named) > 0
        if is_whole and not flags & _IS_YUV:
            order = [places.index(mask) for mask in dict.fromkeys(named + places)]
            return order, np.dtype(f"<{'i' if flags & _IS_SIGNED else 'u'}{size // 8}")
    raise Unreadable("is a DDS whose channels are packed, not whole bytes", "Save it as RGBA8 or as floats")


def read_exr(data: bytes, options: Options) -> Array:
    header = _exr_part(data, header_only=True).header
    if "type" in header and header["type"].name.startswith("deep"):
        raise Unreadable("is a deep OpenEXR image, which texpack does not read", "Save a flat one")
    images = _exr_images([channel.name for channel in header["channels"]])
    lanes = images[choose_key(list(images), options.key)]
    (left, top), (right, bottom) = (map(int, corner) for corner in header["dataWindow"])
    width, height = right - left + 1, bottom - top + 1
    # Every channel is decoded, and the header does not give Python their types.
    require_memory(4 * len(header["channels"]) * width * height, f"{width}x{height} pixels", options)

    decoded = _exr_part(data, header_only=False).channels
    if not set(lanes) <= set(decoded):
        raise Unreadable("is a damaged or truncated OpenEXR file")
    channels = [decoded[lane] for lane in lanes]
    if any(channel.xSampling != 1 or channel.ySampling != 1 for channel in channels):
        raise Unreadable("has subsampled channels", "Save it as RGBA")
    compression = header["compression"].name
    rounded = next((types for name, types in _LOSSY.items() if compression.startswith(name)), ())
    if any(channel.pixels.dtype.name in rounded for channel in channels):
        raise Unreadable(
            f"has lossy {compression}, which changed its values", "Save it with ZIP, PIZ or none"
        )
    return np.stack([channel.pixels for channel in channels], axis=-1)


def _exr_part(data: bytes, header_only: bool) -> Any:
    openexr = optional_package("OpenEXR", "exr", "an OpenEXR image")
    try:
        with _silenced():
            parts = openexr.File(io.BytesIO(data), separate_channels=True, header_only=header_only).parts
    except Exception as error:  # The bindings raise several kinds.
        raise Unreadable(f"is a damaged or truncated OpenEXR file ({error})") from error
    if len(parts) > 1:
        raise Unreadable(f"is an OpenEXR file of {len(parts)} parts", "Save one image in a file")
    if not parts:
        raise Unreadable("is a damaged or truncated OpenEXR file")
    return parts[0]


@contextmanager
def _silenced() -> Iterator[None]:
    """The library prints its complaints, some from C, with text from the file. It has no switch for that."""
    with _SILENCING, open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def _exr_images(names: list[str]) -> dict[str, list[str]]:
    """The channels of each image, by its key. R, G, B and A of a layer make one, and any other is its own."""
    layers: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        layer, _, lane = name.rpartition(".")
        layers[layer][lane.upper()] = name
    images = {}
    for layer, channels in layers.items():
        for order in ("RGBA", "RGB", "RG", "XYZW", "XYZ", "XY"):
            if set(order) <= set(channels):
                images[layer or order] = [channels.pop(lane) for lane in order]
                break
        images |= {name: [name] for name in channels.values()}
    return images
