"""A factor or an offset of its own for each index along an axis, or for each lane."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._support.vocabulary import LANE_LETTERS
from ..judging.masks import by_chunks, spread
from ..layouts.planning import Plan
from ..layouts.shapes import row_major_strides
from ..layouts.slots import slots_of
from ..reference.packing import decode
from ..storage import Array
from .causes import Cause
from .changes import FORMS, describe_scaling, fit_lines, roundings, scale, shortest
from .noise import LIMIT

_SAMPLE = 1 << 14
_FEWEST_IN_A_GROUP = 4
_MOST_GROUPS = 4096
_NAMED = 4


class Scaling(NamedTuple):
    cause: Cause
    tensor: Array  # as the scaling leaves it
    fitted: int


def scalings(got: Array, tensor: Array, plan: Plan) -> Iterator[Scaling]:
    """Those that fit a sample roughly. `got` has the plan's slots."""
    axes = [
        axis
        for axis, size in enumerate(plan.shape)
        if 1 < size <= min(_MOST_GROUPS, plan.size // _FEWEST_IN_A_GROUP)
    ]
    elements = spread(plan.size, max([_SAMPLE, *(32 * plan.shape[axis] for axis in axes)]))
    slots = slots_of(plan, elements)
    ys, xs = got.flat[slots].astype(np.float64), tensor.flat[elements].astype(np.float64)
    if not np.isfinite([xs, ys]).all() or _could_be_moved(xs, ys, elements):
        return
    strides = row_major_strides(plan.shape)
    groupings: dict[int | None, tuple[Array, int]] = {
        axis: (elements // strides[axis] % plan.shape[axis], plan.shape[axis]) for axis in axes
    }
    if not any(np.array_equal(groups, slots % plan.lanes) for groups, _ in groupings.values()):
        groupings[None] = (slots % plan.lanes, plan.lanes)
    for axis, (groups, count) in groupings.items():
        if (line := _simplest_lines(ys, xs, groups, count, is_whole=got.dtype.kind != "f")) is None:
            continue
        factors, offsets = line
        fitted = int(np.count_nonzero(factors != 1) + np.count_nonzero(offsets))
        cause = _cause(factors.tolist(), offsets.tolist(), axis, plan)
        members = _members(axis, plan)
        for rounding in roundings(got.dtype):
            changed = by_chunks(
                lambda values, group, line=line, how=rounding: scale(
                    values, line[0][group], line[1][group], how
                ),
                tensor,
                members,
            )
            yield Scaling(cause, changed, fitted)


def _could_be_moved(xs: Array, ys: Array, elements: Array) -> bool:
    """In smooth or evenly rising data, a move looks like an offset for each index."""
    is_new = (ys != xs) & (ys != np.rint(ys))
    if np.unique(ys[is_new]).size >= 32 and np.isin(ys[is_new], xs).mean() > 0.9:
        return True
    steps, room = np.diff(xs) / np.diff(elements), LIMIT * abs(xs).max()
    is_within = xs.min() - room <= ys.min() and ys.max() <= xs.max() + room
    return xs.size < 2 or bool(is_within and np.allclose(steps, steps[0], rtol=1e-2))


def _simplest_lines(
    ys: Array, xs: Array, groups: Array, count: int, is_whole: bool
) -> tuple[Array, Array] | None:
    size = np.sqrt(np.mean(ys**2))
    best, least = None, max(size / 100, float(is_whole))
    for form in FORMS:
        line = fit_lines(ys, xs, groups, count, form)
        gap = np.sqrt(np.mean((ys - line.factor[groups] * xs - line.offset[groups]) ** 2))
        if gap < least:
            best, least = line, (gap - 1e-7 * size) / 4
    if best is None:
        return None
    factors = np.array([*map(shortest, best.factor.tolist(), best.factor_room.tolist())])
    offsets = np.zeros(count)
    if best.offset.any():
        means = np.bincount(groups, ys - factors[groups] * xs, count) / np.maximum(
            np.bincount(groups, None, count), 1
        )
        offsets = np.array([*map(shortest, means.tolist(), best.offset_room.tolist())])
    # A factor of zero is no scaling, and equal lines for all have a simpler name.
    is_telling = factors.all() and (np.ptp(factors) or np.ptp(offsets))
    # Trying a scaling costs a pass over the tensor, so leave out those that only follow noise or strays.
    predicted = factors[groups] * xs + offsets[groups]
    misses = abs(ys - predicted)
    is_above_noise = abs(predicted - xs).max() > misses.max()
    is_close = misses.max() <= max(4 * LIMIT * abs(ys).max(), 2 if is_whole else 0)
    return (factors, offsets) if is_telling and is_above_noise and is_close else None


def _members(axis: int | None, plan: Plan) -> Array:
    """The group of each element."""
    if axis is None:
        return decode(np.tile(np.arange(plan.lanes, dtype=np.uint8), (*plan.texels_shape[:-1], 1)), plan)
    indices = np.arange(plan.shape[axis], dtype=np.uint16)
    return np.broadcast_to(indices.reshape(-1, *[1] * (len(plan.shape) - axis - 1)), plan.shape)


def _cause(factors: list[float], offsets: list[float], axis: int | None, plan: Plan) -> Cause:
    if axis is not None:
        place, names = f"Along axis {axis}", [f"index {index}" for index in range(len(factors))]
    elif plan.is_buffer:
        place = f"In each group of {plan.lanes} in the buffer"
        names = [f"element {lane}" for lane in range(plan.lanes)]
    else:
        place, names = "In each texel", [f"lane {letter}" for letter in LANE_LETTERS[: plan.lanes]]
    changed = [
        f"{name} was {describe_scaling(*line, joint=' and ')}"
        for name, line in zip(names, zip(factors, offsets, strict=True), strict=True)
        if line != (1, 0)
    ]
    rest = f"; and so on for {len(changed) - _NAMED} more" if len(changed) > _NAMED else ""
    sentence = f"{place}, {'; '.join(changed[:_NAMED])}{rest}."
    return Cause(
        "scaled", sentence, {"factor": factors, "offset": offsets, "axis": "lane" if axis is None else axis}
    )
