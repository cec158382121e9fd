"""Preprocesses Vulkan GLSL, and keeps track of where each line came from."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..._support.files import decode, read_bytes
from ...errors import InputError
from ..base import MAX_BYTES, Source, as_plain_lines
from ..glsl.text import VERSION, GlslText
from ..places import UNNAMED, Place
from . import tools

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)


def self_contained(text: str, source: Source) -> str:
    """The text with its includes and macros worked in, so that a failure file needs nothing else."""
    user, file, prelude, defines = GlslText(text), source.file, source.prelude, dict(source.defines)
    if re.search(r"\$\{|^\s*\$\w", user.code, re.MULTILINE):
        raise InputError(
            "This is a template, and not yet GLSL.",
            "For ExecuTorch, pass a file that gen_vulkan_spv.py wrote.",
        )
    name = _name_of(file) if file else UNNAMED
    lines = [
        user.version or "#version 450",
        *(f"#define {macro} {value}" for macro, value in defines.items()),
        "#define TP_HAS_VERSION" if user.version else "",
        prelude,
        f'#line 1 "{name}"',
        VERSION.sub("", user.code, 1),
    ]
    if not (prelude or defines or re.search(r"#(?!\s*(?:version|extension)\b)", user.code)):
        return "\n".join([lines[0], *lines[-2:]])  # Starting glslc takes as long as a small sweep.
    with TemporaryDirectory() as folder:
        text = _Includes(Path(folder), source.include_dirs).redirected(
            "\n".join(lines), file.parent if file else Path()
        )
        return tools.preprocess(text + "\n", file and file.parent, [folder])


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
            code = GlslText(decode(read_bytes(file, MAX_BYTES, "a shader"))).code
            copy.write_text(f'#line 1 "{_name_of(file)}"\n{self.redirected(code, file.parent)}\n', "utf-8")
        return self._copies[key]


def _name_of(file: Path) -> str:
    return file.as_posix().replace('"', "'")


def as_written(place: Place, source: Source) -> Place:
    """With its macros and comments, if its text is still at hand."""
    with suppress(InputError, IndexError):
        text = read_bytes(place.file, MAX_BYTES, "a shader") if place.file else source.read()
        lines = as_plain_lines(text if isinstance(text, str) else decode(text)).split("\n")
        return place._replace(code=lines[place.line - 1].strip())
    return place
