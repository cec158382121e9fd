"""Writes a validated tree as a FlatBuffer."""

from __future__ import annotations

from typing import Any

import flatbuffers
import numpy as np

from ..errors import TooLargeError
from .schema import IDENTIFIER, MAX_FILE_BYTES, ROOT, TABLES, SchemaField, Tree, table_of

_ROOM_FOR_A_VALUE = 24  # its slot, its offset, its length and its padding


def encode(tree: Tree) -> bytes:
    if (size := _size_at_most(tree)) > MAX_FILE_BYTES:
        raise TooLargeError(f"The model takes about {size} bytes, and a FlatBuffer holds under 2 GiB.")
    builder = flatbuffers.Builder(size)
    builder.Finish(_table(builder, tree, ROOT), IDENTIFIER)
    return bytes(builder.Output())


def _size_at_most(value: Any) -> int:
    if isinstance(value, dict | list):
        return _ROOM_FOR_A_VALUE + sum(
            map(_size_at_most, value.values() if isinstance(value, dict) else value)
        )
    return _ROOM_FOR_A_VALUE + (
        len(value.encode() if isinstance(value, str) else value) if isinstance(value, str | bytes) else 0
    )


def _table(builder: flatbuffers.Builder, tree: Tree, name: str) -> int:
    fields = [(slot, field) for slot, field in enumerate(TABLES[name]) if field.name in tree]
    offsets = {
        slot: _table(builder, tree[field.name], table_of(name, slot, tree))
        if field.kind in ("table", "union")
        else _vector(builder, tree[field.name], field)
        for slot, field in fields
        if field.kind not in ("bool", "u32", "enum")
    }
    builder.StartObject(len(TABLES[name]))
    for slot, field in fields:
        value = tree[field.name]
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        elif field.kind == "u32":
            builder.PrependUint32Slot(slot, value, 0)
        else:
            builder.PrependUint8Slot(slot, field.of.index(value) if field.kind == "enum" else int(value), 0)
    return int(builder.EndObject())


def _vector(builder: flatbuffers.Builder, value: Any, field: SchemaField) -> int:
    if field.kind == "string":
        return int(builder.CreateString(value.encode()))
    if field.kind == "numbers":
        return int(builder.CreateNumpyVector(np.array(value, field.of)))
    if field.kind == "bytes":
        return int(builder.CreateByteVector(value))
    offsets = [
        builder.CreateString(item.encode()) if field.kind == "strings" else _table(builder, item, field.of)
        for item in value
    ]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())
