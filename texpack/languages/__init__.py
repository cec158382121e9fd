"""The languages of users' shaders. Each prepares a source, reflects it and states facts about it."""

from __future__ import annotations

import re
from functools import lru_cache
from importlib import import_module
from typing import NamedTuple, cast

from .base import Language, Module, Source


class Dialect(NamedTuple):
    language: str  # a package here
    api: str = ""  # the back end that runs it, unless that is OpenGL or WebGL
    options: tuple[str, ...] = ()  # those of check_kernel that not every dialect takes
    sign: str = ""  # a pattern for text that is likely in this dialect, for hints
    highest_rank: int = 6  # of the default shapes


_FOR_VULKAN = ("spirv", "vulkan", ("constants", "defines", "include_dirs"))
DIALECTS = {
    "glsl": Dialect("glsl"),
    "tfjs": Dialect("glsl"),
    "wgsl": Dialect("wgsl", "wgpu", ("constants", "entry_point", "defines", "include_dirs"), r"@compute\b"),
    "opencl": Dialect(
        "opencl", "opencl", ("constants", "entry_point", "defines", "include_dirs"), r"kernel\s+void\b"
    ),
    "ncnn": Dialect(*_FOR_VULKAN, r"\b(?:psc|buffer_ld[14])\s*\("),
    "executorch": Dialect(*_FOR_VULKAN, r"\$\{layout_declare|#include \"indexing"),
    "mnn": Dialect(*_FOR_VULKAN, r"(?<!define )\bFLOAT4\s+data\b"),
    "ggml": Dialect(*_FOR_VULKAN, r"\b[AD]_TYPE\s+data_|generic_\w*head\.glsl", highest_rank=4),
    "vulkan": Dialect(
        *_FOR_VULKAN, r"\b(?:push_constant|constant_id|local_size_x_id)\b|layout\s*\([^()]{0,200}\bset\s*="
    ),
}


def prepare(source: Source) -> Module:
    """Read the source and its includes, and compile it if its language needs no device for that."""
    return load(_language_of(source).expand(source), source)


@lru_cache(maxsize=64)
def load(text: str, source: Source) -> Module:
    """The module whose `text` this is."""
    return _language_of(source).load(text, source)


def dialect_hint(given: object, dialect: str) -> str:
    """For an error about text that seems to be in another dialect."""
    signs = ((name, each.sign) for name, each in DIALECTS.items() if each.sign and isinstance(given, str))
    likely = next((name for name, sign in signs if re.search(sign, str(given))), dialect)
    is_covered = likely == dialect or (
        likely in ("vulkan", "executorch") and DIALECTS[dialect].api == "vulkan"
    )
    return "" if is_covered else f"It looks like a shader for dialect={likely!r}."


def _language_of(source: Source) -> Language:
    """Imported on demand, as WGSL's parser is slow to load."""
    return cast(Language, import_module(f"{__name__}.{DIALECTS[source.dialect].language}"))
