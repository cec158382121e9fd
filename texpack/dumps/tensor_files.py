"""ONNX tensors and safetensors, through their makers' packages."""

from __future__ import annotations

from math import prod

import numpy as np

from ..storage import FLOAT32, Array
from .options import Options, Unreadable, choose_key, optional_package, require_shape

_SAFETENSORS_TYPES = {
    "F64": "f8", "F32": "f4", "F16": "f2", "BF16": "u2", "BOOL": "?",
    "I64": "i8", "I32": "i4", "I16": "i2", "I8": "i1", "U64": "u8", "U32": "u4", "U16": "u2", "U8": "u1",
}  # fmt: skip


def read_onnx(data: bytes, options: Options) -> Array:
    onnx = optional_package("onnx", "onnx", "an ONNX tensor")
    try:
        tensor = onnx.load_tensor_from_string(data)
    except Exception as error:  # protobuf's own
        raise Unreadable(f"is a damaged or truncated ONNX tensor ({error})") from error
    choose_key([tensor.name], options.key)
    if tensor.external_data or tensor.data_location == tensor.EXTERNAL:
        raise Unreadable("keeps its data in another file, which texpack never opens. Save it in one piece")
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
        raise Unreadable(f"holds {tensor['dtype']} values, which texpack does not read. Save them as float32")
    require_shape(tensor["shape"])
    array = np.frombuffer(tensor["data"], "<" + _SAFETENSORS_TYPES[tensor["dtype"]])
    if tensor["dtype"] == "BF16":  # the high half of a float32
        array = (array.astype(np.uint32) << 16).view(FLOAT32)
    return array.reshape(tensor["shape"])
