"""Faults of arithmetic: a factor or an offset, overall or for each channel; clamping; NaN and infinity."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from math import log2
from typing import NamedTuple

import numpy as np

from .._support.vocabulary import LANE_LETTERS, plural
from ..judging.masks import by_chunks, spread
from ..layouts.planning import Plan
from ..layouts.shapes import row_major_strides
from ..layouts.slots import slots_of
from ..reference.packing import decode
from ..storage import Array, DType
from . import evidence
from .causes import Cause
from .noise import LIMIT
from .precision import HALF_MAX

_LEAST_CORRELATION = 0.99
_LARGEST_FACTOR = 1e8
_SAMPLE = 1 << 14
_FEWEST_IN_A_GROUP = 4
_MOST_GROUPS = 4096
_NAMED = 4


class Change(NamedTuple):
    cause: Cause
    apply: Callable[[Array], Array]  # to the expected values, keeping their type
    fitted: int  # how many parameters were read from the dump


class Line(NamedTuple):
    """A least-squares line for each group of values, with the uncertainty of its two parameters."""

    factor: Array
    offset: Array
    factor_room: Array
    offset_room: Array


def fit_lines(got: Array, wanted: Array, groups: Array, count: int, form: tuple[bool, bool]) -> Line:
    """Fit a line to each group. `form` enables the factor and the offset. Large values weigh less."""
    has_factor, has_offset = form
    weights = 1 / (abs(got) + (np.median(abs(got[got != 0])) if got.any() else 1)) ** 2
    totals = np.maximum(np.bincount(groups, weights, count), 1e-300)

    def mean(values: Array) -> Array:
        return np.bincount(groups, weights * values, count) / totals

    centre = mean(wanted) if has_offset else np.zeros(count)
    spread = wanted - centre[groups]
    power = mean(spread**2)
    is_free = has_factor & (power > 1e-20 * centre**2)
    factor = np.where(is_free, mean(spread * got) / power, 1)
    offset = mean(got - factor[groups] * wanted) if has_offset else np.zeros(count)
    gaps = got - factor[groups] * wanted - offset[groups]
    # Noise can be biased by about its own size, as truncation is. float32 itself is off by up to 1e-7.
    room = np.sqrt(mean(gaps**2)) + 1e-7 * np.sqrt(mean(got**2))
    factor_room = np.where(is_free, room / np.sqrt(power), 0)
    return Line(factor, offset, factor_room, room + factor_room * abs(centre))


FORMS = ((True, False), (False, True), (True, True))  # the simplest first


def scalings(got: Array, wanted: Array) -> Iterator[Change]:
    """Factors and offsets that fit a sample of the data slots, the simplest first."""
    dtype = got.dtype
    if dtype.kind != "f" and (gaps := np.unique(got - wanted)).size == 1:
        step = int(gaps.view(f"i{dtype.itemsize}")[0])
        if (got.astype(np.int64) - wanted != step).any():
            cause = scaled_cause(1, step, f", wrapping around in {dtype}")
            yield Change(cause, lambda values: values + gaps[0], 1)
    is_usable = np.isfinite(got) & np.isfinite(wanted) & ~_may_be_saturated(got)
    ys, xs = got[is_usable].astype(np.float64), wanted[is_usable].astype(np.float64)
    if not ys.any() or not _lie_near_a_line(xs, ys):
        return
    for form in FORMS:
        line = Line(*(column[0] for column in fit_lines(ys, xs, np.zeros(xs.size, int), 1, form)))
        factor = shortest(float(line.factor), float(line.factor_room))
        offset = shortest(float(np.median(ys - factor * xs)), float(line.offset_room)) if form[1] else 0.0
        if (
            1 / _LARGEST_FACTOR < abs(factor) < _LARGEST_FACTOR
            and np.isfinite(offset)
            and (factor, offset) != (1, 0)
        ):
            for rounding in roundings(dtype):
                apply = partial(scale, factor=factor, offset=offset, rounding=rounding)
                yield Change(scaled_cause(factor, offset), apply, (factor != 1) + (offset != 0))


def _may_be_saturated(got: Array) -> Array:
    if got.dtype.kind == "f":
        return np.zeros(got.shape, bool)
    limits = np.iinfo(got.dtype)
    is_extreme: Array = (got == limits.max) | (got == limits.min)
    return is_extreme if np.unique(got[~is_extreme]).size > 2 else is_extreme & False


def _lie_near_a_line(xs: Array, ys: Array) -> bool:
    if xs.min() == xs.max():
        return True
    xs, ys = xs - xs.mean(), ys - ys.mean()
    return bool((xs @ ys) ** 2 > _LEAST_CORRELATION**2 * (xs @ xs) * (ys @ ys))


def roundings(dtype: DType) -> list[Callable[[Array], Array]]:
    return [np.asarray] if dtype.kind == "f" else [np.rint, np.trunc, np.floor]


def scale(
    values: Array, factor: Array | float, offset: Array | float, rounding: Callable[[Array], Array]
) -> Array:
    result = rounding(values.astype(np.float64) * factor + offset)
    if values.dtype.kind != "f":
        result = np.clip(result, np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
    return result.astype(values.dtype)


def shortest(value: float, room: float) -> float:
    """The roundest number within `room` of `value`, which is what a programmer would have written."""
    options = [0.0, 1.0, *(float(f"{value:.{digits}g}") for digits in range(1, 10))]
    if 1e-9 < abs(value) < 0.5:
        options.insert(4, 2 / round(2 / value))  # 1/255, or 1/127.5
    return next((option for option in options if abs(option - value) <= room), value)


def spell(number: float) -> str:
    text = f"{number:.7g}"
    if len(text) > 8 and abs(number) < 0.5 and 2 / round(2 / number) == number:
        return f"{'-' if number < 0 else ''}1/{1 / abs(number):g}"
    return text


def describe_scaling(factor: float, offset: float, joint: str = ", and then ") -> str:
    steps = [f"multiplied by {spell(factor)}"] if factor != 1 else []
    if offset:
        steps.append(f"{'raised' if offset > 0 else 'lowered'} by {spell(abs(offset))}")
    return joint.join(steps)


def scaled_cause(factor: float, offset: float, ending: str = "") -> Cause:
    sentence = f"Every value was {describe_scaling(factor, offset)}{ending}."
    return Cause("scaled", sentence, {"factor": factor, "offset": offset})


def is_everyday(cause: Cause) -> bool:
    """Whether the factor is so common, as 2 and 255 are, that one matching value is enough evidence."""
    size = abs(cause.details["factor"])
    size = max(size, 1 / size)
    is_round = log2(size).is_integer() or round(size, 6) in (*range(1, 11), 100, 127, 127.5, 255, 1000)
    return is_round and size <= 1024 and not cause.details["offset"]


def clampings(got: Array, wanted: Array) -> Iterator[Change]:
    """Clamps at the dump's minimum or maximum, if expected values lie beyond those."""
    if not (finite := got[np.isfinite(got)]).size:
        return
    low, high = (_bound(got[is_beyond]) for is_beyond in (wanted < finite.min(), wanted > finite.max()))
    for bounds in dict.fromkeys([(low, None), (None, high), (low, high)]):
        if bounds != (None, None):
            cause = Cause(
                "clamped", _clamp_sentence(*bounds), dict(zip(("low", "high"), bounds, strict=True))
            )
            yield Change(cause, partial(_clip, low=bounds[0], high=bounds[1]), 2 - bounds.count(None))


