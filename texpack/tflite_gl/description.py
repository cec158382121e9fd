"""A model as text for people."""

from __future__ import annotations

import numpy as np

from .._support.vocabulary import plural
from ..errors import printable
from ..layouts.shapes import Shape
from . import flow
from .model import Model
from .parts import Object, Uniform

_MAX_VALUES = 8


def describe(model: Model) -> str:
    constants = [each for program in model.programs for each in program.objects if each.data is not None]
    lines = [
        f"{plural(len(model.programs), 'program')}, {plural(len(model.shaders), 'shader')}, "
        f"{plural(len(constants), 'constant')} of {sum(len(each.data) for each in constants)} bytes"
        + (", dynamic batch" if model.dynamic_batch else "")
    ]
    for number, program in enumerate(model.programs):
        dispatch = f"{_size(program.number_workgroups)} work groups of {_size(program.workgroup_size)}"
        binary = f", a binary of {len(program.binary.binary or b'')} bytes" if program.binary else ""
        lines += ["", f"program {number}: shader {program.shader_index}, {dispatch}{binary}"]
        lines += [
            f"  binding {each.binding}: {each.access.lower()} {_object(each)}" for each in program.objects
        ]
        lines += [f"  uniform {_uniform(uniform)}" for uniform in program.parameters]
    lines += ["", "data flow"]
    for global_id, shared in flow.shared_objects(model.programs).items():
        roles = {"input": shared.is_input, "output": shared.is_output}
        role = " and ".join(name for name, applies in roles.items() if applies) or "intermediate"
        by = {"written": shared.writes, "read": shared.reads}
        uses = (
            f"{verb} by {', '.join(dict.fromkeys(str(use.program) for use in by[verb]))}"
            for verb in by
            if by[verb]
        )
        forms = " or ".join(dict.fromkeys(_form(use.object) for use in shared.writes + shared.reads))
        lines.append(f"  id {global_id}, {role}: {forms}; {'; '.join(uses)}")
    return "\n".join(lines)


def _size(size: Shape) -> str:
    return "x".join(map(str, size))


def _form(each: Object) -> str:
    return f"{each.data_type.lower()} {each.type.lower()} {_size(each.size)}"


def _object(each: Object) -> str:
    if each.data is None:
        return f"id {each.global_id}, {_form(each)}"
    dtype = each.dtype or np.dtype(np.uint8)
    values = np.frombuffer(each.data, dtype, len(each.data) // dtype.itemsize)
    with np.errstate(all="ignore"):
        span = f", values {values.min():g} to {values.max():g}" if values.size else ""
    return f"constant, {_form(each)}, {len(each.data)} bytes{span}"


def _uniform(uniform: Uniform) -> str:
    shown = [
        str(np.float32(value) if uniform.type == "FLOAT32" else value) for value in uniform.data[:_MAX_VALUES]
    ]
    if len(uniform.data) > _MAX_VALUES:
        shown.append("...")
    name = printable(uniform.name).replace("\n", "\\n")
    return f"{name} = {uniform.type.lower()} [{', '.join(shown)}]"
