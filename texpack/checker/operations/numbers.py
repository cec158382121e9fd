"""Arithmetic on scalars and vectors. Each function takes and gives arrays in the shape of a LaneValue.

Where SPIR-V leaves a result open, as for a division by zero, it is WGSL's.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...storage import FLOAT16, FLOAT32, Array, DType
from ..values import signed, unsigned

Function = Callable[..., Any]


def _on(view: Callable[[Array], Array], function: Function) -> Function:
    """The instruction, and not the type, says whether integers are signed."""
    return lambda *operands: function(*map(view, operands))


def _remainder(a: Array, b: Array) -> Any:
    return np.fmod(a, np.where(b, b, 1))


def _quotient(a: Array, b: Array) -> Any:
    return (a - _remainder(a, b)) // np.where(b, b, 1)


def _shift(function: Function, view: Callable[[Array], Array]) -> Function:
    return lambda a, by: function(view(a), (by & (8 * a.itemsize - 1)).astype(view(a).dtype))


def _bits(a: Array) -> Array:
    """With a new first axis, the lowest bit first."""
    places = np.arange(8 * a.itemsize, dtype=unsigned(a).dtype)[:, None, None]
    return np.asarray(unsigned(a) >> places & 1)


def _reversed_bits(a: Array) -> Any:
    return (_bits(a)[::-1] << np.arange(8 * a.itemsize, dtype=unsigned(a).dtype)[:, None, None]).sum(0)


def _highest_bit(a: Array) -> Any:
    return np.where(a, 8 * a.itemsize - 1 - _bits(a)[::-1].argmax(0), -1)


def _field(a: Array, offset: Array, count: Array) -> tuple[Array, Array, Array]:
    """The offset, the count and the mask of a bit field, as far as it lies within the type."""
    start = np.minimum(unsigned(offset), 8 * a.itemsize).astype(np.uint64)
    width = np.minimum(unsigned(count), np.uint64(8 * a.itemsize) - start)
    return start, width, (np.uint64(1) << width) - np.uint64(1)


def _extract(is_signed: bool, a: Array, offset: Array, count: Array) -> Any:
    start, _, ones = _field(a, offset, count)
    field = unsigned(a) >> start & ones
    return np.where((field > ones >> np.uint64(1)) & is_signed, field | ~ones, field)


def _insert(a: Array, bits: Array, offset: Array, count: Array) -> Any:
    start, _, ones = _field(a, offset, count)
    return unsigned(a) & ~(ones << start) | (unsigned(bits) & ones) << start


def _smooth_step(low: Array, high: Array, x: Array) -> Any:
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _clamp(a: Array, low: Array, high: Array) -> Any:
    return np.fmin(np.fmax(a, low), high)


def _quantised(a: Array) -> Any:
    return np.where(abs(a) < 2.0**-14, a * 0, a.astype(FLOAT16))


_COMPARISONS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
_ORDERED = _COMPARISONS | {"Equal": operator.eq, "NotEqual": lambda a, b: (a < b) | (a > b)}
_AS_IN_NUMPY = "Sin Cos Tan Sinh Cosh Tanh Exp Exp2 Log Log2 Sqrt Floor Ceil Trunc Radians Degrees"
_BY_SIGN = {"S": signed, "U": unsigned}


def _unordered(compare: Function) -> Function:
    return lambda a, b: compare(a, b) | np.isnan(a) | np.isnan(b)


BY_COMPONENT: dict[str, Function] = {
    "OpFAdd": np.add,
    "OpFSub": np.subtract,
    "OpFMul": np.multiply,
    "OpVectorTimesScalar": np.multiply,
    "OpFDiv": np.divide,
    "OpFRem": np.fmod,
    "OpFMod": np.mod,
    "OpFNegate": np.negative,
    "OpIAdd": np.add,
    "OpISub": np.subtract,
    "OpIMul": np.multiply,
    "OpSNegate": np.negative,
    "OpUDiv": _on(unsigned, lambda a, b: a // np.maximum(b, 1)),
    "OpSDiv": _on(signed, _quotient),
    "OpUMod": _on(unsigned, _remainder),
    "OpSRem": _on(signed, _remainder),
    "OpSMod": _on(signed, lambda a, b: np.mod(a, np.where(b, b, 1))),
    "OpShiftLeftLogical": _shift(np.left_shift, unsigned),
    "OpShiftRightLogical": _shift(np.right_shift, unsigned),
    "OpShiftRightArithmetic": _shift(np.right_shift, signed),
    "OpBitwiseAnd": _on(unsigned, np.bitwise_and),
    "OpBitwiseOr": _on(unsigned, np.bitwise_or),
    "OpBitwiseXor": _on(unsigned, np.bitwise_xor),
    "OpNot": np.invert,
    "OpBitCount": lambda a: _bits(a).sum(0),
    "OpBitReverse": _reversed_bits,
    "OpBitFieldInsert": _insert,
    "OpBitFieldUExtract": partial(_extract, False),
    "OpBitFieldSExtract": partial(_extract, True),
    "OpLogicalAnd": np.logical_and,
    "OpLogicalOr": np.logical_or,
    "OpLogicalNot": np.logical_not,
    "OpLogicalEqual": np.equal,
    "OpLogicalNotEqual": np.not_equal,
    "OpIEqual": _on(unsigned, np.equal),
    "OpINotEqual": _on(unsigned, np.not_equal),
    "OpIsNan": np.isnan,
    "OpIsInf": np.isinf,
    "OpFConvert": np.asarray,
    "OpQuantizeToF16": _quantised,
    **dict.fromkeys(("OpSConvert", "OpConvertSToF"), signed),
    **dict.fromkeys(("OpUConvert", "OpConvertUToF"), unsigned),
    **{
        f"Op{sign}{name}": _on(view, each)
        for sign, view in _BY_SIGN.items()
        for name, each in _COMPARISONS.items()
    },
    **{f"OpFOrd{name}": each for name, each in _ORDERED.items()},
    **{f"OpFUnord{name}": _unordered(each) for name, each in _ORDERED.items()},
    **{name: getattr(np, name.lower()) for name in _AS_IN_NUMPY.split()},
    **{
        f"A{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
    },
    **dict.fromkeys(("Round", "RoundEven"), np.rint),
    "Fract": lambda a: a - np.floor(a),
    "InverseSqrt": lambda a: 1 / np.sqrt(a),
    "Pow": np.power,
    "Ldexp": lambda a, exponent: np.ldexp(a, signed(exponent)),
    "Fma": lambda a, b, c: a.astype(np.float64) * b + c,
    "FMix": lambda a, b, t: a * (1 - t) + b * t,
    "Step": lambda edge, x: x >= edge,
    "SmoothStep": _smooth_step,
    "FAbs": np.abs,
    "FSign": np.sign,
    "SAbs": _on(signed, np.abs),
    "SSign": _on(signed, np.sign),
    **{
        sign + name: _on(view, each)
        for sign, view in (_BY_SIGN | {"F": np.asarray, "N": np.asarray}).items()
        for name, each in (("Min", np.fmin), ("Max", np.fmax), ("Clamp", _clamp))
    },
    "FindILsb": lambda a: np.where(a, _bits(a).argmax(0), -1),
    "FindUMsb": _highest_bit,
    "FindSMsb": lambda a: _highest_bit(np.where(signed(a) < 0, ~a, a)),
}


def _dot(a: Array, b: Array) -> Array:
    return np.asarray((a * b).sum(0, keepdims=True))


def _length(a: Array) -> Any:
    return np.sqrt(_dot(a, a))


def reinterpreted(a: Array, dtype: DType | str) -> Array:
    """The same bits as another type, which may have more or fewer components."""
    if np.dtype(dtype).itemsize == a.itemsize:
        return a.view(dtype)
    return np.ascontiguousarray(a.T).view(dtype).T


def _packing(dtype: str, low: int) -> tuple[Function, Function]:
    scale = np.iinfo(dtype).max
    return (
        lambda a: reinterpreted(np.rint(_clamp(a, np.array(low), np.array(1)) * scale).astype(dtype), "u4"),
        lambda a: np.maximum(reinterpreted(a, dtype).astype(FLOAT32) / scale, low),
    )


def _integer_dot(first: Callable[[Array], Array], second: Callable[[Array], Array]) -> Function:
    """A scalar holds four bytes."""

    def dot(a: Array, b: Array) -> Array:
        a, b = (reinterpreted(each, "u1") if len(each) == 1 else each for each in (a, b))
        return _dot(first(a).astype(np.int64), second(b).astype(np.int64))

    return dot


_PACKINGS = {
    "Snorm4x8": _packing("i1", -1),
    "Unorm4x8": _packing("u1", 0),
    "Snorm2x16": _packing("i2", -1),
    "Unorm2x16": _packing("u2", 0),
    "Half2x16": (lambda a: reinterpreted(a.astype(FLOAT16), "u4"), lambda a: reinterpreted(a, FLOAT16)),
}
OF_WHOLE_VECTORS: dict[str, Function] = {
    "OpDot": _dot,
    "OpAny": lambda a: a.any(0, keepdims=True),
    "OpAll": lambda a: a.all(0, keepdims=True),
    "OpSDot": _integer_dot(signed, signed),
    "OpUDot": _integer_dot(unsigned, unsigned),
    "OpSUDot": _integer_dot(signed, unsigned),
    "Length": _length,
    "Distance": lambda a, b: _length(a - b),
    "Normalize": lambda a: a / _length(a),
    "Cross": lambda a, b: np.cross(a, b, axis=0),
    "Reflect": lambda a, normal: a - 2 * _dot(normal, a) * normal,
    **{f"Pack{name}": pair[0] for name, pair in _PACKINGS.items()},
    **{f"Unpack{name}": pair[1] for name, pair in _PACKINGS.items()},
}


def _wide_product(view: Callable[[Array], Array]) -> Function:
    def product(a: Array, b: Array) -> tuple[Array, Array]:
        whole = view(a).astype(f"{view(a).dtype.kind}8") * view(b)
        return whole, whole >> np.array(8 * a.itemsize, whole.dtype)

    return product


WITH_TWO_RESULTS: dict[str, Function] = {
    "OpUMulExtended": _wide_product(unsigned),
    "OpSMulExtended": _wide_product(signed),
    "OpIAddCarry": _on(unsigned, lambda a, b: (a + b, a + b < a)),
    "OpISubBorrow": _on(unsigned, lambda a, b: (a - b, a < b)),
    "ModfStruct": np.modf,
    "FrexpStruct": np.frexp,
}


def to_integer(a: Array, dtype: DType) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(np.nan_to_num(a.astype(np.float64)).clip(limits.min, limits.max), dtype)
