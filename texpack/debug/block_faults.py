"""Why quantised blocks do not stand for their tensor."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice, permutations

import numpy as np

from ..errors import InputError
from ..judging.blocks import BlockComparison, Steps
from ..judging.rules import Rules
from ..layouts.blocks.formats import INTERLEAVED, BlockFormat
from ..layouts.planning import Plan, plan
from ..layouts.shapes import Shape
from ..reference.blocks import Numbers, as_blocks, by_block, in_parts, numbers_in, product, values_of
from ..storage import Array
from .block_readings import BlockReading, at_stride, block_layouts, readings
from .causes import Cause

_SAMPLED_BLOCKS, _FITTED_BLOCKS = 16, 4096
_BEYOND_CHANCE = 4  # wrong values that a cause must put right
_SAME_SCALE = 0.06  # A line through rounded codes is about this uncertain.


def causes_of(comparison: BlockComparison) -> list[Cause]:
    """Each explains all of the dump by itself."""
    own, memory, tensor = comparison.block_plan, comparison.memory, comparison.asked
    form = own.layout.blocks
    assert form is not None
    if comparison.slots and comparison.slots.wrong.sum() < _BEYOND_CHANCE:
        return []
    if form.gguf_type or not tensor.any() or not np.isfinite(tensor).all():
        return []
    wanted = by_block(tensor, form)
    if memory.size != own.nbytes:
        found = chain(_of_the_size(memory, wanted, form), _of_the_layout(memory, tensor, own))
        return list(found)[:1]
    assert comparison.slots is not None
    blocks = as_blocks(memory, form, own.shape)
    wrong = np.flatnonzero(by_block(comparison.slots.wrong.reshape(own.shape), form).any(axis=1))
    some = wrong[:_SAMPLED_BLOCKS]
    fitting = (
        Cause(each.kind, f"The blocks stand for the tensor with {each.clause}.", each.details)
        for each in readings(form)
        if _fits(each, blocks[some], wanted[some], form) and _fits(each, blocks, wanted, form)
    )
    found = chain(
        _unwritten(blocks[wrong], wrong),
        _truncated(blocks[wrong[:_FITTED_BLOCKS]], wanted[wrong[:_FITTED_BLOCKS]], form),
        fitting,
        _of_the_layout(memory, tensor, own),
        _of_the_fields(blocks, wanted, form),
        _of_the_scales(blocks, wanted, form, wrong),
    )
    return [cause] if (cause := next(found, None)) else []


def plans_that_hold(memory: Array, tensor: Array) -> Iterator[Plan]:
    for layout in block_layouts(tensor.shape):
        if layout.blocks and layout.buffer_length(tensor.shape) == memory.size:
            blocks, wanted = as_blocks(memory, layout.blocks, tensor.shape), by_block(tensor, layout.blocks)
            if _hold(blocks[:_SAMPLED_BLOCKS], wanted[:_SAMPLED_BLOCKS], layout.blocks):
                planned = plan(tensor.shape, layout)
                if not BlockComparison(memory, tensor, planned, Rules()).fault:
                    yield planned


def plans_with_sound_scales(memory: Array, shape: Shape) -> Iterator[Plan]:
    """Those of a real tensor are finite and of about one size. Codes that are taken for scales are not."""
    for layout in block_layouts(shape):
        if (form := layout.blocks) and layout.buffer_length(shape) == memory.size:
            numbers = numbers_in(as_blocks(memory, form, shape)[:_FITTED_BLOCKS], form)
            outer = [abs(numbers[each]) for each in (form.scales[0], *form.offsets[:1])]
            if all(
                np.isfinite(each).all() and (not each.any() or np.log2(each[each > 0]).std() < 3)
                for each in outer
            ):
                yield plan(shape, layout)


def _hold(blocks: Array, wanted: Array, form: BlockFormat) -> bool:
    return _fits(BlockReading("", "", {}, lambda some: numbers_in(some, form)), blocks, wanted, form)


def _fits(reading: BlockReading, blocks: Array, wanted: Array, form: BlockFormat) -> bool:
    assert form.code is not None and form.code.levels is not None
    for some in in_parts(len(blocks), form):
        is_wrong = Steps(wanted[some], form).wrong(reading.numbers(blocks[some]))
        if reading.kind == "zero_point":  # Counted from there, the largest value has no code left.
            sizes = abs(wanted[some]).reshape(len(is_wrong), -1, form.group)
            is_largest = (sizes >= 0.85 * sizes.max(axis=-1, keepdims=True)).reshape(is_wrong.shape)
            levels = numbers_in(blocks[some], form)[form.code]
            is_clipped = is_largest & (
                (levels == form.code.levels.min()) | (levels == form.code.levels.max())
            )
            is_wrong &= ~is_clipped if 4 * np.count_nonzero(is_wrong) < is_wrong.size else True
        if is_wrong.any():
            return False
    return True


def _where(wrong: Array) -> str:
    return f"block {wrong[0]}" + (f" and {len(wrong) - 1} more" if wrong[1:].size else "")


def _unwritten(blocks: Array, numbers: Array) -> Iterator[Cause]:
    if (blocks == (fill := int(blocks.flat[0]))).all():
        sentence = f"Every byte of {_where(numbers)} is {fill:#04x}, as if nothing was written there."
        yield Cause("unwritten", sentence, {"fill": fill, "count": len(numbers)})


def _errors_in_steps(numbers: Numbers, wanted: Array, form: BlockFormat) -> tuple[Array, Array]:
    """Each value's way from its level to where it should be, in the gaps on that side. And those levels."""
    assert form.code is not None and form.code.levels is not None
    levels, scales = np.unique(form.code.levels), product(form.scales, numbers, form)
    way = ((wanted - values_of(numbers, form)).reshape(*scales.shape[:2], -1) / scales).reshape(wanted.shape)
    gaps = np.diff(levels).take(levels.searchsorted(numbers[form.code]) - (way < 0), mode="clip")
    return way / gaps, numbers[form.code]


