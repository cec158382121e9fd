"""WgslInterface: the bindings of WGSL that has compiled, with uniforms laid out by WGSL's rules."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...shaders.programs import opaque_type
from ...storage import DType
from ..bindings import Binding, Member, glsl_type_of, numbers_of
from .text import Item, WgslText, attributes_of, split, without_attributes

_SCALARS = {
    "f32": "f4",
    "f16": "f2",
    "f64": "f8",
    "i32": "i4",
    "u32": "u4",
    "i64": "i8",
    "u64": "u8",
    "bool": "i4",
}
_SUFFIXES = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}
_TEXTURE = re.compile(r"texture_(storage_)?(2d|2d_array|3d)")
_FORMAT = re.compile(r"(r|rg|rgba)(\d+)(float|sint|uint)")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
}


class GroupEntry(NamedTuple):
    group: int
    number: int
    layout: dict[str, Any]  # the rest of its entry in a bind group layout


class _Shape(NamedTuple):
    """How a type lies in memory."""

    size: int
    alignment: int
    members: list[Member]  # with names that follow the variable's


def _round_up(size: int, alignment: int) -> int:
    return size + -size % alignment


class WgslInterface:
    def __init__(self, source: str) -> None:
        self._text = text = WgslText(source)
        self._code = " ".join(item.rest for item in text.reached.values() if item.keyword == "fn")
        self.entry = text.entry.name
        self.bindings: dict[str, Binding] = {}
        self.slots: dict[str, GroupEntry] = {}  # Samplers have one, and no binding.
        for item in text.items:
            if item.keyword == "override":
                self._add_override(item)
            elif "binding" in item.attributes and item.name in text.reached:
                self._add_variable(item)
        self._sides = [*map(str.strip, text.entry.attributes["workgroup_size"]), "1", "1"][:3]
        try:
            self.local_size = tuple(map(self._side, self._sides))
        except InputError:
            self.local_size = ()

    def sizes_with(self, overrides: Mapping[str, float]) -> tuple[tuple[int, ...], int]:
        """The work group, and the bytes of its variables as WebGPU counts them."""
        variables = [item for item in self._text.reached.values() if "workgroup" in item.space]
        return (
            tuple(self._whole(side, overrides) for side in self._sides),
            sum(_round_up(self._workgroup_bytes(item.type, overrides), 16) for item in variables),
        )

    def _workgroup_bytes(self, type_name: str, overrides: Mapping[str, float]) -> int:
        """Only the outermost length can depend on an override."""
        head, arguments = self._parts(type_name)
        if head != "array":
            return self._shape(type_name).size
        element = self._shape(arguments[0])
        return self._whole(arguments[1], overrides) * _round_up(element.size, element.alignment)

    def _side(self, side: str) -> int | str:
        if side in self.bindings and not (
            self.bindings[side].has_default and self.bindings[side].default is None
        ):
            return side
        return self._whole(side)

    def _whole(self, expression: str, overrides: Mapping[str, float] | None = None) -> int:
        """Without `overrides`, it must not depend on any."""
        keywords = ("const",) if overrides is None else ("const", "override")

        def value(node: ast.expr) -> int:
            match node:
                case ast.Constant(int(number)):
                    return number
                case ast.Name(name) if overrides and name in overrides:
                    return int(overrides[name])
                case ast.Name(name) if (
                    name in self._text.named and self._text.named[name].keyword in keywords
                ):
                    return self._whole(self._text.named[name].value, overrides)
                case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                    return _OPERATORS[type(op)](value(left), value(right))
                case ast.Call(ast.Name("u32" | "i32"), [argument]):
                    return value(argument)
                case ast.Call(ast.Name("min" | "max" as name), [first, second]):
                    return (min if name == "min" else max)(value(first), value(second))
            raise SyntaxError

        try:
            return value(ast.parse(re.sub(r"\b(\d\w*)[iu]\b", r"\1", f"({expression})"), mode="eval").body)
        except (SyntaxError, ZeroDivisionError):
            raise InputError(
                f"texpack cannot work out `{expression.strip()}`.", "Write it as a number."
            ) from None

    def _add_override(self, item: Item) -> None:
        literal = re.fullmatch(r"(-?[\d.]+(?:e[-+]?\d+)?)([fhiu]?)", item.value)
        is_whole = re.fullmatch(r"-?\d+|true|false", item.value)
        guessed = _SUFFIXES.get(literal[2] if literal else "", "i32" if is_whole else "f32")
        self.bindings[item.name] = Binding(
            item.name,
            "constant",
            glsl_type_of(*self._numbers(item.type or guessed)),
            aliases=tuple(str(self._whole(each)) for each in item.attributes.get("id", ())),
            has_default=bool(item.value),
            default=float(literal[1]) if literal else None,
            is_used=item.name in self._text.reached,
        )

    def _add_variable(self, item: Item) -> None:
        head, arguments = self._parts(item.type)
        binding, layout = None, dict[str, Any]()
        if head == "sampler":
            layout = {"sampler": {"type": "non-filtering"}}
        elif head.startswith("texture"):
            binding, layout = self._texture(item.name, head, arguments)
        else:
            is_written = item.space[1:] == ["read_write"]
            kind = (
                "uniform" if item.space[0] == "uniform" else "storage" if is_written else "read-only-storage"
            )
            layout = {"buffer": {"type": kind}}
            is_tensor = kind != "uniform" and (is_written or self._holds_array(item.type))
            binding = self._buffer(item) if is_tensor else self._block(item)
        group, number = (self._whole(item.attributes[key][0]) for key in ("group", "binding"))
        self.slots[item.name] = GroupEntry(group, number, layout)
        if binding:
            self.bindings[item.name] = replace(binding, number=number)

    def _texture(self, name: str, head: str, arguments: list[str]) -> tuple[Binding, dict[str, Any]]:
        found = _TEXTURE.fullmatch(head)
        format = _FORMAT.fullmatch(arguments[0]) if found and found[1] else None
        if found is None or (found[1] and format is None):
            raise InputError(
                f"texpack cannot bind {name}: it has 2D, 2D array and 3D textures, of plain numbers only."
            )
        kind, view = found[2].removeprefix("2d_"), {"view_dimension": found[2].replace("_", "-")}
        if format is None:
            numbers = self._numbers(arguments[0])[0].kind
            sample_type = {"f": "unfilterable-float", "i": "sint", "u": "uint"}[numbers]
            binding = Binding(name, "sampler", opaque_type(numbers, kind))
            return binding, {"texture": {"sample_type": sample_type, **view}}
        suffix = {"float": "f", "sint": "i", "uint": "ui"}[format[3]]
        binding = Binding(
            name, "image", opaque_type(suffix[0], kind, "image"), format=f"{format[1]}{format[2]}{suffix}"
        )
        access = {"write": "write-only", "read": "read-only", "read_write": "read-write"}[arguments[1]]
        return binding, {"storage_texture": {"access": access, "format": format[0], **view}}

    def _buffer(self, item: Item) -> Binding:
        fields = self._fields(item.type)
        head, arguments = self._parts(fields[0][1] if len(fields) == 1 else item.type)
        is_plain = head == "array" and not self._fields(arguments[0]) and not self._holds_array(arguments[0])
        element = glsl_type_of(*self._numbers(arguments[0])) if is_plain else ""
        size = self._shape(item.type).size if is_plain and len(arguments) > 1 else 0
        is_written = item.space[1:] == ["read_write"]
        return Binding(item.name, "buffer", element, size=size, aliases=(item.name,), is_writable=is_written)

    def _block(self, item: Item) -> Binding:
        shape, members = self._shape(item.type), []
        used = set(re.findall(rf"(?<![.\w]){item.name}\b\s*(?:\.\s*(\w+))?", self._code))
        for member in shape.members:
            is_field = member.name.startswith(".")
            name = member.name[1:] if is_field else item.name + member.name
            is_read = not is_field or "" in used or re.split(r"[.[]", name)[0] in used
            members.append(member._replace(name=name, is_read=is_read))
        return Binding(
            item.name, "block", size=_round_up(shape.size, 16), members=tuple(members), aliases=(item.name,)
        )

    def _shape(self, type_name: str) -> _Shape:
        head, arguments = self._parts(type_name)
        if head == "array":
            element, length = self._shape(arguments[0]), self._whole(arguments[1])
            stride = _round_up(element.size, element.alignment)
            if element.members[0].name or element.members[0].length > 1:
                members = [
                    _within(each, f"[{n}]", n * stride) for n in range(length) for each in element.members
                ]
            else:
                members = [element.members[0]._replace(length=length, array_stride=stride)]
            return _Shape(length * stride, element.alignment, members)
        if fields := self._fields(type_name):
            end, most, members = 0, 1, []
            for name, field_type, attributes in fields:
                field = self._shape(field_type)
                alignment = self._whole(attributes["align"][0]) if "align" in attributes else field.alignment
                start, most = _round_up(end, alignment), max(most, alignment)
                end = start + (self._whole(attributes["size"][0]) if "size" in attributes else field.size)
                members += [_within(each, f".{name}", start) for each in field.members]
            return _Shape(_round_up(end, most), most, members)
        dtype, columns, rows = self._numbers(type_name)
        alignment = dtype.itemsize * (4 if rows == 3 else rows)
        member = Member("", glsl_type_of(dtype, columns, rows), matrix_stride=alignment)
        return _Shape(dtype.itemsize * rows if columns == 1 else columns * alignment, alignment, [member])

    def _parts(self, type_name: str) -> tuple[str, list[str]]:
        """Its name, through any alias, and what is in its angle brackets."""
        head, _, rest = type_name.strip().partition("<")
        item = self._text.named.get(head.strip())
        if item and item.keyword == "alias":
            return self._parts(item.value)
        return head.strip(), [each.strip() for each in split(rest[:-1])]

    def _fields(self, type_name: str) -> list[tuple[str, str, dict[str, list[str]]]]:
        item = self._text.named.get(self._parts(type_name)[0])
        texts = split(item.rest.strip()[1:-1]) if item and item.keyword == "struct" else []
        parts = ((without_attributes(text).partition(":"), attributes_of(text)) for text in texts)
        return [(name.strip(), field_type, attributes) for (name, _, field_type), attributes in parts]

    def _holds_array(self, type_name: str) -> bool:
        return self._parts(type_name)[0] == "array" or any(
            self._holds_array(each[1]) for each in self._fields(type_name)
        )

    def _numbers(self, type_name: str) -> tuple[DType, int, int]:
        head, arguments = self._parts(type_name)
        if head in _SCALARS:
            return np.dtype(_SCALARS[head]), 1, 1
        dtype = self._numbers(arguments[0] if arguments else _SUFFIXES[head[-1]])[0]
        return dtype, *numbers_of("float" if head == "atomic" else head)[1:]


def _within(member: Member, prefix: str, offset: int) -> Member:
    return member._replace(name=prefix + member.name, offset=offset + member.offset)
