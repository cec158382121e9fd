"""WgslText: the declarations of a user's WGSL. wgpu has no reflection, so they are read from the text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from . import files
from .user_text import UserText, as_plain_lines, require_characters, with_indices

_ORIGIN = "\n// from "
_ARGUMENTS = r"\((?:[^()]|\([^()]*\))*\)"
_ATTRIBUTE = re.compile(rf"@\s*(\w+)\s*({_ARGUMENTS})?")
_HEAD = re.compile(rf"\s*((?:@\s*\w+\s*(?:{_ARGUMENTS})?\s*)*)(\w+)\s*(?:<([^>]*)>)?\s*(\w*)")
_FOR_SUBGROUPS = re.compile(
    r"\benable\s+subgroups\s*;|(?<=enable)\s+subgroups\s*,|,\s*subgroups(?=\s*;)|@builtin\(subgroup_\w+\)\s*(\w+)\s*:\s*u32\s*,?"
)
# They change no result, and wgpu does not know them all.
_FOR_THE_COMPILER = re.compile(
    r"@\s*diagnostic\s*\([\w\s,.]*\)|\b(?:diagnostic\s*\([\w\s,.]*\)|requires\s[\w\s,]*)\s*;"
)
_LOCAL_INDEX = re.compile(r"local_invocation_index\s*\)\s*(\w+)")
_STAGES = ("compute", "fragment", "vertex")


class Item(NamedTuple):
    """One declaration at the top level."""

    keyword: str
    name: str
    attributes: dict[str, list[str]]
    space: list[str]  # of a variable
    rest: str  # all that follows the name
    start: int
    end: int

    @property
    def type(self) -> str:
        return self._type_and_value[0]

    @property
    def value(self) -> str:
        return self._type_and_value[1]

    @property
    def _type_and_value(self) -> tuple[str, str]:
        type_name, _, value = self.rest.strip().removesuffix(";").partition("=")
        return type_name.strip().removeprefix(":").strip(), value.strip()


def split(text: str, brackets: str = "()[]<>") -> list[str]:
    """At the commas that are outside all brackets."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in brackets[::2]) - (letter in brackets[1::2])
        if letter == "," and not depth:
            parts.append("")
        else:
            parts[-1] += letter
    return [part for part in parts if part.strip()]


def attributes_of(text: str) -> dict[str, list[str]]:
    return {name: split(arguments[1:-1], "()") for name, arguments in _ATTRIBUTE.findall(text)}


def without_attributes(text: str) -> str:
    return _ATTRIBUTE.sub(lambda found: _blank(found[0]), text)


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def closing(text: str, opening: int) -> int:
    depth = 0
    for place in range(opening, len(text)):
        depth += (text[place] == "(") - (text[place] == ")")
        if not depth:
            return place
    return len(text)


def _without_comments(source: str) -> str:
    """Block comments nest."""
    parts, depth, is_in_line = [], 0, False
    for part in re.split(r"(/\*|\*/|//|\n)", source):
        is_in_line = (is_in_line or (part == "//" and not depth)) and part != "\n"
        depth += part == "/*" and not is_in_line
        parts.append(_blank(part) if depth or is_in_line else part)
        depth -= part == "*/" and depth > 0
    return "".join(parts)


def with_origin(source: str, file: Path | None) -> str:
    """A last comment keeps the file's name, for errors."""
    return source + (f"{_ORIGIN}{str(file)!r}" if file else "")


def with_one_entry(source: str, entry_point: str | None) -> str:
    """The other entry points are blanked out."""
    text = WgslText(source)
    entries = [item for item in text.items if not item.attributes.keys().isdisjoint(_STAGES)]
    names = [item.name for item in entries if "compute" in item.attributes]
    if (len(names) > 1 and entry_point is None) or entry_point not in (None, *names):
        problem = f"The shader's compute entry points are: {', '.join(names) or 'none'}."
        raise InputError(problem, "Name one with entry_point=.", option="entry_point")
    source = text.source
    for item in entries if names else ():
        if item.name != (entry_point or names[0]):
            source = source[: item.start] + _blank(source[item.start : item.end]) + source[item.end :]
    # wgpu has subgroups, but refuses the line that asks for them, and their built-ins in a 2D work group.
    source = _FOR_SUBGROUPS.sub(
        lambda found: found[0] if text.counts[found[1]] > 1 else _blank(found[0]), source
    )
    return _FOR_THE_COMPILER.sub(lambda found: _blank(found[0]), source)


