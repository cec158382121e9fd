"""Memory that invocations share: a buffer, an image, or each work group's copy of a shared variable."""

from __future__ import annotations

import numpy as np

from ..storage import Array, DType
from .values import UNSET, LaneValue

SHARED, BUFFER, IMAGE = "shared", "buffer", "image"


class Memory:
    """A cell is the narrowest scalar that the shader sees in it."""

    def __init__(
        self, name: str, space: str, contents: Array, cell: int, is_set: bool, is_output: bool
    ) -> None:
        self.name, self.space, self.cell, self.is_output = name, space, cell, is_output
        self.size = contents.nbytes
        self.bytes = np.zeros(self.size + -self.size % 8 + 8, np.uint8)  # so that any type can view it
        self.bytes[: self.size] = np.ascontiguousarray(contents).reshape(-1).view(np.uint8)
        self.origins = None if is_set else np.full(len(self.bytes) // cell, UNSET, np.int32)

    def read(self, offsets: Array, dtype: DType) -> LaneValue:
        data = self.bytes.view(dtype).take(offsets // dtype.itemsize, mode="clip")
        if self.origins is None:
            return LaneValue(data)
        origin = self.origins.take(self.cells(offsets, dtype.itemsize), mode="clip")
        origin = origin[0] if len(origin) == 1 else origin.max(0)
        return LaneValue(data, origin if origin.any() else None)

    def write(self, offsets: Array, data: Array, origin: Array | None) -> None:
        self.bytes.view(data.dtype)[offsets // data.itemsize] = data
        if self.origins is None and origin is not None and origin.any():
            self.origins = np.zeros(len(self.bytes) // self.cell, np.int32)
        if self.origins is not None:
            self.origins[self.cells(offsets, data.itemsize)] = 0 if origin is None else origin

    def cells(self, offsets: Array, itemsize: int) -> Array:
        """With a new first axis, for the cells of each scalar."""
        first = offsets // self.cell
        return first[None] if itemsize <= self.cell else np.add.outer(np.arange(itemsize // self.cell), first)
