"""SpirvBuilder: collects the instructions of a module."""

from __future__ import annotations

from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ....storage import Array
from ...spirv.assembly import Assembly, Instruction
from .types import U32, ArrayType, Handle, PointerType, StructType, Vector, WgslType


class Lowered(NamedTuple):
    """The result of an expression."""

    id: str
    type: Any
    value: Array | None = None  # of a constant scalar or vector
    parts: tuple[Lowered, ...] = ()  # of a constant array, matrix or struct
    space: str = ""  # if it is a reference, whose `id` is a pointer
    vector: str = ""  # the pointer to the vector, for a reference to a component that invocations share

    @property
    def is_constant(self) -> bool:
        return self.value is not None or bool(self.parts)


class SpirvBuilder:
    def __init__(self) -> None:
        self.line, self.label = 0, ""
        self._numbers, self._told_line = count(1), 0
        self._globals: list[Instruction] = []
        self._code: list[Instruction] = []
        self._declared: dict[object, str] = {}
        self._extended = self.declare("OpExtInstImport", '"GLSL.std.450"')

    def finish(self) -> Assembly:
        return Assembly([*self._globals, *self._code], "1.3")

    def new_id(self) -> str:
        return f"%{next(self._numbers)}"

    def declare(self, op: str, *operands: object, key: object = None) -> str:
        """At the top level, once for each key."""
        if (key := key or (op, *operands)) not in self._declared:
            self._declared[key] = self.new_id()
            self._globals.append(Instruction(self._declared[key], op, tuple(map(str, operands))))
        return self._declared[key]

    def annotate(self, op: str, *operands: object) -> None:
        self._globals.append(Instruction("", op, tuple(map(str, operands))))

    def do(self, op: str, *operands: object, id: str = "") -> None:
        if self._told_line != self.line:
            self._told_line = self.line
            self._code.append(Instruction("", "OpLine", ("", str(self.line))))
        words = (each.id if isinstance(each, Lowered) else str(each) for each in operands)
        self._code.append(Instruction(id, op, tuple(words)))

    def emit(self, op: str, of: WgslType | None, *operands: object) -> Lowered:
        """`op` may be the name of an extended instruction."""
        head = (
            [op, self.type_id(of)]
            if op.startswith("Op")
            else ["OpExtInst", self.type_id(of), self._extended, op]
        )
        self.do(head[0], *head[1:], *operands, id=(id := self.new_id()))
        return Lowered(id, of)

    def start_function(self, id: str, result: WgslType | None) -> None:
        self._code.append(Instruction(id, "OpFunction", (self.type_id(result),)))
        self._told_line = 0

    def start_block(self, label: str = "") -> None:
        self.label = label or self.new_id()
        self.do("OpLabel", id=self.label)

    def leave_block(self, op: str, *operands: object, then: str = "") -> None:
        self.do(op, *operands)
        self.start_block(then)

    def variable(self, name: str, of: WgslType, first: Lowered) -> Lowered:
        id = self.emit("OpVariable", PointerType(of), "Function", first).id
        self.annotate("OpName", id, f'"{name}"')
        return Lowered(id, of, space="Function")

    def constant(self, numbers: Any, of: Vector = U32) -> Lowered:
        with np.errstate(all="ignore"):
            value = np.broadcast_to(np.asarray(numbers).astype(of.dtype), of.length)
        if of.length > 1:
            components = (self.constant(each, Vector(of.scalar)).id for each in value)
            return Lowered(self.declare("OpConstantComposite", self.type_id(of), *components), of, value)
        if of.scalar == "bool":
            return Lowered(self.declare(f"OpConstant{bool(value[0])}", self.type_id(of)), of, value)
        return Lowered(self.declare("OpConstant", self.type_id(of), repr(value[0].item())), of, value)

    def zero(self, of: WgslType) -> Lowered:
        return (
            self.constant(0, of)
            if isinstance(of, Vector)
            else Lowered(self.declare("OpConstantNull", self.type_id(of)), of)
        )

    def composite(self, of: WgslType, parts: list[Lowered]) -> Lowered:
        if not all(each.is_constant for each in parts):
            return self.emit("OpCompositeConstruct", of, *parts)
        if isinstance(of, Vector):
            return self.constant(np.concatenate([np.asarray(each.value) for each in parts]), of)
        id = self.declare("OpConstantComposite", self.type_id(of), *(each.id for each in parts))
        return Lowered(id, of, parts=tuple(parts))

    def type_id(self, of: WgslType | None) -> str:
        if of in self._declared:
            return self._declared[of]
        id = self.declare(*self._declaration(of), key=of)
        if isinstance(of, ArrayType):
            self.annotate("OpDecorate", id, "ArrayStride", of.stride)
        for number, field in enumerate(of.fields) if isinstance(of, StructType) else ():
            self.annotate("OpMemberDecorate", id, number, "Offset", field.offset)
        return id

    def _declaration(self, of: WgslType | None) -> tuple[Any, ...]:
        match of:
            case Vector("bool", 1):
                return ("OpTypeBool",)
            case Vector(_, 1) if of.dtype.kind == "f":
                return "OpTypeFloat", 8 * of.dtype.itemsize
            case Vector(_, 1):
                return "OpTypeInt", 8 * of.dtype.itemsize, int(of.dtype.kind == "i")
            case Vector(scalar, length):
                return "OpTypeVector", self.type_id(Vector(scalar)), length
            case ArrayType(element, None):
                return "OpTypeRuntimeArray", self.type_id(element)
            case ArrayType(element, length):
                return "OpTypeArray", self.type_id(element), self.constant(length).id
            case StructType(fields):
                return "OpTypeStruct", *(self.type_id(each.type) for each in fields)
            case Handle(_, 0):
                return ("OpTypeSampler",)
            case Handle(scalar, axes, is_array):
                return "OpTypeImage", self.type_id(Vector(scalar)), f"{axes}D", 0, int(is_array)
            case PointerType(target, space):
                return "OpTypePointer", space, self.type_id(target)
        return ("OpTypeVoid",)
