"""Refuses WGSL that wgpu would run, and that no browser compiles."""

from __future__ import annotations

import re
from collections import Counter

from lark import Token

from ...errors import InputError
from . import uniformity
from .constants import require_valid_constants
from .parsing import Node, parse, rejection, words_of

_ONLY_IN_WGPU = re.compile(
    r"f64|[iu](?:16|64)|push_constant|binding_array|subgroupBarrier|textureAtomic\w+|acceleration_structure"
    r"|ray_query|coop_mat\w+|wgpu_\w+"
)
_DECLARATIONS = ("alias", "struct", "function", "field", "variable", "constant")


def require_portable(code: str) -> None:
    try:
        module = parse(code)
        directives = [each.children for each in module.children_of_kind("directive")]
        enabled = [name for word, *names in directives if word == "enable" for name in names]
        declared = _declared(module)
        _require_standard_words(module, declared, enabled)
        require_valid_constants(module, declared)
        uniformity.require_uniform(module, has_subgroups="subgroups" in enabled)
    except RecursionError:
        raise InputError(
            "The kernel is nested more deeply than browsers allow, or a constant needs itself."
        ) from None


def _declared(module: Node) -> Counter[str]:
    declarations = (node for node in module.descendants() if node.data in _DECLARATIONS)
    return Counter(word for node in declarations for word in node.children if isinstance(word, str))


def _require_standard_words(module: Node, declared: Counter[str], enabled: list[Token]) -> None:
    nodes = list(module.descendants())
    used = [node.children[0] for node in nodes if node.data == "name"]
    for word in (each for each in (*enabled, *used) if each not in declared):
        if _ONLY_IN_WGPU.fullmatch(word):
            raise rejection(word, f"{word} is an extension of wgpu, and not WGSL")
        if re.match(r"(?:subgroup|quad)[A-Z]", word) and "subgroups" not in enabled:
            raise rejection(word, f"{word} needs `enable subgroups;`")
    for node in nodes:
        word = node.children[0] if node.data in ("name", "number") else Token("NAME", "")
        if node.data == "number" and "l" in word:
            raise rejection(word, f"64-bit numbers such as {word} are an extension of wgpu, and not WGSL")
        if word == "atomic" and words_of(node.children[1]) == ["f32"]:
            raise rejection(word, "atomic<f32> is an extension of wgpu, and not WGSL")
