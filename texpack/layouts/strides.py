"""Striding: how a tensor lies inside a larger buffer."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import UnsuitableShapeError
from .shapes import Shape, ceil_div, row_major_strides
from .steps import Chain, Digit, StridedStep, strided, transposed

ANY_STRIDES, WHOLE_ROWS, NO_GAPS = "any strides", "contiguous rows", "no gaps"


class Striding(NamedTuple):
    """In elements. A sweep chooses what is None, as far as `freedom` allows. Elsewhere it is the plainest."""

    freedom: str
    offset: int | None
    strides: Shape | None

    def strides_for(self, shape: Shape) -> Shape:
        return tuple(row_major_strides(shape)) if self.strides is None else self.strides

    def length(self, shape: Shape) -> int:
        """The buffer ends with the last element."""
        reach = sum((size - 1) * stride for size, stride in zip(shape, self.strides_for(shape), strict=True))
        return 0 if 0 in shape else (self.offset or 0) + reach + 1

    def require_no_overlap(self, shape: Shape) -> None:
        strides, reach = self.strides_for(shape), 0
        for axis in reversed(self._slowest_first(shape) if 0 not in shape else ()):
            if strides[axis] <= reach:
                raise UnsuitableShapeError(
                    f"Under strides {strides}, axis {axis} of shape {shape} overlaps another, or itself.",
                    "Strides count elements. To broadcast, give the tensor a size of 1 there.",
                )
            reach += (shape[axis] - 1) * strides[axis]

    def element_to_position(self, shape: Shape) -> Chain:
        return strided(shape, self.strides_for(shape), offset=self.offset or 0)

    def position_to_element(self, shape: Shape) -> Chain:
        """Each step takes one axis off what is left of the position, which stays in the lowest digit."""
        offset, length, strides = self.offset or 0, self.length(shape), self.strides_for(shape)
        axes = self._slowest_first(shape)
        steps = [*(strides[axis] for axis in axes), 1]
        # A position before the offset wraps around, to past the end.
        pitch, count = ceil_div(length, steps[0]) * steps[0], 1
        chain = [
            StridedStep((Digit(length, 1, length),), length - offset),
            StridedStep((Digit(length, 1, length - offset), Digit(2, 0, 2)), 0),
        ]
        for axis, stride, following in zip(axes, steps, steps[1:], strict=False):
            size, rest = shape[axis], ceil_div(stride, following) * following
            digits = (
                Digit(stride, 1, stride),
                Digit(pitch // stride, rest, size),
                Digit(count, size * rest, count),
            )
            chain.append(StridedStep(digits, 0))
            pitch, count = rest, count * size
        chain.append(StridedStep((Digit(pitch, 0, 1), Digit(count, 1, count)), 0))
        units = [axis for axis in range(len(shape)) if axis not in axes]
        return (*chain, *transposed(shape, [*units, *axes]))

    def _slowest_first(self, shape: Shape) -> list[int]:
        """The axes that have more than one element."""
        strides = self.strides_for(shape)
        return sorted((axis for axis, size in enumerate(shape) if size > 1), key=lambda axis: -strides[axis])
