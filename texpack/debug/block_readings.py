"""Other ways to read a block. One explains a dump that was written so, or a kernel that reads so."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ..layouts import registry
from ..layouts.blocks.formats import BlockFormat, Factor
from ..layouts.layout import Layout
from ..layouts.shapes import Shape
from ..reference.blocks import Numbers, as_numbers, numbers_in, read
from ..storage import BYTES, Array

_MOST_PADDING = 4  # bytes, besides what rounds a block up to a power of two


class BlockReading(NamedTuple):
    kind: str
    clause: str  # It follows "with".
    details: dict[str, object]
    numbers: Callable[[Array], Numbers]  # of some blocks


class CodeOrder(NamedTuple):
    clause: str
    details: dict[str, object]
    sources: Array  # For each value, the one whose code lies where this order has its own.


def readings(form: BlockFormat) -> Iterator[BlockReading]:
    if form.code is None:
        return
    for clause, details, sources in code_orders(form):
        for moved_bits in dict.fromkeys([form.code.quantity.runs[0].width, form.code.quantity.width]):
            yield BlockReading(
                "nibble_order", clause, details, partial(_reordered, form, sources, moved_bits)
            )
    yield from _other_zeros(form)


def code_orders(form: BlockFormat) -> Iterator[CodeOrder]:
    """The values of one byte are some distance apart, and the first is in its lowest bits or its highest."""
    if form.code is None or (run := form.code.quantity.runs[0]).width not in (1, 2, 4):
        return
    sharing, i = 8 // run.width, np.arange(form.values)
    by_place = np.argsort(8 * run.bytes + run.shifts)
    for distance in (each for each in range(1, form.values) if not form.values % (each * sharing)):
        for is_reversed in (False, True):
            part = i // distance % sharing
            places = (i // (distance * sharing) * distance + i % distance) * sharing
            sources = by_place[places + (sharing - 1 - part if is_reversed else part)]
            if (sources != i).any():
                theirs, own = (
                    _first_byte(each[:sharing])
                    for each in (np.argsort(np.argsort(by_place)[sources]), by_place)
                )
                clause = f"values {theirs} in the first byte of codes (low bits first), in place of {own}"
                yield CodeOrder(clause, {"distance": distance, "high_first": is_reversed}, sources)


def _first_byte(values: Array) -> str:
    return f"{', '.join(map(str, values[:-1]))} and {values[-1]}"


def _reordered(form: BlockFormat, sources: Array, moved_bits: int, blocks: Array) -> Numbers:
    assert form.code is not None
    codes, mask = read(blocks, form.code.quantity), (1 << moved_bits) - 1
    return {
        **numbers_in(blocks, form),
        form.code: as_numbers(form.code, codes[:, sources] & mask | codes & (0xFF ^ mask)),
    }


def _other_zeros(form: BlockFormat) -> Iterator[BlockReading]:
    def reading(factor: Factor, clause: str, zero: object, change: Callable[[Array], Array]) -> BlockReading:
        def numbers(blocks: Array) -> Numbers:
            right = numbers_in(blocks, form)
            return right | {factor: change(right[factor])}

        return BlockReading(
            "zero_point", clause, {"quantity": factor.quantity.name, "zero_point": zero}, numbers
        )

    for factor in (each for each in (form.code, *form.scales[1:]) if each and each.is_counted):
        assert factor.levels is not None
        name, middle, own = factor.quantity.name, len(factor.levels) // 2, -int(factor.levels[0])
        for zero in dict.fromkeys(
            each for each in (own - 1, own + 1, 0, middle, middle // 2, 2 * own) if each != own
        ):
            clause = f"{name} counted from {zero}, where its zero is {own}"
            if form.zero and factor is form.code:
                clause = f"{zero} added to the zero point"
            yield reading(factor, clause, zero, partial(np.add, np.float32(own - zero)))
        if factor.quantity.kind == "i":
            yield reading(factor, f"{name} unsigned, where it is signed", None, lambda each: each % 256)
            yield reading(
                factor, f"{name} counted from 128, where it is signed", 128, lambda each: each % 256 - 128
            )
        elif own == middle:
            yield reading(
                factor,
                f"{name} in two's complement, where it is counted from {own}",
                None,
                partial(_signed, middle),
            )
    if form.zero and form.code:
        for zero in (0, 1 << form.code.quantity.width - 1):
            clause = f"a zero point of {zero}, in place of {form.zero.quantity.name}"
            yield reading(form.zero, clause, zero, partial(np.full_like, fill_value=zero))
    if form.offsets:
        offset = " * ".join(each.quantity.name for each in form.offsets)
        wrong, right = ("subtracted", "added")[:: form.sign]
        yield reading(form.offsets[0], f"{offset} {wrong}, where it is {right}", None, np.negative)
        yield reading(form.offsets[0], f"{offset} left out", None, np.zeros_like)


def _signed(middle: int, levels: Array) -> Array:
    return np.where(levels < 0, levels + middle, levels - middle)


def other_strides(form: BlockFormat) -> list[int]:
    size = form.nbytes
    near = (size + step for step in range(-_MOST_PADDING, _MOST_PADDING + 1))
    rounded = (size + -size % (1 << power) for power in range(2, size.bit_length() + 1))
    return sorted({each for each in (*near, *rounded) if 0 < each != size}, key=lambda each: abs(each - size))


def at_stride(memory: Array, form: BlockFormat, count: int, stride: int) -> Iterator[Array]:
    """Interleaved blocks, with any padding at their end, or before each field. Outside are zeros."""
    own, padding = np.arange(form.nbytes), stride - form.nbytes
    padded = np.concatenate([memory, np.zeros(max(count * stride + form.nbytes - memory.size, 0), BYTES)])
    for before in (form.nbytes, *(each.start for each in form.fields[1:] if padding > 0)):
        yield padded[np.add.outer(np.arange(count) * stride, own + padding * (own >= before))]


def block_layouts(shape: Shape) -> Iterator[Layout]:
    """All that texpack can read by itself at this shape, with their usual options."""
    sizes = (16, 32, 64, 128, 256)
    for name in registry.layout_names("blocks"):
        options, layout = registry.option_defaults(name), registry.layout(name)
        assert layout.blocks is not None
        variants: list[dict[str, object]] = [{}]
        if "split" in options:
            _, *others = permutations(layout.blocks.order)
            variants += ({"split": each} for each in (True, *others))
        elif "zero_points" in options:
            variants = [
                {"bits": bits, "block_size": size, "zero_points": zeros, "scales": scales}
                for bits in (4, 2, 8)
                for size in sizes
                for zeros in ("none", "packed", "float")
                for scales in ("float32", "float16")
            ]
        elif "block_size" in options:
            variants = [{"block_size": size} for size in sizes]
        for each in (registry.layout(name, **chosen) for chosen in variants if shape):
            if each.blocks and not each.blocks.gguf_type and not shape[-1] % each.blocks.row_step:
                yield each
