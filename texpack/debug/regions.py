"""Says where wrong values lie, and whether they form a region that was never written."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from .._support.vocabulary import DATA, LANE_LETTERS, plural
from ..judging.masks import marginals, spread
from ..layouts.planning import Plan
from ..layouts.slots import classify, describe_slot
from ..reference.packing import decode
from ..storage import Array, bits
from .causes import Cause

_NOUNS = {"n": "batch", "b": "batch", "c": "channel", "h": "row", "w": "column"}


def in_tensor(is_wrong: Array, plan: Plan) -> list[str]:
    """A phrase for each axis along which only some indices are wrong."""
    found, nouns = marginals(decode(is_wrong, plan)), _axis_nouns(plan)
    if plan.is_buffer:  # A reader would look for rows in the memory.
        nouns = ["index" if noun in ("row", "column") else noun for noun in nouns]
    return [
        f"{_indices(indices, size, noun)} (axis {axis})"
        for axis, (indices, size, noun) in enumerate(zip(found, plan.shape, nouns, strict=True))
        if 0 < indices.size < size
    ]


def in_texture(is_wrong: Array, plan: Plan) -> list[str]:
    sizes = (plan.layers, plan.height, plan.width, plan.lanes)
    *sides, lanes = marginals(is_wrong.reshape(sizes))
    nouns = ("layer", "texture row", "texture column")
    phrases = [
        _indices(indices, size, noun)
        for indices, size, noun in zip(sides, sizes, nouns, strict=False)
        if indices.size < size
    ]
    if lanes.size < _lanes_with_data(plan):
        phrases.append(_listed("lane", [LANE_LETTERS[lane] for lane in lanes]))
    return phrases


def in_buffer(is_wrong: Array, plan: Plan) -> list[str]:
    """The span of bytes that holds every error, and the errors' places within each vector."""
    flat = is_wrong.reshape(-1)
    first, last = int(flat.argmax()), flat.size - 1 - int(flat[::-1].argmax())
    phrases = []
    is_compact = 2 * (last - first + 1) <= flat.size or flat[first : last + 1].all()
    if is_compact and flat.any() and np.count_nonzero(flat) < plan.size:
        phrases.append(_buffer_span(first, last, plan))
    lanes = np.flatnonzero(is_wrong.reshape(-1, plan.lanes).any(axis=0))
    if last - first >= plan.lanes and 0 < lanes.size < _lanes_with_data(plan):
        phrases.append(f"{_listed('element', lanes.tolist())} of each group of {plan.lanes}")
    return phrases


def _buffer_span(first: int, last: int, plan: Plan) -> str:
    if first == last:
        return describe_slot(plan, first)
    size = plan.dtype.itemsize
    return f"buffer elements {first} to {last} (bytes {first * size} to {(last + 1) * size - 1})"


def _lanes_with_data(plan: Plan) -> int:
    slots = spread(prod(plan.texels_shape), 512)
    return int(np.unique(slots[classify(plan, slots)[0] == DATA] % plan.lanes).size)


def _memory(plan: Plan) -> str:
    return "buffer" if plan.is_buffer else "texture"


def describe(is_wrong: Array, plan: Plan, is_stored: bool = True) -> str:
    """Values that blocks stand for are not stored as the plan says."""
    tensor = in_tensor(is_wrong, plan)
    memory = (in_buffer if plan.is_buffer else in_texture)(is_wrong, plan) if is_stored else []
    if not tensor and not memory:
        if np.count_nonzero(is_wrong) == plan.size:
            return "Every element is wrong."
        return f"The errors are spread over every axis{'' if plan.is_buffer else ' and every lane'}."
    sentences = [
        f"In the {side} the errors lie only in {', and '.join(phrases)}."
        for side, phrases in (("tensor", tensor), (_memory(plan), memory))
        if phrases
    ]
    return " ".join(sentences)


def _axis_nouns(plan: Plan) -> list[str]:
    rank, pattern = len(plan.shape), plan.pattern
    if pattern.ellipsis is None:
        return [_NOUNS.get(name, "index") for name in pattern.axes[len(pattern.axes) - rank :]]
    if pattern.axes[:2] == ("n", "c") and rank > 1:
        return ["batch", "channel", *(["index"] * rank + ["row", "column"])[4:]][:rank]
    return ["batch", *["index"] * (rank - 3), "row", "column"][-rank:] if rank else []


