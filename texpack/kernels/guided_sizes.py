"""Sizes that the shader suggests: those beside its integers, and those that may reach more of its lines."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import permutations

SMALLEST, LARGEST = 10, 1 << 20  # The small shapes have all below.


def telling_integers(integers: Collection[int]) -> list[int]:
    """The largest first, as the tiles' edges come near the small ones anyway."""
    return sorted((each for each in integers if SMALLEST <= each <= LARGEST), reverse=True)


def sizes_for_a_guard(numbers: Sequence[int]) -> list[int]:
    """For conditions such as `(n + 511) / 512 > 32`, `n % 100 == 7` or `n > 300 && n % 64 == 0`.

    The largest come first: the small shapes have not met the condition.
    """
    sizes = {each + step for each in numbers for step in (0, 1)}
    for first, second in permutations(numbers, 2):
        if abs(first - second) > 1:  # Those only round a division up.
            sizes |= {first * second, first * second + 1, first + second, (first // second + 1) * second}
    return telling_integers(sizes)
