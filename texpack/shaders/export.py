"""Stand-alone GLSL for one shape in one layout, to paste into an engine."""

from __future__ import annotations

from ..errors import InputError
from ..layouts import planning
from ..layouts.planning import Plan
from . import files
from .addressing import Addressing
from .files import Dialect
from .programs import glsl_types

PARTS = {"accessors": "accessors.glsl", "vertex": "cover.vert", "pack": "pack.frag", "unpack": "unpack.frag"}
_MAX_SLOTS = 2**31 - 1


def export(plan: Plan, part: str, dialect: Dialect = "330", name: str = "tensor") -> str:
    if not files.IDENTIFIER.fullmatch(name) or f"{name}_".startswith("gl_"):
        raise InputError(
            f"{name!r} cannot start a name in GLSL.", "Use letters, digits and single underscores."
        )
    if not plan.size:
        raise InputError(f"Shape {plan.shape} is empty, and has no texture to address.")
    if plan.stream_length * plan.lanes > _MAX_SLOTS:
        raise InputError(f"Shape {plan.title} has more slots than a GLSL int can count.", "Split the tensor.")
    plan = plan.in_texture()  # The accessors read a sampler.
    if part == "vertex":
        return files.compose("kernel/cover.vert", dialect, outputs="", assignments="")
    text = files.fill(f"export/{PARTS[part]}", **_values(plan, name))
    return text if part == "accessors" else files.HEADERS[dialect] + text


def _values(plan: Plan, name: str) -> dict[str, object]:
    addressing, types = Addressing(plan), glsl_types(plan)
    plain = planning.plan(
        plan.shape,
        "unpacked",
        storage=plan.dtype,
        max_texture_size=max(plan.max_texture_size, planning.DEFAULT_LIMIT),
    )
    return {
        **addressing.pieces(),
        "name": name,
        "title": " ".join(plan.title.split()),
        "extent": plan.describe(),
        "pattern": " ".join(plan.pattern.text.split()),
        "size": plan.size,
        "source_parameters": ", ".join(
            [f"highp {types['sampler']} source", *(f"int {i}" for i in addressing.indices)]
        ),
        "unravelled": ", ".join(["texels", *addressing.unravel("element")]),
        "plain_sampler": glsl_types(plain)["sampler"],
        "plain_width": plain.width,
        "plain_height": plain.height,
        "for_each_layer": (", once for each layer" if plan.is_layered else ""),
        "layer_uniform": ("uniform int layer;\n" if plan.is_layered else ""),
        "layer": "layer" if plan.is_layered else "0",
    }
