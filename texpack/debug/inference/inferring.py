"""Searches for the simplest pattern that holds a dump, and says which of its parts are a guess."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from itertools import chain, combinations, pairwise, permutations, product
from math import gcd, isqrt, prod
from typing import Any

import numpy as np

from ...errors import PatternError, UnsuitableShapeError
from ...judging.masks import spread
from ...judging.rules import Rules
from ...layouts import registry
from ...layouts.extents import square
from ...layouts.folding import folded
from ...layouts.layout import Layout
from ...layouts.pattern import Pattern
from ...layouts.planning import Plan, plan
from ...layouts.shapes import Shape, as_shape, ceil_div, row_major_strides
from ...reference.packing import decode
from ...storage import Array, Storage, as_array
from ..identification import typed_alike
from ..noise import Gauge
from .digits import DigitReader, Group, ValueLocator
from .pattern_writing import DumpForm, blocks_that_pad, name_of, write

_MOST_AXES_IN_ANY_ORDER = 5
_MOST_FAILURES = 8  # Patterns that fit a sample and not the whole mean that some values are wrong.
_LIGHT_NOISE = 1e-5
_ANY_SIZE = 1 << 40
_PRIMES = (7, 11, 13)  # Nobody cuts an axis into blocks of these.
_MAY_HIDE_BLOCKS = "whether {} is cut into blocks, which cannot be seen when they divide it evenly"


@dataclass(frozen=True, repr=False)
class InferredLayout(Layout):
    """A layout that holds one dump. `unsettled` names the parts of its pattern that are a guess."""

    unsettled: tuple[str, ...] = field(compare=False)
    settling_shape: Shape | None = field(compare=False)

    def __repr__(self) -> str:
        lines = [f"Inferred layout: {self.pattern}", f"It is {self.evidence}."]
        if self.unsettled:
            lines += ["This dump cannot settle:", *(f"  {doubt}" for doubt in self.unsettled)]
        if self.settling_shape:
            lines.append(f"A dump of tp.ascending({self.settling_shape}) would settle the pattern.")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("pattern", "unsettled", "settling_shape")}


@np.errstate(all="ignore")
def infer_layout(
    texels: Any,
    tensor: object,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    storage: Storage = None,
) -> InferredLayout | None:
    """The layout in which `texels` holds this tensor of distinct values, or None if no pattern does.

    With no tolerance, it allows for rounding noise.

    Args:
        texels: A dump, best with its rows and lanes as axes.
        tensor: The tensor that it holds.
        rtol, atol: A relative and an absolute tolerance.
        storage: The texel type of a dump that is bytes or a list.

    >>> infer_layout([[[1.0, 4], [2, 5], [3, 6]]], [[1.0, 2, 3], [4, 5, 6]]).pattern
    'a b -> | b | a'
    """
    dump, tensor = typed_alike(texels, as_array(tensor), storage)
    assert tensor is not None
    as_shape(tensor.shape)
    if not 0 < tensor.size <= dump.size or not has_distinct_values(tensor):
        return None
    rules = Rules(0, atol or 0, rtol or 0, equal_nan=True, equal_zeros=True)
    gauge, may_be_noisy = Gauge.of(tensor, rules), rtol is None and atol is None
    for limit in (0, _LIGHT_NOISE, gauge.limit) if gauge.limit else (0,):
        if found := _search(
            ValueLocator(dump, tensor, replace(gauge, limit=limit)), dump, rules, may_be_noisy
        ):
            return found
    return None


def _search(locator: ValueLocator, dump: Array, rules: Rules, may_be_noisy: bool) -> InferredLayout | None:
    """The first pattern that has the dump's extent, or else the first that holds it at all."""
    size = locator.tensor.size
    if not all(map(locator.slots_of, np.linspace(0, size - 1, 12).astype(int).tolist())):
        return None
    refolded, failures = None, 0
    for form, text in _patterns(locator, dump.shape):
        own = _plan(text, locator.tensor.shape, form, dump)
        if own is None or (refolded and not _has_extent(own, dump, form)):
            continue
        if evidence := _evidence(own, locator, rules, may_be_noisy):
            if _has_extent(own, dump, form):
                return _described(own, evidence, form, is_refolded=False)
            refolded = _described(own, evidence, form, is_refolded=True)
        elif (failures := failures + 1) == _MOST_FAILURES:
            break
    return refolded


def has_distinct_values(tensor: Array) -> bool:
    """Whether values are distinct enough to infer from. Repeated values fit many patterns."""
    values = tensor.flat[spread(tensor.size, 128)]
    return np.unique(values).size >= 0.85 * values.size


