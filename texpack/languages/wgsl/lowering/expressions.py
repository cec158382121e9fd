"""Expressions: lowers them, with the types and the top-level names that they use."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from lark import Token

from ....errors import CannotCheck
from ....storage import Array
from ..parsing import Node, number_of, words_of
from . import built_ins, operators
from .builder import Lowered, SpirvBuilder
from .operators import as_type, part_of, type_of_part
from .types import (
    BOOL,
    DTYPES,
    ArrayType,
    Handle,
    PointerType,
    StructType,
    Vector,
    WgslType,
    common_scalar,
    concrete,
    scalar_of,
    struct_of,
)

_SUFFIXES = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}
_SPACES = {"workgroup": "Workgroup", "private": "Private", "uniform": "Uniform", "storage": "StorageBuffer"}
_VECTOR_OR_MATRIX = re.compile(r"(?:vec|mat([234])x)([234])([fhiu]?)")
_TEXTURE = re.compile(r"texture_(storage_)?([23])d(_array)?")


class Callee(NamedTuple):
    id: str
    parameters: dict[str, WgslType]
    result: WgslType | None
    body: Node


def attribute(attributes: Node, name: str) -> list[Node] | None:
    """Its arguments, if it is there."""
    found = (each.children[1] for each in attributes.children if each.children[0] == name)
    return next((each.children if each else [] for each in found), None)


class Expressions:
    """A top-level declaration is lowered where it is first used."""

    def __init__(self, module: Node, overrides: Mapping[str, Array]) -> None:
        self.builder, self._overrides = SpirvBuilder(), overrides
        self.scope = ChainMap[str, Lowered]()
        self.is_in_function = True
        self.callees: dict[str, Callee] = {}
        self.variables: dict[str, Lowered] = {}
        self.first_values: dict[str, Node] = {}  # of private variables
        declarations = (each.children[1] if each.data == "global_value" else each for each in module.children)
        self.declared = {
            next(str(word) for word in each.children if isinstance(word, Token)): each
            for each in declarations
            if each.data not in ("directive", "assertion")
        }

    def value(self, node: Node) -> Lowered:
        return self.loaded(self.term(node))

    def term(self, node: Node) -> Lowered:
        """It may be a reference."""
        term: Lowered = getattr(self, f"_{node.data}")(*node.children)
        return term

    def loaded(self, term: Lowered) -> Lowered:
        return self.builder.emit("OpLoad", term.type, term) if term.space else term

    def whole(self, node: Node) -> int:
        if (value := self.value(node).value) is None:
            raise CannotCheck(f"the constant expression on line {self.builder.line}")
        return int(value[0])

    def type(self, node: Node) -> WgslType:
        name, template = node.children
        arguments = template.children if template else []
        if name in self.declared:
            with self._at_top_level():
                return self._declared_type(self.declared[name])
        if name in DTYPES:
            return Vector(str(name))
        if found := _VECTOR_OR_MATRIX.fullmatch(name):
            return _shaped(found, _SUFFIXES.get(found[3]) or common_scalar([self.type(arguments[0])]))
        if found := _TEXTURE.fullmatch(name):
            sampled = words_of(template)[0]
            scalar = "u32" if sampled.endswith("uint") else "i32" if sampled.endswith("sint") else "f32"
            return Handle(
                scalar if found[1] else common_scalar([self.type(arguments[0])]),
                int(found[2]),
                bool(found[3]),
            )
        match name:
            case "array":
                return ArrayType(self.type(arguments[0]), self.whole(arguments[1]) if arguments[1:] else None)
            case "atomic":
                return self.type(arguments[0])
            case "ptr":
                return PointerType(self.type(arguments[1]))
            case "sampler":
                return Handle()
        raise CannotCheck(f"the type {name}")

    def callee(self, name: str) -> Callee:
        if name not in self.callees:
            _, _, parameters, *result, body = self.declared[name].children
            with self._at_top_level():
                types = {each.children[1]: self.type(each.children[2]) for each in parameters.children}
                self.callees[name] = Callee(
                    self.builder.new_id(), types, self.type(result[1]) if result else None, body
                )
        return self.callees[name]

    def global_variable(self, name: str, of: WgslType, space: str) -> Lowered:
        """WGSL starts those of a work group and the private ones at zero."""
        builder = self.builder
        first = [builder.zero(of).id] if space in ("Workgroup", "Private") else []
        id = builder.declare(
            "OpVariable", builder.type_id(PointerType(of, space)), space, *first, key=(name, space)
        )
        builder.annotate("OpName", id, f'"{name}"')
        return Lowered(id, of, space=space)

    @contextmanager
    def _at_top_level(self) -> Iterator[None]:
        outer = self.scope, self.is_in_function
        self.scope, self.is_in_function = ChainMap(), False
        yield
        self.scope, self.is_in_function = outer

    def _declared_type(self, node: Node) -> WgslType:
        if node.data == "alias":
            return self.type(node.children[1])

        def size(attributes: Node, name: str) -> int | None:
            return self.whole(given[0]) if (given := attribute(attributes, name)) else None

        fields = (each.children for each in node.children[1:])
        return struct_of(
            (name, self.type(of), size(marks, "align"), size(marks, "size")) for marks, name, of in fields
        )

    def _global(self, node: Node) -> Lowered:
        kind, name, declared, initial = node.children
        of = declared and self.type(declared)
        if node.data == "variable":
            if name not in self.variables:
                space = _SPACES[words_of(kind)[0]] if kind else "UniformConstant"
                self.variables[name] = self.global_variable(
                    name, of or concrete(self.value(initial).type), space
                )
                self.first_values |= {name: initial} if initial else {}
            return self.variables[name]
        if name in self._overrides:
            return self.builder.constant(
                self._overrides[name], Vector(scalar_of(of or concrete(self.value(initial).type)))
            )
        value = self.value(initial)
        return as_type(self.builder, value, of) if of or kind.children == ["override"] else value

    def _name(self, name: Token, template: None) -> Lowered:
        if self.is_in_function:  # A top-level constant is computed on the line that uses it.
            self.builder.line = name.line or 0
        if name in self.scope:
            return self.scope[name]
        if name in ("true", "false"):
            return self.builder.constant(name == "true", BOOL)
        with self._at_top_level():
            return self._global(self.declared[name])

    def _number(self, text: Token) -> Lowered:
        number, is_hex = number_of(text), text[:2].lower() == "0x" and "p" not in text.lower()
        suffix = "" if is_hex and text[-1] == "f" else text[-1]
        return self.builder.constant(number, Vector(_SUFFIXES.get(suffix) or type(number).__name__))

    def _operation(self, first: Node, *rest: Node) -> Lowered:
        result = self.value(first)
        for sign, operand in zip(rest[::2], rest[1::2], strict=True):
            result = operators.binary(self.builder, str(sign), result, self.value(operand))
        return result

    def _short_circuit(self, first: Node, *rest: Node) -> Lowered:
        builder, result, decides = self.builder, self.value(first), str(rest[0]) == "||"
        for operand in rest[1::2]:
            if result.value is not None:
                result = result if result.value[0] == decides else self.value(operand)
                continue
            before, further, end = builder.label, builder.new_id(), builder.new_id()
            builder.do("OpSelectionMerge", end)
            builder.leave_block(
                "OpBranchConditional", result, *((end, further) if decides else (further, end)), then=further
            )
            other, after = self.value(operand), builder.label
            builder.leave_block("OpBranch", end, then=end)
            result = builder.emit("OpPhi", BOOL, result, before, other, after)
        return result

    def _negation(self, operand: Node) -> Lowered:
        return operators.negated(self.builder, self.value(operand))

    def _complement(self, operand: Node) -> Lowered:
        return operators.complemented(self.builder, self.value(operand))

    def _address(self, operand: Node) -> Lowered:
        term = self.term(operand)
        return Lowered(term.id, PointerType(term.type, term.space))

    def _dereference(self, operand: Node) -> Lowered:
        term = self.term(operand)
        return (
            Lowered(term.id, term.type.target, space=term.type.space)
            if isinstance(term.type, PointerType)
            else term
        )

    def _member(self, operand: Node, name: Token) -> Lowered:
        base = self._dereference(operand)
        if isinstance(base.type, StructType):
            return self._part(
                base, self.builder.constant([each.name for each in base.type.fields].index(name))
            )
        numbers = ["xyzwrgba".index(letter) % 4 for letter in name]
        if numbers[1:]:
            return operators.swizzled(self.builder, self.loaded(base), numbers)
        return self._part(base, self.builder.constant(numbers[0]))

    def _index(self, operand: Node, index: Node) -> Lowered:
        base, line = self._dereference(operand), self.builder.line
        number = as_type(self.builder, self.value(index), None)
        self.builder.line = line
        if not base.space and not number.is_constant:
            base = as_type(self.builder, base, None)
            base = self.builder.variable(
                operand.children[0] if operand.data == "name" else "a value", base.type, base
            )
        return self._part(base, number)

    def _part(self, base: Lowered, index: Lowered) -> Lowered:
        number = 0 if index.value is None else int(index.value[0])
        if not base.space:
            return part_of(self.builder, base, number)
        of = type_of_part(base.type, number)
        pointer = self.builder.emit("OpAccessChain", PointerType(of, base.space), base, index)
        is_shared_component = isinstance(base.type, Vector) and base.space in ("Workgroup", "StorageBuffer")
        return Lowered(pointer.id, of, space=base.space, vector=base.id if is_shared_component else "")

    def _call(self, callee: Node, arguments: Node) -> Lowered:
        builder, (name, template) = self.builder, callee.children
        terms = [self.value(each) for each in arguments.children]
        builder.line = name.line if self.is_in_function else builder.line
        if name in self.declared and self.declared[name].data == "function":
            function = self.callee(name)
            given = [
                as_type(builder, *pair) for pair in zip(terms, function.parameters.values(), strict=True)
            ]
            return builder.emit("OpFunctionCall", function.result, function.id, *given)
        if name == "bitcast":
            term, of = terms[0], self.type(template.children[0])
            return builder.emit(
                "OpBitcast", of, as_type(builder, term, Vector("u32") if term.type.scalar == "int" else None)
            )
        found = _VECTOR_OR_MATRIX.fullmatch(name)
        if name in self.declared or name in DTYPES or template or (found and found[3]):
            return operators.constructed(builder, self.type(callee), terms)
        if not found and name != "array":
            return built_ins.call(builder, name, terms)
        scalar = common_scalar(
            [Vector("float" if name.startswith("mat") else "int"), *(each.type for each in terms)]
        )
        of = (
            _shaped(found, scalar)
            if found
            else ArrayType(operators.converted(builder, terms[0], scalar).type, len(terms))
        )
        return operators.constructed(builder, of, terms)


def _shaped(found: re.Match[str], scalar: str) -> WgslType:
    column = Vector(scalar, int(found[2]))
    return ArrayType(column, int(found[1]), is_matrix=True) if found[1] else column
