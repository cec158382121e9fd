"""Where a tensor's blocks lie in memory."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from ...errors import UnsuitableShapeError
from ..shapes import Shape, ceil_div
from .formats import INTERLEAVED, TRANSPOSED, BlockFormat


class BlockGrid(NamedTuple):
    matrices: int
    rows: int
    columns: int  # the blocks in a row


class FieldPlace(NamedTuple):
    """A field's first item, and the steps from it. All are in bits."""

    start: int
    matrix: int
    row: int
    column: int
    item: int


class BitRange(NamedTuple):
    byte: int  # from the start of the buffer
    bits: range

    def __repr__(self) -> str:
        low, high = self.bits[0], self.bits[-1]
        return f"byte {self.byte}" + (
            f" bit {low}" if low == high else f" bits {low}-{high}" * (high - low < 7)
        )


class BlockPlace(NamedTuple):
    """Where a quantised element lies.

    Attributes:
        block: Counted over the whole tensor.
        byte, bits: Of its code, or of the code's lowest bits if the rest lies elsewhere.
        quantities: By name, all the bytes and bits that go into its value, the lowest first.
    """

    block: int
    byte: int
    bits: range
    quantities: dict[str, list[BitRange]]

    def __repr__(self) -> str:
        def told(ranges: list[BitRange]) -> str:
            is_run = all(each == (ranges[0].byte + n, range(8)) for n, each in enumerate(ranges))
            return (
                f"bytes {ranges[0].byte}-{ranges[-1].byte}"
                if is_run and ranges[1:]
                else " and ".join(map(repr, ranges))
            )

        return f"block {self.block}: " + "; ".join(
            f"{name} in {told(each)}" for name, each in self.quantities.items()
        )


def require_whole_blocks(blocks: BlockFormat, shape: Shape, name: object) -> None:
    if shape[-1] % blocks.row_step:
        hint = "Shapes are logical, with the row last. ggml's ne is the reverse."
        raise UnsuitableShapeError(
            f"A row of shape {shape} has {shape[-1]} values, which is no multiple of the {blocks.values} "
            f"in a block of {name}.",
            hint,
        )


def grid_of(blocks: BlockFormat, shape: Shape) -> BlockGrid:
    return BlockGrid(prod(shape[:-2]), prod(shape[-2:-1]), ceil_div(shape[-1], blocks.values))


def arrays_of(blocks: BlockFormat, shape: Shape) -> dict[str, slice]:
    """The bytes of each field, where each has an array of its own. A row starts on a byte."""
    grid, arrays, start = grid_of(blocks, shape), {}, 0
    for field in sorted(blocks.fields, key=lambda each: blocks.order.index(each.name)):
        size = grid.matrices * grid.rows * ceil_div(grid.columns * field.length * field.bits, 8)
        arrays[field.name], start = slice(start, start + size), start + size
    return arrays


def byte_count(blocks: BlockFormat, shape: Shape) -> int:
    return max(int(each.stop) for each in arrays_of(blocks, shape).values())


def field_places(blocks: BlockFormat, shape: Shape) -> dict[str, FieldPlace]:
    (_, rows, columns), arrays, places = grid_of(blocks, shape), arrays_of(blocks, shape), {}
    for name, _, bits, length, offset in blocks.fields:
        start, column = 8 * arrays[name].start, length * bits
        if blocks.arrangement == INTERLEAVED:
            start, column = 8 * offset, 8 * blocks.nbytes
        row = 8 * ceil_div(columns * column, 8)
        steps = (
            (bits, rows * column, rows * bits) if blocks.arrangement == TRANSPOSED else (row, column, bits)
        )
        places[name] = FieldPlace(start, rows * row, *steps)
    return places


def bit_address(blocks: BlockFormat, shape: Shape, block: int, bit: int) -> int:
    """In the buffer, of a bit that is counted as in an interleaved block."""
    field, grid = blocks.field_at(bit // 8), grid_of(blocks, shape)
    place, (item, within) = field_places(blocks, shape)[field.name], divmod(bit - 8 * field.start, field.bits)
    (matrix, row), column = divmod(block // grid.columns, grid.rows), block % grid.columns
    return (
        place.start
        + matrix * place.matrix
        + row * place.row
        + column * place.column
        + item * place.item
        + within
    )


def locate(blocks: BlockFormat, shape: Shape, element: int) -> BlockPlace:
    row, position = divmod(element, shape[-1])
    block, value = divmod(row * grid_of(blocks, shape).columns * blocks.values + position, blocks.values)
    quantities: dict[str, list[BitRange]] = {}
    for factor in sorted(blocks.factors, key=lambda each: each is not blocks.code):
        ranges = quantities[factor.quantity.name] = []
        for bit in factor.quantity.bits[value // factor.quantity.group].tolist():
            byte, low = divmod(bit_address(blocks, shape, block, bit), 8)
            start = (
                ranges.pop().bits.start
                if ranges and (ranges[-1].byte, ranges[-1].bits.stop) == (byte, low)
                else low
            )
            ranges.append(BitRange(byte, range(start, low + 1)))
    if not blocks.code:  # Only the package gguf knows.
        return BlockPlace(block, block * blocks.nbytes, range(8 * blocks.nbytes), quantities)
    return BlockPlace(block, *quantities[blocks.code.quantity.name][0], quantities)
