"""Reads a recording: its index at once, and its data on demand. docs/reference/traces.md has the format."""

from __future__ import annotations

import json
import os
import struct
import zlib
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..errors import InputError, MissingFileError
from ..languages import prepare
from ..languages.base import OUTPUT, Module, Source, first_word
from ..languages.glsl.rewrites import from_webgl
from ..layouts.shapes import as_shape
from .captures import RAW_LAYOUTS, TYPES, Blob, Capture, Contents, DenseValue, Op, Pass, Value
from .dispatches import dispatch_of
from .ort_runs import OrtRun, OrtSession

MAGIC, FORMAT_VERSION = b"texpack trace ", 2
START = MAGIC + b"%d\n" % FORMAT_VERSION
MAX_BYTES, MAX_RECORD_BYTES, MAX_TEXT_BYTES = 2 << 30, 256 << 20, 4 << 20
HEADER = struct.Struct("<3I")  # the lengths of a record's text and data, and their CRC-32


def encode_record(fields: dict[str, Any], data: bytes = b"") -> bytes:
    text = json.dumps(fields).encode()
    return HEADER.pack(len(text), len(data), zlib.crc32(text + data)) + text + data


class RecordTooLarge(Exception):
    pass


class Recording:
    """`damage` says why the file could not be read to its end. What came before that is kept."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self.renderer, self.damage = Path(path).absolute(), "", ""
        self.problems: list[str] = []  # of the page
        self.omissions: list[str] = []  # where the page may have drawn unseen
        self.pending: list[str] = []  # what it still waited for at the end
        self.missed_other_hosts = False  # whether it failed to load something from one
        self.was_stopped = False  # by a person, in a loop
        self.notes: list[tuple[Any, Capture | None]] = []  # that a tool's own page made
        self._blobs: dict[str, Blob] = {}
        self._shaders: dict[str, tuple[str, str]] = {}
        self._by_id: dict[str, Op] = {}
        self._work: list[Op | OrtRun] = []
        self._runs: dict[str, OrtRun] = {}
        self._sessions: dict[str, OrtSession] = {}
        self._unless_dispatched: list[str] = []
        try:
            with open(path, "rb") as file:
                self._require_format(file, path)
                self._read(file, path)
        except FileNotFoundError as error:
            raise MissingFileError(f"Cannot read {path}: {error.strerror}.") from None
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        self.ops = [op for each in self._work for op in (each.ops() if isinstance(each, OrtRun) else [each])]
        if not any(each.is_dispatch for op in self.ops for each in op.passes):
            self.omissions += self._unless_dispatched
        if any(run.session and not run.dispatches for run in self._runs.values()):
            self.omissions.append("what ONNX Runtime computed in WebAssembly.")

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
            self._shaders[fields["id"]] = (
                str(fields.get("vertex")),
                str(fields.get("fragment", fields.get("compute"))),
            )
        elif kind == "device":
            self.renderer = self.renderer or str(fields["renderer"])
        elif kind == "problem":
            self.problems.append(str(fields["text"]))
            self.missed_other_hosts |= bool(fields.get("other_host"))
        elif kind == "omission":
            (self._unless_dispatched if fields.get("unless_dispatched") else self.omissions).append(
                str(fields["text"])
            )
        elif kind == "pending":  # A later load of the page starts afresh.
            self.pending, self.was_stopped = list(map(str, fields["texts"])), bool(fields["stopped"])
        elif kind == "note":
            self.notes.append((fields["fields"], self._texture(fields.get("texture"))))
        elif kind == "draw":
            draw = self._draw(fields)
            self._op(fields["op"], draw.name or "draw").passes.append(draw)
        elif kind == "begin":
            self._op(fields["id"], "")
        elif kind == "dispatch":
            self._add_dispatch(fields)
        elif kind in ("session", "profile", "run", "feed", "fetch"):
            self._add_to_session(kind, fields, blob)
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

    def _add_dispatch(self, fields: dict[str, Any]) -> None:
        dispatch = dispatch_of(fields, self._shaders[fields["shader"]][1], self._contents)
        if fields.get("run"):
            self._runs[fields["run"]].add(dispatch, int(fields["number"]), fields.get("node"))
            return
        op = self._op(fields["op"], "")
        op.op = op.op or dispatch.name or "dispatch"
        op.passes.append(dispatch)

    def _add_to_session(self, kind: str, fields: dict[str, Any], blob: Blob) -> None:
        if kind == "session":
            self._sessions[fields["id"]] = OrtSession(fields, self._contents)
        elif kind == "profile":
            self._sessions[fields["session"]].profile = blob
        elif kind == "run":
            self._runs[fields["id"]] = OrtRun(fields["session"] and self._sessions[fields["session"]])
            self._work.append(self._runs[fields["id"]])
        else:
            run = self._runs[fields["run"]]
            run.add_tensor(
                kind,
                str(fields["name"]),
                int(fields["onnx_type"]),
                as_shape(fields["shape"]),
                self._contents(fields),
            )

    def _contents(self, fields: dict[str, Any]) -> Contents:
        if not 0 <= int(fields["size"]) <= MAX_BYTES:
            raise ValueError(f"a buffer has {fields['size']} bytes")
        return Contents(self._blobs[fields["blob"]], int(fields["size"]), str(fields.get("buffer", "")))

    def _op(self, id: str | None, name: str) -> Op:
        """An op's draws come before its own record, which is missing if it raised."""
        if id in self._by_id:
            return self._by_id[id]
        self._work.append(op := Op(name))
        if id is not None:
            self._by_id[id] = op
        return op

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
            {OUTPUT: self._texture(fields["output"])},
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
            sizes[2] not in RAW_LAYOUTS
            or not blob.length
            or prod(sizes) * np.dtype(TYPES[fields["format"]]).itemsize != blob.length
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
        if "contents" in fields:
            contents, given = self._contents(fields["contents"]), self._value(fields.get("given"))
            return DenseValue(shape, dtype, format=TYPES[fields["format"]], given=given, contents=contents)
        blob = self._blobs[fields["blob"]]
        if prod(shape) * np.dtype(TYPES[fields["format"]]).itemsize != blob.length:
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
