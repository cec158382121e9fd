"""The text of the gather programs."""

from __future__ import annotations

from typing import NamedTuple

from ..storage import DType
from . import files
from .files import Dialect
from .routes import MAX_DIGITS, Route
from .specialise import specialise

_PREFIXES = {"f": "", "i": "i", "u": "u"}


class Variant(NamedTuple):
    """All that a program depends on besides its route."""

    sampler: str
    target_vector: str

    @staticmethod
    def between(source: DType, target: DType) -> Variant:
        return Variant(f"{_PREFIXES[source.kind]}sampler2D", f"{_PREFIXES[target.kind]}vec4")


def vertex_shader(dialect: Dialect = "330") -> str:
    return files.compose("cover.vert", dialect)


def fragment_shader(variant: Variant, route: Route | None = None, dialect: Dialect = "330") -> str:
    """The program for one route, or with None the one that reads any route from uniforms."""
    if route is None:
        values = {"route_file": "route_table.glsl", "max_digits": str(MAX_DIGITS)}
    else:
        values = {"route_file": "route_constant.glsl", **specialise(route)}
    return files.compose("gather.frag", dialect, **variant._asdict(), **values)
