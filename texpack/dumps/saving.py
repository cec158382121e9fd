"""An array as the bytes of a file that `load_dump` reads back."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..storage import Array, little_endian_bytes

SUFFIXES = (".npy", ".npz", ".json", ".csv", ".txt", ".bin", ".raw")


def serialise(array: Array, path: Path) -> bytes:
    """Text keeps every value, but not the payload of a NaN."""
    suffix, file = path.suffix.lower(), io.BytesIO()
    if suffix not in SUFFIXES:
        raise InputError(f"Cannot tell what to write to {path}.", f"End its name with {', '.join(SUFFIXES)}.")
    if suffix == ".npy":
        np.save(file, array)
    elif suffix == ".npz":
        np.savez_compressed(file, array)
    elif suffix in (".bin", ".raw"):
        file.write(little_endian_bytes(array))
    elif suffix == ".json":
        file.write(
            f"{_nested(np.atleast_1d(array).astype(str))}\n".replace("nan", "NaN")
            .replace("inf", "Infinity")
            .encode()
        )
    else:
        rows = array.astype(str).reshape(-1, array.shape[-1] if array.ndim and array.size else 1)
        file.write(
            "".join(("," if suffix == ".csv" else " ").join(row) + "\n" for row in rows.tolist()).encode()
        )
    return file.getvalue()


def _nested(words: Array) -> str:
    return f"[{', '.join(words.tolist() if words.ndim == 1 else map(_nested, words))}]"
