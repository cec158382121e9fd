"""What a shader reads and writes. Types are spelled as in GLSL, whatever the language."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from ..errors import InputError, amended
from ..storage import FLOAT32, Array, DType, as_array, convert

TARGET = "output"  # the binding of a fragment shader's result; GLSL reserves the word


@cache
def numbers_of(glsl_type: str) -> tuple[DType, int, int]:
    """The type of its scalars, and its columns and rows. A bool takes 32 bits."""
    kind = {"i": "i", "b": "i", "u": "u"}.get(glsl_type[0], "f")
    named = re.match(r"(?:[fiu]|float|u?int)(8|16|32|64)", glsl_type)
    size = int(named[1]) // 8 if named else 8 if glsl_type[0] == "d" else 4
    sides = [int(digit) for digit in re.findall(r"(?:vec|mat|x)(\d+)", glsl_type)] or [1]
    return np.dtype(f"{kind}{size}"), sides[0] if "mat" in glsl_type else 1, sides[-1]


def glsl_type_of(dtype: DType, columns: int = 1, rows: int = 1) -> str:
    """The other way round."""
    bits = "" if dtype.itemsize == 4 else str(8 * dtype.itemsize)
    if columns * rows == 1:
        return {"f": "float", "i": "int", "u": "uint"}[dtype.kind] + (bits and f"{bits}_t")
    prefix = "" if dtype == FLOAT32 else dtype.kind + bits
    return f"{prefix}vec{rows}" if columns == 1 else f"{prefix}mat{columns}x{rows}"


class Member(NamedTuple):
    """A variable in a block or a buffer."""

    name: str
    type: str
    length: int = 1  # of an array
    offset: int = 0
    array_stride: int = 0
    matrix_stride: int = 0
    is_row_major: bool = False
    is_read: bool = True

    def places(self) -> list[int]:
        """The offset of each of its scalars. A matrix goes column by column."""
        dtype, columns, rows = numbers_of(self.type)
        steps = (self.matrix_stride, dtype.itemsize)
        across, down = steps[::-1] if self.is_row_major and columns > 1 else steps
        return [
            self.offset + element * self.array_stride + column * across + row * down
            for element, column, row in product(range(self.length), range(columns), range(rows))
        ]


@dataclass(frozen=True)
class Binding:
    """Something that a compiled program reads or writes."""

    name: str
    kind: Literal["uniform", "constant", "block", "sampler", "image", "buffer", "target"]
    type: str = ""  # for a buffer, that of its elements, if it is known
    count: int = 1  # of an array, without an unused end that the compiler dropped; 0 for any
    is_array: bool = False
    number: int = 0  # the binding that the shader gives it
    size: int = 0  # in bytes: of a block, or of a buffer whose length is fixed
    members: tuple[Member, ...] = ()  # of a block or a buffer; for the target, each `out` variable
    aliases: tuple[str, ...] = ()  # other names by which the source knows it
    format: str | None = None  # of an image
    has_default: bool = False
    default: float | None = None  # of a constant, if it is a plain number
    is_writable: bool = False  # of a buffer, as far as the back end can tell
    is_used: bool = True

    @property
    def dtype(self) -> DType:
        """Of a uniform's values, or the target's."""
        return numbers_of(self.type)[0]

    @property
    def components(self) -> int:
        """Of a uniform, or of each of its elements."""
        return prod(numbers_of(self.type)[1:])

    def converted(self, value: object) -> Array:
        """A uniform's value as a job holds it. A matrix is given column by column."""
        if not self.count and np.asarray(value).dtype != np.uint8:
            raise InputError(
                f"{self.name} is a struct, so it takes bytes, a ctypes structure or a numpy record."
            )
        try:
            values = convert(as_array(value), self.dtype).ravel()
        except InputError as error:
            raise amended(error, before=f"{self.kind.title()} {self.name}: ") from None
        needed = self.components * self.count
        is_too_many = values.size > needed and not self.is_array
        if values.size < needed or values.size % self.components or is_too_many:
            raise InputError(
                f"{self.kind.title()} {self.name} takes {needed} values, but was given {values.size}."
            )
        return values[: needed or None]
