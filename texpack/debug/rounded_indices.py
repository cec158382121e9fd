"""Proposes scenarios in which an index passed through a type too small for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._support.vocabulary import DATA
from ..layouts.shapes import row_major_strides
from ..layouts.slots import classify
from ..storage import Array
from .causes import Cause
from .remaps import Lookup
from .scenarios import Scenario

_Loss = Callable[[Array], Array]
_Index = tuple[int, int, dict[str, object]]  # its stride, its size, and the details that name it
_FEWEST_BITS = 4


def scenarios(plain: Scenario, suspects: Array) -> Iterator[Scenario]:
    """Scenarios for each index that a shader might hold. `suspects` are wrong slots."""
    plan = plain.plan
    kinds, elements = classify(plan, suspects)
    slots, elements = suspects[kinds == DATA], elements[kinds == DATA]
    in_tensor: dict[str, _Index] = {"the flat index": (1, plan.size, {"index": "flat"})}
    for axis, (stride, size) in enumerate(zip(row_major_strides(plan.shape), plan.shape, strict=True)):
        if size < plan.size:
            in_tensor[f"the index along axis {axis}"] = (stride, size, {"index": "axis", "axis": axis})
    texels = plain.slot_count // plan.lanes
    number = "the index into the buffer" if plan.is_buffer else "the texel's number"
    in_texture: dict[str, _Index] = {number: (plan.lanes, texels, {"index": "texel"})}
    if plan.width < texels:
        in_texture["the texel's x"] = (plan.lanes, plan.width, {"index": "x"})
    if plan.height < texels:
        in_texture["the texel's y"] = (plan.lanes * plan.width, plan.height, {"index": "y"})
    for name, (stride, size, details) in in_tensor.items():
        for lookup in _lookups(name, stride, size, details, elements):
            yield replace(plain, before=lookup)
    for name, (stride, size, details) in in_texture.items():
        for lookup in _lookups(name, stride, size, details, slots):
            yield replace(plain, after=(lookup,))


def _lookups(name: str, stride: int, size: int, details: dict[str, object], wrong: Array) -> Iterator[Lookup]:
    """A remap for each way to lose precision in the index `position // stride % size`."""
    first_wrong = int((wrong // stride % size).min(initial=size - 1))
    for what, loss, more in _losses(size, first_wrong):
        cause = Cause("index_rounded", f"{name[0].upper()}{name[1:]} {what}.", details | more)
        yield Lookup(cause, partial(_misread, stride=stride, size=size, loss=loss))


def _losses(size: int, first_wrong: int) -> Iterator[tuple[str, _Loss, dict[str, object]]]:
    for dtype, digits in (("float16", 11), ("float32", 24)):
        for rounding in ("to nearest", "toward zero") if size > (1 << digits) + 1 else ():
            what = f"passed through {dtype}, rounding {rounding}, which is exact only up to {1 << digits}"
            loss = partial(_through_float, digits=digits, to_nearest=rounding == "to nearest")
            yield what, loss, {"dtype": dtype, "rounding": rounding}
    highest = first_wrong.bit_length() - 1
    for bits in dict.fromkeys((highest, highest - 1, 8, 16)):
        if bits >= _FEWEST_BITS and size > 1 << bits:
            what = f"kept only its low {bits} bits, so it starts again at {1 << bits}"
            yield what, partial(np.bitwise_and, (1 << bits) - 1), {"bits": bits}


def _through_float(indices: Array, digits: int, to_nearest: bool) -> Array:
    lost = np.maximum(np.frexp(indices)[1] - digits, 0).astype(indices.dtype)
    if to_nearest:
        indices = indices + (lost > 0) * ((1 << lost) // 2 - 1 + (indices >> lost & 1))
    rounded = indices >> lost << lost
    return np.where(rounded > 65504, -1, rounded) if digits == 11 else rounded


def _misread(positions: Array, stride: int, size: int, loss: _Loss) -> Array:
    indices = positions // stride % size
    read = loss(indices)
    return np.where((read >= 0) & (read < size), positions + (read - indices) * stride, -1)
