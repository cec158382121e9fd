"""WGSL's built-in functions."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ....errors import CannotCheck
from .builder import Lowered, SpirvBuilder
from .operators import as_type, binary, by_kind, converted, swizzled, unified, widest
from .types import BOOL, I32, U32, ArrayType, Vector, WgslType, struct_of, with_scalar

_DEVICE, _WORK_GROUP, _SUBGROUP = 1, 2, 3
_BARRIERS = {"workgroupBarrier": 0x108, "storageBarrier": 0x48, "textureBarrier": 0x808}
_SAME_NAME = """sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 log log2 sqrt
    inverseSqrt floor ceil trunc fract radians degrees pow fma step normalize cross reflect"""
_OF_FLOATS = {name: name[0].upper() + name[1:] for name in _SAME_NAME.split()} | {
    "round": "RoundEven",
    "mix": "FMix",
    "smoothstep": "SmoothStep",
    "quantizeToF16": "OpQuantizeToF16",
}
# The instructions for floats, and for signed and unsigned integers.
_OF_NUMBERS = {
    "abs": "FAbs SAbs OpCopyObject",
    "sign": "FSign SSign",
    "min": "FMin SMin UMin",
    "max": "FMax SMax UMax",
    "clamp": "FClamp SClamp UClamp",
    "countOneBits": "- OpBitCount OpBitCount",
    "reverseBits": "- OpBitReverse OpBitReverse",
    "firstLeadingBit": "- FindSMsb FindUMsb",
    "firstTrailingBit": "- FindILsb FindILsb",
}
_TO_SCALARS = {"dot": "OpDot", "length": "Length", "distance": "Distance", "all": "OpAll", "any": "OpAny"}
_FOLDED: dict[str, Any] = {
    "min": np.minimum,
    "max": np.maximum,
    "abs": abs,
    "clamp": np.clip,
    "ceil": np.ceil,
    "floor": np.floor,
}
_ATOMICS = {"Add": "IAdd IAdd", "Sub": "ISub ISub", "Max": "SMax UMax", "Min": "SMin UMin"}
_OVER_SUBGROUPS = {
    "Add": "FAdd IAdd IAdd",
    "Mul": "FMul IMul IMul",
    "Min": "FMin SMin UMin",
    "Max": "FMax SMax UMax",
    **{name: f"- Bitwise{name} Bitwise{name}" for name in ("And", "Or", "Xor")},
}
_SWAPS = ("quadSwapX", "quadSwapY", "quadSwapDiagonal")


def call(builder: SpirvBuilder, name: str, terms: list[Lowered]) -> Lowered:
    if name in _OF_FLOATS or name in _OF_NUMBERS:
        of = widest(terms := unified(builder, terms, as_floats=name in _OF_FLOATS))
        if name in _FOLDED and all(each.is_constant for each in terms):
            return builder.constant(_FOLDED[name](*(each.value for each in terms)), of)
        return builder.emit(_OF_FLOATS.get(name) or by_kind(_OF_NUMBERS[name], of), of, *terms)
    if name in _TO_SCALARS:
        terms = unified(builder, terms, as_floats=name in ("length", "distance"))
        return builder.emit(_TO_SCALARS[name], Vector(terms[0].type.scalar), *terms)
    if name in _OTHERS:
        return _OTHERS[name](builder, *terms)
    for pattern, family in _FAMILIES.items():
        if found := re.fullmatch(pattern, name):
            return family(builder, terms, *found.groups(""))
    raise CannotCheck(name)


def _select(builder: SpirvBuilder, if_false: Lowered, if_true: Lowered, condition: Lowered) -> Lowered:
    if_false, if_true = unified(builder, [if_false, if_true])
    if condition.value is not None and condition.type == BOOL:
        return if_true if condition.value[0] else if_false
    return builder.emit("OpSelect", if_true.type, condition, if_true, if_false)


def _barrier(name: str, builder: SpirvBuilder) -> Lowered:
    scope = builder.constant(_WORK_GROUP)
    builder.do("OpControlBarrier", scope, scope, builder.constant(_BARRIERS[name]))
    return Lowered("", None)


def _uniform_load(builder: SpirvBuilder, pointer: Lowered) -> Lowered:
    _barrier("workgroupBarrier", builder)
    value = builder.emit("OpLoad", pointer.type.target, pointer)
    _barrier("workgroupBarrier", builder)
    return value


def _leading_zeros(builder: SpirvBuilder, term: Lowered) -> Lowered:
    term = as_type(builder, term, None)
    return binary(builder, "-", builder.constant(31, term.type), builder.emit("FindUMsb", term.type, term))


def _trailing_zeros(builder: SpirvBuilder, term: Lowered) -> Lowered:
    term = as_type(builder, term, None)
    return builder.emit(
        "UMin", term.type, builder.constant(32, term.type), builder.emit("FindILsb", term.type, term)
    )


def _bit_field(choices: str, builder: SpirvBuilder, *terms: Lowered) -> Lowered:
    values = [as_type(builder, each, None) for each in unified(builder, list(terms[:-2]))]
    return builder.emit(
        by_kind(choices, values[0].type),
        values[0].type,
        *values,
        *(converted(builder, each, "u32") for each in terms[-2:]),
    )


def _in_two(op: str, second: str, scalar: str, builder: SpirvBuilder, term: Lowered) -> Lowered:
    term = as_type(builder, unified(builder, [term], as_floats=True)[0], None)
    other = with_scalar(term.type, scalar or term.type.scalar)
    return builder.emit(op, struct_of([("fract", term.type, None, None), (second, other, None, None)]), term)


def _transpose(builder: SpirvBuilder, term: Lowered) -> Lowered:
    column = term.type.element
    return builder.emit(
        "OpTranspose", ArrayType(Vector(column.scalar, term.type.length), column.length, True), term
    )


def _packing(
    builder: SpirvBuilder, terms: list[Lowered], undoes: str, count: str, bits: str, kind: str
) -> Lowered:
    op = f"{'Unpack' if undoes else 'Pack'}{'Half' if kind == 'float' else kind.title()}{count}x{bits}"
    of = Vector("f32", int(count)) if undoes else U32
    return builder.emit(op, of, converted(builder, terms[0], "u32" if undoes else "f32"))


def _packing_bytes(
    builder: SpirvBuilder, terms: list[Lowered], undoes: str, sign: str, clamps: str
) -> Lowered:
    of, wide = Vector(f"{sign.lower()}32", 4), Vector("u32", 4)
    if undoes:
        raised = binary(
            builder, "<<", converted(builder, terms[0], "u32"), builder.constant([24, 16, 8, 0], wide)
        )
        return binary(builder, ">>", converted(builder, raised, of.scalar), builder.constant(24))
    term = converted(builder, terms[0], of.scalar)
    if clamps:
        limits = (-128, 127) if sign == "I" else (0, 255)
        term = call(builder, "clamp", [term, *(builder.constant(each, of) for each in limits)])
    octets = binary(builder, "&", converted(builder, term, "u32"), builder.constant(255))
    return builder.emit("OpDot", U32, octets, builder.constant(1 << np.arange(0, 32, 8), wide))


def _dot_of_bytes(builder: SpirvBuilder, terms: list[Lowered], sign: str) -> Lowered:
    op, of = ("OpSDot", I32) if sign == "I" else ("OpUDot", U32)
    return builder.emit(op, of, *(converted(builder, each, "u32") for each in terms))


def _atomic(builder: SpirvBuilder, terms: list[Lowered], name: str) -> Lowered:
    pointer, *operands = terms
    of, relaxed = pointer.type.target, builder.constant(0)
    head, operands = (
        [pointer, builder.constant(_DEVICE), relaxed],
        [as_type(builder, each, of) for each in operands],
    )
    if name == "Store":
        builder.do("OpAtomicStore", *head, *operands)
        return Lowered("", None)
    if name == "CompareExchangeWeak":
        old = builder.emit("OpAtomicCompareExchange", of, *head, relaxed, *operands[::-1])
        result = struct_of([("old_value", of, None, None), ("exchanged", BOOL, None, None)])
        return builder.composite(result, [old, binary(builder, "==", old, operands[0])])
    return builder.emit(
        f"OpAtomic{by_kind('- ' + _ATOMICS[name], of) if name in _ATOMICS else name}", of, *head, *operands
    )


def _subgroup(builder: SpirvBuilder, terms: list[Lowered], family: str, scan: str, name: str) -> Lowered:
    terms, scope = [as_type(builder, each, None) for each in terms], builder.constant(_SUBGROUP)
    of: WgslType = Vector("u32", 4) if name == "Ballot" else terms[0].type if terms else BOOL
    if name in _OVER_SUBGROUPS:
        op = f"OpGroupNonUniform{by_kind(_OVER_SUBGROUPS[name], terms[0].type)}"
        return builder.emit(op, of, scope, f"{scan}Scan" if scan else "Reduce", *terms)
    if family + name in _SWAPS:
        name, terms = "Swap", [*terms, builder.constant(_SWAPS.index(family + name))]
    return builder.emit(f"OpGroupNonUniform{'Quad' * (family == 'quad')}{name}", of, scope, *terms)


def _texture(builder: SpirvBuilder, terms: list[Lowered], name: str) -> Lowered:
    image, *rest = terms
    handle = image.type
    texel, axes = Vector(handle.scalar, 4), handle.axes + handle.is_array
    if name == "NumLevels":
        return builder.constant(1)
    if name in ("Dimensions", "NumLayers"):
        extent = builder.emit("OpImageQuerySize", Vector("u32", axes), image)
        return swizzled(builder, extent, [*range(handle.axes)] if name == "Dimensions" else [handle.axes])
    scalar, rest = ("f32", rest[1:]) if name == "SampleLevel" else ("i32", rest)
    parts = [converted(builder, each, scalar) for each in rest[: 1 + handle.is_array]]
    position = builder.composite(Vector(scalar, axes), parts)
    if name == "Store":
        builder.do("OpImageWrite", image, position, as_type(builder, rest[-1], texel))
        return Lowered("", None)
    if name == "Load":
        return builder.emit("OpImageFetch", texel, image, position)
    offset = [converted(builder, each, "i32") for each in rest[2 + handle.is_array :]]
    return builder.emit(
        "OpImageSampleExplicitLod", texel, image, position, *["ConstOffset"] * len(offset), *offset
    )


def _ldexp(builder: SpirvBuilder, term: Lowered, exponent: Lowered) -> Lowered:
    (term,) = unified(builder, [term], as_floats=True)
    return builder.emit("Ldexp", term.type, term, converted(builder, exponent, "i32"))


def _saturate(builder: SpirvBuilder, term: Lowered) -> Lowered:
    return call(builder, "clamp", [term, *(builder.constant(each, Vector("float")) for each in (0, 1))])


_OTHERS: dict[str, Callable[..., Lowered]] = {
    **{name: partial(_barrier, name) for name in _BARRIERS},
    "workgroupUniformLoad": _uniform_load,
    "select": _select,
    "saturate": _saturate,
    "ldexp": _ldexp,
    "modf": partial(_in_two, "ModfStruct", "whole", ""),
    "frexp": partial(_in_two, "FrexpStruct", "exp", "i32"),
    "countLeadingZeros": _leading_zeros,
    "countTrailingZeros": _trailing_zeros,
    "extractBits": partial(_bit_field, "- OpBitFieldSExtract OpBitFieldUExtract"),
    "insertBits": partial(_bit_field, "- OpBitFieldInsert OpBitFieldInsert"),
    "transpose": _transpose,
    "determinant": lambda builder, term: builder.emit("Determinant", Vector(term.type.element.scalar), term),
    "arrayLength": lambda builder, pointer: builder.emit("OpArrayLength", U32, pointer),
}
_FAMILIES: dict[str, Callable[..., Lowered]] = {
    r"(un)?pack([24])x(8|16)(snorm|unorm|float)": _packing,
    r"(un)?pack4x([IU])8(Clamp)?": _packing_bytes,
    r"dot4([IU])8Packed": _dot_of_bytes,
    r"atomic(\w+)": _atomic,
    r"(subgroup|quad)(Inclusive|Exclusive)?(\w+)": _subgroup,
    r"texture(Load|Store|SampleLevel|Dimensions|NumLayers|NumLevels)": _texture,
}