def _indices(indices: Array, size: int, noun: str) -> str:
    first, last = int(indices[0]), int(indices[-1])
    if first == last:
        return f"the last {noun}, {last}" if last == size - 1 else f"{noun} {first}"
    steps = np.unique(np.diff(indices)).tolist()
    if steps == [1]:
        return f"{noun} {first} and up" if last == size - 1 else f"{noun} {first} to {last}"
    if len(steps) == 1 and indices.size > 2:
        return f"{noun} {first} to {last} in steps of {steps[0]}"
    return (
        _listed(noun, indices.tolist())
        if indices.size <= 5
        else f"{indices.size} places from {noun} {first} to {last}"
    )


def _listed(noun: str, items: Sequence[object]) -> str:
    *leading, last = map(str, items)
    return f"{noun} {', '.join(leading)}{' and ' if leading else ''}{last}"


def fill_of(got: Array, is_wrong: Array) -> Array | None:
    """The constant texel that all wrong slots match, or None. The arrays are (texels, lanes)."""
    count = int(np.count_nonzero(is_wrong))
    first = got.flat[int(is_wrong.argmax())]
    fill = np.array(
        [got[column.argmax(), lane] if column.any() else first for lane, column in enumerate(is_wrong.T)]
    )
    # One stray value is no fill, unless it is zero; nor is one stray texel.
    values = len(set(bits(fill).tolist()))
    if (bits(fill).any() and count < 2 * values) or (is_wrong & ~is_fill(got, fill)).any():
        return None
    return fill


def is_fill(got: Array, fill: Array) -> Array:
    is_uniform = (bits(fill) == bits(fill)[0]).all()
    matches: Array = bits(got) == (bits(fill)[0] if is_uniform else bits(fill))
    return matches


def unwritten(got: Array, is_data: Array, is_wrong: Array, plan: Plan) -> Cause | None:
    """The cause, if the wrong slots hold a constant and form a run, or a box in the memory or the tensor."""
    if (fill := fill_of(got, is_wrong)) is None:
        return None
    is_written = is_data & ~is_fill(got, fill)
    shown = [str(value) for value in fill]
    value = shown[0] if len(set(shown)) == 1 else f"({', '.join(shown)})"
    if not is_written.any():
        what = "all zeros" if not bits(fill).any() else f"{value} throughout"
        return Cause(
            "unwritten",
            f"The {_memory(plan)} is {what}: nothing was written, or nothing was read.",
            {"fill": value},
        )
    if got.size != np.prod(plan.texels_shape) or (where := _region(is_wrong, is_written, plan)) is None:
        return None
    count = int(np.count_nonzero(is_wrong))
    lost = plural(count, "element" if plan.is_buffer else "slot")
    sentence = f"The {_memory(plan)} has {lost} left at {value}, as if never written: {where}."
    return Cause("unwritten", sentence, {"fill": value, "count": count})


def _region(is_wrong: Array, is_written: Array, plan: Plan) -> str | None:
    def is_box(wrong: Array, written: Array) -> bool:
        return not written[tuple(slice(found[0], found[-1] + 1) for found in marginals(wrong))].any()

    sizes = (plan.layers, plan.height, plan.width, plan.lanes)
    in_elements = decode(is_wrong, plan)
    if in_elements.any() and is_box(in_elements, decode(is_written, plan)):
        return ", and ".join(in_tensor(is_wrong, plan))
    if is_box(is_wrong.reshape(sizes), is_written.reshape(sizes)):
        if not plan.is_buffer:
            return ", and ".join(in_texture(is_wrong, plan))
        if phrases := in_buffer(is_wrong, plan):
            return ", and ".join(phrases)
    for noun, wrong, written in (
        ("slot", is_wrong, is_written),
        ("element", in_elements, decode(is_written, plan)),
    ):
        flat = wrong.reshape(-1)
        first, stop = int(flat.argmax()), flat.size - int(flat[::-1].argmax())
        if not written.reshape(-1)[first:stop].any():
            if plan.is_buffer and noun == "slot":
                return _buffer_span(first, stop - 1, plan)
            return f"the run from {noun} {first} to {stop - 1}"
    return None
