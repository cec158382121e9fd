"""How far a result moves when its inputs are nudged. That tells of steep slopes and of sums that cancel."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..storage import FLOAT32, Array
from .answers import Tensors

NUDGES = 4
_FARTHER = 16

Evaluate = Callable[[Tensors], Tensors | None]  # None if it cannot take these inputs


def gaps(first: Array, second: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.where(first == second, 0, abs(first.astype(np.float64) - second)))


def sizes(tensor: Array) -> Array:
    """Zero where a value is not finite."""
    return np.asarray(np.nan_to_num(abs(tensor.astype(np.float64)), nan=0, posinf=0))


@np.errstate(all="ignore")
def _scaled(tensor: Array, factors: Array) -> Array:
    """The largest floats, which serve as masks, stay finite."""
    scaled = np.asarray(tensor * factors, FLOAT32)
    return np.asarray(np.where(np.isinf(scaled), tensor, scaled), FLOAT32)


def moves(
    evaluate: Evaluate, inputs: Tensors, start: Tensors, level: float, seed: int, allows_jumps: bool
) -> Iterator[Tensors]:
    """Each element's move from `start`, with the inputs changed by about `level` each way in turn."""
    random = np.random.default_rng(seed)
    nudges = {name: level * random.uniform(-1.5, 1.5, each.shape) for name, each in inputs.items()}

    def moved(factor: int) -> Tensors | None:
        result = evaluate({name: _scaled(each, 1 + factor * nudges[name]) for name, each in inputs.items()})
        return result and {name: gaps(result[name], start[name]) for name in result}

    for sign in (1, -1):
        if not (near := moved(sign)):
            return
        if allows_jumps:
            yield {name: 1.01 * np.nan_to_num(each, nan=np.inf, posinf=np.inf) for name, each in near.items()}
        else:  # A slope grows with the nudge, and a jump does not.
            far = moved(sign * _FARTHER) or near
            yield {name: sizes(np.minimum(near[name], far[name] / _FARTHER)) for name in near}
