"""Tells the judge what a recorded op is like, and how to run it again on other values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import CannotJudge, InputError
from ..judging.answers import Tensors
from ..judging.arithmetic import Arithmetic
from ..judging.recorded import Allowance
from ..languages.base import OUTPUT
from ..storage import Array
from .recording import Capture, Op, Pass
from .rerunning import sources_of

_NEVER_CANCEL = ("Exp", "Sigmoid", "Softmax")
_ROUND_AT_JUMPS = ("Mod", "FloorDiv")
_RESAMPLE = ("Resize", "Upsample", "Transform", "Rotate")

Rerun = Callable[[Sequence[Pass], Mapping[Capture, Array]], Array]


def slacks_of(
    op: Op, passes: Sequence[Pass], wanted: Array, is_half: bool, rerun: Rerun
) -> Iterator[Tensors]:
    """For the result `wanted` of some of an op's passes. `rerun` gives that result again."""
    values = [each for each in op.inputs.values() if each]
    whole = {each.texture.blob for each in values if each.texture and not each.dtype.startswith("float")}
    floats = (each for each in sources_of(passes) if "float" in each.format and each.blob not in whole)
    textures = {f"texture {number}": each for number, each in enumerate(floats)}
    # Whole numbers in a uniform are sizes. Others may be a small tensor.
    uniforms = {
        f"{number} {name}": value
        for number, each in enumerate(passes)
        for name, value in each.uniforms.items()
        if (value != np.round(value)).any()
    }

    def evaluate(changed: Tensors) -> Tensors | None:
        with_uniforms = [
            replace(
                each,
                uniforms={name: changed.get(f"{number} {name}", old) for name, old in each.uniforms.items()},
            )
            for number, each in enumerate(passes)
        ]
        with suppress(CannotJudge):
            return {
                OUTPUT: rerun(
                    with_uniforms, {each: changed[key] for key, each in textures.items() if key in changed}
                )
            }
        return None

    yield from Allowance(
        name=OUTPUT,
        wanted=wanted,
        arithmetic=Arithmetic(is_half, frozenset().union(*map(_functions_of, passes))),
        operands=[each.numpy() for each in values if each.dtype.startswith("float")],
        nudgeable={key: each.texels() for key, each in textures.items()} | uniforms,
        evaluate=evaluate,
        may_cancel=op.op not in _NEVER_CANCEL,
        rounds_at_jumps=op.op in _ROUND_AT_JUMPS,
        rounds_positions=any(name in op.op for name in _RESAMPLE),
    ).slacks()


def _functions_of(recorded: Pass) -> frozenset[str]:
    try:
        return recorded.module.facts.functions
    except InputError:  # Its replay has said why.
        return frozenset()
