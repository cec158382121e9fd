"""Conversions, constructors and operators. Constants are folded, as lengths and sizes are made of them.

The checker spreads a scalar over a vector by itself, so none is repeated here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .builder import Lowered, SpirvBuilder
from .types import ArrayType, StructType, Vector, WgslType, common_scalar, concrete, scalar_of, with_scalar


def _divided(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _ordering(name: str) -> str:
    return f"FOrd{name} S{name} U{name}"


# The instructions for floats, signed and unsigned integers and bools, and the function that folds it.
_OPERATORS: dict[str, tuple[str, Any]] = {
    "+": ("FAdd IAdd IAdd", np.add),
    "-": ("FSub ISub ISub", np.subtract),
    "*": ("FMul IMul IMul", np.multiply),
    "/": ("FDiv SDiv UDiv", _divided),
    "%": ("FRem SRem UMod", np.fmod),
    "&": ("- BitwiseAnd BitwiseAnd LogicalAnd", np.bitwise_and),
    "|": ("- BitwiseOr BitwiseOr LogicalOr", np.bitwise_or),
    "^": ("- BitwiseXor BitwiseXor", np.bitwise_xor),
    "<<": ("- ShiftLeftLogical ShiftLeftLogical", np.left_shift),
    ">>": ("- ShiftRightArithmetic ShiftRightLogical", np.right_shift),
    "==": ("FOrdEqual IEqual IEqual LogicalEqual", np.equal),
    "!=": ("FUnordNotEqual INotEqual INotEqual LogicalNotEqual", np.not_equal),
    "<": (_ordering("LessThan"), np.less),
    "<=": (_ordering("LessThanEqual"), np.less_equal),
    ">": (_ordering("GreaterThan"), np.greater),
    ">=": (_ordering("GreaterThanEqual"), np.greater_equal),
}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_CONVERSIONS = {
    "ff": "OpFConvert",
    "fi": "OpConvertFToS",
    "fu": "OpConvertFToU",
    "if": "OpConvertSToF",
    "uf": "OpConvertUToF",
}


def by_kind(choices: str, of: Vector) -> str:
    return choices.split()["fiub".index(of.dtype.kind)]


def converted(builder: SpirvBuilder, term: Lowered, scalar: str) -> Lowered:
    if (of := with_scalar(term.type, scalar)) == term.type:
        return term
    if isinstance(of, ArrayType):
        parts = (part_of(builder, term, number) for number in range(of.length or 0))
        return builder.composite(of, [converted(builder, each, scalar) for each in parts])
    assert isinstance(of, Vector)
    kinds = term.type.dtype.kind + of.dtype.kind
    if term.value is not None:
        limits = (np.iinfo(of.dtype).min, np.iinfo(of.dtype).max) if kinds in ("fi", "fu") else None
        return builder.constant(term.value.astype(float).clip(*limits) if limits else term.value, of)
    if scalar == "bool":
        return binary(builder, "!=", term, builder.zero(term.type))
    if term.type.scalar == "bool":
        return builder.emit("OpSelect", of, term, builder.constant(1, of), builder.zero(of))
    return builder.emit(_CONVERSIONS.get(kinds, "OpSConvert"), of, term)


def as_type(builder: SpirvBuilder, term: Lowered, of: WgslType | None) -> Lowered:
    """Without a type, an abstract value takes its default one."""
    return converted(builder, term, scalar_of(of or concrete(term.type)))


def unified(builder: SpirvBuilder, terms: list[Lowered], as_floats: bool = False) -> list[Lowered]:
    scalar = common_scalar([*(each.type for each in terms), Vector("float" if as_floats else "int")])
    return [converted(builder, each, scalar) for each in terms]


def widest(terms: list[Lowered]) -> Vector:
    of: Vector = max((each.type for each in terms), key=lambda each: each.length)
    return of


def type_of_part(of: WgslType, number: int) -> WgslType:
    if isinstance(of, StructType):
        return of.fields[number].type
    return of.element if isinstance(of, ArrayType) else Vector(scalar_of(of))


def part_of(builder: SpirvBuilder, term: Lowered, number: int) -> Lowered:
    if term.value is not None:
        return builder.constant(term.value[number], Vector(term.type.scalar))
    if term.parts:
        return term.parts[number]
    return builder.emit("OpCompositeExtract", type_of_part(term.type, number), term, number)


def swizzled(builder: SpirvBuilder, term: Lowered, numbers: list[int]) -> Lowered:
    of = Vector(term.type.scalar, len(numbers))
    if term.value is not None:
        return builder.constant(term.value[numbers], of)
    return builder.emit("OpVectorShuffle", of, term, term, *numbers)


def constructed(builder: SpirvBuilder, of: WgslType, terms: list[Lowered]) -> Lowered:
    if not terms:
        return builder.zero(of)
    if isinstance(of, StructType):
        pairs = zip(terms, of.fields, strict=True)
        return builder.composite(of, [as_type(builder, term, field.type) for term, field in pairs])
    terms = [converted(builder, each, scalar_of(of)) for each in terms]
    if terms[0].type == of:
        return terms[0]
    if isinstance(of, Vector):
        return builder.composite(of, terms if terms[1:] else terms * of.length)
    if isinstance(of, ArrayType) and isinstance(column := of.element, Vector) and len(terms) != of.length:
        starts = range(0, len(terms), column.length)
        terms = [builder.composite(column, terms[start : start + column.length]) for start in starts]
    return builder.composite(of, terms)


def binary(builder: SpirvBuilder, sign: str, a: Lowered, b: Lowered) -> Lowered:
    if sign in ("<<", ">>"):
        a = a if b.is_constant else as_type(builder, a, None)
        b = converted(builder, b, "u32")
    else:
        a, b = unified(builder, [a, b])
    if isinstance(a.type, ArrayType) or isinstance(b.type, ArrayType):
        return _of_matrices(builder, sign, a, b)
    instructions, fold = _OPERATORS[sign]
    of = Vector("bool" if sign in _COMPARISONS else a.type.scalar, widest([a, b]).length)
    if a.value is None or b.value is None:
        return builder.emit(f"Op{by_kind(instructions, a.type)}", of, a, b)
    with np.errstate(all="ignore"):
        return builder.constant(fold(a.value, b.value), of)


def negated(builder: SpirvBuilder, term: Lowered) -> Lowered:
    if term.value is not None:
        return builder.constant(-term.value, term.type)
    return builder.emit(by_kind("OpFNegate OpSNegate", term.type), term.type, term)


def complemented(builder: SpirvBuilder, term: Lowered) -> Lowered:
    if term.value is not None:
        return builder.constant(~term.value, term.type)
    return builder.emit(by_kind("- OpNot OpNot OpLogicalNot", term.type), term.type, term)


def _of_matrices(builder: SpirvBuilder, sign: str, a: Lowered, b: Lowered) -> Lowered:
    if sign != "*":
        pairs = ((part_of(builder, a, n), part_of(builder, b, n)) for n in range(a.type.length))
        return builder.composite(a.type, [binary(builder, sign, *pair) for pair in pairs])
    match a.type, b.type:
        case Vector(_, 1), _:
            return builder.emit("OpMatrixTimesScalar", b.type, b, a)
        case _, Vector(_, 1):
            return builder.emit("OpMatrixTimesScalar", a.type, a, b)
        case Vector(scalar), _:
            return builder.emit("OpVectorTimesMatrix", Vector(scalar, b.type.length), a, b)
        case _, Vector():
            return builder.emit("OpMatrixTimesVector", a.type.element, a, b)
    return builder.emit("OpMatrixTimesMatrix", ArrayType(a.type.element, b.type.length, True), a, b)
