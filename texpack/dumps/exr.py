"""OpenEXR, through its makers' package. The top row of the data window becomes row 0."""

from __future__ import annotations

import io
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from math import prod
from typing import Any

import numpy as np

from ..storage import Array
from .options import Options, Unreadable, choose_key, optional_package, require_room

# The types that each compression rounds.
_LOSSY = {"PXR24": ("float32",), "B44": ("float16",), "DWA": ("float16", "float32")}
_SILENCING = threading.Lock()  # Two threads would restore each other's streams.


def read_exr(data: bytes, options: Options) -> Array:
    headers = [part.header for part in _parts(data, header_only=True)]
    images = {
        name: (number, lanes)
        for number, header in enumerate(headers)
        for name, lanes in _images(header, len(headers)).items()
    }
    number, lanes = images[choose_key(list(images), options.key)]
    # Every channel of every part is decoded, and the header does not give Python their types.
    claimed = sum(4 * len(header["channels"]) * prod(_extent(header)) for header in headers)
    require_room(claimed, "{}x{} pixels".format(*_extent(headers[number])), options)
    if any(header["type"].name.startswith("deep") for header in headers if "type" in header):
        raise Unreadable("is a deep OpenEXR image, which texpack does not read. Save a flat one")

    parts = _parts(data, header_only=False)
    if len(parts) != len(headers) or not set(lanes) <= set(parts[number].channels):
        raise Unreadable("is a damaged or truncated OpenEXR file")
    channels = [parts[number].channels[lane] for lane in lanes]
    if any(channel.xSampling != 1 or channel.ySampling != 1 for channel in channels):
        raise Unreadable("has subsampled channels. Save it as RGBA")
    compression = headers[number]["compression"].name
    rounded = next((types for name, types in _LOSSY.items() if compression.startswith(name)), ())
    if any(channel.pixels.dtype.name in rounded for channel in channels):
        raise Unreadable(f"has lossy {compression}, which changed its values. Save it with ZIP, PIZ or none")
    return np.stack([channel.pixels for channel in channels], axis=-1)


def _parts(data: bytes, header_only: bool) -> list[Any]:
    openexr = optional_package("OpenEXR", "exr", "an OpenEXR image")
    try:
        with _silenced():
            return list(openexr.File(io.BytesIO(data), separate_channels=True, header_only=header_only).parts)
    except Exception as error:  # The bindings raise several kinds.
        raise Unreadable(f"is a damaged or truncated OpenEXR file ({error})") from error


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


def _extent(header: dict[str, Any]) -> tuple[int, int]:
    (left, top), (right, bottom) = (map(int, corner) for corner in header["dataWindow"])
    return right - left + 1, bottom - top + 1


def _images(header: dict[str, Any], parts: int) -> dict[str, list[str]]:
    """The channels of each image, by its key. R, G, B and A of a layer make one, and any other is its own."""
    layers: dict[str, dict[str, str]] = defaultdict(dict)
    for channel in header["channels"]:
        layer, _, lane = channel.name.rpartition(".")
        layers[layer][lane.upper()] = channel.name
    part, images = header.get("name", "") if parts > 1 else "", {}
    for layer, channels in layers.items():
        order = next(
            (order for order in ("RGBA", "RGB", "RG", "XYZW", "XYZ", "XY") if set(order) <= set(channels)), ""
        )
        if order:
            images[layer or order] = [channels.pop(lane) for lane in order]
        images |= {name: [name] for name in channels.values()}
    if part and len(images) == 1:
        return {part: images.popitem()[1]}
    return {f"{part}/{name}" if part else name: lanes for name, lanes in images.items()}
