"""OpenCL C. The device compiles it, and tells a kernel's arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..._support.files import decode, read_bytes
from ...errors import CannotCheck, InputError
from ...layouts.planning import Plan
from ...shaders.files import Dialect as GlslVersion
from ...storage import Array
from ..base import (
    MAX_BYTES,
    SPIRV_MAGIC,
    Checkable,
    Facts,
    Module,
    Shader,
    Source,
    as_plain_lines,
    first_word,
    require_characters,
)
from ..places import UNNAMED, Place, places_of
from .outline import (
    Function,
    functions_of,
    reached_from,
    typedefs_of,
    with_one_kernel,
    without_comments,
    words_of,
)

_ENTRY = "\n// kernel "  # A last comment tells the back end which to run.
_INCLUDE = re.compile(r'[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]')
_WHOLE_NUMBER = re.compile(r"([0-9]{1,9})(?:[uUlL]*|\.0*[fF]?)")
_HALF = re.compile(r"half\d*|(?:convert|as)_half.*|(?:read|write)_imageh")
_BUILT_INS = {"get_group_id": "WorkgroupId", "get_local_id": "LocalInvocationId"}
# OpenCL holds plain functions to a few ulps. Those of tanh show where GELU adds 1 to it.
_LOOSE_FUNCTION = re.compile(r"(?:native_|half_|(?=tanh$))(\w+)")


def expand(source: Source) -> str:
    data = source.read()
    if isinstance(data, bytes) and data.startswith(SPIRV_MAGIC):
        raise InputError("The source is SPIR-V, which takes dialect='vulkan'.")
    text = data if isinstance(data, str) else decode(data)
    code = "\n".join(_with_includes(text, source.file, source.include_dirs, set()))
    require_characters(code)
    text = "\n".join([*_macros(code, source), as_plain_lines(code)])
    kernels = list(dict.fromkeys(each.name for each in functions_of(text) if each.is_kernel))
    entry = source.entry_point or next(iter(kernels), "")
    if (len(kernels) > 1 and not source.entry_point) or (
        kernels and entry not in (*kernels, *words_of(code))
    ):
        problem = (
            f"The source has no kernel {entry!r}" if source.entry_point else "The source has several kernels"
        )
        hint = f"Pass entry_point=, with one of {', '.join(kernels)}."
        raise InputError(f"{problem}.", hint, option="entry_point")
    has_others = entry in kernels and len(kernels) > 1
    return (with_one_kernel(text, entry) if has_others else text) + _ENTRY + entry


def _with_includes(text: str, file: Path | None, folders: tuple[str, ...], seen: set[Path]) -> Iterator[str]:
    """The marks are comments, so a compiler counts the lines of the whole."""
    name = file.as_posix().replace('"', "'") if file else UNNAMED
    text = re.sub(r"(?m)^[ \t]*#[ \t]*line\b", "//#line", as_plain_lines(text))
    yield f'//#line 1 "{name}"'
    for number, (line, code) in enumerate(
        zip(text.split("\n"), without_comments(text).split("\n"), strict=True), 1
    ):
        found = _INCLUDE.match(code)
        places = (Path(each, found[1]) for each in (file.parent if file else ".", *folders)) if found else ()
        if not (included := next(filter(Path.is_file, places), None)):
            yield line
        elif included.resolve() in seen:
            yield ""
        else:
            own = decode(read_bytes(included, MAX_BYTES, "a shader"))
            is_once = bool(re.search(r"#\s*pragma\s+once", own))
            seen.add(included.resolve())
            yield from _with_includes(own, included, folders, seen)
            seen -= set() if is_once else {included.resolve()}
            yield f'//#line {number + 1} "{name}"'


def _macros(code: str, source: Source) -> list[str]:
    """The user's, after those of the prelude that the code needs and lacks."""
    defines, plain = dict(source.defines), without_comments(code)
    own = re.findall(r"#\s*define\s+(\w+)|\btypedef\b[^;]*?(\w+)\s*;", plain)
    lacking = {*words_of(code), *words_of(" ".join(defines.values()))} - {*defines, *map("".join, own)}
    supplied = [line for line in source.prelude.splitlines() if line.split()[1] in lacking]
    return [*supplied, *(f"#define {name} {value}" for name, value in defines.items())]


def load(text: str, source: Source) -> OpenClModule:
    return OpenClModule(text, source)


class OpenClModule(Module):
    @cached_property
    def entry(self) -> str:
        return self.text.rpartition(_ENTRY)[2].strip() if _ENTRY in self.text else ""

    @cached_property
    def reached(self) -> list[Function]:
        return reached_from(self.entry, functions_of(self.text))

    @cached_property
    def tokens(self) -> list[str]:
        """Of the code that runs. Of all, if the kernel is there only for some devices."""
        return [token for each in self.reached for token in (*each.head, *each.body)] or words_of(self.text)

    def plain_type(self, declared: str) -> str:
        """Without the source's typedefs."""
        for name, meaning in reversed(self._typedefs.items()):
            declared = re.sub(rf"^{name}\b", meaning, declared)
        return re.sub(r"^enum \w+", "int", declared)

    @cached_property
    def _typedefs(self) -> dict[str, str]:
        return typedefs_of(self.text)

    def _find_facts(self) -> Facts:
        tokens = self.tokens
        calls = {name for name, after in pairwise(tokens) if after == "("}
        loose = (found[1] for found in map(_LOOSE_FUNCTION.fullmatch, calls) if found)
        # Without the extension, half is only a type for pointers.
        halves = (name for name, after in pairwise(tokens) if after != "*" and _HALF.fullmatch(name))
        has_halves = any(map(_HALF.fullmatch, tokens))
        return Facts(
            functions=frozenset(loose),
            computes_in_half=any(halves) or any(name.startswith("half_") for name in calls),
            rounds_to_half=has_halves or any(re.match("vstorea?_half", name) for name in calls),
            integers=frozenset(int(found[1]) for found in map(_WHOLE_NUMBER.fullmatch, tokens) if found),
            uses_only_x=not re.search(r"get_(?:global|group)_id \( (?!0 \))", " ".join(tokens)),
            built_ins=frozenset(_BUILT_INS[name] for name in calls if name in _BUILT_INS),
            uses_subgroups=any("sub_group" in name for name in calls),
        )

    def declares(self, name: str) -> bool:
        return first_word(name) in (self.reached[0].head if self.reached else self.tokens)

    def shaders(
        self,
        inputs: Mapping[str, Plan],
        outputs: Mapping[str, Plan],
        uniforms: Mapping[str, Any],
        version: GlslVersion,
    ) -> list[Shader]:
        return [Shader(self.text, tuple(outputs))]

    def probed(self, shader: Shader) -> Shader:
        return shader

    def for_checker(self, constants: Mapping[str, Array]) -> Checkable:
        raise CannotCheck("OpenCL C")

    def place(self, line: int) -> Place:
        return self._places[line - 1]

    @cached_property
    def _places(self) -> list[Place]:
        return places_of(self.text)
