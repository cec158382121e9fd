"""The bindings of GLSL: what a driver lists, completed from the declarations."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...errors import InputError
from ...shaders import files
from ..bindings import TARGET, Binding, Member
from .text import GlslText

# GL's codes for types.
_TYPES = {
    0x8B5E: "sampler2D", 0x8DC1: "sampler2DArray", 0x8B5F: "sampler3D",
    0x8DCA: "isampler2D", 0x8DCF: "isampler2DArray", 0x8DCB: "isampler3D",
    0x8DD2: "usampler2D", 0x8DD7: "usampler2DArray", 0x8DD3: "usampler3D",
    0x904D: "image2D", 0x9053: "image2DArray", 0x904E: "image3D",
    0x9058: "iimage2D", 0x905E: "iimage2DArray", 0x9059: "iimage3D",
    0x9063: "uimage2D", 0x9069: "uimage2DArray", 0x9064: "uimage3D",
    0x1406: "float", 0x8B50: "vec2", 0x8B51: "vec3", 0x8B52: "vec4",
    0x1404: "int", 0x8B53: "ivec2", 0x8B54: "ivec3", 0x8B55: "ivec4",
    0x1405: "uint", 0x8DC6: "uvec2", 0x8DC7: "uvec3", 0x8DC8: "uvec4",
    0x8B56: "bool", 0x8B57: "bvec2", 0x8B58: "bvec3", 0x8B59: "bvec4",
    0x140A: "double", 0x8FFC: "dvec2", 0x8FFD: "dvec3", 0x8FFE: "dvec4",
    0x8B5A: "mat2", 0x8B5B: "mat3", 0x8B5C: "mat4", 0x8F46: "dmat2", 0x8F47: "dmat3", 0x8F48: "dmat4",
    0x8B65: "mat2x3", 0x8B66: "mat2x4", 0x8B67: "mat3x2", 0x8B68: "mat3x4",
    0x8B69: "mat4x2", 0x8B6A: "mat4x3",
}  # fmt: skip


_FORMAT = re.compile(r"r(?:gba|g)?(?:8|16|32)\w*")
_NOT_FLOAT_VECTORS = ("float", "int", "uint", "ivec", "uvec", "mat")


class ActiveVariable(NamedTuple):
    """As a driver lists it. An array's name ends in [0]."""

    name: str
    type: int
    length: int
    block: str | None = None
    placing: Sequence[Any] = ()  # in its block: the offset, the strides, and whether it is row-major
    number: int = 0


def bindings_of(
    source: str, stage: str, variables: Sequence[ActiveVariable], blocks: Sequence[Binding]
) -> dict[str, Binding]:
    """GL tells no instance name, image format, initial value or output, so the declarations add those."""
    text = GlslText.of(source)
    found = [_plain_binding(variable, text) for variable in variables if variable.block is None]
    for block in blocks:
        members = tuple(
            Member(
                variable.name.removesuffix("[0]"),
                _TYPES.get(variable.type, ""),
                variable.length,
                *variable.placing,
            )
            for variable in variables
            if variable.block == block.name
        )
        instances = [each.instance for each in text.declarations if each.name == block.name and each.instance]
        aliases = instances or [re.split(r"[.[]", member.name)[0] for member in members]
        found.append(_with_uses(replace(block, members=members, aliases=tuple(aliases)), text))
    if stage == "fragment":
        outs = tuple(Member(each.name, each.type) for each in text.declarations if "out" in each.qualifiers)
        types = [each.type for each in outs]
        is_known = set(types) <= set(_TYPES.values())  # A macro may stand for the type.
        found.append(Binding(TARGET, "target", (is_known and _agreed(types)) or "", members=outs))
    return {binding.name: binding for binding in found if not binding.name.startswith("gl_")}


def _with_uses(block: Binding, text: GlslText) -> Binding:
    """A driver also lists blocks and members that are only declared."""
    is_used = any(map(text.uses, block.aliases))

    def is_read(member: Member) -> bool:
        words = re.findall(r"[^\W\d]\w*", member.name.removeprefix(f"{block.name}."))
        return is_used and all(map(text.uses, words))

    members = tuple(each._replace(is_read=is_read(each)) for each in block.members)
    return replace(block, is_used=is_used, members=members)


def _plain_binding(variable: ActiveVariable, text: GlslText) -> Binding:
    name, type_name = variable.name.removesuffix("[0]"), _TYPES.get(variable.type, "another sampler")
    declarations = [each for each in text.declarations if each.name == name and "uniform" in each.qualifiers]
    formats = [word for each in declarations for word in each.layout if _FORMAT.fullmatch(word)]
    return Binding(
        name,
        "image" if "image" in type_name else "sampler" if "sampler" in type_name else "uniform",
        type_name,
        variable.length,
        is_array=name != variable.name,
        number=variable.number,
        format=_agreed(formats),
        has_default=any(each.has_value for each in declarations),
    )


def _agreed(options: list[str]) -> str | None:
    """Branches of the preprocessor may differ, and only the driver knows which it took."""
    return options[0] if len(set(options)) == 1 else None


def vertex_shader(fragment: str) -> str:
    """In the fragment shader's version. Each of its inputs gets the texture coordinates, from 0 to 1."""
    text = GlslText.of(fragment)
    inputs = [each for each in text.declarations if not {"in", "varying"}.isdisjoint(each.qualifiers)]
    varyings = {each.name: each for each in inputs if each.type in ("vec2", "vec3", "vec4")}
    has_branches = "endif" in text.words  # They may leave an input out.
    if not has_branches and (odd := [each for each in inputs if each.type.startswith(_NOT_FLOAT_VECTORS)]):
        raise InputError(
            f"The shader has `in {odd[0].type} {odd[0].name};`, "
            "but texpack supplies each input as a vec2, vec3 or vec4."
        )
    outputs, assignments = "", ""
    for name, each in varyings.items():
        location = f"layout({' '.join(each.layout)}) " if each.layout else ""
        outputs += f"{location}out {each.type} {name};\n"
        assignments += f"\n    {name} = {each.type}(vec4(corner, 0.0, 1.0));"
    return f"{text.version}\n" + files.fill("kernel/cover.vert", outputs=outputs, assignments=assignments)
