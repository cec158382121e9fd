""".npy and .npz. The header is checked against the data first, and pickles are never loaded."""

from __future__ import annotations

import io
import warnings
import zipfile
from dataclasses import replace
from math import prod
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ..storage import Array
from .formats import unsupported
from .options import Options, Unreadable, choose_key, require_bytes, require_room, require_shape


def read_npy(data: bytes, options: Options) -> Array:
    return _read_array(io.BytesIO(data), len(data), replace(options, needed_values=None))


def read_npz(data: bytes, options: Options) -> Array:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
            if not keys:
                is_torch = any(name.endswith("data.pkl") for name in archive.namelist())
                raise unsupported("a PyTorch file" if is_torch else "a zip archive with no .npy in it")
            member = archive.getinfo(choose_key(keys, options.key) + ".npy")
            with archive.open(member) as file:
                return _read_array(file, member.file_size, options)
    except Unreadable:
        raise
    except Exception as error:  # zipfile and each decompressor raise their own.
        raise Unreadable(f"is a damaged or truncated .npz archive ({error})") from error


def _read_array(file: IO[bytes], size: int, options: Options) -> Array:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            read_header = (
                npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            )
            shape, is_fortran, dtype = read_header(file)
    except Exception as error:  # numpy evaluates the header as a Python literal.
        raise Unreadable("has a damaged or truncated .npy header") from error
    if dtype.hasobject:
        raise Unreadable("holds pickled objects, which texpack never loads. Save an array of numbers")
    if dtype.kind not in "fiub" or min(shape, default=0) < 0:
        raise Unreadable(f"holds {dtype} of shape {shape}, which is not an array of real numbers")
    claimed = prod(shape) * dtype.itemsize
    require_bytes(claimed, size - file.tell())
    require_shape(shape)
    require_room(claimed, f"an array of shape {shape}", options)
    if size - file.tell() > claimed:
        raise Unreadable(
            "has more data than its header describes, perhaps a second array. Save one at a time"
        )
    data = file.read(claimed)
    require_bytes(claimed, len(data))
    return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C")