def _truncated(blocks: Array, wanted: Array, form: BlockFormat) -> Iterator[Cause]:
    """The errors all go one way, and spread evenly over one step."""
    errors, levels = _errors_in_steps(numbers_in(blocks, form), wanted, form)
    for how, each in (
        ("down", errors),
        ("toward zero", np.where(levels, errors * np.sign(levels), abs(errors))),
    ):
        if (
            each.size >= 32
            and -0.1 < each.min() <= np.quantile(each, 0.95) < 1.05
            and 0.3 < each.mean() < 0.65
        ):
            yield Cause(
                "truncated", f"The codes are rounded {how}, and not to the nearest level.", {"rounding": how}
            )


def _of_the_fields(blocks: Array, wanted: Array, form: BlockFormat) -> Iterator[Cause]:
    for order in islice(permutations(form.fields), 1, None) if form.arrangement == INTERLEAVED else ():
        places = np.argsort(np.concatenate([np.arange(each.span.start, each.span.stop) for each in order]))
        if _hold(blocks[:_SAMPLED_BLOCKS, places], wanted[:_SAMPLED_BLOCKS], form) and _hold(
            blocks[:, places], wanted, form
        ):
            names = [each.name for each in order]
            yield Cause(
                "field_order", f"A block's fields lie in the order {', '.join(names)}.", {"fields": names}
            )


def _of_the_size(memory: Array, wanted: Array, form: BlockFormat) -> Iterator[Cause]:
    stride, rest = divmod(memory.size, len(wanted))
    if rest or stride <= form.nbytes or form.arrangement != INTERLEAVED:
        return
    sentence = f"The blocks are {stride} bytes apart, where they have {form.nbytes}"
    details = {"stride": stride, "expected": form.nbytes}
    if any(_hold(blocks, wanted, form) for blocks in at_stride(memory, form, len(wanted), stride)):
        yield Cause("block_stride", f"{sentence}. Look for padding in the struct.", details)
    widths = [
        2 * (each.span.stop - each.start) if each.dtype == np.float16 else each.span.stop - each.start
        for each in form.fields
    ]
    if sum(widths) == stride:
        columns = np.hsplit(memory.reshape(-1, stride), np.cumsum(widths)[:-1])
        narrowed = [
            column.copy().view("<f4").astype("<f2").view(np.uint8) if field.dtype == np.float16 else column
            for column, field in zip(columns, form.fields, strict=True)
        ]
        if _hold(np.hstack(narrowed), wanted, form):
            yield Cause("block_stride", f"{sentence}: their scales are float32, and not float16.", details)


def _of_the_layout(memory: Array, tensor: Array, own: Plan) -> Iterator[Cause]:
    for other in plans_that_hold(memory, tensor):
        form = other.layout.blocks
        assert form is not None
        sentence = f"The dump holds the tensor as {other.layout}"
        if form.arrangement != INTERLEAVED:
            sentence += f", which is split: all of {', then all of '.join(form.order)}"
        yield Cause("other_layout", f"{sentence}.", {"layout": str(other.layout), "order": None})
    if tensor.ndim > 1:
        try:
            swapped = np.ascontiguousarray(tensor.swapaxes(-1, -2))
            fits = not BlockComparison(memory, swapped, plan(swapped.shape, own.layout), Rules()).fault
        except InputError:
            return
        if fits:
            axes = (tensor.ndim - 2, tensor.ndim - 1)
            yield Cause(
                "axes_swapped",
                "The dump holds the transposed tensor: its blocks run down the columns.",
                {"axes": axes},
            )


