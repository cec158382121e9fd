"""The text of the gather programs."""

from __future__ import annotations

from array import array
from typing import NamedTuple

import numpy as np

from ..layouts.planning import Plan
from ..storage import DType
from . import files
from .files import Dialect
from .routes import MAX_DIGITS, Route
from .specialise import specialise

TYPE_PREFIXES = {"f": "", "i": "i", "u": "u", "b": "b", "rgba8": ""}
_KINDS = {"f": 0, "float16": 1, "i": 2, "u": 3}
_SUFFIXES = {"2d": "2D", "array": "2DArray", "3d": "3D"}


class Variant(NamedTuple):
    """All that a program depends on besides its route."""

    source_kind: str  # "f", "i" or "u", as in numpy; "rgba8" for a float32 in four bytes
    source_texture: str
    target_kind: str
    converts: bool
    draws_layers: bool  # all in one draw, through the geometry shader
    samples: bool = False  # a 2D source of the route's extent, where that is faster than fetching


def opaque_type(value_kind: str, texture_kind: str, family: str = "sampler") -> str:
    """The type of "sampler" or "image" that suits such a texture."""
    return f"{TYPE_PREFIXES[value_kind]}{family}{_SUFFIXES[texture_kind]}"


def glsl_types(plan: Plan) -> dict[str, str]:
    """What a shader calls this plan's values, its texels, its sampler and a texel's coordinates."""
    prefix = TYPE_PREFIXES[plan.dtype.kind]
    return {
        "scalar": f"{prefix.strip('i')}int" if prefix else "float",
        "vector": f"{prefix}vec4",
        "sampler": opaque_type(plan.dtype.kind, plan.layout.kind if plan.is_layered else "2d"),
        "coordinates": "ivec3" if plan.is_layered else "ivec2",
    }


def conversion_uniform(source: DType, target: DType) -> array[int]:
    """The value that convert.glsl reads."""
    source_kind, target_kind = (_KINDS.get(dtype.name) or _KINDS[dtype.kind] for dtype in (source, target))
    low, high = (0, 0) if target.kind == "f" else (np.iinfo(target).min, np.iinfo(target).max)
    return array("I", (source_kind, target_kind, -low, high))


def vertex_shader(dialect: Dialect = "330") -> str:
    return files.compose("cover.vert", dialect)


def geometry_shader() -> str:
    return files.compose("layers.geom")


def fragment_shader(variant: Variant, route: Route | None = None, dialect: Dialect = "330") -> str:
    """The program for one route, or with None the one that reads any route from uniforms."""
    if route is None:
        values = {"route_file": "route_table.glsl", "max_digits": str(MAX_DIGITS)}
    else:
        values = {"route_file": "route_constant.glsl", **specialise(route)}
        sides = zip(("last_x", "last_y", "last_layer"), route.source[:3], strict=True)
        values |= {name: f"{side - 1}u" for name, side in sides}
    return files.compose(
        "gather.frag",
        dialect,
        sampler=opaque_type(variant.source_kind, variant.source_texture),
        source_coordinates="ivec2" if variant.source_texture == "2d" else "ivec3",
        first_row_qualifier="flat in" if variant.draws_layers else "uniform",
        target_vector=f"{TYPE_PREFIXES[variant.target_kind]}vec4",
        source_is_rgba8=str(variant.source_kind == "rgba8").lower(),
        target_is_rgba8=str(variant.target_kind == "rgba8").lower(),
        samples=int(variant.samples and route is not None),
        source_extent=", ".join(map(str, route.source[:2] if route else ())),
        converts=int(variant.converts),
        **values,
    )
