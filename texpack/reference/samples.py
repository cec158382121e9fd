"""Tensors to test with."""

from __future__ import annotations

from math import prod

import numpy as np

from ..errors import TooLargeError
from ..layouts.shapes import ShapeLike, as_shape
from ..storage import Array


def ascending(shape: ShapeLike) -> Array:
    """A float32 tensor of 1, 2, 3, ..., so that no element looks like padding.

    Past 2^24, float32 has no odd numbers, and neighbours become equal.

    Args:
        shape: The tensor's sizes.

    >>> ascending((2, 2)).tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    sizes = as_shape(shape)
    count = prod(sizes)
    if count >= 2**31:
        raise TooLargeError(
            f"Shape {sizes} has {count} elements, and no texture holds 2^31.", "Check its sizes."
        )
    return np.arange(1, count + 1, dtype=np.min_scalar_type(count + 1)).astype(np.float32).reshape(sizes)
