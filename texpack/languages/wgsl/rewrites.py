"""Changed copies of a user's WGSL: for wgpu's quirks, and to count the turns of its loops."""

from __future__ import annotations

import re

from ...errors import InputError
from ...shaders import files
from .text import WgslText, blank, closing, split, without_attributes

_FOR_SUBGROUPS = re.compile(
    r"\benable\s+subgroups\s*;|(?<=enable)\s+subgroups\s*,|,\s*subgroups(?=\s*;)|@builtin\(subgroup_\w+\)\s*(\w+)\s*:\s*u32\s*,?"
)
# They change no result, and wgpu does not know them all.
_FOR_THE_COMPILER = re.compile(
    r"@\s*diagnostic\s*\([\w\s,.]*\)|\b(?:diagnostic\s*\([\w\s,.]*\)|requires\s[\w\s,]*)\s*;"
)
_LOCAL_INDEX = re.compile(r"local_invocation_index\s*\)\s*(\w+)")
_STAGES = ("compute", "fragment", "vertex")


def with_one_entry(text: WgslText, entry_point: str | None) -> str:
    """The other entry points are blanked out."""
    entries = [item for item in text.items if not item.attributes.keys().isdisjoint(_STAGES)]
    names = [item.name for item in entries if "compute" in item.attributes]
    if (len(names) > 1 and entry_point is None) or entry_point not in (None, *names):
        problem = f"The shader's compute entry points are: {', '.join(names) or 'none'}."
        raise InputError(problem, "Name one with entry_point=.", option="entry_point")
    source = text.source
    for item in entries if names else ():
        if item.name != (entry_point or names[0]):
            source = source[: item.start] + blank(source[item.start : item.end]) + source[item.end :]
    # wgpu has subgroups, but refuses the line that asks for them, and their built-ins in a 2D work group.
    source = _FOR_SUBGROUPS.sub(
        lambda found: found[0] if text.words[found[1]] > 1 else blank(found[0]), source
    )
    return _FOR_THE_COMPILER.sub(lambda found: blank(found[0]), source)


def with_zeroed_workgroups(text: WgslText) -> str:
    """WGSL promises that, and wgpu-py does not keep the promise."""
    steps = []
    for item in (each for each in text.reached.values() if "workgroup" in each.space):
        head, _, rest = item.type.partition("<")
        element, *length = split(rest[:-1]) if head.strip() == "array" else [item.type]
        place = f"{item.name}[tp_n]" if length else item.name
        is_atomic = element.strip().startswith("atomic")
        inner = re.findall(r"\w+", element)
        if is_atomic or not any(
            "atomic" in (text.named[each].rest if each in text.named else each) for each in inner
        ):
            store = f"atomicStore(&{place}, 0);" if is_atomic else f"{place} = {element}();"
            steps.append(
                f"for (var tp_n = 0u; tp_n < u32({length[0]}); tp_n++) {{ {store} }}" if length else store
            )
    if not steps:
        return text.code
    opening = text.code.index("(", text.entry.end - len(text.entry.rest))
    body = text.code.index("{", closing(text.code, opening)) + 1
    if own := _LOCAL_INDEX.search(text.code, opening, body):
        index, parameter = own[1], ""
    elif "local_invocation_index" in text.words:  # It is in a struct, so all invocations do the work.
        index, parameter = "0u", ""
    else:
        index, parameter = "tp_index", "@builtin(local_invocation_index) tp_index: u32, "
    zeroing = f"if ({index} == 0u) {{ {' '.join(steps)} }} workgroupBarrier();"
    return f"{text.code[: opening + 1]}{parameter}{text.code[opening + 1 : body]}{zeroing}{text.code[body:]}"


def with_loop_probe(text: WgslText) -> str:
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
