"""The ways to read a dump's bytes, and what each reading reveals about a fault."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from ..errors import DumpSizeError, InexactError
from ..judging.comparison import Comparison
from ..judging.masks import CHUNK, Finder, chunks, first_true, some_where, spread
from ..layouts.folding import folded
from ..layouts.inputs import fit_dump
from ..layouts.planning import Plan
from ..layouts.shapes import ceil_div, row_major_strides
from ..layouts.slots import slots_of
from ..storage import STORAGE_NAMES, Array, convert
from .causes import Cause
from .evidence import Variety
from .noise import FLOOR, Gauge
from .scenarios import Scenario
from .verification import Verifier

LARGE = 1 << 22  # slots
_MAX_STRAYS = 5
_LINES = 64
_SUSPECTS = 48


@dataclass(frozen=True, eq=False)
class DumpReading:
    """One way to read a dump's bytes. `plain` is the scenario with no further fault."""

    plain: Scenario
    dump: Array
    own_plan: Plan  # plain.plan has the dump's extent instead
    tensor: Array
    finder: Finder
    gauge: Gauge
    suspects: Array  # slots that are not right
    unharmed: Array | None  # the slots as they should be, if the dump is read as it was given

    @property
    def is_large(self) -> bool:
        """In a large dump the search stops at the first explanation, and skips the costliest scenarios."""
        return self.dump.size > LARGE

    @cached_property
    def is_mostly_in_place(self) -> bool:
        if self.unharmed is None:
            return False
        slots = some_where(lambda values: values != 0, 1024, self.unharmed)
        errors = self.gauge.errors(self.plain.got.flat[slots], self.unharmed.flat[slots])
        usual = np.median(errors)
        return bool(usual <= self.gauge.limit / 8 and np.mean(errors > FLOOR + 16 * usual) < 0.02)

    @property
    def has_right_size(self) -> bool:
        return self.plain.got.size == self.plain.slot_count

    @cached_property
    def strays(self) -> tuple[Array, Array]:
        """A few slots with wrong values, paired with the elements of the tensor that have those values."""
        got = self.plain.got
        slots = self.suspects[got.flat[self.suspects] != 0]
        chosen = (
            slots[np.unique(np.linspace(0, slots.size - 1, _MAX_STRAYS).astype(int))] if slots.size else slots
        )
        hits = self.finder.find(got.flat[chosen])
        if not all(hits):  # Large values are the rarest, and so stand out from noise.
            large = slots[
                np.argsort(-np.nan_to_num(abs(got.flat[slots].astype(np.float64)), posinf=0))[:_MAX_STRAYS]
            ]
            chosen, hits = np.concatenate([chosen, large]), hits + self.finder.find_nearest(got.flat[large])
        elements = np.array([hit for found in hits for hit in found], int)
        return np.repeat(chosen, [len(found) for found in hits]), elements

    def got_at(self, elements: Array) -> Array:
        return self.plain.got.flat[slots_of(self.plain.plan, elements)]

    def stride_along(self, axis: int, count: int) -> int:
        """The stride that best fits the dump's first `count` elements along this axis."""
        right = row_major_strides(self.tensor.shape)
        steps = np.arange(1, min(self.tensor.shape[axis], count))
        got = self.got_at(steps * right[axis])

        def misfit(stride: int) -> float:
            places = steps * stride
            errors = self.gauge.errors(got, self.tensor.flat[places % self.tensor.size])
            return float(np.where(places < self.tensor.size, errors, self.gauge.limit + 1e-9).sum())

        return min([right[axis], *right, 0], key=misfit)

    def index_repeated_along(self, axis: int, elements: Array) -> int:
        """The index along this axis whose values best match the dump's at these elements."""
        stride, size = row_major_strides(self.tensor.shape)[axis], self.tensor.shape[axis]
        elements = np.concatenate([elements, spread(self.tensor.size, _LINES)])
        got = self.got_at(elements)
        # Where most values are zero, the others tell.
        chosen = np.argsort(got == 0, kind="stable")[: max(min(4 * _LINES, (1 << 20) // size), 1)]
        starts = elements[chosen] - elements[chosen] // stride % size * stride
        lines = self.tensor.reshape(-1)[starts[:, None] + stride * np.arange(size)]
        return int(self.gauge.errors(got[chosen, None], lines).sum(axis=0).argmin())


def readings(comparison: Comparison, variety: Variety) -> Iterator[tuple[DumpReading, Verifier]]:
    gauge = Gauge.of(comparison.tensor, comparison.rules)
    for values, premises in _values(comparison):
        plan, got = _framed(values, comparison.own_plan, comparison.may_refold)
        own = folded(comparison.own_plan) if plan.is_folded else comparison.own_plan
        if plan.is_buffer and got.size == values.size == prod(plan.texels_shape):
            values = values.reshape(-1)  # The shape of the array that holds a buffer means nothing.
        if premises or comparison.slots is None:
            unharmed, suspects = None, some_where(lambda values: values != 0, _SUSPECTS, got)
        else:
            unharmed = comparison.wanted.reshape(got.shape)
            suspects = _suspects(got, unharmed, comparison.slots.wrong, gauge)
        plain = Scenario(got, plan, premises, has_own_extent=plan == own or plan.is_buffer)
        reading = DumpReading(
            plain, values, own, comparison.tensor, comparison.finder, gauge, suspects, unharmed
        )
        yield reading, Verifier(comparison.source, comparison.rules, gauge, variety, suspects, unharmed)


def _values(comparison: Comparison) -> Iterator[tuple[Array, tuple[Cause, ...]]]:
    """The dump as given, and then in each other byte order or type that gives plausible values."""
    dump, plan = comparison.dump, comparison.own_plan
    if comparison.is_exact:
        yield comparison.values, ()
    if dump.dtype.kind == "b":
        return
    memory = np.ascontiguousarray(dump, dump.dtype.newbyteorder("="))
    swapped = Cause("byte_order", "The bytes of each value are reversed: the dump has the other byte order.")
    options = [(memory.dtype.newbyteorder("S"), swapped)] if memory.itemsize > 1 else []
    for dtype in map(np.dtype, dict.fromkeys((plan.dtype.name, *STORAGE_NAMES, "float64"))):
        if dtype != memory.dtype:
            sentence = f"The dump's bytes are {dtype} values, but were read as {memory.dtype}."
            options.append((dtype, Cause("wrong_dtype", sentence, {"dtype": dtype.name})))
    for dtype, cause in options:
        if memory.nbytes % dtype.itemsize == 0:
            lanes = memory.shape[-1] * memory.itemsize / dtype.itemsize if memory.ndim >= 3 else None
            keeps_extent = lanes in (plan.lanes, 4)
            values = (memory if keeps_extent else memory.reshape(-1)).view(dtype)
            if _is_likely(values, comparison) and _differs_from(values, memory):
                with suppress(InexactError):
                    yield convert(values, plan.dtype), (cause,)


def _differs_from(values: Array, dump: Array) -> bool:
    """Whether the reading changes any value. Small integers are the same signed or unsigned."""
    sample = spread(dump.size, 512)
    return values.size != dump.size or not np.array_equal(values.flat[sample], dump.flat[sample])


def _is_likely(values: Array, comparison: Comparison) -> bool:
    """Whether the dump has a possible size, and values about as large as the tensor's."""
    tensor = comparison.tensor
    if not tensor.size <= values.size <= 64 * max(tensor.size, 16):
        return False
    with np.errstate(all="ignore"):
        ours, theirs = (
            abs(array.flat[spread(array.size, 512)].astype(np.float64)) for array in (tensor, values)
        )
    ours, theirs = ours[(ours > 0) & np.isfinite(ours)], theirs[theirs > 0]
    if not ours.size or not theirs.size:
        return False
    return bool(np.mean((theirs >= ours.min() / 2) & (theirs <= ours.max() * 2)) >= 0.75)


def _framed(values: Array, own: Plan, may_refold: bool) -> tuple[Plan, Array]:
    try:
        plan, texels = fit_dump(values, own, may_refold, is_compared=True)
    except DumpSizeError:
        plan, texels = own, values.reshape(-1)[: values.size - values.size % own.lanes]
    return plan, np.ascontiguousarray(texels).reshape(-1, plan.lanes)


def _suspects(got: Array, wanted: Array, is_wrong: Array, gauge: Gauge) -> Array:
    """The first wrong slots in each part of the dump, preferring errors too large for noise."""
    flats = [array.reshape(-1) for array in (got, wanted, is_wrong)]
    length = ceil_div(got.size, _SUSPECTS // 3)
    near, far = [], []
    for start in range(0, got.size, length):
        parts = [flat[start : start + length] for flat in flats]
        near += [start + step for step in first_true(parts[2], 3)]
        for number, (values, right, mask) in enumerate(chunks(*parts)):
            if mask.any() and (steps := first_true(mask & gauge.exceed(values, right, gauge.limit), 3)):
                far += [start + number * CHUNK + step for step in steps]
                break
    return np.array(far or near, int)
