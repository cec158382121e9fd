"""The format's tables, as data. A *tree* is a file as nested dicts, with the names that flatc gives it."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..errors import InputError

Tree = dict[str, Any]

IDENTIFIER = b"AFCM"
ROOT = "CompiledModel"
ACCESS_TYPES = ("READ", "WRITE", "READ_WRITE")
DATA_TYPES = ("UNKNOWN", "FLOAT32", "FLOAT16", "INT32", "INT16")
OBJECT_TYPES = ("UNKNOWN", "BUFFER", "TEXTURE")
PARAMETER_TYPES = ("INT32", "UINT32", "FLOAT32", "INT32_2")
SIZE_ARMS = ("NONE", "Uint1", "Uint2", "Uint3")

MAX_FILE_BYTES = (2 << 30) - 1  # FlatBuffers' own
MAX_PROGRAMS = 10_000


class SchemaField(NamedTuple):
    """`kind` is "bool", "u32", "enum", "string", "bytes", "numbers", "table", "union", "strings" or "tables".

    `of` is an enum's names, the numbers' numpy type or a table's name. A union follows its tag, an enum.
    """

    name: str
    kind: str
    of: Any = None
    limit: int = 1 << 31  # of a vector's length


def _u32(*names: str) -> tuple[SchemaField, ...]:
    return tuple(SchemaField(name, "u32") for name in names)


# A field's place in its tuple is its slot.
TABLES: dict[str, tuple[SchemaField, ...]] = {
    ROOT: (
        SchemaField("parameters", "table", "Parameters"),
        SchemaField("shaders", "strings", limit=MAX_PROGRAMS),
        SchemaField("programs", "tables", "Program", MAX_PROGRAMS),
    ),
    "Parameters": (SchemaField("dynamic_batch", "bool"),),
    "Program": (
        SchemaField("objects", "tables", "Object", 256),
        SchemaField("parameters", "tables", "UniformParameter", 4096),
        SchemaField("number_workgroups", "table", "Uint3"),
        SchemaField("workgroup_size", "table", "Uint3"),
        SchemaField("shader_index", "u32"),
        SchemaField("binary", "table", "ProgramBinary"),
    ),
    "ProgramBinary": (SchemaField("format", "u32"), SchemaField("binary", "bytes")),
    "UniformParameter": (
        SchemaField("name", "string"),
        SchemaField("type", "enum", PARAMETER_TYPES),
        SchemaField("data_type", "enum", ("NONE", "DataInt32", "DataFloat", "DataUint32")),
        SchemaField("data", "union"),
    ),
    "DataInt32": (SchemaField("data", "numbers", "<i4", 1 << 16),),
    "DataFloat": (SchemaField("data", "numbers", "<f4", 1 << 16),),
    "DataUint32": (SchemaField("data", "numbers", "<u4", 1 << 16),),
    "Object": (
        SchemaField("access", "enum", ACCESS_TYPES),
        SchemaField("binding", "u32"),
        SchemaField("data_type", "enum", DATA_TYPES),
        SchemaField("type", "enum", OBJECT_TYPES),
        SchemaField("size_type", "enum", SIZE_ARMS),
        SchemaField("size", "union"),
        SchemaField("object_type", "enum", ("NONE", "ObjectData", "ObjectRef")),
        SchemaField("object", "union"),
    ),
    "ObjectData": (SchemaField("data", "bytes"),),
    "ObjectRef": _u32("global_id"),
    "Uint1": _u32("x"),
    "Uint2": _u32("x", "y"),
    "Uint3": _u32("x", "y", "z"),
}
_ITEM_NAMES = {"programs": "program", "shaders": "shader", "objects": "object", "parameters": "uniform"}


class Corrupted(InputError):
    """A file is not a compiled model that TFLite could read."""


def place_of(parent: str, field: str, number: int | None = None) -> str:
    """Name a field for messages, such as "program 2, object 0, size"."""
    own = field if number is None else f"{_ITEM_NAMES[field]} {number}"
    return f"{parent}, {own}" if parent else own


def table_of(table: str, slot: int, tree: Tree) -> str:
    """The table that a field holds. For a union it is the one that the tag names, or "NONE"."""
    fields = TABLES[table]
    return str(tree[fields[slot - 1].name] if fields[slot].kind == "union" else fields[slot].of)
