"""A user's Vulkan shader: GLSL after the preprocessor, or disassembled SPIR-V."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from .._support.files import decode, read_bytes
from ..errors import InputError
from . import spirv_tools
from .user_text import UserText, as_plain_lines

MAX_BYTES = 4 << 20  # of a shader's file
_UNNAMED = "the source"
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
_ORIGIN = re.compile(r'#line (\d+)(?: "(.*)")?')
_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b[^\n]*", re.MULTILINE)
_GLSL_WORDS = {
    "FMin": "min",
    "NMin": "min",
    "Round": "round(",
    "OpLoopMerge": "for",
    "Workgroup": "shared",
    "Float16": "float16_t",
    "PackHalf2x16": "packHalf2x16",
}


def self_contained(
    source: str, file: Path | None, prelude: str, defines: Mapping[str, str], include_dirs: Sequence[str]
) -> str:
    """With its includes and macros worked in, so that a failure file needs nothing else."""
    user = UserText.of(source)
    if re.search(r"\$\{|^\s*\$\w", user.code, re.MULTILINE):
        raise InputError(
            "This is a template, and not yet GLSL.",
            "For ExecuTorch, pass a file that gen_vulkan_spv.py wrote.",
        )
    name = _name_of(file) if file else _UNNAMED
    lines = [
        user.version or "#version 450",
        *(f"#define {macro} {value}" for macro, value in defines.items()),
        "#define TP_HAS_VERSION" if user.version else "",
        prelude,
        f'#line 1 "{name}"',
        _VERSION.sub("", user.code, 1),
    ]
    if not (prelude or defines or re.search(r"#(?!\s*(?:version|extension)\b)", user.code)):
        return "\n".join(
            filter(None, [lines[0], *lines[-2:]])
        )  # Starting glslc takes as long as a small sweep.
    with TemporaryDirectory() as folder:
        text = _Includes(Path(folder), include_dirs).redirected(
            "\n".join(lines), file.parent if file else Path()
        )
        return spirv_tools.preprocess(text + "\n", file and file.parent, [folder])


class _Includes:
    """glslc reads only UTF-8 without a byte order mark, so it gets such a copy of each included file."""

    def __init__(self, folder: Path, include_dirs: Sequence[str]) -> None:
        self._folder, self._include_dirs = folder, list(map(Path, include_dirs))
        self._copies: dict[Path, Path] = {}

    def redirected(self, code: str, beside: Path) -> str:
        """One that is not found is left to glslc, as it may be in a branch that is not taken."""

        def to_copy(include: re.Match[str]) -> str:
            folders = [beside, *self._include_dirs] if include[1] else self._include_dirs
            files = (folder / (include[1] or include[2]) for folder in folders)
            file = next(filter(os.path.isfile, files), None)
            return f"#include <{self._copy(file).name}>" if file else include[0]

        return _INCLUDE.sub(to_copy, code)

    def _copy(self, file: Path) -> Path:
        if (key := file.resolve()) not in self._copies:
            copy = self._copies[key] = self._folder / f"tp_include{len(self._copies)}"
            code = UserText(decode(read_bytes(file, MAX_BYTES, "a shader"))).code
            copy.write_text(f'#line 1 "{_name_of(file)}"\n{self.redirected(code, file.parent)}\n', "utf-8")
        return self._copies[key]


def _name_of(file: Path) -> str:
    return file.as_posix().replace('"', "'")


class VulkanText(UserText):
    api = "vulkan"

    def __init__(self, source: str) -> None:
        super().__init__(source)
        if (place := source.find("<bad token>")) >= 0:
            line = source.count("\n", 0, place) + 1
            raise InputError(f"{self.place(line)} has a character that GLSL does not allow.")
        if "gl_FragCoord" in self.words or not self.defines("main"):
            raise InputError("A Vulkan kernel is a complete compute shader, with `void main()`.")

    @property
    def has_low_precision(self) -> bool:
        return False

    @property
    def untried(self) -> list[str]:
        return [*super().untried, *(["mediump at half precision"] if super().has_low_precision else [])]

    def place(self, line: int) -> str:
        file, number = _UNNAMED, 1
        for text in self.source.split("\n")[: line - 1]:
            origin = _ORIGIN.match(text)
            file, number = (origin[2] or file, int(origin[1])) if origin else (file, number + 1)
        return f"line {number}" if file == _UNNAMED else f"{file}:{number}"


class SpirvText(UserText):
    """Its words are its names, and the GLSL for some of its instructions."""

    api = "vulkan"

    def __init__(self, source: str) -> None:
        self.source, self.version, self.version_number = as_plain_lines(source), "", 450
        found = set(re.findall(r"\w+", source))
        self._measures = "OpArrayLength" in found
        names = re.findall(r'^Op(?:Member)?Name .*"(.*)"', source, re.MULTILINE)
        self.code = self.body = " ".join(
            [*names, *(word for name, word in _GLSL_WORDS.items() if name in found)]
        )

    @cached_property
    def is_one_dimensional(self) -> None:
        return None

    @cached_property
    def measured(self) -> frozenset[str] | None:
        return None if self._measures else frozenset()

    @property
    def untried(self) -> list[str]:
        return [*super().untried, "poison outside textures and before buffers, which needs the GLSL"]

    def as_complete_shader(self) -> tuple[str, int]:
        return self.source, 1

    def with_guards(self) -> None:
        return None
