"""Changed copies of a user's WGSL: for wgpu's quirks, and to show what a forgiving driver hides."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...errors import InputError
from ...shaders import files
from ..base import with_indices
from .text import Item, WgslText, blank, closing, split, without_attributes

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


def with_guards(text: WgslText, clamps_indices: bool) -> str | None:
    code, guards = text.code, {}
    for call in reversed(list(re.finditer(r"\btextureLoad\s*(\()\s*(\w+)\s*,", text.code))):
        if text.passes_textures or not text.named.get(call[2], text.entry).type.startswith("texture_"):
            continue
        end, texture = closing(code, call.start(1)), text.named[call[2]]
        arguments = split(code[call.end() : end], "()[]")
        types = [f"vec{3 if '_3d' in texture.type else 2}<i32>", *["i32"] * (len(arguments) - 1)]
        guards[texture.name] = _guard(texture, types)
        given = ", ".join(f"{each}({argument})" for each, argument in zip(types, arguments, strict=True))
        code = f"{code[: call.start()]}tp_load_{texture.name}({given}{code[end:]}"
    for name, array in _open_arrays(text) if clamps_indices else ():
        code = with_indices(
            code, rf"(?<![.\w]){name}{array}", "min(u32({index}), arrayLength(&{array}) - 1u)"
        )
    poison = "@group(0) @binding(98) var<uniform> tp_outside: i32;"
    return "\n".join([code, poison, *guards.values()]) if code != text.code else None


def _open_arrays(text: WgslText) -> Iterator[tuple[str, str]]:
    """Each buffer that ends in an array without a length, and a pattern for the way to that."""
    for item in text.reached.values():
        struct = text.named.get(item.type)
        last = (
            without_attributes(split(struct.rest.strip()[1:-1])[-1])
            if struct and struct.keyword == "struct"
            else f":{item.type}"
        )
        member, _, type_name = (part.strip() for part in last.partition(":"))
        if (
            "storage" in item.space
            and type_name.startswith("array")
            and len(split(type_name.partition("<")[2][:-1])) == 1
        ):
            yield item.name, rf"\s*\.\s*{member}" if member else ""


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


def _guard(texture: Item, types: list[str]) -> str:
    format = re.search(r"[iu]32|[su]int", texture.type)
    return files.fill(
        "kernel/guard.wgsl",
        name=texture.name,
        parameters=", ".join(f"tp_{n}: {each}" for n, each in enumerate(types)),
        arguments=", ".join(f"tp_{n}" for n in range(len(types))),
        scalar="f32" if format is None else "u32" if format[0][0] == "u" else "i32",
        axes=types[0][3],
        is_in_layers=f"u32(tp_1) < textureNumLayers({texture.name})" if "_array" in texture.type else "true",
    )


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
