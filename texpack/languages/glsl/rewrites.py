"""Changed copies of a user's GLSL, which show what a forgiving driver hides."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

from ...shaders import files
from ..base import Facts
from .text import GlslText

_OPEN_ARRAY = re.compile(r"(\w+)\s*\[\s*\]\s*;\s*\}")
_MEDIUMP_VARIABLE = re.compile(r"(?<=[;{}])\s*mediump\s+(?:float|vec[234])\s+(\w+)\s*=[^;]*;")
_BEFORE_CONDITION = re.compile(r"\b(?:for\s*\([^;]*;|while\s*\()\s*")
_COUNTS_UP = re.compile(r"(\w+)\s*<[^;]*;\s*(?:\1\s*\+[+=]|\+\+\s*\1)")
# Names that GLSL ES 1.00 leaves free, and 3.00 has taken.
_TAKEN = "isnan isinf round trunc sinh cosh tanh asinh acosh atanh inverse transpose texture sample"
_IN_ES_300 = {"varying": "in", "texture2D": "texture", "gl_FragColor": "tp_colour"} | {
    name: f"{name}_" for name in _TAKEN.split()
}


def with_first_values(text: GlslText, variables: Collection[str], value: int) -> str:
    code = text.code
    for found in reversed(text.bare_variables):
        if found[2] in variables:
            code = f"{code[: found.end() - 1]} = {found[1]}({value});{code[found.end() :]}"
    return code


def in_highp(source: str) -> str:
    return re.sub(r"\b(?:mediump|lowp)\b", "highp", source)


@lru_cache(maxsize=16)
def as_es(text: GlslText) -> str:
    """Desktop GLSL ignores mediump. GLSL ES may honour it, and local variables are rounded in any case."""
    code = text.code
    for found in reversed(text.local_declarations(_MEDIUMP_VARIABLE)):
        code = f"{code[: found.end()]} {found[1]} = tp_half({found[1]});{code[found.end() :]}"
    version = text.version if text.is_es else "#version 310 es" if text.is_compute else "#version 300 es"
    prelude = files.read("kernel/precisions.glsl") + files.read("kernel/half.glsl")
    return f"{version}\n{text.extensions}{prelude}{GlslText(code).body}"


@lru_cache(maxsize=64)
def from_webgl(fragment: str) -> str:
    """A fragment shader as WebGL runs it, with its variables starting at zero, but at full precision."""
    text = GlslText(in_highp(fragment))
    source = with_first_values(text, [found[2] for found in text.bare_variables], 0)
    if text.version:
        return source
    body = re.sub(r"\w+", lambda word: _IN_ES_300.get(word[0], word[0]), GlslText(source).body)
    body = re.sub(r"\bgl_FragData\s*\[\s*0\s*\]", "tp_colour", body)
    return f"#version 300 es\n{files.read('kernel/precisions.glsl')}out vec4 tp_colour;\n{body}"


@lru_cache(maxsize=64)
def with_guards(text: GlslText, facts: Facts) -> tuple[str, int] | None:
    """The text, and the line at which the user's begins. None if it can make no stray read."""
    has_padded_buffers = facts.is_compute and facts.measured == frozenset()
    arrays = set(_OPEN_ARRAY.findall(text.body)) if has_padded_buffers else set()
    if not arrays and text.words.keys().isdisjoint(("texelFetch", "texelFetchOffset", "imageLoad")):
        return None
    body = text.body
    for name in sorted(arrays):
        body = _with_indices(
            body, rf"(?:\b\w+\s*\.\s*)?\b{name}", "min(uint({index}), uint({array}.length() - 1))"
        )
    version = text.version if text.is_es or text.version_number > 330 else "#version 330"
    prelude = f"{version}\n{text.extensions}{files.read('kernel/guards.glsl')}"
    return prelude + body, prelude.count("\n") + 1


@lru_cache(maxsize=64)
def with_loop_probe(shader: str) -> str:
    text = GlslText(shader)

    def counted(loop: re.Match[str]) -> str:
        """A compiler removes a loop without an exit, so each gets one, unless that would stop unrolling."""
        if _COUNTS_UP.match(text.body, loop.end()):
            return f"{loop[0]} tp_count++, "
        has_no_condition = text.body.startswith(";", loop.end())
        return f"{loop[0]} ++tp_count == 0xffffffffu ? false : {'true' if has_no_condition else ''}"

    body = _BEFORE_CONDITION.sub(counted, text.body)
    head, tail = files.fill("kernel/loop_probe.glsl", is_compute=int(text.is_compute)).split("// ---")
    return f"{text.version}\n{text.extensions}{head}{body}{tail}"


def _with_indices(code: str, array: str, form: str) -> str:
    """Rewrite each index into what the pattern `array` matches.

    A driver gives zero before a buffer's start and far past its end. Clamped to the last element, such an
    index meets the poison there.
    """
    for found in reversed(list(re.finditer(rf"({array})\s*(\[)(?!\s*\])", code))):
        end, depth = found.end(), 1
        while depth and end < len(code):
            depth, end = depth + (code[end] == "[") - (code[end] == "]"), end + 1
        index = form.format(index=code[found.end() : end - 1], array="".join(found[1].split()))
        code = f"{code[: found.end()]}{index}{code[end - 1 :]}"
    return code