class WgslText(UserText):
    api = "wgpu"

    def __init__(self, source: str) -> None:
        self.source, self.version, self.version_number = as_plain_lines(source), "", 0
        self.code = self.body = _without_comments(self.source)
        require_characters(self.code)

    @cached_property
    def items(self) -> list[Item]:
        items, start, depth = [], 0, 0
        for mark in re.finditer("[{};]", self.code):
            depth += (mark[0] == "{") - (mark[0] == "}")
            if depth:
                continue
            if head := _HEAD.match(self.code, start, mark.end()):
                space = [each.strip() for each in split(head[3] or "")]
                rest = self.code[head.end() : mark.end()]
                items.append(
                    Item(head[2], head[4], attributes_of(head[1]), space, rest, head.start(1), mark.end())
                )
            start = mark.end()
        return items

    @cached_property
    def named(self) -> dict[str, Item]:
        return {item.name: item for item in self.items if item.keyword not in ("enable", "requires")}

    @property
    def entry(self) -> Item:
        if entry := next((item for item in self.items if "compute" in item.attributes), None):
            return entry
        raise InputError("A WGSL kernel needs a function with @compute.")

    @cached_property
    def reached(self) -> dict[str, Item]:
        """All that the entry point uses."""
        reached, waiting = {}, [self.entry]
        while waiting:
            item = waiting.pop()
            reached[item.name] = item
            uses = re.findall(
                r"(\b(?:let|var|const)\s+)?(?<![.\w])(\w+)\b(\s*:)?", self.code[item.start : item.end]
            )
            # A name whose first mention declares it is the function's own.
            is_own = {word: bool(keyword or colon) for keyword, word, colon in reversed(uses)}
            words = {word for word in is_own if not is_own[word] or item.keyword != "fn"}
            waiting += [self.named[word] for word in sorted(words & self.named.keys()) if word not in reached]
        return reached

    @cached_property
    def is_one_dimensional(self) -> None:
        return None

    @cached_property
    def words(self) -> frozenset[str]:
        """With the GLSL for those that texpack asks about."""
        words = set(re.findall(r"\w+", self.code))
        in_glsl = {"loop": "for", "f16": "float16_t", "pack2x16float": "packHalf2x16"}
        return frozenset(words | {glsl for wgsl, glsl in in_glsl.items() if wgsl in words})

    @cached_property
    def measured(self) -> frozenset[str] | None:
        found = re.findall(r"\barrayLength\s*\(\s*(&?)\s*(\w*)", self.code)
        return frozenset(name for _, name in found) if all(sign and name for sign, name in found) else None

    @cached_property
    def rounds_halves_either_way(self) -> bool:
        """WGSL's round() goes to the even number."""
        return False

    @property
    def has_low_precision(self) -> bool:
        return False

    @cached_property
    def _bare_variables(self) -> list[re.Match[str]]:
        """WGSL starts each at zero."""
        return []

    @property
    def untried(self) -> list[str]:
        return [
            *super().untried,
            *(["poison outside a texture that is passed to a function"] if self._passes_textures else []),
        ]

    @property
    def _passes_textures(self) -> bool:
        return any(item.keyword == "fn" and re.search(r":\s*texture_", item.rest) for item in self.items)

    def as_complete_shader(self) -> tuple[str, int]:
        return self.code, 1

    def with_guards(self) -> tuple[str, int] | None:
        code, guards = self.code, {}
        for call in reversed(list(re.finditer(r"\btextureLoad\s*(\()\s*(\w+)\s*,", self.code))):
            if self._passes_textures or not self.named.get(call[2], self.entry).type.startswith("texture_"):
                continue
            end, texture = closing(code, call.start(1)), self.named[call[2]]
            arguments = split(code[call.end() : end], "()[]")
            types = [f"vec{3 if '_3d' in texture.type else 2}<i32>", *["i32"] * (len(arguments) - 1)]
            guards[texture.name] = _guard(texture, types)
            given = ", ".join(f"{each}({argument})" for each, argument in zip(types, arguments, strict=True))
            code = f"{code[: call.start()]}tp_load_{texture.name}({given}{code[end:]}"
        for name, array in self._open_arrays() if self.measured == frozenset() else ():
            code = with_indices(
                code, rf"(?<![.\w]){name}{array}", "min(u32({index}), arrayLength(&{array}) - 1u)"
            )
        poison = "@group(0) @binding(98) var<uniform> tp_outside: i32;"
        return ("\n".join([code, poison, *guards.values()]), 1) if code != self.code else None

    def _open_arrays(self) -> Iterator[tuple[str, str]]:
        """Each buffer that ends in an array without a length, and a pattern for the way to that."""
        for item in self.reached.values():
            struct = self.named.get(item.type)
            last = (
                without_attributes(split(struct.rest.strip()[1:-1])[-1])
                if struct and struct.keyword == "struct"
                else f":{item.type}"
            )
            member, _, type_name = (part.strip() for part in last.partition(":"))
            if (
                "storage" in item.space
                and type_name.startswith("array")
                and len(split(type_name.partition("<")[2][:-1])) == 1
            ):
                yield item.name, rf"\s*\.\s*{member}" if member else ""

    def with_zeroed_workgroups(self) -> str:
        """WGSL promises that, and wgpu-py does not keep the promise."""
        steps = []
        for item in (each for each in self.reached.values() if "workgroup" in each.space):
            head, _, rest = item.type.partition("<")
            element, *length = split(rest[:-1]) if head.strip() == "array" else [item.type]
            place = f"{item.name}[tp_n]" if length else item.name
            is_atomic = element.strip().startswith("atomic")
            inner = re.findall(r"\w+", element)
            if is_atomic or not any(
                "atomic" in (self.named[each].rest if each in self.named else each) for each in inner
            ):
                store = f"atomicStore(&{place}, 0);" if is_atomic else f"{place} = {element}();"
                steps.append(
                    f"for (var tp_n = 0u; tp_n < u32({length[0]}); tp_n++) {{ {store} }}" if length else store
                )
        if not steps:
            return self.code
        opening = self.code.index("(", self.entry.end - len(self.entry.rest))
        body = self.code.index("{", closing(self.code, opening)) + 1
        if own := _LOCAL_INDEX.search(self.code, opening, body):
            index, parameter = own[1], ""
        elif "local_invocation_index" in self.words:  # It is in a struct, so all invocations do the work.
            index, parameter = "0u", ""
        else:
            index, parameter = "tp_index", "@builtin(local_invocation_index) tp_index: u32, "
        zeroing = f"if ({index} == 0u) {{ {' '.join(steps)} }} workgroupBarrier();"
        return (
            f"{self.code[: opening + 1]}{parameter}{self.code[opening + 1 : body]}{zeroing}{self.code[body:]}"
        )

    def place(self, line: int) -> str:
        _, has_file, file = self.source.rpartition(_ORIGIN)
        return (
            f"{file[1:-1]}:{line}" if has_file and re.fullmatch(r"""['"].*['"]""", file) else f"line {line}"
        )


def _guard(texture: Item, types: list[str]) -> str:
    format = re.search(r"[iu]32|[su]int", texture.type)
    return files.fill(
        "kernel/guard.wgsl",
        name=texture.name,
        parameters=", ".join(f"tp_{n}: {each}" for n, each in enumerate(types)),
        arguments=", ".join(f"tp_{n}" for n in range(len(types))),
        scalar="f32" if format is None else "u32" if format[0][0] == "u" else "i32",
        axes=types[0][3],
        is_in_layers=f"u32(tp_1) < textureNumLayers({texture.name})" if "_array" in texture.type else "true",
    )
