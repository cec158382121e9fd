"""Ways to misread a view or quantised blocks, and to miswrite a view."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from ..debug.block_readings import at_stride, block_layouts, code_orders, other_strides, readings
from ..debug.causes import Cause
from ..debug.view_faults import Addressing, Borrowed, addressings
from ..judging.answers import Tensors
from ..layouts.blocks.formats import INTERLEAVED, BlockFormat, Factor
from ..layouts.blocks.places import grid_of
from ..layouts.planning import Plan, plan
from ..reference.blocks import (
    Numbers,
    as_memory,
    as_numbers,
    as_tensor,
    by_block,
    dequantise,
    numbers_in,
    read,
    values_of,
)
from ..reference.packing import blocks_of, decode, encode
from ..storage import Array, cast
from .misreadings import Misreading
from .operands import fill_value
from .runs import Run

_Ways = Iterator[tuple[str, str, dict[str, object], Array]]  # a kind, how, details, and each block's values


def memory_misreadings(inputs: Tensors, run: Run) -> Iterator[Misreading]:
    yield from _of_views(inputs, run)
    for name, planned in run.inputs.items():
        if form := planned.layout.blocks:
            for kind, how, details, values in _of_blocks(blocks_of(inputs[name], form), form, planned):
                cause = Cause(kind, f"The kernel reads {name} {how}.", {"input": name, **details})
                yield Misreading((cause,), inputs | {name: as_tensor(values, form, planned.shape)})


def _of_views(inputs: Tensors, run: Run) -> Iterator[Misreading]:
    """One tensor, then two, and then all."""
    plans = {name: each for name, each in (run.inputs | run.outputs).items() if each.layout.view}
    rank = max((len(each.shape) for each in plans.values()), default=0)
    borrowed = (
        Borrowed(*parts, name=name, lender=lender)
        for parts in ((True, False), (False, True), (True, True))
        for name, lender in plans.items()
    )
    for addressing in (*addressings(rank), *borrowed):
        moved = [
            name
            for name, each in plans.items()
            if (addressing.places(each) != Addressing().places(each)).any()
        ]
        every_input = [name for name in moved if name in inputs]
        groups = (*combinations(moved, 1), *combinations(moved, 2), tuple(every_input), tuple(moved))
        for names in filter(None, dict.fromkeys(groups)):
            read, written = (
                [each for each in names if each in inputs],
                [each for each in names if each in run.outputs],
            )
            deeds = [
                f"{verb} {' and '.join(some)}"
                for verb, some in (("reads", read), ("writes", written))
                if some
            ]
            details: dict[str, object] = {"input": next(iter(read), None), "tensors": list(names)}
            seen = {name: addressing.read(encode(inputs[name], plans[name]), plans[name]) for name in read}
            yield Misreading(
                addressing.causes(f"The kernel {' and '.join(deeds)}", details),
                inputs | seen,
                partial(_miswritten, addressing, {plans[name]: inputs.get(name) for name in written}),
            )


def _miswritten(
    addressing: Addressing, before: dict[Plan, Array | None], result: Array, planned: Plan
) -> Array | None:
    """`before` has those outputs that are miswritten, with what they held if they are inputs too."""
    if planned not in before or result.shape != planned.shape:
        return result
    held = before[planned]
    memory = (
        np.full(planned.stream_length, fill_value(planned.dtype))
        if held is None
        else encode(held, planned).ravel()
    )
    places = addressing.places(planned)
    memory[places[places < memory.size]] = cast(result, planned.dtype)[places < memory.size]
    return decode(memory, planned)


def _of_blocks(blocks: Array, form: BlockFormat, planned: Plan) -> _Ways:
    for reading in readings(form):
        yield (
            reading.kind,
            f"with {reading.clause}",
            reading.details,
            values_of(reading.numbers(blocks), form),
        )
    for clause, details, sources in code_orders(
        form
    ):  # Each value keeps its scale, and goes to another place.
        yield "nibble_order", f"with {clause}", details, dequantise(blocks, form)[:, sources]
    memory = as_memory(blocks, form, planned.shape)
    for stride in other_strides(form) if form.arrangement == INTERLEAVED else ():
        for misread in at_stride(memory, form, len(blocks), stride):
            how = f"as if its blocks were {stride} bytes apart, where they have {form.nbytes}"
            yield "block_stride", how, {"stride": stride, "expected": form.nbytes}, dequantise(misread, form)
    if form.code:
        numbers = numbers_in(blocks, form)
        yield from _other_high_bits(blocks, numbers, form)
        yield from _other_scales(numbers, form, grid_of(form, planned.shape).columns)
    for layout in block_layouts(planned.shape):
        is_alike = layout.blocks and (layout.blocks.values, layout.buffer_length(planned.shape)) == (
            form.values,
            memory.size,
        )
        if is_alike and layout != planned.layout and not isinstance(dict(layout.options).get("split"), tuple):
            details = {"layout": str(layout), "order": None}
            yield (
                "other_layout",
                f"as {layout}",
                details,
                by_block(decode(memory, plan(planned.shape, layout)), form),
            )


def _other_high_bits(blocks: Array, numbers: Numbers, form: BlockFormat) -> _Ways:
    """Of a quantity whose bits lie in two places: they are left out, or are those of its twin."""
    for factor in (each for each in form.factors if each.levels is not None and each.quantity.runs[1:]):
        own, low = factor.quantity, factor.quantity.runs[-1].lowest
        twins = [each.quantity for each in form.factors if each.quantity.bits.shape == own.bits.shape]
        sources = {f"without the high bits of {own.name}": 0} | {
            f"with the high bits of {each.name} in {own.name}": read(blocks, each) >> low << low
            for each in twins
            if each is not own
        }
        is_split = own.bits[:, low] != own.bits[:, low - 1] + 1
        codes = read(blocks, own)
        for how, high in sources.items():
            changed = as_numbers(factor, np.where(is_split, codes % (1 << low) | high, codes))
            yield "high_bits", how, {"quantity": own.name}, values_of({**numbers, factor: changed}, form)


def _other_scales(numbers: Numbers, form: BlockFormat, columns: int) -> _Ways:
    """Each shared quantity alone, and then all that are shared by as many values."""
    shared = [each for each in form.factors if each is not form.code]
    alike = (tuple(each for each in shared if each.quantity.group == one.quantity.group) for one in shared)
    for factors in dict.fromkeys([*((each,) for each in shared), *alike]):
        kind = "zero_point" if factors == (form.zero,) else "wrong_scale"
        names = " and ".join(each.quantity.name for each in factors)
        for whose, source in _other_owners(numbers[factors[0]], columns):
            for mode in ("clip", "constant"):  # Outside the tensor there may be zeros.
                changed = {each: _taken(numbers[each], source, mode) for each in factors}
                yield (
                    kind,
                    f"with {whose} {names}",
                    {"quantity": names},
                    values_of({**numbers, **changed}, form),
                )
    for first, second in zip(form.scales, form.offsets, strict=False):
        if numbers[first].shape == numbers[second].shape:
            swapped: dict[Factor, Array] = {**numbers, first: numbers[second], second: numbers[first]}
            how = f"with {first.quantity.name} and {second.quantity.name} exchanged"
            yield "wrong_scale", how, {"quantity": first.quantity.name}, values_of(swapped, form)


def _other_owners(numbers: Array, columns: int) -> Iterator[tuple[str, Array]]:
    """For each block and group, the flat index of the one whose number is taken."""
    (count, groups), (block, group) = numbers.shape, np.indices(numbers.shape)
    rows, (row, column) = count // columns, np.divmod(block, columns)
    of_blocks = {
        "the first block's": 0 * block,
        "its row's first block's": block - column,
        "the first row's": column,
        "the next block's": block + 1,
        "the previous block's": block - 1,
        "the neighbouring block's": block ^ 1,
        "block b / 2's": block // 2,
        "the transposed matrix's": column * rows + row,
        "block number `row`'s": row,
    }
    of_groups = {
        "the first group's": 0 * group,
        "the neighbouring group's": group ^ 1,
        "the next group's": (group + 1) % groups,
        "the previous group's": (group - 1) % groups,
        "group g / 2's": group // 2,
        "the first half's": group % max(groups // 2, 1),
    }
    yield from ((whose, block * groups + each) for whose, each in of_groups.items() if groups > 1)
    yield from ((whose, each * groups + group) for whose, each in of_blocks.items())


def _taken(numbers: Array, source: Array, mode: str) -> Array:
    is_inside = (source >= 0) & (source < numbers.size)
    return np.where(is_inside | (mode == "clip"), numbers.take(source, mode="clip"), np.float32(0))
