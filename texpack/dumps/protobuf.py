"""Recognises protocol buffers, which have no magic number, without the package that reads them."""

from __future__ import annotations

from math import prod

# A key is a field's number times 8, plus its wire type. These are of ONNX's TensorProto.
_DIMS, _PACKED_DIMS, _DATA_TYPE, _RAW_DATA = 0x08, 0x0A, 0x10, 0x4A
_DATA = {0x22, 0x25, 0x28, 0x2A, 0x32, 0x38, 0x3A, _RAW_DATA, 0x51, 0x52, 0x58, 0x5A, 0x6A}
_TENSOR = _DATA | {_DIMS, _PACKED_DIMS, _DATA_TYPE, 0x42, 0x62, 0x70, 0x82}
_FIXED_BYTES = {1: 8, 5: 4}
_MAX_FIELDS = 64


def is_onnx_tensor(data: bytes) -> bool:
    """Also if its data is cut short, provided that the length agrees with the shape."""
    fields, end = _fields(data)
    found = dict(fields)
    if not (found.keys() <= _TENSOR and found.keys() & _DATA and 0 < found.get(_DATA_TYPE, 0) < 64):
        return False
    size = prod(value for key, value in fields if key == _DIMS)
    is_cut_short = _DIMS in found and fields[-1] in [(_RAW_DATA, size * width) for width in (1, 2, 4, 8)]
    return end == len(data) or len(fields) == _MAX_FIELDS or is_cut_short


def is_message(data: bytes) -> bool:
    """A number and then nested messages, as in ONNX's models and TensorFlow's tensors."""
    fields, end = _fields(data)
    nested = {key for key, length in fields if key & 7 == 2 and key > _PACKED_DIMS and length}
    return end == len(data) and len(nested) > 1 and fields[0][0] == 0x08


def _fields(data: bytes) -> tuple[list[tuple[int, int]], int]:
    """Each key with its value or length, and where they end. Writers put fields in ascending order."""
    fields: list[tuple[int, int]] = []
    end = 0
    while end < len(data) and len(fields) < _MAX_FIELDS:
        key, start = _varint(data, end)
        if key < (fields[-1][0] if fields else 8) or key & 7 not in (0, 1, 2, 5):
            break
        value, end = (0, start + _FIXED_BYTES[key & 7]) if key & 7 in _FIXED_BYTES else _varint(data, start)
        if key & 7 == 2:
            end += value
        fields.append((key, value))
    return fields, end


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    return 0, len(data) + 1
