"""Image files and Pillow images, as the levels that a viewer shows."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._support.files import read_bytes
from ..dumps.loading import load_dump
from ..errors import InputError, TexpackError
from ..storage import Array
from .geometry import as_size

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_FILE_BYTES = 1 << 30
# Not all that Pillow opens: some of its formats run another program.
_FORMATS = (
    "PNG",
    "JPEG",
    "WEBP",
    "BMP",
    "GIF",
    "TIFF",
    "PPM",
    "AVIF",
    "JPEG2000",
    "QOI",
    "DDS",
    "ICO",
    "TGA",
)


def is_encoded(data: bytes | bytearray) -> bool:
    """Whether the bytes are an image file. It uses signatures too long to occur in a raw frame."""
    is_jpeg = data[:3] == b"\xff\xd8\xff" and data[6:10] in (b"JFIF", b"Exif")
    return is_jpeg or data[:8] == b"\x89PNG\r\n\x1a\n" or data[:4] + data[8:12] == b"RIFFWEBP"


def is_pillow(candidate: object) -> bool:
    return isinstance(candidate, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def load(path: str | os.PathLike[str], missing: list[str]) -> Image | Array:
    """Load an image file. `missing` names the options that the error suggests for a raw frame."""
    from PIL import Image

    suffix = Path(path).suffix.lower()
    if suffix == ".npy":
        return load_dump(path)
    data = read_bytes(path, MAX_FILE_BYTES, "an image file")
    if not missing and not is_encoded(data) and Image.registered_extensions().get(suffix) not in _FORMATS:
        return np.frombuffer(data, np.uint8)
    needs = " and ".join(f"{name} (--{name.replace('_', '-')})" for name in missing)
    return decode(data, str(path), f"A raw frame needs {needs or 'another name, such as frame.yuv'}.")


def decode(data: bytes, name: str, hint: str) -> Image:
    from PIL import Image, UnidentifiedImageError

    Image.init()
    with _blaming(name):
        try:
            image = Image.open(
                io.BytesIO(data), formats=[format for format in _FORMATS if format in Image.OPEN]
            )
        except UnidentifiedImageError:
            raise InputError(
                f"{name} is not an image of a known kind, such as PNG, JPEG or WebP. {hint}"
            ) from None
        as_size(image.size, f"{name}: its size")
        image.load()
        return image


def levels_of(image: Image) -> Array:
    """An image as GRAY, RGB or RGBA, rotated by its EXIF tag.

    16-bit values keep their high byte, as in cv2.imread.
    """
    from PIL import ImageOps

    with _blaming("The image"):
        image_format, image = image.format, ImageOps.exif_transpose(image) or image
        if image.mode == "F":
            raise InputError("The image holds floats.", "Scale it to 0..255, as uint8.")
        if image.mode.startswith("I"):
            deep = np.asarray(image).clip(0, 0xFFFF)  # Pillow makes mode I of any array of integers.
            return np.asarray(
                deep if image.mode == "I" and not image_format and deep.max() < 256 else deep >> 8, np.uint8
            )
        mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
        return np.asarray(image.convert(mode))


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except TexpackError:
        raise
    except Image.DecompressionBombError:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)  # Pillow warns at its maximum, and refuses at twice that.
        raise InputError(
            f"{name} has over {limit} pixels, the limit for an image.", "Scale it down."
        ) from None
    except Exception as error:  # Pillow raises many kinds.
        raise InputError(f"{name} is damaged or cut short: {error}") from error
