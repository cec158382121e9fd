"""What a recording holds: ops, their passes and their tensors. The data stays in the file until needed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..languages.base import Module
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..reference.packing import decode
from ..storage import BYTES, Array

TYPES = {"float32": "<f4", "float16": "<f4", "unorm8": "u1", "int32": "<i4", "uint32": "<u4"}  # of WebGL's
RAW_LAYOUTS = {1: "h w -> | h | w |", 4: "h w c -> | h | w | c"}
BUFFER = "webgpu_buffer"
_NO_LIMIT = 1 << 20


class Blob(NamedTuple):
    path: Path
    start: int
    length: int

    def read(self, format: str) -> Array:
        dtype = np.dtype(TYPES[format])
        return np.fromfile(self.path, dtype, self.length // dtype.itemsize, offset=self.start)


class Contents(NamedTuple):
    """Bytes as they lay in memory. The blob leaves out the zeros at the end."""

    blob: Blob
    size: int
    buffer: str = ""  # which one held them

    def read(self, dtype: str, count: int) -> Array:
        """The first items."""
        data = np.zeros(count * np.dtype(dtype).itemsize, BYTES)
        with open(self.blob.path, "rb") as file:
            file.seek(self.blob.start)
            file.readinto(data[: self.blob.length].data)
        return data.view(dtype)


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
        return plan(shape, RAW_LAYOUTS[self.lanes], storage=storage, max_texture_size=_NO_LIMIT)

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

    def holding(self, texels: Array) -> Array:
        """Other texels, as a kernel takes them in place of its own."""
        return texels.reshape(self.raw_plan.shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class BufferCapture(Capture):
    """A buffer at one moment, in the type that one shader declares. Under any type it is the same capture."""

    contents: Contents
    is_block: bool  # of uniforms

    @staticmethod
    def of(contents: Contents, format: str, is_block: bool) -> BufferCapture:
        length = contents.size // np.dtype(format).itemsize
        return BufferCapture(
            contents.blob, format, length, 1, 1, BUFFER, (length,), contents=contents, is_block=is_block
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BufferCapture) and self.contents == other.contents

    def __hash__(self) -> int:
        return hash(self.contents)

    def texels(self) -> Array:
        return self.contents.read(self.format, self.width).reshape(1, -1, 1)

    @property
    def raw_plan(self) -> Plan:
        return plan(self.shape, BUFFER, storage=self.format)

    @property
    def plan(self) -> Plan:
        return self.raw_plan

    def holding(self, texels: Array) -> Array:
        """Bytes are taken as they are."""
        flat = texels.reshape(-1)
        return flat.view(self.format) if flat.dtype == BYTES else flat.astype(self.format)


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

    @property
    def layout(self) -> str | None:
        return self.texture.layout if self.texture else None

    @property
    def gpu_blob(self) -> Blob | None:
        return self.texture.blob if self.texture else None

    def __str__(self) -> str:
        return f"{self.shape} as {self.layout}" if self.layout else f"{self.shape} on the CPU"


@dataclass(frozen=True, kw_only=True)
class DenseValue(Value):
    """In row-major order, from the start of its contents. `format` is numpy's name for the stored type."""

    contents: Contents

    def numpy(self, texels: Array | None = None) -> Array:
        size, room = prod(self.shape), self.contents.size // np.dtype(self.format).itemsize
        if room < size:
            raise InputError(f"Its buffer holds {room} values, too few for shape {self.shape}.")
        if texels is None:
            return self.contents.read(self.format, size).reshape(self.shape)
        return np.frombuffer(texels.tobytes(), self.format, size).reshape(self.shape)

    @property
    def layout(self) -> str | None:
        return BUFFER if self.contents.buffer else None

    @property
    def gpu_blob(self) -> Blob | None:
        return self.contents.blob if self.contents.buffer else None

    def __str__(self) -> str:
        return f"{self.shape} of {self.dtype}"


@dataclass(frozen=True)
class Pass:
    """One recorded draw or dispatch."""

    name: str
    text: str  # of its shader, as the engine wrote it
    load: Callable[[str], Module]  # turns that into what is run here
    uniforms: dict[str, Array]
    inputs: dict[str, Capture | None]  # None where it could not be read
    outputs: dict[str, Capture | None]  # A dispatch's are among its inputs too, as they were before.
    caveats: tuple[str, ...]  # ways in which a replay is not the same pass
    other_stages: Hashable = None  # identifies what ran beside the shader, and is not replayed
    groups: Shape | None = None  # of a dispatch
    constants: Mapping[str, Array] = field(default_factory=dict)
    subgroup_size: int | None = None
    refusal: str = ""  # the browser's message, if it did not take the shader or the dispatch
    loss: str = ""  # why it did not run, if the fault lay elsewhere

    @property
    def module(self) -> Module:
        return self.load(self.text)

    @property
    def output(self) -> Capture | None:
        return next(iter(self.outputs.values()), None)

    @property
    def is_dispatch(self) -> bool:
        return self.groups is not None

    @property
    def noun(self) -> str:
        return "dispatch" if self.is_dispatch else "draw"


@dataclass
class Op:
    """A pass outside any op stands as an op of its own, with no engine."""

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
    compute: Callable[[Mapping[str, Array]], list[Array]] | None = (
        None  # a reference, with some inputs changed
    )
    is_coarse: bool = False  # It is meant to round its inputs to fewer bits.
    model_crc: int | None = None  # of the file that its session was made from
    tensor_names: tuple[str, ...] = ()  # of its outputs, in that model
