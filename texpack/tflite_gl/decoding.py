"""Reads a FlatBuffer into a tree. The flatbuffers package checks nothing, so each step is verified first."""

from __future__ import annotations

from typing import Any

import numpy as np
from flatbuffers import encode, packer
from flatbuffers.table import Table

from .schema import IDENTIFIER, ROOT, TABLES, Corrupted, SchemaField, Tree, place_of, table_of

# Offsets may be shared, so a small file can describe a vast tree. It may grow by this much.
_MAX_GROWTH, _ALLOWANCE = 4, 1 << 20
_COST_OF_A_TABLE = 32


def decode(data: bytes) -> Tree:
    return _VerifyingReader(data).root()


class _VerifyingReader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.budget = _MAX_GROWTH * len(data) + _ALLOWANCE

    def root(self) -> Tree:
        self._require("the header", 0, 8)
        if (identifier := self.data[4:8]) != IDENTIFIER:
            hint = (
                " This is a .tflite model, which the GL delegate has yet to compile."
                if identifier == b"TFL3"
                else ""
            )
            raise Corrupted(f"the identifier at byte 4 is {identifier!r}, not {IDENTIFIER!r}.{hint}")
        return self._table("", self._follow("the root", 0), ROOT)

    def _require(self, place: str, start: int, size: int, alignment: int = 1) -> None:
        if start < 0 or start + size > len(self.data):
            raise Corrupted(
                f"{place or 'the root'}: it needs bytes {start} to {start + size} of {len(self.data)}."
            )
        if start % alignment:
            raise Corrupted(
                f"{place or 'the root'}: it lies at byte {start}, not at a multiple of {alignment}."
            )

    def _spend(self, place: str, size: int) -> None:
        self.budget -= size
        if self.budget < 0:
            raise Corrupted(
                f"{place}: shared parts make it over {_MAX_GROWTH} times the file's size, the limit."
            )

    def _number(self, place: str, position: int, form: Any) -> int:
        self._require(place, position, form.size, form.size)
        return int(encode.Get(form, self.data, position))

    def _follow(self, place: str, position: int) -> int:
        if not (offset := self._number(place, position, packer.uoffset)):
            raise Corrupted(f"{place}: the offset at byte {position} points at itself.")
        return position + offset

    def _table(self, place: str, position: int, name: str) -> Tree:
        self._spend(place, _COST_OF_A_TABLE)
        vtable = position - self._number(place, position, packer.soffset)
        if (size := self._number(place, vtable, packer.voffset)) % 2 or size < 4:
            raise Corrupted(f"{place or 'the root'}: its vtable at byte {vtable} claims {size} bytes.")
        self._require(place, vtable, size)
        table, tree = Table(self.data, position), Tree()
        for slot, field in enumerate(TABLES[name]):
            offset, where = table.Offset(4 + 2 * slot), place_of(place, field.name)
            if field.kind in ("bool", "u32", "enum"):
                tree[field.name] = self._scalar(where, offset and position + offset, field)
            elif offset and field.kind in ("table", "union"):
                if (inner := table_of(name, slot, tree)) != "NONE":
                    tree[field.name] = self._table(where, self._follow(where, position + offset), inner)
            elif offset:
                tree[field.name] = self._vector(place, self._follow(where, position + offset), field)
        return tree

    def _scalar(self, place: str, position: int, field: SchemaField) -> Any:
        form = packer.uint32 if field.kind == "u32" else packer.uint8
        value = position and self._number(place, position, form)
        if field.kind != "enum":
            return bool(value) if field.kind == "bool" else value
        if value >= len(field.of):
            raise Corrupted(f"{place}: {value}, at byte {position}, is none of {', '.join(field.of)}.")
        return field.of[value]

    def _vector(self, parent: str, position: int, field: SchemaField) -> Any:
        place = place_of(parent, field.name)
        if field.kind == "string":
            return self._string(place, position)
        start, count = self._items(place, position, 1 if field.kind == "bytes" else 4, field.limit)
        if field.kind == "bytes":
            return self.data[start : start + count]
        if field.kind == "numbers":
            return np.frombuffer(self.data, field.of, count, start).tolist()
        places = ((place_of(parent, field.name, number), start + 4 * number) for number in range(count))
        if field.kind == "strings":
            return [self._string(where, self._follow(where, at)) for where, at in places]
        return [self._table(where, self._follow(where, at), field.of) for where, at in places]

    def _items(self, place: str, position: int, item_size: int, limit: int = 1 << 31) -> tuple[int, int]:
        count = self._number(place, position, packer.uoffset)
        self._require(place, position + 4, count * item_size)
        if count > limit:
            raise Corrupted(f"{place}: it has {count} items, and the limit is {limit}.")
        self._spend(place, count * item_size)
        return position + 4, count

    def _string(self, place: str, position: int) -> str:
        start, count = self._items(place, position, 1)
        if self.data[start + count : start + count + 1] != b"\0":
            raise Corrupted(f"{place}: the string is not terminated at byte {start + count}.")
        try:
            return self.data[start : start + count].decode()
        except UnicodeDecodeError as error:
            raise Corrupted(f"{place}: the string is not UTF-8 at byte {start + error.start}.") from None
