"""The facts about WGSL."""

from __future__ import annotations

import re

from ..base import Facts
from .parsing import Node
from .text import WgslText

_HALF = re.compile(r"f16|(?:vec|mat\dx)\dh|(?!0[xX])[\d.].*h")
_SUBGROUP_BUILT_INS = ("subgroup_size", "subgroup_id", "subgroup_invocation_id", "num_subgroups")
_LOOPS = ("loop", "for_loop", "while_loop")


def facts_of(text: WgslText, module: Node) -> Facts:
    functions = [each for each in module.children_of_kind("function") if each.children[1] in text.reached]
    nodes = [node for each in functions for node in each.descendants()]
    calls = [(each.children[0].children[0], each.children[1]) for each in nodes if each.data == "call"]
    called = frozenset(str(name) for name, _ in calls if name not in text.named)
    words = {each.children[0] for each in nodes if each.data in ("name", "number")}
    aliases = {name for name, item in text.reached.items() if item.keyword == "alias" and "f16" in item.rest}
    computes_in_half = any(_HALF.fullmatch(word) or word in aliases for word in words)
    numbers = (each.children[0].rstrip("iu") for each in module.descendants() if each.data == "number")
    measured = [_variable_of(arguments.children[0]) for name, arguments in calls if name == "arrayLength"]
    return Facts(
        functions=called,
        computes_in_half=computes_in_half,
        rounds_to_half="f16" in text.words or "pack2x16float" in called,
        integers=frozenset(int(each) for each in numbers if each.isdecimal() and len(each) < 10),
        has_long_loops=any(each.data in _LOOPS for each in nodes),
        measured=frozenset(measured) if all(each in text.named for each in measured) else None,
        uses_subgroups=any(name.startswith(("subgroup", "quad")) for name in called)
        or any(word in text.words for word in _SUBGROUP_BUILT_INS),
    )


def _variable_of(pointer: Node) -> str:
    inner = pointer.children[0]
    return _variable_of(inner) if isinstance(inner, Node) else str(inner)
