"""Infinities as masks. They go only where a right kernel has no excuse.

That is where the reference absorbs one, as softmax or a selection does, or only moves it, as a sort does.
Where it spreads, a kernel that rearranges its algebra may spread it further.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np

from ..judging.answers import Tensors
from ..storage import Array

INFINITIES = "infinities"
ROUNDS = 3
# A driver's result for an infinite argument is its own affair.
EXCUSING_FUNCTIONS = frozenset(
    ("sin", "cos", "tan", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh")
)
_FEWEST_ELEMENTS, _TRIED_ALONE = 6, 6

Compute = Callable[[Tensors], Tensors | None]


def with_infinities(
    inputs: Tensors, names: Collection[str], unsigned: Collection[str], reference: Compute, round: int
) -> Tensors:
    """In turn: a few negative ones, a few positive ones, and the start of each row, as a mask has it."""
    random, infinity = np.random.default_rng(round), np.inf if round % ROUNDS == 1 else -np.inf
    for name in (name for name in names if inputs[name].size >= _FEWEST_ELEMENTS):
        tensor = inputs[name]
        if round % ROUNDS == 2:
            places = np.flatnonzero(np.indices(tensor.shape)[-1] < 0.7 * tensor.shape[-1] - 1)
            places = (
                places[places < tensor.size - tensor.shape[-1]] if tensor.size > tensor.shape[-1] else places
            )
        else:
            places = np.append(0, random.choice(tensor.size, 1 + tensor.size // 8))
        for some in (places, *places[:_TRIED_ALONE, None]):
            masked = inputs[name].copy()
            masked.flat[some] = np.inf if name in unsigned else infinity
            # A divisor, which zero gives away, has an excuse: a shader's remainder of x by infinity is NaN.
            if _leaves_a_value_in_each_line(masked) and all(
                _is_defined(reference(inputs | {name: each}), each)
                for each in (masked, np.nan_to_num(masked, posinf=0, neginf=0))
            ):
                inputs = inputs | {name: masked}
    return inputs


def _leaves_a_value_in_each_line(tensor: Array) -> bool:
    """Otherwise a maximum that starts from the lowest float would be wrong, and that is common."""
    return not any(np.isinf(tensor).all(axis).any() for axis, size in enumerate(tensor.shape) if size > 1)


def _is_defined(results: Tensors | None, masked: Array) -> bool:
    def only_moves(result: Array) -> bool:
        return np.array_equal(np.sort(result, axis=None), np.sort(masked, axis=None))

    return results is not None and all(
        np.isfinite(each).all() or only_moves(each) for each in results.values()
    )
