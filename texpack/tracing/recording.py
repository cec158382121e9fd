"""Reads a recording: its index at once, and its textures on demand. docs/guides/tracing.md has the format."""

from __future__ import annotations

import json
import os
import struct
import zlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..errors import InputError, MissingFileError
from ..languages import prepare
from ..languages.base import Module, Source, first_word
from ..languages.glsl.rewrites import from_webgl
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape, as_shape
from ..reference.packing import decode
from ..storage import Array

MAGIC, FORMAT_VERSION = b"texpack trace ", 1
START = MAGIC + b"%d\n" % FORMAT_VERSION
MAX_BYTES, MAX_RECORD_BYTES, MAX_TEXT_BYTES = 2 << 30, 256 << 20, 4 << 20
HEADER = struct.Struct("<3I")  # the lengths of a record's text and data, and their CRC-32
_TYPES = {"float32": "<f4", "float16": "<f4", "unorm8": "u1", "int32": "<i4", "uint32": "<u4"}
_RAW_LAYOUTS = {1: "h w -> | h | w |", 4: "h w c -> | h | w | c"}
_NO_LIMIT = 1 << 20


def encode_record(fields: dict[str, Any], data: bytes = b"") -> bytes:
    text = json.dumps(fields).encode()
    return HEADER.pack(len(text), len(data), zlib.crc32(text + data)) + text + data


class RecordTooLarge(Exception):
    pass


