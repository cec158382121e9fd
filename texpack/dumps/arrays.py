""".npy, .npz, ONNX tensors and safetensors. Headers are checked first, and pickles are never loaded."""

from __future__ import annotations

import io
import warnings
import zipfile
from dataclasses import replace
from math import prod
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ..storage import FLOAT32, Array
from .formats import unsupported
from .options import (
    Options,
    Unreadable,
    choose_key,
    optional_package,
    require_bytes,
    require_memory,
    require_shape,
)

_SAFETENSORS_TYPES = {
    "F64": "f8", "F32": "f4", "F16": "f2", "BF16": "u2", "BOOL": "?",
    "I64": "i8", "I32": "i4", "I16": "i2", "I8": "i1", "U64": "u8", "U32": "u4", "U16": "u2", "U8": "u1",
}  # fmt: skip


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
        raise Unreadable("holds pickled objects, which texpack never loads", "Save an array of numbers")
    if dtype.kind not in "fiub" or min(shape, default=0) < 0:
        raise Unreadable(f"holds {dtype} of shape {shape}, which is not an array of real numbers")
    claimed = prod(shape) * dtype.itemsize
    require_bytes(claimed, size - file.tell())
    require_shape(shape)
    require_memory(claimed, f"an array of shape {shape}", options)
    if size - file.tell() > claimed:
        raise Unreadable(
            "has more data than its header describes, perhaps a second array", "Save one at a time"
        )
    data = file.read(claimed)
    require_bytes(claimed, len(data))
    return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C")


def read_onnx(data: bytes, options: Options) -> Array:
    onnx = optional_package("onnx", "onnx", "an ONNX tensor")
    try:
        tensor = onnx.load_tensor_from_string(data)
    except Exception as error:  # protobuf's own
        raise Unreadable(f"is a damaged or truncated ONNX tensor ({error})") from error
    choose_key([tensor.name], options.key)
    if tensor.external_data or tensor.data_location == tensor.EXTERNAL:
        raise Unreadable("keeps its data in another file, which texpack never opens", "Save it in one piece")
    if tensor.data_type in (tensor.STRING, tensor.COMPLEX64, tensor.COMPLEX128):
        raise Unreadable(f"holds {tensor.DataType.Name(tensor.data_type)} values, not real numbers")
    require_shape(tensor.dims)
    if prod(tensor.dims) > 4 * len(data):  # The narrowest type has 2 bits.
        raise Unreadable(f"is truncated: {len(data)} bytes cannot hold its shape {tuple(tensor.dims)}")
    try:
        array: Array = onnx.numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError) as error:
        raise Unreadable(f"is a damaged or truncated ONNX tensor ({error})") from error
    # float32 holds every value of bfloat16 and of the narrower types, which are not numpy's own.
    return array if array.dtype.type.__module__ == "numpy" else array.astype(FLOAT32)


def read_safetensors(data: bytes, options: Options) -> Array:
    safetensors = optional_package("safetensors", "safetensors", "a safetensors file")
    try:
        tensors = dict(safetensors.deserialize(data))
    except safetensors.SafetensorError as error:
        raise Unreadable(f"is a damaged or truncated safetensors file ({error})") from error
    tensor = tensors[choose_key(sorted(tensors), options.key)]
    if tensor["dtype"] not in _SAFETENSORS_TYPES:
        raise Unreadable(
            f"holds {tensor['dtype']} values, which texpack does not read", "Save them as float32"
        )
    require_shape(tensor["shape"])
    array = np.frombuffer(tensor["data"], "<" + _SAFETENSORS_TYPES[tensor["dtype"]])
    if tensor["dtype"] == "BF16":  # the high half of a float32
        array = (array.astype(np.uint32) << 16).view(FLOAT32)
    return array.reshape(tensor["shape"])
