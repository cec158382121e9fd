"""Tells the judge what a recorded op is like, and how to run it again on other values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod

import numpy as np

from ..errors import CannotJudge, InputError
from ..judging.answers import Tensors
from ..judging.arithmetic import Arithmetic
from ..judging.nudging import Evaluate
from ..judging.recorded import Allowance
from ..languages.base import OUTPUT, Facts
from ..storage import Array
from .captures import Capture, Op, Pass
from .onnx_nodes import Weight
from .rerunning import sources_of

_NEVER_CANCEL = ("Exp", "Sigmoid", "Softmax")  # onnxruntime's own sigmoid is right only to 1e-7.
_ROUND_AT_JUMPS = ("Mod", "FloorDiv")
_RESAMPLE = ("Resize", "Upsample", "Transform", "Rotate")
_FEW_VALUES, _MANY_VALUES = 8, 1 << 16

Rerun = Callable[[Sequence[Pass], Mapping[Capture, Array]], Array]


def slacks_of(
    op: Op, passes: Sequence[Pass], wanted: Array, is_half: bool, rerun: Rerun
) -> Iterator[Tensors]:
    """For the result `wanted` of some of an op's passes. `rerun` gives that result again."""
    values = [each for each in op.inputs.values() if each]
    whole = {each.gpu_blob for each in values if not each.dtype.startswith("float")}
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

    nudgeable = {key: each.texels() for key, each in textures.items()} | uniforms
    yield from _allowed(op, passes, wanted, is_half, nudgeable, evaluate)


def slacks_by_reference(op: Op, place: int, wanted: Array, is_half: bool) -> Iterator[Tensors]:
    """For one output of an op whose reference can be called again. Small weights are mostly parameters."""

    def evaluate(changed: Tensors) -> Tensors | None:
        assert op.compute is not None
        with suppress(CannotJudge):
            result = op.compute(changed)[place] if changed else wanted
            return {OUTPUT: result} if result.shape == wanted.shape else None
        return None

    floats = {name: each for name, each in op.inputs.items() if each and each.dtype.startswith("float")}
    nudgeable = {
        name: each.numpy()
        for name, each in floats.items()
        if not isinstance(each, Weight) or _FEW_VALUES < prod(each.shape) < _MANY_VALUES
    }
    yield from _allowed(op, op.passes, wanted, is_half, nudgeable, evaluate)


def _allowed(
    op: Op, passes: Sequence[Pass], wanted: Array, is_half: bool, nudgeable: Tensors, evaluate: Evaluate
) -> Iterator[Tensors]:
    return Allowance(
        name=OUTPUT,
        wanted=wanted,
        arithmetic=Arithmetic(is_half, frozenset().union(*(facts_of(each).functions for each in passes))),
        operands=[each.numpy() for each in op.inputs.values() if each and each.dtype.startswith("float")],
        nudgeable=nudgeable,
        evaluate=evaluate,
        may_cancel=op.op not in _NEVER_CANCEL or (op.op == "Sigmoid" and op.engine != "tfjs"),
        rounds_at_jumps=op.op in _ROUND_AT_JUMPS,
        rounds_positions=any(name in op.op for name in _RESAMPLE),
    ).slacks()


def facts_of(recorded: Pass) -> Facts:
    try:
        return recorded.module.facts
    except InputError:  # Its replay says why.
        return Facts()
