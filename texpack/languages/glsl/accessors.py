"""Turns a user's kernel into a complete shader, with the accessors of its dialect."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from ...errors import InputError
from ...layouts.planning import Plan
from ...shaders import files
from ...shaders.files import Dialect
from ...shaders.programs import TYPE_PREFIXES
from ..base import OUTPUT, Shader
from . import tfjs
from .kernel_tensors import KernelTensor
from .text import GlslText

_BY_COORDINATES = re.compile(r"\b(?:get_|locate_|index_of|RANK)")
_kernel_tensor = lru_cache(maxsize=256)(KernelTensor)  # A shape comes back with each kind of value.


def assemble(
    user: GlslText,
    dialect: str,
    inputs: Mapping[str, Plan],
    written: tuple[str, Plan],
    uniforms: Mapping[str, Any],
    version: Dialect,
    entry: str,
) -> Shader:
    """The text depends on the layouts, the types and the ranks. Every size is a uniform."""
    output_name, output = written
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
            name: value for name, value in tfjs.shape_uniforms(inputs, output).items() if name in user.words
        }
        given |= {"NAN": np.nan, **implicit}
        uniforms = {**implicit, **uniforms}
    prelude = user.header(version) + _accessors(dialect, *tensors.items())
    prelude += "".join(
        _declaration(name, value) for name, value in uniforms.items() if user.needs_uniform(name)
    )
    samplers = {name: tensors[name].sampler for name in inputs}
    main = "" if dialect == "tfjs" else "\n" + files.fill("kernel/main.glsl", entry=entry)
    text, first_line = prelude + user.body + main, prelude.count("\n") + 1
    return Shader(text, (output_name,), first_line, samplers, given, takes_indices=not by_pattern)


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


def _declaration(name: str, value: Any) -> str:
    """Up to four numbers make a vector. More make an array, as do rows."""
    array = np.asarray(value)
    scalar = {"b": "bool", "i": "int", "u": "uint"}.get(array.dtype.kind, "float")
    lanes = array.shape[-1] if array.ndim and array.shape[-1] <= 4 else 1
    kind = scalar if lanes == 1 else f"{TYPE_PREFIXES[array.dtype.kind]}vec{lanes}"
    count = prod(array.shape) // max(lanes, 1)
    return f"uniform {kind} {name}{f'[{count}]' if count > 1 or array.ndim > 1 else ''};\n"
