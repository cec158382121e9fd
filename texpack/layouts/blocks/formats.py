"""BlockFormat: a block's fields, which bits make each quantity, and how those make a value."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...storage import Array, DType

INTERLEAVED, SPLIT, TRANSPOSED = ARRANGEMENTS = ("interleaved", "split", "transposed")


class BlockField(NamedTuple):
    name: str
    kind: str  # numpy's letter
    bits: int  # of an item; fewer than 8 only where fields are split
    length: int
    start: int  # the byte in a block

    @property
    def dtype(self) -> DType:
        return np.dtype(f"<{self.kind}{max(self.bits // 8, 1)}")

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.length * self.dtype.itemsize)


class BitRun(NamedTuple):
    """Bits that lie side by side in one byte, and in the quantity. The arrays have an item for each group."""

    bytes: Array
    shifts: Array
    width: int
    lowest: int  # its place in the quantity


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number that the formula names. `group` neighbouring values share it."""

    name: str
    kind: str  # numpy's letter
    group: int
    bits: Array  # by group, and from the lowest: the place of each of its bits in the block

    @property
    def width(self) -> int:
        return int(self.bits.shape[1])

    @cached_property
    def runs(self) -> list[BitRun]:
        follows = ((np.diff(self.bits) == 1) & (self.bits[:, 1:] % 8 != 0)).all(axis=0)
        starts = [0, *(np.flatnonzero(~follows) + 1).tolist(), self.width]
        return [
            BitRun(self.bits[:, low] // 8, (self.bits[:, low] % 8).astype(np.uint8), high - low, low)
            for low, high in pairwise(starts)
        ]


@dataclass(frozen=True, eq=False)
class Factor:
    quantity: Quantity
    levels: Array | None  # the number that each code stands for; None for a float

    @cached_property
    def is_counted(self) -> bool:
        """Whether each level is one more than the last, which is quicker than a table."""
        assert self.levels is not None
        codes = np.arange(len(self.levels))
        return bool(
            (
                self.levels
                == (codes.astype(np.int8) if self.quantity.kind == "i" else codes + self.levels[0])
            ).all()
        )


@dataclass(frozen=True)
class BlockFormat:
    """A value is `scales * (code - zero) + sign * offsets`. Factors that more values share come first."""

    values: int
    fields: tuple[BlockField, ...]
    formula: str
    parts: tuple[tuple[str, Any], ...]  # as declared: each quantity's expression, and each table
    arrangement: str
    order: tuple[str, ...]  # of the fields, where each has an array of its own
    pads_rows: bool
    gguf_type: str  # if the package gguf decodes it; the formula then names only its scale

    scales: tuple[Factor, ...] = field(compare=False)
    code: Factor | None = field(compare=False)
    zero: Factor | None = field(compare=False)
    offsets: tuple[Factor, ...] = field(compare=False)
    sign: int = field(compare=False)

    @property
    def nbytes(self) -> int:
        """Of a block whose fields are interleaved."""
        return int(self.fields[-1].span.stop)

    @property
    def factors(self) -> list[Factor]:
        return [each for each in (*self.scales, self.code, self.zero, *self.offsets) if each]

    @property
    def group(self) -> int:
        """The values that have all but their code in common."""
        return min(
            (each.quantity.group for each in self.factors if each is not self.code), default=self.values
        )

    @property
    def row_step(self) -> int:
        """What a row's length must be a multiple of."""
        return 1 if self.pads_rows else self.values

    def field_at(self, byte: int) -> BlockField:
        return next(each for each in self.fields if byte < each.span.stop)

    def describe_fields(self) -> str:
        """As they are declared."""
        return ", ".join(
            f"{each.kind}{each.bits} {each.name}" + (f"[{each.length}]" if each.length > 1 else "")
            for each in self.fields
        )

    def describe(self) -> str:
        parts = (f"{name} = {part}" for name, part in self.parts)
        formula = "decoded by the package gguf" if self.gguf_type else "; ".join([self.formula, *parts])
        return f"{self.values} values in {self.describe_fields()}: {formula}"
