"""Runs a recorded draw again on a local device, as a kernel."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from ..errors import InputError
from ..kernels.execution import Accident, Executor
from ..kernels.launch import Launch, Tensors
from ..layouts.planning import Plan
from ..shaders import files
from ..shaders.kernels import OUTPUT
from ..shaders.user_text import UserText
from ..storage import Array
from .recording import Draw, Texture

# Names that GLSL ES 1.00 leaves free, and 3.00 has taken.
_TAKEN = (
    "isnan",
    "isinf",
    "round",
    "trunc",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "inverse",
    "transpose",
    "texture",
    "sample",
)
_RENAMED = {
    "varying": "in",
    "texture2D": "texture",
    "gl_FragColor": "tp_colour",
    **{name: f"{name}_" for name in _TAKEN},
}


class ReplayAccident(InputError):
    """The shader ran here, and did not end or brought the driver down."""


@lru_cache(maxsize=64)
def trusted(fragment: str) -> str:
    """As WebGL would run it, with its variables starting at zero, but at full precision."""
    text = UserText.of(re.sub(r"\b(?:mediump|lowp)\b", "highp", fragment))
    source = text.with_first_values(text.unset_variables, 0)
    if text.version:
        return source
    body = re.sub(r"\w+", lambda word: _RENAMED.get(word[0], word[0]), UserText.of(source).body)
    body = re.sub(r"\bgl_FragData\s*\[\s*0\s*\]", "tp_colour", body)
    return f"#version 300 es\n{files.read('kernel/precisions.glsl')}out vec4 tp_colour;\n{body}"


def textures_of(draw: Draw) -> tuple[dict[str, Texture], Texture]:
    inputs = {name: texture for name, texture in draw.inputs.items() if texture}
    if draw.output is None or len(inputs) < len(draw.inputs):
        raise InputError("one of its textures could not be read")
    return inputs, draw.output


def as_kernel(
    draw: Draw, output: Plan, changed: Mapping[Texture, Array] | None = None
) -> tuple[Launch, Tensors]:
    """Its inputs are whole textures, dirt included. `changed` has other texels for some of them."""
    source = trusted(draw.fragment)
    text, changed = UserText.of(source), changed or {}
    inputs = {name: texture for name, texture in textures_of(draw)[0].items() if text.mentions(name)}
    plans = {name: texture.raw_plan for name, texture in inputs.items()}
    tensors = {
        name: (changed[each] if each in changed else each.texels()).reshape(plans[name].shape)
        for name, each in inputs.items()
    }
    uniforms = {name: value for name, value in draw.uniforms.items() if text.mentions(name)}
    return Launch(source, plans, {OUTPUT: output}, uniforms=uniforms, outside="driver", poisons=(0,)), tensors


def redraw(draw: Draw, executor: Executor, changed: Mapping[Texture, Array] | None = None) -> Array:
    """Raises InputError with the reason if it cannot be done. A half target is drawn as float32."""
    launch, tensors = as_kernel(draw, textures_of(draw)[1].raw_plan, changed)
    try:
        return np.asarray(next(executor.runs(launch, tensors))[OUTPUT])
    except Accident as accident:
        raise ReplayAccident(accident) from None


def sources_of(draws: Sequence[Draw]) -> list[Texture]:
    """The textures that these draws read and did not make."""
    made = {draw.output for draw in draws}
    read = (texture for draw in draws for texture in draw.inputs.values())
    return [texture for texture in dict.fromkeys(read) if texture and texture not in made]


def redraw_all(
    draws: Sequence[Draw], executor: Executor, changed: Mapping[Texture, Array], last: Texture
) -> Array:
    """Each draw reads what the earlier ones gave here. Returns the new texels of `last`."""
    changed, texels = dict(changed), None
    for draw in draws:
        target = textures_of(draw)[1]
        changed[target] = redraw(draw, executor, changed).reshape(target.height, target.width, -1)
        if target.blob == last.blob:
            texels = changed[target]
    if texels is None:
        raise InputError("no draw gave its result")
    return texels
