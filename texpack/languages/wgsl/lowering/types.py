"""WGSL's types, and how they lie in memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ....storage import DType

# "int" and "float" are the abstract types of literals.
DTYPES = {"f32": "f4", "f16": "f2", "i32": "i4", "u32": "u4", "bool": "?", "int": "i8", "float": "f8"}
_CONCRETE = {"int": "i32", "float": "f32"}


@dataclass(frozen=True)
class Vector:
    """Or a scalar, or an atomic."""

    scalar: str
    length: int = 1

    @property
    def dtype(self) -> DType:
        return np.dtype(DTYPES[self.scalar])

    @property
    def size(self) -> int:
        return self.length * (2 if self.scalar == "f16" else 4)

    @property
    def alignment(self) -> int:
        return self.size * 4 // 3 if self.length == 3 else self.size


@dataclass(frozen=True)
class ArrayType:
    """Or a matrix, as its columns."""

    element: WgslType
    length: int | None
    is_matrix: bool = False

    @property
    def stride(self) -> int:
        return _round_up(self.element.size, self.alignment)

    @property
    def size(self) -> int:
        return (self.length or 1) * self.stride

    @property
    def alignment(self) -> int:
        return self.element.alignment


class StructField(NamedTuple):
    name: str
    type: WgslType
    offset: int


@dataclass(frozen=True)
class StructType:
    fields: tuple[StructField, ...]
    size: int
    alignment: int


@dataclass(frozen=True)
class Handle:
    """A texture, or without axes a sampler."""

    scalar: str = "f32"
    axes: int = 0
    is_array: bool = False
    size: int = 0
    alignment: int = 1


@dataclass(frozen=True)
class PointerType:
    target: WgslType
    space: str = "Function"
    size: int = 0
    alignment: int = 1


WgslType = Vector | ArrayType | StructType | Handle | PointerType
BOOL, I32, U32 = Vector("bool"), Vector("i32"), Vector("u32")


def struct_of(fields: Iterable[tuple[str, WgslType, int | None, int | None]]) -> StructType:
    """Each field has its @align and its @size, or None."""
    placed, end, most = [], 0, 1
    for name, of, alignment, size in fields:
        start, most = _round_up(end, alignment or of.alignment), max(most, alignment or of.alignment)
        placed.append(StructField(name, of, start))
        end = start + (size or of.size)
    return StructType(tuple(placed), _round_up(end, most), most)


def scalar_of(of: WgslType) -> str:
    """Empty for a struct."""
    return scalar_of(of.element) if isinstance(of, ArrayType) else of.scalar if isinstance(of, Vector) else ""


def with_scalar(of: WgslType, scalar: str) -> WgslType:
    if isinstance(of, ArrayType):
        return replace(of, element=with_scalar(of.element, scalar))
    return replace(of, scalar=scalar) if isinstance(of, Vector) else of


def concrete(of: WgslType) -> WgslType:
    return with_scalar(of, _CONCRETE.get(scalar_of(of), scalar_of(of)))


def common_scalar(types: Iterable[WgslType]) -> str:
    """The one that all the others convert to."""
    return max(map(scalar_of, types), key=lambda scalar: {"int": 0, "float": 1}.get(scalar, 2))


def _round_up(size: int, alignment: int) -> int:
    return size + -size % alignment
