"""The languages that a kernel may be written in."""

from __future__ import annotations

import re
from functools import lru_cache

from .spirv_tools import HEADER
from .user_text import UserText
from .vulkan_text import SpirvText, VulkanText
from .wgsl_text import WgslText

# The back end of each. Those without one run on OpenGL or WebGL.
DIALECTS = {
    "glsl": "",
    "tfjs": "",
    "wgsl": "wgpu",
    **dict.fromkeys(("vulkan", "executorch", "ncnn", "mnn"), "vulkan"),
}
_SIGNS = {
    "wgsl": r"@compute\b",
    "ncnn": r"\b(?:psc|buffer_ld[14])\s*\(",
    "executorch": r"\$\{layout_declare|#include \"indexing",
    "mnn": r"(?<!define )\bFLOAT4\s+data\b",
    "vulkan": r"\b(?:push_constant|constant_id|local_size_x_id)\b|layout\s*\([^()]{0,200}\bset\s*=",
}


@lru_cache(maxsize=64)
def text_of(source: str, dialect: str) -> UserText:
    if not DIALECTS[dialect]:
        return UserText.of(source)
    if dialect == "wgsl":
        return WgslText(source)
    return SpirvText(source) if source.startswith(HEADER) else VulkanText(source)


def likely_dialect(source: str) -> str | None:
    """For the hint on text that was given to another."""
    return next((dialect for dialect, sign in _SIGNS.items() if re.search(sign, source)), None)