class Blob(NamedTuple):
    path: Path
    start: int
    length: int

    def read(self, format: str) -> Array:
        dtype = np.dtype(_TYPES[format])
        return np.fromfile(self.path, dtype, self.length // dtype.itemsize, offset=self.start)


@dataclass(frozen=True)
class Capture:
    """A texture as it was at one moment. `layout` and `shape` are there if an adapter knew them."""

    blob: Blob
    format: str
    width: int
    height: int
    lanes: int
    layout: str | None = None
    shape: Shape = ()

    def texels(self) -> Array:
        """As a shader sees them, so float16 and RGBA8 are float32."""
        texels = self.blob.read(self.format).reshape(self.height, self.width, self.lanes)
        return texels / np.float32(255) if self.format == "unorm8" else texels

    @property
    def raw_plan(self) -> Plan:
        shape = (self.height, self.width, self.lanes)[: 2 if self.lanes == 1 else 3]
        storage = self.format if self.format.endswith("int32") else "float32"
        return plan(shape, _RAW_LAYOUTS[self.lanes], storage=storage, max_texture_size=_NO_LIMIT)

    @property
    def plan(self) -> Plan:
        """Raises InputError if the texture is too small for its tensor."""
        if self.layout is None or self.format == "unorm8":
            return self.raw_plan
        return plan(self.shape, self.layout, width=self.width, height=self.height, max_texture_size=_NO_LIMIT)

    def fitted(self, texels: Array) -> Array:
        """WebGL1 keeps one value a texel in RGBA."""
        return np.ascontiguousarray(texels[..., : self.plan.lanes])

    def tensor(self, texels: Array | None = None) -> Array:
        return decode(self.fitted(self.texels() if texels is None else texels), self.plan)


@dataclass(frozen=True)
class Value:
    """An op's input or output: in a texture, from `offset` on, or else on the CPU."""

    shape: Shape
    dtype: str
    texture: Capture | None = None
    offset: int = 0
    blob: Blob | None = None
    format: str = "float32"
    given: Value | None = None  # on the CPU, if this op uploaded it

    def numpy(self, texels: Array | None = None) -> Array:
        if self.texture is None:
            assert self.blob is not None
            return self.blob.read(self.format).reshape(self.shape)
        flat = self.texture.tensor(texels).reshape(-1)
        if flat.size < self.offset + prod(self.shape):
            raise InputError(f"Its texture holds {flat.size} values, too few for shape {self.shape}.")
        return flat[self.offset : self.offset + prod(self.shape)].reshape(self.shape)

    def __str__(self) -> str:
        return f"{self.shape} as {self.texture.layout}" if self.texture else f"{self.shape} on the CPU"


@dataclass(frozen=True)
class Pass:
    """One recorded draw or dispatch."""

    name: str
    text: str  # of its shader, as the engine wrote it
    load: Callable[[str], Module]  # turns that into what is run here
    uniforms: dict[str, Array]
    inputs: dict[str, Capture | None]  # None where it could not be read
    output: Capture | None
    caveats: tuple[str, ...]  # ways in which a replay is not the same pass
    other_stages: Hashable  # identifies what ran beside the shader, and is not replayed

    @property
    def module(self) -> Module:
        return self.load(self.text)


@dataclass
class Op:
    """A draw outside any op stands as an op of its own, with no engine."""

    op: str
    name: str = ""
    engine: str = ""
    fused: str = ""  # an activation that the engine has merged into it
    source: str = ""  # the shader of an op that has no draws
    inputs: dict[str, Value | None] = field(default_factory=dict)
    outputs: list[Value | None] = field(default_factory=list)
    uploads: list[tuple[str, Value]] = field(default_factory=list)  # each with its input's name, if any
    passes: list[Pass] = field(default_factory=list)
    reference: list[Value | None] | str = "the recording ended before its reference"  # or why there is none


class Recording:
    """`damage` says why the file could not be read to its end. What came before that is kept."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self.renderer, self.damage = Path(path).absolute(), "", ""
        self.ops: list[Op] = []
        self.problems: list[str] = []  # of the page
        self.omissions: list[str] = []  # where the page may have drawn unseen
        self.pending: list[str] = []  # what it still waited for at the end
        self.missed_other_hosts = False  # whether it failed to load something from one
        self.was_stopped = False  # by a person, in a loop
        self.notes: list[tuple[Any, Capture | None]] = []  # that a tool's own page made
        self._blobs: dict[str, Blob] = {}
        self._shaders: dict[str, tuple[str, str]] = {}
        self._by_id: dict[str, Op] = {}
        try:
            with open(path, "rb") as file:
                self._require_format(file, path)
                self._read(file, path)
        except FileNotFoundError as error:
            raise MissingFileError(f"Cannot read {path}: {error.strerror}.") from None
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None

    @property
    def has_work(self) -> bool:
        """Whether anything ran on the GPU."""
        return any(op.passes or op.source for op in self.ops)

    def _require_format(self, file: BinaryIO, path: object) -> None:
        line = file.readline(32)
        if not line.startswith(MAGIC) or not (version := line.removeprefix(MAGIC).strip()).isdigit():
            raise InputError(f"{path} is not a texpack recording.", "A page's name ends in .html.")
        if int(version) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {int(version)}, which needs a newer texpack.")
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 30} GiB, the limit for a recording.")

    def _read(self, file: BinaryIO, path: object) -> None:
        start = file.tell()
        try:
            for fields, blob in records(file, self.path):
                if fields["type"] == "end":
                    return
                self._add(fields, blob)
                start = file.tell()
            self.damage = f"{path} is cut short at byte {start}."
        except RecordTooLarge as error:
            self.damage = f"{path} cannot be read past byte {start}: {error}."
        except KeyError as error:
            self.damage = (
                f"{path} has been altered at byte {start}: a record lacks or wrongly names {error!s:.200}."
            )
        except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
            self.damage = f"{path} has been altered at byte {start}: {error!s:.200}."

    def _add(self, fields: dict[str, Any], blob: Blob) -> None:
        kind = fields["type"]
        if kind == "blob":
            self._blobs[fields["id"]] = blob
        elif kind == "shader":
            self._shaders[fields["id"]] = str(fields.get("vertex")), str(fields.get("fragment"))
        elif kind == "device":
            self.renderer = self.renderer or str(fields["renderer"])
        elif kind == "problem":
            self.problems.append(str(fields["text"]))
            self.missed_other_hosts |= bool(fields.get("other_host"))
        elif kind == "omission":
            self.omissions.append(str(fields["text"]))
        elif kind == "pending":  # A later load of the page starts afresh.
            self.pending, self.was_stopped = list(map(str, fields["texts"])), bool(fields["stopped"])
        elif kind == "note":
            self.notes.append((fields["fields"], self._texture(fields.get("texture"))))
        elif kind == "draw":
            draw = self._draw(fields)
            self._op(fields["op"], draw.name or "draw").passes.append(draw)
        elif kind == "op":
            op = self._op(fields["id"], "")
            op.op, op.name, op.engine, op.fused, op.source = (
                str(fields.get(key, "")) for key in ("op", "name", "engine", "fused", "source")
            )
            op.inputs = {name: self._value(value) for name, value in fields["inputs"].items()}
            op.outputs = list(map(self._value, fields["outputs"]))
            others = [(str(name), self._value(value)) for name, value in fields.get("uploads", ())]
            op.uploads = [(name, each) for name, each in (*op.inputs.items(), *others) if each and each.given]
        elif kind == "reference":
            outputs = fields.get("outputs")
            self._by_id[fields["op"]].reference = (
                list(map(self._value, outputs)) if outputs else str(fields["problem"])
            )

    def _op(self, id: str | None, name: str) -> Op:
        """An op's draws come before its own record, which is missing if it raised."""
        if id not in self._by_id:
            self.ops.append(Op(name))
            if id is None:
                return self.ops[-1]
            self._by_id[id] = self.ops[-1]
        return self._by_id[id]

    def _draw(self, fields: dict[str, Any]) -> Pass:
        uniforms = {
            name: np.array(value["bits"], np.uint32).view(np.float32)
            if "bits" in value
            else np.array(value["numbers"], np.int64)
            for name, value in fields["uniforms"].items()
        }
        inputs = {name: self._texture(texture) for name, texture in fields["inputs"].items()}
        vertex, fragment = self._shaders[fields["shader"]]
        caveats = tuple(dict.fromkeys(map(str, fields["caveats"])))
        return Pass(
            str(fields.get("name", "")),
            fragment,
            _load_webgl,
            uniforms,
            inputs,
            self._texture(fields["output"]),
            caveats,
            (vertex, *(value.tobytes() for name, value in uniforms.items() if first_word(name) in vertex)),
        )

    def _texture(self, fields: dict[str, Any] | None) -> Capture | None:
        if fields is None:
            return None
        sizes, blob = (
            as_shape([fields[key] for key in ("width", "height", "lanes")]),
            self._blobs[fields["blob"]],
        )
        if (
            sizes[2] not in _RAW_LAYOUTS
            or not blob.length
            or prod(sizes) * np.dtype(_TYPES[fields["format"]]).itemsize != blob.length
        ):
            raise ValueError("a texture does not have the size of its data")
        tensor = fields.get("tensor")
        layout, shape = (str(tensor["layout"]), as_shape(tensor["shape"])) if tensor else (None, ())
        return Capture(blob, fields["format"], sizes[0], sizes[1], sizes[2], layout, shape)

    def _value(self, fields: dict[str, Any] | None) -> Value | None:
        if fields is None:
            return None
        shape, dtype = as_shape(fields["shape"]), str(fields["dtype"])
        if "texture" in fields:
            texture, given = self._texture(fields["texture"]), self._value(fields.get("given"))
            return Value(shape, dtype, texture, int(fields.get("offset", 0)), given=given)
        blob = self._blobs[fields["blob"]]
        if prod(shape) * np.dtype(_TYPES[fields["format"]]).itemsize != blob.length:
            raise ValueError("a tensor does not have the size of its data")
        return Value(shape, dtype, blob=blob, format=fields["format"])


def _load_webgl(fragment: str) -> Module:
    return prepare(Source(from_webgl(fragment)))


def records(file: BinaryIO, path: Path) -> Iterator[tuple[dict[str, Any], Blob]]:
    """Each whole record from here on. Raises ValueError at one that is wrong."""
    while len(header := file.read(HEADER.size)) == HEADER.size:
        text_length, data_length, crc = HEADER.unpack(header)
        if file.tell() + text_length + data_length > os.fstat(file.fileno()).st_size:
            return
        sizes = ("text", text_length, MAX_TEXT_BYTES), ("data", data_length, MAX_RECORD_BYTES)
        for part, length, limit in sizes:
            if length > limit:
                raise RecordTooLarge(
                    f"a record has {length} bytes of {part}, and the limit is {limit >> 20} MiB"
                )
        text, blob = file.read(text_length), Blob(path, file.tell(), data_length)
        data = file.read(data_length)
        if zlib.crc32(data, zlib.crc32(text)) != crc:
            raise ValueError("a record does not match its checksum")
        yield json.loads(text), blob
