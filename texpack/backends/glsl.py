"""What the back ends that compile GLSL share: the choice of gather program, and compile logs."""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable
from typing import NamedTuple

from ..errors import CompileError, TexpackError, UnsuitableDeviceError
from ..languages.glsl.text import GlslText
from ..shaders.programs import Variant, conversion_uniform
from ..storage import FLOAT32
from .base import Feature, Info, Spec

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


class GatherPass(NamedTuple):
    variant: Variant
    conversion: array[int] | None
    may_refuse: bool  # a value that the target's type cannot hold

    @staticmethod
    def between(source: Spec, target: Spec, stored: Callable[[Spec], Spec], draws_layers: bool) -> GatherPass:
        """`stored` gives the texture in which a spec's bits really lie."""
        types = [FLOAT32 if spec.is_normalised else spec.dtype for spec in (source, target)]
        kinds = ["rgba8" if spec.is_normalised else stored(spec).dtype.kind for spec in (source, target)]
        converts = types[0] != types[1]
        return GatherPass(
            Variant(kinds[0], source.kind, kinds[1], converts, draws_layers),
            conversion_uniform(*types) if converts else None,
            converts and any(dtype.kind != "f" for dtype in types),
        )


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
    text = GlslText.of(source)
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
