"""Rewrites a shader so that it tells whether llvmpipe left a loop early, as it does after 65,535 turns.

A compute shader counts its unfinished invocations in the buffer `tp_loops`. A fragment shader leaves their
texels unwritten. glsl/kernel/loop_probe.glsl says how.
"""

from __future__ import annotations

import re
from functools import lru_cache
from math import prod

import numpy as np

from ..storage import Array
from . import files
from .spirv_tools import HEADER
from .user_text import UserText
from .wgsl_text import WgslText, closing, without_attributes

BUFFER = "tp_loops"
MOST_TURNS, ANY_TURNS = 65535, 2**32 - 2
CUT_SHORT = (
    f"A loop was still running after {MOST_TURNS:,} turns, where llvmpipe leaves it and a GPU would go on."
)
_BEFORE_CONDITION = re.compile(r"\b(?:for\s*\([^;]*;|while\s*\()\s*")
_COUNTS_UP = re.compile(r"(\w+)\s*<[^;]*;\s*(?:\1\s*\+[+=]|\+\+\s*\1)")
_FIXED_LOOP = re.compile(
    r"\bfor\s*\(\s*u?int\s+(\w+)\s*=\s*0u?\s*;\s*\1\s*<\s*([1-9]\d?)u?\s*;\s*(?:\1\+\+|\+\+\1)\s*\)"
)
_FEW_TURNS = 256
_SPIRV_TYPES = {"uint": "OpTypeInt 32 0", "bool": "OpTypeBool"}


def is_needed(text: UserText, renderer: str) -> bool:
    return "llvmpipe" in renderer and not _has_only_short_loops(text)


@lru_cache(maxsize=64)
def _has_only_short_loops(text: UserText) -> bool:
    """Such as one over the lanes. Nothing else may change their counters."""
    loops, rest = _FIXED_LOOP.findall(text.code), _FIXED_LOOP.sub("", text.code)
    changes = (rf"\b{name}\s*(?:[-+*/%&|^]|<<|>>)?=(?!=)|\b{name}\s*--|--\s*{name}\b" for name, _ in loops)
    return (
        not re.search(r"\b(?:for|while|loop)\b", rest)
        and not (loops and ("inout" in text.words or re.search(r"[(,]\s*out\b", rest)))
        and not any(re.search(change, rest) for change in changes)
        and prod(int(count) for _, count in loops) <= _FEW_TURNS
    )


def buffer_contents(most_turns: int = ANY_TURNS) -> Array:
    """An invocation with more turns than these counts as unfinished too."""
    return np.array([0, 3, most_turns, 0], np.uint32)


@lru_cache(maxsize=64)
def probed(shader: str, api: str = "") -> str:
    """`shader` is complete."""
    if api == "wgpu":
        return _probed_wgsl(WgslText(shader))
    return _probed_spirv(shader) if shader.startswith(HEADER) else _probed_glsl(UserText(shader))


def _probed_glsl(text: UserText) -> str:
    def counted(loop: re.Match[str]) -> str:
        """A compiler removes a loop without an exit, so each gets one, unless that would stop unrolling."""
        if _COUNTS_UP.match(text.body, loop.end()):
            return f"{loop[0]} tp_count++, "
        has_no_condition = text.body.startswith(";", loop.end())
        return f"{loop[0]} ++tp_count == 0xffffffffu ? false : {'true' if has_no_condition else ''}"

    body = _BEFORE_CONDITION.sub(counted, text.body)
    head, tail = files.fill("kernel/loop_probe.glsl", is_compute=int(text.is_compute)).split("// ---")
    return f"{text.version}\n{text.extensions}{head}{body}{tail}"


def _probed_wgsl(text: WgslText) -> str:
    entry, code = text.entry, text.code
    opening = code.index("(", entry.end - len(entry.rest))
    end = closing(code, opening)
    parameters = code[opening + 1 : end]
    probe = files.fill(
        "kernel/loop_probe.wgsl",
        attributes=f"@compute @workgroup_size({','.join(entry.attributes['workgroup_size'])})",
        parameters=parameters,
        entry=entry.name,
        arguments=", ".join(re.findall(r"(\w+)\s*:", parameters)),
    )
    plain = code[: entry.start] + without_attributes(code[entry.start : end]) + code[end:]
    return re.sub(r"\b(?:for|while|loop)\b[^{]*\{", r"\g<0> tp_count++;", plain) + f"\n{probe}"


def _probed_spirv(disassembly: str) -> str:
    lines = disassembly.split("\n")

    def first(pattern: str) -> int:
        return next(number for number, line in enumerate(lines) if re.match(pattern, line))

    declared = {line.partition(" = ")[2]: line.partition(" = ")[0] for line in lines if " = OpType" in line}
    types = {name: declared.get(meaning, f"%tp_{name}") for name, meaning in _SPIRV_TYPES.items()}
    new_types = [f"{types[name]} = {each}" for name, each in _SPIRV_TYPES.items() if each not in declared]
    entry = lines[first("OpEntryPoint GLCompute")].split()[2]
    _, _, _, void, _, signature = lines[first(f"{entry} = OpFunction ")].split()
    is_recent = not re.search(r"; Version: 1\.[0-3]\b", disassembly)  # Its entry point lists all variables.
    names, decorations, variables, function = files.fill(
        "kernel/loop_probe.spvasm",
        block="Block" if is_recent else "BufferBlock",
        storage="StorageBuffer" if is_recent else "Uniform",
        scope=5 if "OpMemoryModel Logical Vulkan" in disassembly else 1,  # the queue family, or the device
        entry=entry,
        void=void,
        signature=signature,
        **types,
    ).split("; ---\n")

    for number, line in enumerate(lines):
        if line.startswith(("OpEntryPoint", "OpExecutionMode")):
            lines[number] = re.sub(rf"{entry}\b", "%tp_main", line, count=1)
        if line.startswith("OpEntryPoint") and is_recent:
            lines[number] += " %tp_loops %tp_count"
        if line.startswith("OpLoopMerge"):
            lines[number] = f"%tp_call{number} = OpFunctionCall {void} %tp_count_turn\n{line}"
    lines.insert(first(r"%\w+ = OpFunction "), "\n".join([*new_types, variables]))
    lines.insert(first(r"OpDecorate|OpMemberDecorate|%\w+ = OpType"), decorations)
    lines.insert(first("OpModuleProcessed|OpDecorate|OpMemberDecorate"), names)
    return "\n".join([*lines, function])
