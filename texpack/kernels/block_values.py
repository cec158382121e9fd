"""Valid blocks to try a kernel on. Any codes are valid, so only the scales are chosen."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import prod

import numpy as np

from ..layouts.blocks.formats import BlockFormat, Factor
from ..layouts.blocks.places import grid_of
from ..layouts.shapes import Shape
from ..reference.blocks import dequantise, write
from ..reference.packing import Dequantised
from ..reference.quantising import nearest_codes
from ..storage import BYTES, FLOAT32, Array, DType

_Random = np.random.Generator


def _between(low: float, high: float, shape: Shape, random: _Random) -> Array:
    return np.exp(random.uniform(np.log(low), np.log(high), shape))


def _some(scales: Array, others: Array | float, random: _Random) -> Array:
    """The first, so that a single block is special too, and half of the rest."""
    is_chosen = random.random(scales.shape) < 0.5
    is_chosen.flat[:1] = True
    return np.where(is_chosen, others, scales)


SCALES: dict[str, Callable[[Array, _Random], Array]] = {
    "negative scales": lambda scales, random: _some(scales, -scales, random),
    "zero scales": lambda scales, random: _some(scales, 0, random),
    "tiny scales": lambda scales, random: _between(
        2.0**-19, 2.0**-14, scales.shape, random
    ),  # float16's denormals
    "huge scales": lambda scales, random: _some(scales, _between(256, 60000, scales.shape, random), random),
}


def draw_blocks(
    shape: Shape, form: BlockFormat, random: _Random, kind: str = "", rounding: DType = FLOAT32
) -> Array:
    """Their values, which are up to about 8 unless `kind` names other scales."""
    blocks = random.integers(0, 256, (prod(grid_of(form, shape)), form.nbytes), BYTES)

    def choose(
        factor: Factor, low: float, high: float, change: Callable[[Array, _Random], Array] | None = None
    ) -> None:
        numbers = low + (high - low) * random.random((len(blocks), len(factor.quantity.bits)))
        numbers = change(numbers, random) if change else numbers
        write(blocks, factor.quantity, nearest_codes(numbers.astype(rounding), factor))

    if form.scales:
        choose(form.scales[0], 2 / _reach(form), 8 / _reach(form), SCALES.get(kind))
    if form.offsets:
        unit = -form.sign / prod(_largest(each) for each in form.offsets[1:])
        choose(form.offsets[0], unit, 4 * unit, SCALES.get(kind))
    if form.zero and form.code and form.zero.levels is None:
        choose(form.zero, 0, _largest(form.code), lambda zeros, _: np.round(4 * zeros) / 4)
    for field in (each for each in form.fields if each.bits < 8):
        blocks[:, field.start] %= 1 << field.bits
    return Dequantised.of(blocks, form, shape)


def _largest(factor: Factor) -> float:
    assert factor.levels is not None
    return float(abs(factor.levels).max())


@cache
def _reach(form: BlockFormat) -> float:
    """The largest value under a scale of 1."""
    if form.code:
        return prod(map(_largest, (*form.scales[1:], form.code)))
    blocks = np.random.default_rng(0).integers(0, 256, (64, form.nbytes), BYTES)
    write(blocks, form.scales[0].quantity, nearest_codes(np.ones((64, 1)), form.scales[0]))
    return float(abs(dequantise(blocks, form)).max())
