"""ggml-vulkan's host. A shader's push constants tell which family it belongs to."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ....languages.bindings import glsl_type_of
from ....layouts.planning import Plan
from ....shaders import files
from ....storage import FLOAT32
from ..hosting import Setup, Task
from .families import FAMILIES
from .tensors import Operands, sources_of

_NAMELESS = re.compile(r"(?:member\d+\.?)+")


def prelude(inputs: Mapping[str, Plan], outputs: Mapping[str, Plan]) -> str:
    (a, b, _), d = sources_of(inputs), next(iter(outputs.values()))
    quantised, type_of_b = (
        next((each for each in (a, d) if each.layout.blocks), None),
        b.dtype if b else FLOAT32,
    )
    kind = (
        quantised.layout.name.removeprefix("ggml_") if quantised else f"{a.dtype.kind}{8 * a.dtype.itemsize}"
    )
    return files.fill(
        "engines/ggml.glsl",
        kind_of_a=f"DATA_A_{kind.upper()}",
        has_blocks=int(quantised is not None),
        a=glsl_type_of(a.plain.dtype),
        b=glsl_type_of(type_of_b),
        b_vector=glsl_type_of(type_of_b, rows=2)[:-1],
        d=glsl_type_of(d.plain.dtype),
    )


def set_up(task: Task) -> Setup:
    """SPIR-V that was optimised has no names, so there the members go by their order, as the host's do."""
    declared = [
        member.name for each in task.bindings.values() if each.kind == "block" for member in each.members
    ]
    is_nameless = all(map(_NAMELESS.fullmatch, declared))

    def names_in(members: list[str]) -> dict[str, str]:
        if is_nameless:
            return dict(zip(members, declared, strict=True)) if len(members) == len(declared) else {}
        own = {name.rpartition(".")[2]: name for name in reversed(declared)}
        return {name: own[name] for name in members if name in own}

    def likeness(members: list[str]) -> float:
        return len(names_in(members)) / (len(members) + len(declared) - len(names_in(members)))

    members, describe = max(FAMILIES, key=lambda family: likeness(family[0]))
    buffers = {each.number: each for each in task.bindings.values() if each.kind == "buffer" and each.is_used}
    written = [each.name for _, each in sorted(buffers.items()) if each.is_writable]
    by_order = {name: buffers[number].name for number, name in enumerate(task.inputs) if number in buffers}
    tensors = Setup(output=next(iter(written), None), inputs=by_order)
    if likeness(members) < 0.5:
        return tensors
    names, setup = names_in(members), describe(Operands(task))
    values = {own: setup.members.get(name, 0) for name, own in names.items()}  # The host clears its struct.
    return replace(tensors, members=values, names=names, constants=setup.constants, groups=setup.groups)