def _bound(values: Array) -> float | None:
    """The value that all of these share, apart from noise. None if they differ."""
    if not values.size or not np.isfinite(values).all():
        return None
    middle = np.sort(values)[values.size // 2]
    if (room := float(values.astype(np.float64).std())) > abs(float(middle)) / 50:
        return None
    return shortest(float(middle), room) if room and values.dtype.kind == "f" else float(str(middle))


def _clip(values: Array, low: float | None, high: float | None) -> Array:
    bounds = [None if bound is None else values.dtype.type(bound) for bound in (low, high)]
    clipped: Array = np.clip(values, *bounds)
    return clipped


def _clamp_sentence(low: float | None, high: float | None) -> str:
    if low is not None and high is not None:
        return f"The values were clamped to the range from {low:.7g} to {high:.7g}."
    side, bound = ("below", low) if high is None else ("above", high)
    return f"Values {side} {bound:.7g} were clamped to it{', as by a ReLU' if low == 0 else ''}."


def non_finite_cause(got: Array, wanted: Array, is_lost: Array, is_kept: Array) -> Cause:
    """The cause for NaN and infinity. It says if only the largest or smallest values were lost."""
    count, nans, kept = (int(np.count_nonzero(mask)) for mask in (is_lost, is_lost & np.isnan(got), is_kept))
    what = "NaN" if nans == count else "infinite" if not nans else f"NaN ({nans}) or infinite"
    details: dict[str, float] = {"count": count, "nan": nans, "inf": count - nans}
    ending = ", and the others are right" if kept else ""
    if evidence.of_choice(count, count + kept) >= evidence.ENOUGH:
        (low, high), (least, most) = (_span(wanted[mask]) for mask in (is_lost, is_kept))
        if low > most:
            ending, details["low"] = f": all that should be {low:.7g} or more", low
        elif high < least:
            ending, details["high"] = f": all that should be {high:.7g} or less", high
    details = {name: value for name, value in details.items() if np.isfinite(value)}  # JSON has no infinity.
    return Cause("non_finite", f"{plural(count, 'value')} became {what}{ending}.", details)


def _span(values: Array) -> tuple[float, float]:
    return float(str(np.fmin.reduce(values))), float(str(np.fmax.reduce(values)))


def overflowed_half(got: Array, wanted: Array) -> Array:
    """Mark values that overflowed float16, to infinity or to its maximum. The limit allows for noise."""
    is_large = abs(wanted) > 0.99 * HALF_MAX
    is_at_the_end = (abs(got) == HALF_MAX) | np.isinf(got)
    overflowed: Array = is_large & is_at_the_end & (np.signbit(got) == np.signbit(wanted))
    return overflowed


class ChannelScaling(NamedTuple):
    cause: Cause
    tensor: Array  # as the scaling leaves it
    fitted: int


def channel_scalings(got: Array, tensor: Array, plan: Plan) -> Iterator[ChannelScaling]:
    """A factor and an offset for each lane, or each index of an axis, that roughly fit a sample."""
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
        cause = _channel_cause(factors.tolist(), offsets.tolist(), axis, plan)
        members = _members(axis, plan)
        for rounding in roundings(got.dtype):
            changed = by_chunks(
                lambda values, group, line=line, how=rounding: scale(
                    values, line[0][group], line[1][group], how
                ),
                tensor,
                members,
            )
            yield ChannelScaling(cause, changed, fitted)


def _could_be_moved(xs: Array, ys: Array, elements: Array) -> bool:
    """Whether values may only have moved. In smooth data that looks like an offset for each index."""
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
    """For each element, its lane, or its index along `axis`."""
    if axis is None:
        return decode(np.tile(np.arange(plan.lanes, dtype=np.uint8), (*plan.texels_shape[:-1], 1)), plan)
    indices = np.arange(plan.shape[axis], dtype=np.uint16)
    return np.broadcast_to(indices.reshape(-1, *[1] * (len(plan.shape) - axis - 1)), plan.shape)


def _channel_cause(factors: list[float], offsets: list[float], axis: int | None, plan: Plan) -> Cause:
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
