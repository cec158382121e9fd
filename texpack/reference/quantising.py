"""Quantises without a search: each scale is the smallest that reaches all of its group's values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..errors import InexactError
from ..layouts.blocks.formats import BlockFormat, Factor
from ..storage import BYTES, FLOAT32, Array, bits
from .blocks import as_numbers, by_gguf, in_parts, product, write


def quantise(values: Array, form: BlockFormat) -> Array:
    """From a row of values for each block."""
    blocks = np.zeros((len(values), form.nbytes), BYTES)
    for some in in_parts(len(values), form):
        if not np.isfinite(values[some]).all():
            raise InexactError("A block cannot hold NaN or infinity.", "Replace those values first.")
        if form.gguf_type:
            blocks[some] = by_gguf("quantize", np.asarray(values[some], FLOAT32), form)
            continue
        for factor, codes in codes_for(values[some], form).items():
            if not np.isfinite(as_numbers(factor, codes)).all():
                problem = (
                    f"The value {abs(values[some]).max():g} is too large: {factor.quantity.name} overflows."
                )
                raise InexactError(problem, "Scale or clip the data first.")
            write(blocks[some], factor.quantity, codes)
    return blocks


@np.errstate(all="ignore")
def codes_for(values: Array, form: BlockFormat) -> dict[Factor, Array]:
    assert form.code is not None
    groups = values.astype(np.float64).reshape(len(values), -1, form.group)
    low, high = groups.min(axis=-1), groups.max(axis=-1)
    first, last = map(float, _usable(form.code)[[0, -1]])
    codes: dict[Factor, Array] = {}

    def chosen(factors: Sequence[Factor]) -> Array:
        return np.asarray(
            product(factors, {each: as_numbers(each, codes[each]) for each in factors}, form), float
        )

    if form.zero:
        low, high = np.minimum(low, 0), np.maximum(high, 0)
        codes |= _reaching((high - low) / (last - first), form.scales, form)
        codes[form.zero] = nearest_codes(np.nan_to_num(first - low / chosen(form.scales)[..., 0]), form.zero)
    elif form.offsets:
        if form.offsets[1:] and form.offsets[1].quantity.kind == "u":  # Such a minimum has only one sign.
            low = np.minimum(low, 0)
        codes |= _reaching(form.sign * (low - first * (high - low) / (last - first)), form.offsets, form)
        room = np.maximum(high - form.sign * chosen(form.offsets)[..., 0], 0)
        codes |= _reaching(room / last if last > 0 else (high - low) / (last - first), form.scales, form)
    else:
        codes |= _reaching(_scale_through_zero(low, high, first, last, form), form.scales, form)
    if form.offsets:
        groups = groups - form.sign * chosen(form.offsets)
    levels = np.nan_to_num(groups / chosen(form.scales), posinf=0, neginf=0) + chosen(
        [form.zero] if form.zero else []
    )
    return codes | {form.code: nearest_codes(levels.reshape(len(values), -1), form.code)}


def _scale_through_zero(low: Array, high: Array, first: float, last: float, form: BlockFormat) -> Array:
    """Where the levels reach further one way, a negative scale may be the smaller."""
    upright = np.maximum(high / last if last else 0, low / first if first else 0).clip(0)
    may_flip = form.scales[-1].levels is None or form.scales[-1].levels.min() < 0
    flipped = np.maximum(-low / last, -high / first).clip(0) if may_flip and first and last else upright
    return np.where(flipped < upright, -flipped, upright)


def _reaching(wanted: Array, factors: Sequence[Factor], form: BlockFormat) -> dict[Factor, Array]:
    """Codes whose product is near `wanted`. Where steps are coarse it is rounded away from zero."""
    outer, *inner = factors
    if not inner:
        return {outer: _at_least(_largest_of_each(wanted, outer, form), outer)}
    shared = _at_least(abs(_largest_of_each(wanted, outer, form)) / _usable(inner[0])[-1], outer)
    unit = product([outer], {outer: as_numbers(outer, shared)}, form)[..., 0]
    steps = np.nan_to_num(_largest_of_each(wanted / unit, inner[0], form), posinf=0, neginf=0)
    return {outer: shared, inner[0]: _at_least(steps, inner[0])}


def _largest_of_each(wanted: Array, factor: Factor, form: BlockFormat) -> Array:
    """Of each of the factor's groups, with its sign."""
    columns = np.moveaxis(wanted.reshape(len(wanted), -1, factor.quantity.group // form.group), -1, 0)
    return np.asarray(reduce(lambda one, other: np.where(abs(other) > abs(one), other, one), columns))


def _at_least(wanted: Array, factor: Factor) -> Array:
    if factor.levels is None:
        floats = wanted.astype(f"f{factor.quantity.width // 8}")
        is_coarse = (abs(floats) < np.finfo(floats.dtype).smallest_normal) & (abs(floats) < abs(wanted))
        return np.asarray(bits(floats) + is_coarse)
    levels, short = _usable(factor), wanted * (1 - 2.0**-9)  # The scale above it was rounded.
    places = np.where(wanted >= 0, levels.searchsorted(short), levels.searchsorted(short, "right") - 1)
    return nearest_codes(levels.take(places, mode="clip"), factor)


def nearest_codes(wanted: Array, factor: Factor) -> Array:
    if factor.levels is None:
        return bits(wanted.astype(f"f{factor.quantity.width // 8}"))
    levels = _usable(factor)
    codes: Array = (factor.levels == levels[:, None]).argmax(axis=1).astype(BYTES)
    if factor.is_counted:
        places: Array = np.rint(wanted - levels[0]).clip(0, len(levels) - 1).astype(np.intp)
        return codes.take(places)
    return codes.take((levels[:-1] / 2 + levels[1:] / 2).searchsorted(wanted))


def _usable(factor: Factor) -> Array:
    """In ascending order. Engines negate signed bytes, so they never store -128."""
    assert factor.levels is not None
    return np.unique(factor.levels).astype(np.float64)[int(factor.quantity.kind == "i") :]
