"""Tells a sum that is kept in float16 from float16 terms with a float32 sum.

Powers of two make every term exact in either type, so only the sum can lose anything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..debug.causes import Cause
from ..judging.answers import Tensors
from ..judging.arithmetic import DEFAULT_RTOL
from ..judging.nudging import sizes
from ..storage import FLOAT16
from .attempts import KernelAttempt

_SWAMPING = (2048, 64)  # float16 cannot add 1 to the first, or to the square of the second.
_SHARES = (0.5, 0.1, 0.01)  # of the elements that are so large; many of them overflow a long sum
_DRAWS, _GOOD_PART = 3, 0.25

Retry = Callable[[Tensors], KernelAttempt | None]


def half_accumulator(attempt: KernelAttempt, retry: Retry) -> Cause | None:
    """The kernel adds small terms rightly, and large ones, but loses the small ones beside the large."""
    floats = [name for name, tensor in attempt.inputs.items() if tensor.dtype.kind == "f"]
    plain = [name for name in floats if not attempt.run.inputs[name].layout.blocks]
    random = np.random.default_rng(0)

    def passes(inputs: Tensors) -> bool:
        again = retry(inputs)
        return again is not None and not again.fault

    def signs() -> Tensors:
        drawn = {name: random.choice((-1, 0, 1), attempt.inputs[name].shape) for name in floats}
        return attempt.inputs | {
            name: np.asarray(each, attempt.inputs[name].dtype) for name, each in drawn.items()
        }

    def mixtures() -> Iterator[tuple[Tensors, Tensors]]:
        """Large and small terms together, and the large ones alone."""
        for large in _SWAMPING:
            for share in _SHARES * _DRAWS:
                inputs = signs()
                tensor = inputs[plain[0]]
                is_large = random.random(tensor.shape) < share
                mixed, alone = (
                    np.asarray(tensor * np.where(is_large, large, rest), tensor.dtype) for rest in (1, 0)
                )
                yield inputs | {plain[0]: mixed}, inputs | {plain[0]: alone}

    if not plain or not all(passes(signs()) for _ in range(2 * _DRAWS)):
        return None
    if not any(_loses_terms(retry(mixed), retry(alone)) for mixed, alone in mixtures()):
        return None
    sentence = (
        "A sum is kept in float16: the kernel is right on terms whose sums float16 holds, and loses small "
        "terms beside large ones. Keep the sum in float32. Its terms may stay float16."
    )
    return Cause("half_accumulator", sentence)


def _loses_terms(mixed: KernelAttempt | None, alone: KernelAttempt | None) -> bool:
    """A good part of what the small ones add, and more than any rounding of the finished result."""
    if mixed is None or alone is None or mixed.comparison.got is None or alone.fault:
        return False
    if mixed.output != alone.output:
        return False
    wanted, without = (each.judge.answers[each.output].expected for each in (mixed, alone))
    added = wanted.astype(np.float64) - without
    lost = abs(mixed.got.astype(np.float64) - alone.got - added)
    least = np.maximum(2 * DEFAULT_RTOL[FLOAT16] * abs(wanted), _GOOD_PART * abs(added))
    noise = DEFAULT_RTOL[FLOAT16] * sizes(added).max()  # Terms that cancel leave some.
    return bool((np.isfinite(lost) & (lost > least + noise)).any())
