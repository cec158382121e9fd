"""Reads and writes quantised blocks. Here an array of blocks has a row of interleaved bytes for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np

from ..errors import InputError
from ..layouts.blocks.formats import INTERLEAVED, TRANSPOSED, BlockField, BlockFormat, Factor, Quantity
from ..layouts.blocks.places import BlockGrid, arrays_of, byte_count, grid_of
from ..layouts.shapes import Shape
from ..storage import BYTES, FLOAT32, Array

_VALUES_AT_ONCE = 1 << 17  # They stay in the cache.

Numbers = Mapping[Factor, Array]  # Each has a row for each block, and a column for each of its groups.


def as_blocks(memory: Array, form: BlockFormat, shape: Shape) -> Array:
    if form.arrangement == INTERLEAVED:
        return memory.reshape(-1, form.nbytes)
    grid, arrays = grid_of(form, shape), arrays_of(form, shape)
    blocks = np.empty((*grid, form.nbytes), BYTES)
    for field in form.fields if blocks.size else ():
        array = memory.reshape(-1)[arrays[field.name]]
        if field.bits < 8:
            shifts = np.arange(0, 8, field.bits, dtype=BYTES)
            items = (array[:, None] >> shifts) % (1 << field.bits)
            blocks[..., field.start] = items.reshape(*grid[:2], -1)[..., : grid.columns]
        else:
            blocks[..., field.span].view(field.dtype)[...] = _by_block(array, field, form, grid)
    return blocks.reshape(-1, form.nbytes)


def as_memory(blocks: Array, form: BlockFormat, shape: Shape) -> Array:
    if form.arrangement == INTERLEAVED:
        return blocks.reshape(-1)
    grid, arrays = grid_of(form, shape), arrays_of(form, shape)
    memory = np.zeros(byte_count(form, shape), BYTES)
    for field in form.fields if memory.size else ():
        array, items = memory[arrays[field.name]], blocks.reshape(*grid, -1)[..., field.span]
        if field.bits < 8:
            bits = np.unpackbits(items, axis=-1, count=field.bits, bitorder="little")
            array[:] = np.packbits(bits.reshape(*grid[:2], -1), axis=-1, bitorder="little").reshape(-1)
        else:
            _by_block(array, field, form, grid)[...] = items.view(field.dtype)
    return memory


def _by_block(array: Array, field: BlockField, form: BlockFormat, grid: BlockGrid) -> Array:
    """A view of a field's own array: by matrix, row, block and item."""
    items = array.view(field.dtype)
    if form.arrangement == TRANSPOSED:
        return np.moveaxis(items.reshape(grid.matrices, grid.columns, field.length, grid.rows), -1, 1)
    return items.reshape(*grid, field.length)


def read(blocks: Array, quantity: Quantity) -> Array:
    """Its bits, as an unsigned integer for each block and group."""
    dtype, parts = np.dtype(f"u{max(quantity.width // 8, 1)}"), []
    for run in quantity.runs:
        is_slice = (np.diff(run.bytes) == 1).all()
        part = blocks[:, run.bytes[0] : run.bytes[-1] + 1] if is_slice else blocks.take(run.bytes, axis=1)
        part = part if run.width == 8 else part >> run.shifts & (1 << run.width) - 1
        parts.append(part.astype(dtype, copy=False) * dtype.type(1 << run.lowest) if run.lowest else part)
    codes: Array = reduce(np.bitwise_or, parts)
    return codes


def write(blocks: Array, quantity: Quantity, codes: Array) -> None:
    for run in quantity.runs:
        mask = (1 << run.width) - 1
        part = (codes >> run.lowest & mask).astype(BYTES)
        for shift in np.unique(run.shifts).tolist():  # No two of these share a byte.
            groups = np.flatnonzero(run.shifts == shift)
            others = blocks[:, run.bytes[groups]] & (0xFF ^ mask << shift)
            blocks[:, run.bytes[groups]] = others | part[:, groups] << shift


def as_numbers(factor: Factor, codes: Array) -> Array:
    if (levels := factor.levels) is None:
        return codes.view(f"f{codes.itemsize}").astype(FLOAT32)
    if factor.quantity.kind == "i" and factor.is_counted:
        return codes.view(np.int8).astype(FLOAT32)
    return np.add(codes, levels[0], dtype=FLOAT32) if factor.is_counted else levels.take(codes)


def numbers_in(blocks: Array, form: BlockFormat) -> dict[Factor, Array]:
    return {factor: as_numbers(factor, read(blocks, factor.quantity)) for factor in form.factors}


def product(factors: Sequence[Factor], numbers: Numbers, form: BlockFormat) -> Any:
    """For each block and each of the format's groups, with a last axis of 1."""
    columns = (numbers[each].repeat(each.quantity.group // form.group, axis=1) for each in factors)
    return reduce(np.multiply, columns)[..., None] if factors else 0


@np.errstate(all="ignore")
def values_of(numbers: Numbers, form: BlockFormat) -> Array:
    """The formula, in float32 and in ggml's order."""
    assert form.code is not None
    values = numbers[form.code].reshape(-1, form.values // form.group, form.group)
    if form.zero:
        values = values - product([form.zero], numbers, form)
    values = values * product(form.scales, numbers, form)
    if form.offsets:
        values += form.sign * product(form.offsets, numbers, form)
    return np.asarray(values).reshape(-1, form.values)


def dequantise(blocks: Array, form: BlockFormat) -> Array:
    """A row of values for each block."""
    values = np.empty((len(blocks), form.values), FLOAT32)
    for some in in_parts(len(blocks), form):
        if form.gguf_type:
            values[some] = by_gguf("dequantize", blocks[some], form)
        else:
            values[some] = values_of(numbers_in(blocks[some], form), form)
    return values


def in_parts(count: int, form: BlockFormat) -> Iterator[slice]:
    step = _VALUES_AT_ONCE // form.values
    return (slice(start, start + step) for start in range(0, count, step))


@np.errstate(all="ignore")
def by_gguf(function: str, rows: Array, form: BlockFormat) -> Array:
    try:
        gguf = import_module("gguf")
        result: Array = getattr(gguf, function)(rows, gguf.GGMLQuantizationType[form.gguf_type])
    except ImportError:
        raise InputError(f"{form.gguf_type} needs texpack's extra 'gguf'.", "Run: pip install gguf") from None
    except (KeyError, NotImplementedError):
        hint = "Quantise with llama-quantize. texpack can read the result."
        raise InputError(f"The package gguf cannot {function} {form.gguf_type}.", hint) from None
    return result


def by_block(tensor: Array, form: BlockFormat) -> Array:
    """A row for each block. Zeros fill a block that its row does not."""
    missing = -tensor.shape[-1] % form.values
    whole = np.pad(tensor, [(0, 0)] * (tensor.ndim - 1) + [(0, missing)]) if missing else tensor
    return whole.reshape(-1, form.values)


def as_tensor(values: Array, form: BlockFormat, shape: Shape) -> Array:
    """The other way round."""
    return values.reshape(*shape[:-1], shape[-1] + -shape[-1] % form.values)[..., : shape[-1]]
