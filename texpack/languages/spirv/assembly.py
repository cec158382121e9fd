"""Assembly: a SPIR-V module as the instructions that spirv-dis prints."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...storage import DType
from ..places import Place
from .tools import HEADER

CHAINS = ("OpAccessChain", "OpInBoundsAccessChain")
_STRING = r'"(?:\\.|[^"\\])*"'
_LINE = re.compile(rf'^(?!;)(?:{_STRING}|[^\n"])+', re.MULTILINE | re.DOTALL)
_WORD = re.compile(rf"{_STRING}|\S+", re.DOTALL)
_ONLY_FOR_PEOPLE = ("OpSource", "OpSourceContinued", "OpLine", "OpNoLine", "OpModuleProcessed")


class Instruction(NamedTuple):
    id: str  # of its result, if it has one
    op: str
    operands: tuple[str, ...]  # The result's type comes first.

    def __str__(self) -> str:
        return " ".join([*([self.id, "="] if self.id else []), self.op, *self.operands])


def parse(text: str) -> Iterator[Instruction]:
    for words in filter(None, map(_WORD.findall, _LINE.findall(text))):
        id, (op, *operands) = (words[0], words[2:]) if words[1:2] == ["="] else ("", words)
        yield Instruction(id, op, tuple(operands))


def with_own_lines(text: str) -> Iterator[Instruction]:
    """For a module that has no source: each instruction is given its line in this text."""
    number, counted = 1, 0
    for found in _LINE.finditer(text):
        number, counted = number + text.count("\n", counted, found.start()), found.start()
        yield Instruction("", "OpLine", ("", str(number)))
        yield from parse(found[0])


def unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1], flags=re.DOTALL)


class Assembly:
    def __init__(self, instructions: Iterable[Instruction], version: str) -> None:
        self.instructions, self.version = list(instructions), version
        self.by_id = {each.id: each for each in self.instructions if each.id}
        self.globals: list[Instruction] = []  # all that comes before the functions
        self.functions: dict[str, list[Instruction]] = {}
        self.names: dict[tuple[str, ...], str] = {}  # of an id, or of an id and a member's number
        self.decorations: defaultdict[tuple[str, ...], dict[str, str]] = defaultdict(dict)  # likewise
        section = self.globals
        for each in self.instructions:
            if each.op == "OpFunction":
                section = self.functions[each.id] = []
            elif each.op in ("OpName", "OpMemberName") and (name := unquoted(each.operands[-1])):
                self.names[each.operands[:-1]] = name
            elif each.op in ("OpDecorate", "OpMemberDecorate"):
                place = 1 if each.op == "OpDecorate" else 2
                self.decorations[each.operands[:place]][each.operands[place]] = each.operands[-1]
            section.append(each)

    @staticmethod
    def of(text: str) -> Assembly:
        version = re.search(r"; Version: (1\.\d)", text)
        return Assembly(parse(text), version[1] if version else "1.0")

    def __str__(self) -> str:
        """For a driver, and so without the source."""
        lines = (str(each) for each in self.instructions if each.op not in _ONLY_FOR_PEOPLE)
        return "\n".join([HEADER, f"; Version: {self.version}", *lines, ""])

    def __getitem__(self, id: str) -> Instruction:
        return self.by_id[id]

    def declared(self, op: str) -> list[Instruction]:
        return [each for each in self.globals if each.op == op]

    @cached_property
    def entry(self) -> Instruction:
        entries = [each for each in self.declared("OpEntryPoint") if each.operands[0] == "GLCompute"]
        if len(entries) != 1:
            found = ", ".join(unquoted(each.operands[2]) for each in entries) or "none"
            raise InputError(f"The SPIR-V must have one compute entry point, and has {found}.")
        return entries[0]

    @cached_property
    def reached(self) -> list[Instruction]:
        """The instructions of the entry point, and of all the functions that it calls."""
        reached, waiting = dict[str, list[Instruction]](), [self.entry.operands[1]]
        while waiting:
            if (id := waiting.pop()) not in reached:
                reached[id] = self.functions[id]
                waiting += [each.operands[1] for each in reached[id] if each.op == "OpFunctionCall"]
        return [each for function in reached.values() for each in function]

    @cached_property
    def users(self) -> defaultdict[str, list[Instruction]]:
        """For each id, the reached instructions that have it as an operand."""
        users = defaultdict(list)
        for each in self.reached:
            for operand in each.operands:
                users[operand].append(each)
        return users

    def place(self, file: str, line: int) -> Place:
        """From an OpLine. The code is known if the module holds its source, with no #line in it."""
        lines = self._sources.get(file, [])
        name = unquoted(self[file].operands[0])
        return Place(
            "" if name == "<stdin>" else name, line, lines[line - 1].strip() if 0 < line <= len(lines) else ""
        )

    @cached_property
    def _sources(self) -> dict[str, list[str]]:
        """glslang starts each with comments of its own, up to `#line 1`."""
        texts, file = {}, ""
        for _, op, operands in self.globals:
            if op == "OpSource" and len(operands) == 4:
                texts[file := operands[2]] = re.sub(
                    r"\A(// OpModuleProcessed.*\n)+#line 1\n", "", unquoted(operands[3])
                )
            elif op == "OpSourceContinued" and file:
                texts[file] += unquoted(operands[0])
        return {file: text.split("\n") for file, text in texts.items() if "#line" not in text}

    def type_of(self, id: str) -> Instruction:
        return self[self[id].operands[0]]

    def pointee(self, pointer: str) -> Instruction:
        return self[self.type_of(pointer).operands[1]]

    def literal(self, id: str) -> int | None:
        """The value of an integer constant that cannot be specialised."""
        is_whole = self[id].op == "OpConstant" and self.type_of(id).op == "OpTypeInt"
        return int(self[id].operands[1]) if is_whole else None

    def numbers(self, type_id: str) -> tuple[DType, int, int] | None:
        """The type of its scalars, and its columns and rows. None unless it is made of numbers alone."""
        _, op, operands = self[type_id]
        if op in ("OpTypeVector", "OpTypeMatrix") and (inner := self.numbers(operands[0])):
            count = int(operands[1])
            return (inner[0], 1, count) if op == "OpTypeVector" else (inner[0], count, inner[2])
        if op == "OpTypeBool":
            return np.dtype("int32"), 1, 1
        if op not in ("OpTypeFloat", "OpTypeInt"):
            return None
        kind = "f" if op == "OpTypeFloat" else "i" if operands[1] == "1" else "u"
        return np.dtype(f"{kind}{int(operands[0]) // 8}"), 1, 1

    def names_of(self, variable: str) -> list[str]:
        """Those by which the source may know a resource: its own, its block's, and its members'."""
        block = self.pointee(variable)
        keys = [(variable,), (block.id,), *((block.id, str(n)) for n in range(len(block.operands)))]
        return [self.names[key] for key in keys if key in self.names]
