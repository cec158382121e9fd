"""Works out SPIR-V's integer constants, with those that are computed from specialisation constants."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...errors import InputError

_COMPARISONS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "UDiv": operator.floordiv,
    "SDiv": lambda a, b: int(a / b),
    "UMod": operator.mod,
    "SMod": operator.mod,
    "SRem": lambda a, b: a - b * int(a / b),
    "SNegate": operator.neg,
    "Not": operator.invert,
    "ShiftLeftLogical": lambda a, b: a << b % 64,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "LogicalAnd": lambda a, b: a and b,
    "LogicalOr": lambda a, b: a or b,
    "LogicalNot": operator.not_,
    "Select": lambda condition, a, b: a if condition else b,
    **dict.fromkeys(("ShiftRightLogical", "ShiftRightArithmetic"), operator.rshift),
    **dict.fromkeys(("SConvert", "UConvert"), int),
    **dict.fromkeys(("IEqual", "LogicalEqual"), operator.eq),
    **dict.fromkeys(("INotEqual", "LogicalNotEqual"), operator.ne),
    **{sign + name: compare for sign in "SU" for name, compare in _COMPARISONS.items()},
}


def value_of(id: str, instructions: Mapping[str, Sequence[str]], given: Mapping[str, int]) -> int:
    """`given` has the specialised values, and `instructions` each id's opcode and operands."""
    known: dict[str, Any] = dict(given)

    def value(id: str) -> Any:
        if id not in known:
            known[id] = computed(*instructions[id])
        return known[id]

    def computed(op: str, type_id: str, *operands: str) -> Any:
        if op.endswith("Composite"):
            return [value(each) for each in operands]
        if op != "OpSpecConstantOp":
            return int(operands[0]) if operands else int(op.endswith("True"))
        if operands[0] == "CompositeExtract":
            return value(operands[1])[int(operands[2])]
        result = int(_OPERATIONS[operands[0]](*map(value, operands[1:])))
        return _wrapped(result, instructions[type_id])

    try:
        return int(value(id))
    except (ArithmeticError, KeyError, TypeError, ValueError):
        problem = "texpack cannot work out the length of an array from these constants."
        raise InputError(problem, option="constants") from None


def _wrapped(number: int, type_instruction: Sequence[str]) -> int:
    if type_instruction[0] != "OpTypeInt":
        return number
    span, is_signed = 1 << int(type_instruction[1]), type_instruction[2] == "1"
    least = -span // 2 if is_signed else 0
    return (number - least) % span + least
