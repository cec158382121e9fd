"""SPIR-V's types, with their layout in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..errors import CannotCheck
from ..languages.spirv.assembly import Assembly, Instruction
from ..storage import DType

BOOL = np.dtype(bool)


@dataclass(frozen=True)
class Numbers:
    """A scalar or a vector."""

    dtype: DType
    length: int = 1
    step: int = 0  # bytes between its components, if they are not adjacent

    @property
    def element(self) -> Numbers:
        return Numbers(self.dtype)

    @property
    def stride(self) -> int:
        return self.step or self.dtype.itemsize

    @property
    def size(self) -> int:
        return self.length * self.stride


@dataclass(frozen=True)
class Sequence:
    """An array, or a matrix as its columns."""

    element: Type
    length: int | None  # None if it runs to the end of its buffer
    stride: int

    @property
    def size(self) -> int:
        return (self.length or 0) * self.stride


@dataclass(frozen=True)
class Struct:
    members: tuple[Type, ...]
    offsets: tuple[int, ...]
    size: int


@dataclass(frozen=True)
class Opaque:
    """A pointer, an image, a sampler, a function or void."""

    target: Type | None = None  # of a pointer
    size: int = 0


Type = Numbers | Sequence | Struct | Opaque
_OPAQUE = ("OpTypeVoid", "OpTypeFunction", "OpTypeImage", "OpTypeSampler", "OpTypeSampledImage")


def declared(
    instruction: Instruction, assembly: Assembly, types: dict[str, Type], whole: Callable[[str], int]
) -> Type:
    """Without decorations, as in shared memory, any layout will do that keeps scalars aligned."""
    id, op, operands = instruction
    if op == "OpTypeBool":
        return Numbers(BOOL)
    if op in _OPAQUE:
        return Opaque()
    if op == "OpTypePointer":
        return Opaque(types[operands[1]])
    if op in ("OpTypeInt", "OpTypeFloat") and len(operands) == 1 + (op == "OpTypeInt"):
        kind = "f" if op == "OpTypeFloat" else "i" if operands[1] == "1" else "u"
        return Numbers(np.dtype(f"{kind}{int(operands[0]) // 8}"))
    if op == "OpTypeVector" and isinstance(scalar := types[operands[0]], Numbers):
        return Numbers(scalar.dtype, int(operands[1]))
    if op == "OpTypeMatrix":
        return Sequence(types[operands[0]], int(operands[1]), types[operands[0]].size)
    if op in ("OpTypeArray", "OpTypeRuntimeArray"):
        element, length = types[operands[0]], whole(operands[1]) if operands[1:] else None
        return Sequence(element, length, int(assembly.decorations[id,].get("ArrayStride", element.size)))
    if op != "OpTypeStruct":
        raise CannotCheck(op)
    members, offsets, end = [], [], 0
    for number, member in enumerate(operands):
        decorations = assembly.decorations[id, str(number)]
        members.append(_with_matrix_layout(types[member], decorations))
        offsets.append(int(decorations.get("Offset", end + -end % max(scalar_sizes(members[-1]), default=1))))
        end = max(end, offsets[-1] + members[-1].size)
    end += -end % max((size for each in members for size in scalar_sizes(each)), default=1)
    return Struct(tuple(members), tuple(offsets), end)


def scalar_sizes(of: Type) -> Iterator[int]:
    if isinstance(of, Numbers):
        yield of.dtype.itemsize
    elif isinstance(of, Sequence):
        yield from scalar_sizes(of.element)
    elif isinstance(of, Struct):
        for member in of.members:
            yield from scalar_sizes(member)


def scalar_count(of: Type) -> int:
    if isinstance(of, Sequence):
        return (of.length or 0) * scalar_count(of.element)
    if isinstance(of, Struct):
        return sum(map(scalar_count, of.members))
    return of.length if isinstance(of, Numbers) else 0


def _with_matrix_layout(member: Type, decorations: dict[str, str]) -> Type:
    if "MatrixStride" not in decorations or not isinstance(member, Sequence):
        return member
    if not isinstance(column := member.element, Numbers):
        return replace(member, element=_with_matrix_layout(column, decorations))
    stride = int(decorations["MatrixStride"])
    if "RowMajor" in decorations:
        return Sequence(replace(column, step=stride), member.length, column.dtype.itemsize)
    return replace(member, stride=stride)
