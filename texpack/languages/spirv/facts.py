"""The facts about SPIR-V."""

from __future__ import annotations

from ...storage import FLOAT16
from ..base import Facts
from .assembly import CHAINS, Assembly, Instruction

_ARITHMETIC = ("OpFAdd", "OpFSub", "OpFMul", "OpFDiv", "OpFMod", "OpFRem", "OpDot", "OpGroupNonUniformFAdd")
_EXACT_FUNCTIONS = (
    "FAbs",
    "FSign",
    "FMin",
    "FMax",
    "FClamp",
    "NMin",
    "NMax",
    "NClamp",
    "Floor",
    "Ceil",
    "Trunc",
)
_POSITIONS = ("GlobalInvocationId", "WorkgroupId")


def facts_of(assembly: Assembly) -> Facts:
    code = assembly.reached
    called = {each.operands[2] for each in code if each.op == "OpExtInst"}
    results = [each for each in code if each.id and _is_half(assembly, each)]
    computes_in_half = any(map(_is_arithmetic, results))
    lengths = [each.operands[1] for each in code if each.op == "OpArrayLength"]
    built_ins = frozenset(
        marks["BuiltIn"]
        for key, marks in assembly.decorations.items()
        if "BuiltIn" in marks and assembly.users[key[0]]
    )
    return Facts(
        functions=frozenset(name.lower() for name in called),
        rounds_ties_either_way="Round" in called,
        computes_in_half=computes_in_half,
        rounds_to_half=bool(results) or "PackHalf2x16" in called,
        integers=frozenset(
            filter(
                None,
                (
                    assembly.literal(each.id)
                    for each in assembly.declared("OpConstant")
                    if _is_a_number(assembly, each)
                ),
            )
        ),
        built_ins=built_ins,
        has_long_loops=any(each.op == "OpLoopMerge" for each in code),
        uses_only_x=all(
            _takes_x(assembly, user)
            for each in assembly.declared("OpVariable")
            if assembly.decorations[each.id,].get("BuiltIn") in _POSITIONS
            for user in assembly.users[each.id]
        ),
        measured=frozenset(name for each in lengths for name in assembly.names_of(each))
        if all(map(assembly.names_of, lengths))
        else None,
        uses_subgroups=any(each.op.startswith("OpGroupNonUniform") for each in code)
        or any("Subgroup" in each for each in built_ins),
    )


def _is_a_number(assembly: Assembly, constant: Instruction) -> bool:
    """As against a member's index, a barrier's flags or an entry of a table."""
    is_a_length = any(constant.id in each.operands for each in assembly.declared("OpTypeArray"))
    return is_a_length or any(
        each.op not in CHAINS and "Barrier" not in each.op for each in assembly.users[constant.id]
    )


def _is_half(assembly: Assembly, result: Instruction) -> bool:
    """A result with relaxed precision may be float16 too."""
    numbers = assembly.numbers(result.operands[0]) if result.operands else None
    if numbers is None or numbers[0].kind != "f":
        return False
    return numbers[0] == FLOAT16 or "RelaxedPrecision" in assembly.decorations[result.id,]


def _is_arithmetic(result: Instruction) -> bool:
    if result.op == "OpExtInst":
        return result.operands[2] not in _EXACT_FUNCTIONS
    return result.op in _ARITHMETIC or "Times" in result.op


def _takes_x(assembly: Assembly, user: Instruction) -> bool:
    if user.op == "OpLoad":
        return all(
            each.op == "OpCompositeExtract" and each.operands[2] == "0" for each in assembly.users[user.id]
        )
    return user.op in CHAINS and assembly.literal(user.operands[2]) == 0
