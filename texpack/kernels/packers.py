"""PackerSubject: a Python function that packs a tensor."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..debug.causes import Cause
from ..debug.checking import compare
from ..errors import InputError
from ..failures.attempts import Attempt, Subject
from ..failures.shrinking import Shapes
from ..judging.rules import Rules
from ..layouts.inputs import dump_to_compare
from ..layouts.planning import Plan
from ..layouts.shapes import Shape
from ..storage import Array
from . import values

Packer = Callable[[Array, Plan], Any]


def attempt_packing(packer: Packer, tensor: Array, plan: Plan, rules: Rules) -> Attempt:
    inputs = {"array": tensor}
    try:
        texels = packer(tensor.copy(), plan)
        texels = texels.texels() if hasattr(texels, "texels") else texels
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[:2][-1]
        why = Cause(
            "raised", f"The packer raised {type(error).__name__} at {place.filename}:{place.lineno}: {error}"
        )
    else:
        try:
            return Attempt(inputs, compare(as_dump(texels, plan), tensor, plan, rules))
        except InputError:
            why = Cause(
                "garbled_reply", f"The packer returned {texels!r:.200}, which is not an array of texels."
            )
    return Attempt.without_texels(inputs, tensor, plan, rules, why)


def as_dump(texels: Any, plan: Plan) -> Array:
    """A copy, as the packer may fill the same buffer again. Only rows of texels have an extent."""
    dump = np.array(dump_to_compare(texels, plan.dtype), order="C")
    has_extent = dump.ndim == len(plan.texels_shape) and dump.shape[-1] in (plan.lanes, 4)
    return dump if has_extent else dump.reshape(-1)


@dataclass
class PackerSubject(Subject):
    packer: Packer
    plan_for: Callable[[Shape], Plan]
    rules: Rules
    seed: int
    other_extent: str = ""

    def attempt(self, shapes: Shapes) -> Attempt:
        plan = self.plan_for(shapes[0])
        if plan.dtype.kind == "f":
            tensor = values.seeded(plan.shape, plan.dtype, np.random.default_rng([self.seed, *plan.shape]))
        else:  # all 32 bits, which a detour through float32 would lose
            tensor = values.distinct(plan.shape, plan.dtype)
        attempt = attempt_packing(self.packer, tensor, plan, self.rules)
        if (theirs := attempt.comparison.plan) != plan and not plan.is_buffer and not self.other_extent:
            self.other_extent = (
                f"For {plan.shape} the packer's texture is {theirs.width}x{theirs.height}, and the layout's "
                f"{plan.width}x{plan.height}. Only the order of its texels was checked."
            )
        return attempt

    def notes(self, attempt: Attempt) -> list[str]:
        return [self.other_extent] if self.other_extent else []

    def recipe(self, attempt: Attempt) -> dict[str, Any]:
        return {"subject": "packer"}
