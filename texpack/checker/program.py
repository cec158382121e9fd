"""LoadedModule: a module made ready to run, with its types, its constants and its blocks in order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..errors import CannotCheck
from ..languages.base import Checkable
from ..languages.places import NOWHERE, Place
from ..languages.spirv.assembly import Instruction
from . import types
from .operations import pure
from .types import Numbers, Type
from .values import LaneValue, Tree, constant, filled

_IGNORED = ("OpNop", "OpSelectionMerge", "OpFunctionEnd", "OpLifetimeStart", "OpLifetimeStop")
_MAX_SCALARS = 1 << 20  # of one value


class LoadedStep(NamedTuple):
    id: str
    op: str  # An extended instruction goes by its own name.
    type: Any  # of its result
    operands: tuple[str, ...]
    place: Place
    compute: Callable[[Mapping[str, Tree]], Tree] | None  # if it depends on nothing but its operands


@dataclass
class BasicBlock:
    label: str
    phis: list[LoadedStep] = field(default_factory=list)
    steps: list[LoadedStep] = field(default_factory=list)
    successors: list[str] = field(default_factory=list)  # its merge block and continue target first
    loop: Place | None = None  # if it heads one

    @property
    def last(self) -> LoadedStep:
        return self.steps[-1]


@dataclass
class Function:
    """Its blocks are in an order in which parted invocations meet again, if the earliest runs next."""

    parameters: list[str]
    blocks: list[BasicBlock]
    numbers: dict[str, int]  # of the blocks, by label
    leave_loops: set[str]  # results that invocations may take out of a loop on different turns


class LoadedModule:
    def __init__(self, checkable: Checkable) -> None:
        assembly, self._given, self._locate = checkable.assembly, checkable.constants, cache(checkable.locate)
        self.assembly = assembly
        self.types: dict[str, Type] = {}
        self.constants: dict[str, Tree] = {}
        self.variables: list[Instruction] = []
        with np.errstate(all="ignore"):
            for each in assembly.globals:
                self._declare(each)
        reached = (each.id for each in assembly.reached if each.op == "OpFunction")
        self.functions = {id: self._function(assembly.functions[id]) for id in reached}
        self.entry = self.functions[assembly.entry.operands[1]]
        self.local_size = self._local_size()

    @property
    def steps(self) -> list[LoadedStep]:
        return [step for each in self.functions.values() for block in each.blocks for step in block.steps]

    def whole(self, id: str) -> int:
        return int(self.constants[id].data[0, 0])

    def _declare(self, instruction: Instruction) -> None:
        id, op, operands = instruction
        if op.startswith("OpType"):
            self.types[id] = types.declared(instruction, self.assembly, self.types, self.whole)
            if types.scalar_count(self.types[id]) > _MAX_SCALARS and not self.assembly.decorations[id,]:
                raise CannotCheck(f"a variable of more than {_MAX_SCALARS:,} numbers")
        elif op == "OpVariable":
            self.variables += [instruction] if self.assembly.users[id] else []
        elif id in self._given and isinstance(of := self.types[operands[0]], Numbers):
            self.constants[id] = constant(self._given[id], of.dtype)
        elif op in ("OpConstant", "OpSpecConstant") and isinstance(of := self.types[operands[0]], Numbers):
            self.constants[id] = _literal(operands[1], of)
        elif op.endswith(("ConstantTrue", "ConstantFalse")):
            self.constants[id] = constant(op.endswith("True"), bool)
        elif op in ("OpConstantNull", "OpUndef"):
            self.constants[id] = filled(self.types[operands[0]])
        elif id and operands[:1] and operands[0] in self.types:
            if op == "OpSpecConstantOp":
                instruction = Instruction(id, f"Op{operands[1]}", (operands[0], *operands[2:]))
            elif op.endswith("ConstantComposite"):
                instruction = instruction._replace(op="OpCompositeConstruct")
            if step := self._step(instruction, NOWHERE):
                if step.compute is None:
                    raise CannotCheck(f"{step.op} in a constant")
                self.constants[id] = step.compute(self.constants)

    def _step(self, instruction: Instruction, place: Place) -> LoadedStep | None:
        id, op, operands = instruction
        result_type, operands = (self.types[operands[0]], operands[1:]) if id else (None, operands)
        if op == "OpExtInst":
            if self.assembly[operands[0]].operands[0].startswith('"NonSemantic'):
                return None
            op, operands = operands[1], operands[2:]
        return LoadedStep(id, op, result_type, operands, place, pure.bound(op, result_type, operands))

    def _function(self, instructions: list[Instruction]) -> Function:
        blocks: list[BasicBlock] = []
        parameters, place = [], NOWHERE
        for each in instructions[1:]:
            if each.op == "OpLine":
                place = self._locate(each.operands[0], int(each.operands[1]))
            elif each.op == "OpFunctionParameter":
                parameters.append(each.id)
            elif each.op == "OpLabel":
                blocks.append(BasicBlock(each.id))
            elif each.op.endswith("Merge"):
                blocks[-1].successors += each.operands[: 1 + (each.op == "OpLoopMerge")]
                blocks[-1].loop = place if each.op == "OpLoopMerge" else None
            elif each.op not in (*_IGNORED, "OpNoLine") and (step := self._step(each, place)):
                (blocks[-1].phis if step.op == "OpPhi" else blocks[-1].steps).append(step)
        ordered = _in_structured_order(blocks)
        numbers = {block.label: number for number, block in enumerate(ordered)}
        return Function(parameters, ordered, numbers, _leaving_loops(ordered, numbers))

    def _local_size(self) -> tuple[int, ...]:
        for (id, *_), decorations in self.assembly.decorations.items():
            if decorations.get("BuiltIn") == "WorkgroupSize":
                return tuple(self.constants[id].data.ravel().tolist())
        modes = (each.operands for each in self.assembly.globals if each.op.startswith("OpExecutionMode"))
        sides = next(mode[2:] for mode in modes if mode[1] in ("LocalSize", "LocalSizeId"))
        return tuple(self.whole(side) if side in self.constants else int(side) for side in sides)


def _literal(text: str, of: Numbers) -> LaneValue:
    """spirv-dis writes an infinity or a NaN as a hexadecimal float that is too large for its type."""
    if of.dtype.kind != "f":
        return constant(int(text, 0), of.dtype)
    if "x" not in text:
        return constant(float(text), of.dtype)
    mantissa, _, exponent = text.partition("p")
    if int(exponent) >= np.finfo(of.dtype).maxexp:
        return constant(np.nan if "." in mantissa else np.copysign(np.inf, float.fromhex(mantissa)), of.dtype)
    return constant(float.fromhex(text), of.dtype)


def _in_structured_order(blocks: list[BasicBlock]) -> list[BasicBlock]:
    """Reverse postorder. A merge block is visited first, so it comes after all of its construct."""
    by_label = {block.label: block for block in blocks}
    for block in blocks:
        block.successors += [each for each in reversed(block.last.operands) if each in by_label]
    finished, seen, path = [], {blocks[0].label}, [(blocks[0], iter(blocks[0].successors))]
    while path:
        if (label := next((each for each in path[-1][1] if each not in seen), None)) is None:
            finished.append(path.pop()[0])
        else:
            seen.add(label)
            path.append((by_label[label], iter(by_label[label].successors)))
    return finished[::-1]


def _leaving_loops(blocks: list[BasicBlock], numbers: dict[str, int]) -> set[str]:
    last_use = {
        operand: number
        for number, block in enumerate(blocks)
        for step in (*block.phis, *block.steps)
        for operand in step.operands
    }
    leaving = set()
    for start, header in enumerate(blocks):
        end = numbers[header.successors[0]] if header.loop else start
        made = (step.id for block in blocks[start:end] for step in (*block.phis, *block.steps))
        leaving |= {id for id in made if last_use.get(id, 0) >= end}
    return leaving