def _of_the_scales(blocks: Array, wanted: Array, form: BlockFormat, wrong: Array) -> Iterator[Cause]:
    """The codes are right if a straight line takes each group's to its values."""
    for some in in_parts(len(wrong), form):
        if not _line_up(numbers_in(blocks[wrong[some]], form), wanted[wrong[some]], form):
            return
    count, wrong_ones = min(len(blocks), wrong[0] + _FITTED_BLOCKS), wrong[wrong < wrong[0] + _FITTED_BLOCKS]
    numbers = numbers_in(blocks[:count], form)
    stored, fitted = (
        product(form.scales, numbers, form)[..., 0],
        _lines(numbers, wanted[:count], form)[0][..., 0],
    )
    is_off = ~np.isclose(stored, fitted, _SAME_SCALE, 0) & (fitted != 0)
    is_off[np.setdiff1d(np.arange(count), wrong_ones)] = False
    errors = abs(_errors_in_steps(numbers, wanted[:count], form)[0][wrong_ones])
    if not is_off.any():  # So the offsets or the zero points are wrong, if whole groups have moved.
        names = " or ".join(each.quantity.name for each in (*form.offsets, form.zero) if each)
        if names and np.median(errors.max(axis=1)) > 1.1:
            yield Cause(
                "zero_point", f"The codes and the scales are right, and {names} is not.", {"quantity": names}
            )
    elif is_off[wrong_ones].any(axis=1).mean() > 0.8:
        how = _whose_scales(stored, fitted, is_off) if is_off.sum() >= _BEYOND_CHANCE else ""
        sentence = f"The codes are right, and the scales are not, in {_where(wrong)}. {how}"
        yield Cause("wrong_scale", sentence.strip(), {"blocks": len(wrong)})


def _whose_scales(stored: Array, fitted: Array, is_off: Array) -> str:
    """All have a row for each block, and a column for each group."""
    ratio, groups = np.median(stored[is_off] / fitted[is_off]), np.arange(fitted.shape[1])
    guesses = {
        f"{ratio:.2g} times what it should be": ratio * fitted,
        "the first block's": np.broadcast_to(fitted[0], fitted.shape),
        "the next block's": np.roll(fitted, -1, 0),
        "the previous block's": np.roll(fitted, 1, 0),
        "its first group's": fitted[:, 0 * groups],
        "the neighbouring group's": fitted[:, (groups ^ 1) % len(groups)],
    }
    fitting = (
        told for told, guess in guesses.items() if np.isclose(stored, guess, 0.1, 0)[is_off].mean() > 0.9
    )
    return next((f"Each is {told}." for told in fitting), "")


def _lines(numbers: Numbers, wanted: Array, form: BlockFormat) -> tuple[Array, Array]:
    """Each group's best scale for its codes, and the values that it gives."""
    assert form.code is not None
    levels, values = (
        each.reshape(len(wanted), -1, form.group).astype(np.float64) for each in (numbers[form.code], wanted)
    )
    middle = values.mean(axis=-1, keepdims=True) if form.offsets or form.zero else 0
    levels = levels - levels.mean(axis=-1, keepdims=True) if form.offsets or form.zero else levels
    scales = np.nan_to_num(
        (levels * values).sum(axis=-1, keepdims=True) / np.square(levels).sum(axis=-1, keepdims=True)
    )
    return scales, scales * levels + middle


def _line_up(numbers: Numbers, wanted: Array, form: BlockFormat) -> bool:
    assert form.code is not None and form.code.levels is not None
    scales, fitted = _lines(numbers, wanted, form)
    levels, values = np.unique(form.code.levels), wanted.reshape(fitted.shape)
    places = levels.searchsorted(numbers[form.code]).reshape(fitted.shape)
    steps = abs(scales) * np.maximum(*(np.diff(levels).take(places - side, mode="clip") for side in (0, 1)))
    errors, spread = np.square(fitted - values).mean(axis=-1), values.var(axis=-1)
    is_near = errors <= np.square(0.4 * steps).mean(axis=-1)
    return bool(is_near[spread > 0].mean() > 0.9 and errors.sum() < 0.25 * spread.sum())
