"""Turns what a user gives as a kernel's source into one text that needs nothing else."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._support.files import decode, read_bytes
from ..errors import InputError, InputTypeError
from ..shaders import spirv_tools
from ..shaders.dialects import DIALECTS, likely_dialect
from ..shaders.files import IDENTIFIER
from ..shaders.vulkan_text import MAX_BYTES, self_contained
from ..shaders.wgsl_text import WgslText, with_one_entry, with_origin

_SUFFIXES = (".comp", ".glsl", ".spv", ".wgsl")


@dataclass
class Preparer:
    """It remembers its work, so make one for each check: files may change between them."""

    dialect: str = "glsl"
    include_dirs: tuple[str, ...] = ()
    entry_point: str | None = None
    _done: dict[object, str] = field(default_factory=dict, compare=False, repr=False)

    def text(self, source: Any, defines: Mapping[str, str], prelude: str) -> str:
        if not DIALECTS[self.dialect]:
            return _as_glsl(source)
        if not isinstance(source, str | bytes | os.PathLike):
            raise InputTypeError(f"A kernel is text, a path or the bytes of SPIR-V, not {source!r:.80}.")
        key = (source, *defines.items(), prelude)
        if key not in self._done:
            self._done[key] = self._prepare(source, defines, prelude)
        return self._done[key]

    def _prepare(self, source: Any, defines: Mapping[str, str], prelude: str) -> str:
        is_name = isinstance(source, str) and "\n" not in source and source.endswith(_SUFFIXES)
        file = Path(source) if is_name or isinstance(source, os.PathLike) else None
        data = read_bytes(file, MAX_BYTES, "a shader") if file else source
        is_binary = isinstance(data, bytes) and spirv_tools.MAGIC.startswith(data[:4] or b"-")
        if is_binary or (file and file.suffix == ".spv"):
            if self.dialect == "wgsl" or defines:
                raise InputError("The source is SPIR-V, which takes dialect='vulkan', and no defines=.")
            spirv_tools.validate(data)
            return spirv_tools.disassemble(data)
        text = decode(data) if isinstance(data, bytes) else data
        if (self.dialect == "wgsl") != (likely_dialect(text) == "wgsl") and likely_dialect(text):
            raise InputError(
                f"This is not written for dialect={self.dialect!r}.", hint_for(text, self.dialect)
            )
        if self.dialect == "wgsl":
            from ..shaders.wgsl.portability import require_portable  # Its parser is slow to import.

            text = with_origin(text, file)
            require_portable(WgslText(text))
            return with_one_entry(text, self.entry_point)
        if text.startswith(spirv_tools.HEADER):
            return self._prepare(spirv_tools.binary_of(text), defines, prelude)
        return self_contained(text, file, prelude, defines, self.include_dirs)


def _as_glsl(source: Any) -> str:
    if isinstance(source, bytes) and source.startswith(spirv_tools.MAGIC):
        raise InputTypeError("The source is SPIR-V, and a kernel is GLSL text.", "Pass dialect='vulkan'.")
    if not isinstance(source, str):
        raise InputTypeError(
            f"A kernel is GLSL text, not {source!r:.80}.", "Read a file with Path.read_text()."
        )
    return source


def hint_for(source: object, dialect: str) -> str:
    """Where text seems to be in another dialect."""
    likely = likely_dialect(source) if isinstance(source, str) else None
    is_covered = likely == dialect or (likely in ("vulkan", "executorch") and DIALECTS[dialect] == "vulkan")
    return f"It looks like a shader for dialect={likely!r}." if likely and not is_covered else ""


def as_defines(given: Any) -> dict[str, str]:
    """True and None stand for 1."""
    if not isinstance(given, Mapping | None):
        raise InputTypeError(f"defines= takes a dict, as {{'STEP': 2}}; got {given!r:.80}.", option="defines")
    defines = {}
    for name, value in (given or {}).items():
        defines[name] = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        if not (isinstance(name, str) and IDENTIFIER.match(name)) or "\n" in name + defines[name]:
            raise InputError(f"defines= takes macros of one line; got {name!r:.80}.", option="defines")
    return defines


def as_folders(given: Any) -> tuple[str, ...]:
    folders = [given] if isinstance(given, str | os.PathLike) else given or ()
    if not isinstance(folders, list | tuple):
        raise InputTypeError(
            f"include_dirs= takes a list of folders; got {given!r:.80}.", option="include_dirs"
        )
    for folder in folders:
        if not (isinstance(folder, str | os.PathLike) and os.path.isdir(folder)):
            raise InputError(
                f"include_dirs= names {folder!s:.200}, which is not a folder.", option="include_dirs"
            )
    return tuple(map(os.path.abspath, folders))
