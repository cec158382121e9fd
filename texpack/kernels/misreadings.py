"""Ways to misread the inputs. One is a cause if the reference then gives what the kernel gave."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, islice, pairwise, permutations
from typing import NamedTuple

import numpy as np

from ..debug.causes import Cause
from ..judging.answers import Tensors
from ..layouts.planning import Plan
from ..layouts.shapes import Shape, ceil_div
from ..reference.packing import decode, encode
from ..storage import Array
from .other_layouts import OtherLayout, built_in_layouts, channel_orders
from .runs import Run

_MAX_ORDERS = 120


class Misreading(NamedTuple):
    causes: tuple[Cause, ...]
    inputs: Tensors  # as the kernel sees them
    written: Callable[[Array, Plan], Array | None] = lambda result, _: result  # the result, as it comes back


def misreadings(inputs: Tensors, run: Run) -> Iterator[Misreading]:
    """The simplest first."""
    run = replace(run, inputs={name: plan.plain for name, plan in run.inputs.items()})
    inputs = {name: np.asarray(tensor) for name, tensor in inputs.items()}
    for first, second in combinations(inputs, 2):
        sentence = f"The result is the reference's with {first} and {second} exchanged."
        yield Misreading(
            (Cause("inputs_swapped", sentence),), {**inputs, first: inputs[second], second: inputs[first]}
        )
    yield from _padding_as_data(inputs, run)
    each_input = partial(_of_each_input, inputs, run)
    yield from each_input([_ignored, _tail_dropped, _axis_ignored, _lanes_swapped])
    yield from _in_other_layouts(inputs, run, channel_orders)
    yield from each_input([_axes_permuted, _wrong_index])
    yield from _in_other_layouts(inputs, run, built_in_layouts)


def _of_each_input(
    inputs: Tensors, run: Run, ways: Iterable[Callable[[str, Array, Plan], _Ways]]
) -> Iterator[Misreading]:
    for misread in ways:
        for name, tensor in inputs.items():
            for kind, sentence, details, seen in misread(name, tensor, run.inputs[name]):
                if not np.array_equal(seen, tensor):
                    yield Misreading(
                        (Cause(kind, sentence, {"input": name, **details}),), {**inputs, name: seen}
                    )


def _in_other_layouts(
    inputs: Tensors, run: Run, candidates: Callable[[Plan], Iterable[OtherLayout]]
) -> Iterator[Misreading]:
    """One input alone; then all that have its plan, and the output, as in a kernel from another engine."""
    for name, own in run.inputs.items():
        tried = {inputs[name].tobytes()}
        peers = [
            other
            for other, plan in run.inputs.items()
            if (plan.shape, plan.layout) == (own.shape, own.layout)
        ]
        for other in candidates(own):
            if (seen := other.misread(inputs[name], own)) is None or seen.tobytes() in tried:
                continue
            tried.add(seen.tobytes())
            all_seen = inputs | {peer: np.asarray(other.misread(inputs[peer], own)) for peer in peers}
            everyone = f"reads {' and '.join(peers)}"
            yield Misreading(_layout_cause(f"reads {name}", name, other), {**inputs, name: seen})
            if name == peers[0] and peers[1:]:
                yield Misreading(_layout_cause(everyone, name, other), all_seen)
            if name == peers[0]:
                cause = _layout_cause(f"{everyone}, and writes its result,", name, other)
                yield Misreading(cause, all_seen, other.miswritten)


def _layout_cause(deed: str, name: str, other: OtherLayout) -> tuple[Cause]:
    details = {"input": name, "layout": str(other.layout), "order": other.order}
    return (Cause("other_layout", f"The kernel {deed} in another layout: {other.name}.", details),)


_Ways = Iterator[tuple[str, str, dict[str, object], Array]]


def _ignored(name: str, tensor: Array, plan: Plan) -> _Ways:
    sentence = f"The kernel ignores {name}: the reference gives this result if {name} is all zeros."
    yield "input_ignored", sentence, {}, np.zeros_like(tensor)


def _tail_dropped(name: str, tensor: Array, plan: Plan) -> _Ways:
    for axis, size in enumerate(tensor.shape):
        whole_tiles = (size % tile or tile for tile in (8, 16, 32, 64))
        past_a_limit = (size - (1 << power) for power in range(5, 17))
        for count in sorted(count for count in {1, 2, 3, *whole_tiles, *past_a_limit} if 0 < count < size):
            shorter = tensor.copy()
            np.moveaxis(shorter, axis, 0)[-count:] = 0
            last = "index" if count == 1 else f"{count} indices"
            sentence = (
                f"The kernel misses the last {last} along axis {axis} of {name}, of {size}: "
                "the reference gives this result with zero there."
            )
            yield "tail_dropped", sentence, {"axis": axis, "count": count}, shorter


def _axis_ignored(name: str, tensor: Array, plan: Plan) -> _Ways:
    for axis, size in enumerate(tensor.shape):
        sentence = f"The kernel ignores axis {axis} of {name}: it always reads index 0 there."
        yield "input_axis_ignored", sentence, {"axis": axis}, tensor.take([0] * size, axis)


def _lanes_swapped(name: str, tensor: Array, plan: Plan) -> _Ways:
    """A plain buffer may be read as vectors too."""
    texels = encode(tensor, plan)
    is_of_vectors = plan.lanes == 4 or (plan.layout.kind == "buffer" and not tensor.size % 4)
    for order in ("RBGA", "BGRA", "ABGR") if is_of_vectors and not texels.size % 4 else ():
        misread = decode(texels.reshape(-1, 4)[:, ["RGBA".index(lane) for lane in order]], plan)
        parts = "each four elements" if plan.is_buffer else "the lanes"
        sentence = f"The result is the reference's with {parts} of {name} read as {order}."
        yield "input_lanes_swapped", sentence, {"order": order}, misread


def _axes_permuted(name: str, tensor: Array, plan: Plan) -> _Ways:
    """Either its indices are exchanged, or its memory is taken to hold the axes in another order."""
    for order in islice(permutations(range(tensor.ndim)), 1, _MAX_ORDERS):
        sizes = [tensor.shape[axis] for axis in order]
        exchanged = np.zeros_like(tensor)
        box = tuple(map(slice, np.minimum(sizes, tensor.shape)))
        exchanged[box] = tensor.transpose(order)[box]
        sentence = f"The kernel reads {name} with its axes permuted, in the order {order}."
        for seen in (exchanged, tensor.reshape(sizes).transpose(np.argsort(order))):
            yield "input_axes_permuted", sentence, {"order": order}, seen


def _wrong_index(name: str, tensor: Array, plan: Plan) -> _Ways:
    """An index outside the tensor finds zero, or else the edge."""
    for axis, size in enumerate(tensor.shape):
        right = np.arange(size)
        rules: list[tuple[str, str, dict[str, object], Array]] = [
            ("input_reversed", f"{size - 1} - i", {}, right[::-1])
        ]
        rules += [
            ("input_shifted", f"i {sign} 1", {"by": by}, right + by) for sign, by in (("+", 1), ("-", -1))
        ]
        rules += [("input_index_scaled", f"{n} * i", {"factor": n}, right * n) for n in (2, 3, 4)]
        rules += [("input_index_scaled", f"i / {n}", {"factor": 1 / n}, right // n) for n in (2, 3, 4)]
        for kind, formula, details, indices in rules:
            sentence = (
                f"The kernel reads {name} at index {formula} along axis {axis}, where it should read i."
            )
            clamped = tensor.take(indices, axis, mode="clip")
            zeroed = clamped.copy()
            np.moveaxis(zeroed, axis, 0)[(indices < 0) | (indices >= size)] = 0
            for seen in (zeroed, clamped):
                yield kind, sentence, {"axis": axis, **details}, seen
    for axes in pairwise(range(tensor.ndim)):
        sentence = f"The kernel reads {name} reversed along axes {axes[0]} and {axes[1]}."
        yield "input_reversed", sentence, {"axis": axes}, np.flip(tensor, axes)


def _padding_as_data(inputs: Tensors, run: Run) -> Iterator[Misreading]:
    """Each input alone, and then all at once, with axes rounded up to whole blocks."""
    blocks = {name: _whole_blocks(plan) for name, plan in run.inputs.items()}
    alone = [
        {name: (*plan.shape[:axis], size, *plan.shape[axis + 1 :])}
        for name, plan in run.inputs.items()
        for axis, size in enumerate(blocks[name])
    ]
    options = (*alone, *({name: shape} for name, shape in blocks.items()), blocks)
    for changed in map(
        dict,
        dict.fromkeys(tuple(pair for pair in o.items() if pair[1] != inputs[pair[0]].shape) for o in options),
    ):
        if changed:
            told = " and ".join(
                f"{name} were {shape}, not {inputs[name].shape}" for name, shape in changed.items()
            )
            sentence = f"The kernel takes padding for data: the reference gives this result if {told}."
            padded = {
                name: np.pad(
                    inputs[name], [(0, new - old) for new, old in zip(shape, inputs[name].shape, strict=True)]
                )
                for name, shape in changed.items()
            }
            yield Misreading((Cause("padding_as_data", sentence, {"shapes": changed}),), {**inputs, **padded})


def _whole_blocks(plan: Plan) -> Shape:
    pattern, shape = plan.pattern, list(plan.shape)
    for term in pattern.terms:
        axes = pattern.groups[term.group]
        place = pattern.place_of(axes[0], len(shape))
        if term.modulus and len(axes) == 1 and axes[0] != pattern.ellipsis and place >= 0:
            block = term.divisor * term.modulus
            shape[place] = ceil_div(shape[place], block) * block
    return tuple(shape)
