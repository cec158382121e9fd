"""What the back ends that compile GLSL share: the choice of gather program, reflection and compile logs."""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import CompileError, TexpackError, UnsuitableDeviceError
from ..shaders.programs import Variant, conversion_uniform
from ..shaders.user_text import UserText
from ..storage import FLOAT32
from .base import TARGET, Binding, Feature, Info, Member, Spec, Stage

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
# Mesa writes 0:12(5), NVIDIA 0(12), and AMD, Apple and ANGLE write ERROR: 0:12.
_LOGGED_LINE = re.compile(r"^(?:(ERROR|WARNING): )?[0-9]+(?::([0-9]+)(?:\([0-9]+\))?|\(([0-9]+)\)) ?: ?(.*)")
_ES_VERSIONS = {300: Feature.GLSL_ES_300, 310: Feature.GLSL_ES_310}
_HOW_TO_GET = {
    Feature.GLSL_ES_300: "OpenGL 4.3 or ARB_ES3_compatibility",
    Feature.GLSL_ES_310: "OpenGL 4.5 or ARB_ES3_1_compatibility",
    Feature.DESKTOP_GLSL: "OpenGL",
}
# Once a route has written this many texels, the time lost to uniforms would have paid for a compile.
SPECIALISE_AFTER = 1 << 18


class Pass(NamedTuple):
    variant: Variant
    conversion: array[int] | None
    may_refuse: bool  # a value that the target's type cannot hold

    @staticmethod
    def between(source: Spec, target: Spec, stored: Callable[[Spec], Spec], draws_layers: bool) -> Pass:
        """`stored` gives the texture in which a spec's bits really lie."""
        types = [FLOAT32 if spec.is_normalised else spec.dtype for spec in (source, target)]
        kinds = ["rgba8" if spec.is_normalised else stored(spec).dtype.kind for spec in (source, target)]
        converts = types[0] != types[1]
        return Pass(
            Variant(kinds[0], source.kind, kinds[1], converts, draws_layers),
            conversion_uniform(*types) if converts else None,
            converts and any(dtype.kind != "f" for dtype in types),
        )


class ActiveVariable(NamedTuple):
    """As a driver lists it. An array's name ends in [0]."""

    name: str
    type: int
    length: int
    block: str | None = None
    placing: Sequence[Any] = ()  # in its block: the offset, the strides, and whether it is row-major
    number: int = 0


def bindings_of(
    source: str, stage: Stage, variables: Sequence[ActiveVariable], blocks: Sequence[Binding]
) -> dict[str, Binding]:
    """GL tells no instance name, image format, initial value or output, so the declarations add those."""
    text = UserText.of(source)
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
        found.append(replace(block, members=members, aliases=tuple(aliases)))
    if stage == "fragment":
        outs = tuple(Member(each.name, each.type) for each in text.declarations if "out" in each.qualifiers)
        types = [each.type for each in outs]
        is_known = set(types) <= set(_TYPES.values())  # A macro may stand for the type.
        found.append(Binding(TARGET, "target", (is_known and _agreed(types)) or "", members=outs))
    return {binding.name: binding for binding in found if not binding.name.startswith("gl_")}


def _plain_binding(variable: ActiveVariable, text: UserText) -> Binding:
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


def require_compute(info: Info) -> None:
    if Feature.COMPUTE not in info.features:
        raise UnsuitableDeviceError(
            f"Compute shaders need OpenGL 4.3, and {info.renderer} has {info.version}.",
            "If you made the context, ask for more with require=450: NVIDIA gives only what is asked."
            if Feature.DESKTOP_GLSL in info.features
            else "",
        )


def rejection(log: str, source: str, info: Info) -> TexpackError:
    """The error for a shader that did not compile. The device may be at fault, and not the shader."""
    text = UserText.of(source)
    needed = _ES_VERSIONS.get(text.version_number, Feature.DESKTOP_GLSL)
    if needed not in info.features:
        return UnsuitableDeviceError(
            f"`{text.version}` needs {_HOW_TO_GET[needed]}, but {info.renderer} has {info.version}."
        )
    complaints = [
        (int(found[2] or found[3]), found[4].removeprefix("error: ").removesuffix("; candidates are:"))
        for found in filter(None, map(_LOGGED_LINE.match, log.splitlines()))
        if found[1] != "WARNING" and not found[4].startswith("warning")
    ]
    return CompileError(log.strip(), complaints=complaints)
