"""PackerSubject: a Python function that packs a tensor."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...debug.causes import Cause
from ...debug.checking import compare
from ...debug.diagnosis import Explanation
from ...debug.rules import Rules
from ...errors import InputError
from ...layouts.planning import Plan
from ...layouts.shapes import Shape
from ...storage import Array
from .. import values
from ..shrinking import Shapes
from .attempts import Attempt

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
        try:  # A copy, as the packer may fill the same buffer again.
            return Attempt(
                inputs,
                compare(np.array(texels) if isinstance(texels, np.ndarray) else texels, tensor, plan, rules),
            )
        except InputError:
            why = Cause(
                "garbled_reply", f"The packer returned {texels!r:.200}, which is not an array of texels."
            )
    return Attempt.without_texels(inputs, tensor, plan, rules, why)


@dataclass(frozen=True)
class PackerSubject:
    packer: Packer
    plan_for: Callable[[Shape], Plan]
    rules: Rules
    seed: int
    renderer: None = None

    def attempt(self, shapes: Shapes) -> Attempt:
        plan = self.plan_for(shapes[0])
        tensor = values.seeded(plan.shape, plan.dtype, np.random.default_rng([self.seed, *plan.shape]))
        return attempt_packing(self.packer, tensor, plan, self.rules)

    def explain(self, attempt: Attempt) -> list[Explanation]:
        return []

    def notes(self, attempt: Attempt) -> list[str]:
        return []

    def recipe(self, attempt: Attempt) -> dict[str, Any]:
        return {"subject": "packer"}