def _patterns(locator: ValueLocator, dump_shape: Shape) -> Iterator[tuple[DumpForm, str]]:
    for lanes, sides in _views(dump_shape):
        for channels in _channel_orders(locator, lanes):
            reader, seen = DigitReader(locator, lanes, channels), set[str | None]([None])
            forms = _forms(lanes, channels, sides, locator.dump.size // lanes)
            for groups in (groups for groups in _groupings(reader) if all(map(reader.readings, groups))):
                options = ([*chain(*readings)] for readings in product(*map(reader.readings, groups)))
                for digits, form in product(filter(reader.agree, options), forms):
                    text = write(digits, reader.shape, form)
                    if text and text not in seen:
                        seen.add(text)
                        yield form, text


def _groupings(reader: DigitReader) -> list[list[Group]]:
    """Every way to merge axes, the fewest merges first. Many axes merge only in two likely orders."""
    axes = tuple(axis for axis, size in enumerate(reader.shape) if size > 1)
    strides = row_major_strides(reader.shape)
    if not all(reader.positions_of(strides[axis]) for axis in axes):
        return []
    by_stride = tuple(sorted(axes, key=lambda axis: -reader.positions_of(strides[axis])[0]))
    orders = [axes, by_stride, *(permutations(axes) if len(axes) <= _MOST_AXES_IN_ANY_ORDER else ())]
    groupings = (
        tuple(sorted(order[start:stop] for start, stop in pairwise((0, *cuts, len(axes)))))
        for count in reversed(range(len(axes)))
        for order in orders
        for cuts in combinations(range(1, len(axes)), count)
    )
    return [list(groups) for groups in dict.fromkeys(groupings)] or [[]]


def _views(dump_shape: Shape) -> list[tuple[int, Shape]]:
    """The possible numbers of lanes of a dump, each with the extent (width first) that follows."""
    rank, size = len(dump_shape), prod(dump_shape)
    if 2 <= rank <= 4 and dump_shape[-1] <= 4:
        return [(dump_shape[-1], dump_shape[-2::-1] if rank > 2 else ())]
    one_lane = [(1, dump_shape[::-1])] if 2 <= rank <= 3 else []
    return one_lane + [(lanes, ()) for lanes in (4, 1) if size % lanes == 0]


def _forms(lanes: int, channels: tuple[int, ...], sides: Shape, texels: int) -> list[DumpForm]:
    """Ways to see the dump, likeliest first. A row that ends inside a digit suggests a folded buffer."""
    cuts = tuple(len(channels) * prod(sides[:count]) for count in range(max(len(sides), 1)))
    split = DumpForm(lanes, channels, sides, cuts, texels * len(channels), "split")
    if len(sides) == 3:
        return [split]
    buffer = split._replace(cuts=cuts[:1], role="buffer")
    padded = buffer._replace(role="padded buffer")
    return [split._replace(role="plain"), buffer, split, padded] if sides else [buffer, padded]


def _channel_orders(locator: ValueLocator, lanes: int) -> list[tuple[int, ...]]:
    """The possible orders of the lanes that hold data. The first element fixes the first lane."""
    everything = tuple(range(lanes))
    if lanes < 4:
        return [everything]
    firsts = [lane for lane in everything if locator.holds(np.array([lane]), np.array([0]))[0]]
    orders = [
        order for count in (1, 2, 3, 4) for order in permutations(everything, count) if order[0] in firsts
    ]
    orders = [order for order in orders if locator.dump.size // lanes * len(order) >= locator.tensor.size]
    return sorted(orders, key=lambda order: (len(order) > 1, order != everything))


def _plan(text: str, shape: Shape, form: DumpForm, dump: Array) -> Plan | None:
    try:
        own = plan(shape, registry.layout(text), max_texture_size=_ANY_SIZE, storage=dump.dtype)
    except (PatternError, UnsuitableShapeError):  # It is past the limits of a pattern.
        return None
    # A tail as long as the data is no tail.
    fits = own.lanes == form.lanes and own.stream_length <= dump.size // own.lanes <= 2 * own.stream_length
    return own if fits else None


def _has_extent(own: Plan, dump: Array, form: DumpForm) -> bool:
    texture = folded(own)
    if form.sides:
        return form.sides[:2] in ((own.width, own.height), (texture.width, texture.height))
    return dump.size in (own.stream_length * own.lanes, prod(texture.texels_shape))


def _evidence(planned: Plan, locator: ValueLocator, rules: Rules, may_be_noisy: bool) -> str | None:
    """Check the whole dump against this plan. Returns a description of the check, or None if it fails."""
    in_a_row = replace(planned, width=locator.dump.size // planned.lanes, height=1)
    got, wanted = decode(locator.dump, in_a_row), locator.tensor
    checked = f"checked against all {planned.size} values of a dump of shape {planned.shape}"
    if not rules.differ(got, wanted).any():
        return checked
    noise = locator.gauge.noise(got, wanted, np.ones(wanted.shape, bool)) if may_be_noisy else None
    return noise and f"{checked}, within rounding noise ({noise.describe()})"


def _described(own: Plan, evidence: str, form: DumpForm, is_refolded: bool) -> InferredLayout:
    unsettled = _unsettled_parts(own.pattern, own.shape)
    settling = _settling_shape(own.pattern, own.shape) if unsettled else None
    if not form.sides:
        unsettled.append("where texels and rows end, as the dump is flat: give it as (height, width, lanes)")
    elif is_refolded:
        unsettled.append(f"the rule for the extent: the stream of texels is folded at width {form.sides[0]}")
    members = {member.name: getattr(own.layout, member.name) for member in fields(Layout)}
    members["evidence"] = evidence
    return InferredLayout(**members, unsettled=tuple(unsettled), settling_shape=settling)


def _unsettled_parts(pattern: Pattern, shape: Shape) -> list[str]:
    """A sentence for each kind of ambiguity, naming the parts of the pattern that it affects."""
    parts: dict[str, list[str]] = {}
    for doubt, part in filter(
        None, (_ambiguity(pattern, shape, group) for group in range(len(pattern.groups)))
    ):
        parts.setdefault(doubt, []).append(part)
    found = [doubt.format(" or ".join(names)) for doubt, names in parts.items()]
    return [*found, "whether it is a buffer, folded into a square"] if _is_square(pattern, shape) else found


def _settling_shape(pattern: Pattern, shape: Shape) -> Shape:
    """A shape without those ambiguities: every digit varies, and every block is padded."""
    sizes = list(shape)
    for number, group in enumerate(pattern.groups):
        if _ambiguity(pattern, shape, number):
            for axis in group:
                sizes[axis] = next(prime for prime in (*_PRIMES, 65537) if _block(pattern, number) % prime)
            _grow(pattern, sizes, number)
    for term in pattern.fields[1]:
        if term.modulus is None and _is_square(pattern, tuple(sizes)):
            sizes[pattern.groups[term.group][-1]] *= 2
            _grow(pattern, sizes, term.group)
    return tuple(sizes)


def _grow(pattern: Pattern, sizes: list[int], number: int) -> None:
    for _ in range(64 * _block(pattern, number)):
        is_padded = gcd(sizes[pattern.groups[number][-1]], _block(pattern, number)) == 1
        if is_padded and not _ambiguity(pattern, tuple(sizes), number):
            return
        sizes[pattern.groups[number][-1]] += 1


def _block(pattern: Pattern, group: int) -> int:
    return pattern.terms[pattern.group_terms[group][0]].divisor


def _ambiguity(pattern: Pattern, shape: Shape, number: int) -> tuple[str, str] | None:
    group, places = pattern.groups[number], pattern.group_terms[number]
    name, block = name_of(group), _block(pattern, number)
    size, top = prod(shape[axis] for axis in group), f"{name}/{block}" if block > 1 else name
    blocks = ceil_div(size, block)
    if blocks == 1:
        return "where {} goes, as it is always 0 in this shape", top
    if block > 1 and size % block == 0:
        return "whether {} is padded by itself or merged with another axis, as it needs no padding here", name
    if block > 1 and _has_ambiguous_padding(pattern, places, size):
        return "the size of the blocks of {}, as several would pad it alike", name
    if blocks < _PRIMES[0] or any(blocks % factor == 0 for factor in range(2, isqrt(blocks) + 1)):
        return _MAY_HIDE_BLOCKS, top
    return None


def _has_ambiguous_padding(pattern: Pattern, places: tuple[int, ...], size: int) -> bool:
    """Whether several block sizes pad alike. Only padding reveals adjacent digits of one field."""
    top, below = (pattern.terms[place] for place in places[:2])
    if not below.modulus or not any((top, below) in pairwise(field) for field in pattern.fields):
        return False
    blocks = blocks_that_pad(ceil_div(size, below.divisor), ceil_div(size, top.divisor) * below.modulus)
    return any(block != below.modulus and (block < _PRIMES[0] or block.bit_count() == 1) for block in blocks)


def _is_square(pattern: Pattern, shape: Shape) -> bool:
    _, rows, columns, _ = pattern.arrange(shape).field_sizes
    return not pattern.is_buffer and not pattern.fields[0] and square(rows * columns) == (columns, rows)
