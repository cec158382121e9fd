"""The facts about GLSL."""

from __future__ import annotations

import re
from math import prod

from ..base import Facts
from .outline import outline_of
from .text import GlslText

_HALF_TYPE = re.compile(r"float16_t|f16(?:vec|mat)\w+")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,9})(?:[uU]|\.0*[fF]?)?")
_LENGTH = re.compile(r"(\w+)(?:\s*\[[^][]*\]|\s*\.\s*\w+)*?\s*\.\s*length\s*\(")
_FIXED_LOOP = re.compile(
    r"\bfor\s*\(\s*u?int\s+(\w+)\s*=\s*0u?\s*;\s*\1\s*<\s*([1-9]\d?)u?\s*;\s*(?:\1\+\+|\+\+\1)\s*\)"
)
_FEW_TURNS = 256


def facts_of(text: GlslText, is_tfjs: bool) -> Facts:
    outline = outline_of(text)
    words, calls = set(outline.tokens), outline.built_in_calls
    has_main, has_mediump = text.defines("main"), not words.isdisjoint(("mediump", "lowp"))
    computes_in_half = any(map(_HALF_TYPE.fullmatch, words))
    return Facts(
        is_compute=text.is_compute,
        has_accessors=is_tfjs or not has_main,
        functions=calls,
        rounds_ties_either_way="round" in calls,
        computes_in_half=computes_in_half,
        rounds_to_half=computes_in_half or has_mediump or "packHalf2x16" in calls,
        has_mediump=has_mediump,
        samples_in_low_precision=text.is_es and has_main,
        integers=frozenset(int(found[1]) for found in map(_WHOLE_NUMBER.fullmatch, words) if found),
        reads_shapes=any(word.startswith("shape_") for word in words),
        has_long_loops=_has_long_loops(text),
        uses_only_x=all(
            outline.tokens[place + 1 : place + 3] == [".", "x"]
            for place, token in enumerate(outline.tokens)
            if token in ("gl_GlobalInvocationID", "gl_WorkGroupID")
        ),
        measured=_measured(text.code),
        uses_subgroups=any(name.startswith("subgroup") for name in calls)
        or any(word.startswith(("gl_Subgroup", "gl_NumSubgroups")) for word in words),
        unset_variables=tuple(dict.fromkeys(found[2] for found in text.bare_variables)),
        unset_accumulators=() if is_tfjs else _unset_accumulators(text),  # WebGL starts them at zero.
    )


def _has_long_loops(text: GlslText) -> bool:
    """A short loop counts to a small number, as over the lanes, and nothing else sets its counter."""
    loops, rest = _FIXED_LOOP.findall(text.code), _FIXED_LOOP.sub("", text.code)
    changes = (rf"\b{name}\s*(?:[-+*/%&|^]|<<|>>)?=(?!=)|\b{name}\s*--|--\s*{name}\b" for name, _ in loops)
    return bool(
        re.search(r"\b(?:for|while)\b", rest)
        or (loops and ("inout" in text.words or re.search(r"[(,]\s*out\b", rest)))
        or any(re.search(change, rest) for change in changes)
        or prod(int(count) for _, count in loops) > _FEW_TURNS
    )


def _measured(code: str) -> frozenset[str] | None:
    """The variables whose `.length()` is asked for. None if a macro hides which they are."""
    found = frozenset(_LENGTH.findall(code))
    macros = " ".join(re.findall(r"#\s*define(?:\\\n|.)*", code))
    is_hidden = _LENGTH.search(macros) or not found.isdisjoint(re.findall(r"define\s+(\w+)", macros))
    return None if is_hidden or (not found and re.search(r"\.\s*length\s*\(", code)) else found


def _unset_accumulators(text: GlslText) -> tuple[str, ...]:
    """Variables whose first use reads them, as `sum += x` and `top = max(top, x)` do."""
    names = []
    for found in text.bare_variables:
        name, rest = rf"\b{found[2]}\b", text.code[found.end() :]
        update = rf"{name}(?:\.\w+|\[[^]]*\])?\s*[-+*/]=|{name}\s*=[^=;][^;]*{name}"
        if (first := re.search(name, rest)) and re.match(update, rest[first.start() :]):
            names.append(found[2])
    return tuple(names)
