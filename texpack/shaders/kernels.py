"""Turns a user's kernel into a complete shader, with the accessors of its dialect."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..layouts.planning import Plan
from . import files, loop_probes, tfjs
from .dialects import text_of
from .files import Dialect
from .kernel_tensors import KernelTensor
from .programs import TYPE_PREFIXES
from .user_text import UserText

OUTPUT = "output"  # GLSL reserves the word, so no input has it for a name.

_NOT_FLOAT_VECTORS = ("float", "int", "uint", "ivec", "uvec", "mat")
_BY_COORDINATES = re.compile(r"\b(?:get_|locate_|index_of|RANK)")
_kernel_tensor = lru_cache(maxsize=256)(KernelTensor)  # A shape comes back with each kind of value.


class Shader(NamedTuple):
    text: str
    user: UserText
    first_line: int  # the line of `text` that is the first of the user's
    samplers: dict[str, str]  # what the shader calls each input
    uniforms: dict[str, Any]  # texpack's own
    is_complete: bool = False  # It has no accessors.

    def with_guards(self) -> Shader | None:
        guarded = self.user.with_guards() if self.is_complete else None
        return guarded and self._replace(text=guarded[0], first_line=guarded[1])

    def with_loop_probe(self, most_turns: int = loop_probes.ANY_TURNS) -> Shader:
        uniforms = {**self.uniforms, "tp_turns": 3, "tp_most_turns": most_turns}
        return self._replace(text=loop_probes.probed(self.text, self.user.api), uniforms=uniforms)


@lru_cache(maxsize=16)
def as_es(source: str) -> str:
    """Desktop GLSL ignores mediump, and GLSL ES may take it at its word."""
    user = UserText.of(source)
    version = user.version if user.is_es else "#version 310 es" if user.is_compute else "#version 300 es"
    prelude = files.read("kernel/precisions.glsl") + files.read("kernel/half.glsl")
    return f"{version}\n{user.extensions}{prelude}{UserText.of(user.with_mediump_rounded()).body}"


def assemble(
    source: str,
    dialect: str,
    inputs: Mapping[str, Plan],
    output: Plan,
    uniforms: Mapping[str, Any],
    version: Dialect = "330",
    entry: str = "compute",
) -> Shader:
    """The text depends on the layouts, the types and the ranks. Every size is a uniform."""
    user = text_of(source, dialect)
    if user.api or (dialect == "glsl" and user.defines("main")):
        text, first_line = user.as_complete_shader()
        return Shader(text, user, first_line, {name: name for name in inputs}, {}, is_complete=True)
    entry = "main" if dialect == "tfjs" else entry
    if not user.defines(entry):
        raise InputError(
            "A TensorFlow.js op needs `void main()`. Pass its userCode."
            if dialect == "tfjs"
            else f"A kernel needs `vec4 {entry}(ivec3 texel)`, or `void main()` if it is a complete shader."
        )
    if bad := [name for name in inputs if not files.IDENTIFIER.fullmatch(name)]:
        raise InputError(f"{bad[0]!r} cannot be part of a name in GLSL.", "Give the input another name.")
    by_pattern = dialect == "glsl" and not _BY_COORDINATES.search(user.code)
    tensors = {
        name: _kernel_tensor(number, plan, name if dialect == "tfjs" else f"tp_source{number}", by_pattern)
        for number, (name, plan) in enumerate({OUTPUT: output, **inputs}.items())
    }
    given: dict[str, Any] = {name: value for t in tensors.values() for name, value in t.uniforms.items()}
    if dialect == "tfjs":
        implicit = {
            name: value for name, value in tfjs.shape_uniforms(inputs, output).items() if user.mentions(name)
        }
        given |= {"NAN": np.nan, **implicit}
        uniforms = {**implicit, **uniforms}
    prelude = user.header(version) + _accessors(dialect, *tensors.items())
    prelude += "".join(
        _declaration(name, value) for name, value in uniforms.items() if user.needs_uniform(name)
    )
    samplers = {name: tensors[name].sampler for name in inputs}
    main = "" if dialect == "tfjs" else "\n" + files.fill("kernel/main.glsl", entry=entry)
    return Shader(prelude + user.body + main, user, prelude.count("\n") + 1, samplers, given)


@lru_cache(maxsize=64)
def _accessors(dialect: str, *named: tuple[str, KernelTensor]) -> str:
    inputs = dict(named)
    output = inputs.pop(OUTPUT)
    parts = [files.fill("kernel/output.glsl", **output.values)]
    parts += [files.fill("kernel/input.glsl", **tensor.values) for tensor in inputs.values()]
    if dialect == "tfjs":
        return "".join([*parts, tfjs.accessors(inputs, output)])
    parts += [
        files.fill("kernel/own_input.glsl", name=name, **tensor.values) for name, tensor in inputs.items()
    ]
    return "".join([*parts, files.fill("kernel/own_output.glsl", **output.values)])


def vertex_shader(fragment: str) -> str:
    """In the fragment shader's version. Each of its inputs gets the texture coordinates, from 0 to 1."""
    text = UserText.of(fragment)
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


def _declaration(name: str, value: Any) -> str:
    """Up to four numbers make a vector. More make an array, as do rows."""
    array = np.asarray(value)
    scalar = {"b": "bool", "i": "int", "u": "uint"}.get(array.dtype.kind, "float")
    lanes = array.shape[-1] if array.ndim and array.shape[-1] <= 4 else 1
    kind = scalar if lanes == 1 else f"{TYPE_PREFIXES[array.dtype.kind]}vec{lanes}"
    count = prod(array.shape) // max(lanes, 1)
    return f"uniform {kind} {name}{f'[{count}]' if count > 1 or array.ndim > 1 else ''};\n"
