"""Ways to misread the inputs. One is a cause if the reference then gives what the kernel gave."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice, pairwise, permutations

import numpy as np

from ..debug.causes import Cause
from ..layouts.planning import Plan
from ..layouts.shapes import Shape, ceil_div
from ..reference.packing import decode, encode
from ..storage import Array
from .launch import Launch, Tensors

Variation = tuple[Cause, Tensors]
_MAX_ORDERS = 120


def variations(inputs: Tensors, launch: Launch) -> Iterator[Variation]:
    """The simplest first."""
    for first, second in combinations(inputs, 2):
        sentence = f"The result is the reference's with {first} and {second} exchanged."
        yield Cause("inputs_swapped", sentence), {**inputs, first: inputs[second], second: inputs[first]}
    yield from _padding_as_data(inputs, launch)
    for misread in (_ignored, _tail_dropped, _axis_ignored, _lanes_swapped, _axes_permuted, _wrong_index):
        for name, tensor in inputs.items():
            for kind, sentence, details, seen in misread(name, tensor, launch.inputs[name]):
                if not np.array_equal(seen, tensor):
                    yield Cause(kind, sentence, {"input": name, **details}), {**inputs, name: seen}


_Misreading = Iterator[tuple[str, str, dict[str, object], Array]]


def _ignored(name: str, tensor: Array, plan: Plan) -> _Misreading:
    sentence = f"The kernel ignores {name}: the reference gives this result if {name} is all zeros."
    yield "input_ignored", sentence, {}, np.zeros_like(tensor)


def _tail_dropped(name: str, tensor: Array, plan: Plan) -> _Misreading:
    for axis, size in enumerate(tensor.shape):
        whole_tiles = (size % tile or tile for tile in (8, 16, 32, 64))
        for count in sorted(count for count in {1, 2, 3, *whole_tiles} if count < size):
            shorter = tensor.copy()
            np.moveaxis(shorter, axis, 0)[-count:] = 0
            last = "index" if count == 1 else f"{count} indices"
            sentence = (
                f"The kernel misses the last {last} along axis {axis} of {name}, of {size}: "
                "the reference gives this result with zero there."
            )
            yield "tail_dropped", sentence, {"axis": axis, "count": count}, shorter


def _axis_ignored(name: str, tensor: Array, plan: Plan) -> _Misreading:
    for axis, size in enumerate(tensor.shape):
        sentence = f"The kernel ignores axis {axis} of {name}: it always reads index 0 there."
        yield "input_axis_ignored", sentence, {"axis": axis}, tensor.take([0] * size, axis)


def _lanes_swapped(name: str, tensor: Array, plan: Plan) -> _Misreading:
    for order in ("RBGA", "BGRA", "ABGR") if plan.lanes == 4 else ():
        misread = decode(encode(tensor, plan)[..., ["RGBA".index(lane) for lane in order]], plan)
        sentence = f"The result is the reference's with the lanes of {name} read as {order}."
        yield "input_lanes_swapped", sentence, {"order": order}, misread


def _axes_permuted(name: str, tensor: Array, plan: Plan) -> _Misreading:
    """Either its indices are exchanged, or its memory is taken to hold the axes in another order."""
    for order in islice(permutations(range(tensor.ndim)), 1, _MAX_ORDERS):
        sizes = [tensor.shape[axis] for axis in order]
        exchanged = np.zeros_like(tensor)
        box = tuple(map(slice, np.minimum(sizes, tensor.shape)))
        exchanged[box] = tensor.transpose(order)[box]
        sentence = f"The kernel reads {name} with its axes permuted, in the order {order}."
        for seen in (exchanged, tensor.reshape(sizes).transpose(np.argsort(order))):
            yield "input_axes_permuted", sentence, {"order": order}, seen


def _wrong_index(name: str, tensor: Array, plan: Plan) -> _Misreading:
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


def _padding_as_data(inputs: Tensors, launch: Launch) -> Iterator[Variation]:
    """Each input alone, and then all at once, with axes rounded up to whole blocks."""
    blocks = {name: _whole_blocks(plan) for name, plan in launch.inputs.items()}
    alone = [
        {name: (*plan.shape[:axis], size, *plan.shape[axis + 1 :])}
        for name, plan in launch.inputs.items()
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
            yield Cause("padding_as_data", sentence, {"shapes": changed}), {**inputs, **padded}


def _whole_blocks(plan: Plan) -> Shape:
    pattern, shape = plan.pattern, list(plan.shape)
    for term in pattern.terms:
        axes = pattern.groups[term.group]
        place = pattern.place_of(axes[0], len(shape))
        if term.modulus and len(axes) == 1 and axes[0] != pattern.ellipsis and place >= 0:
            block = term.divisor * term.modulus
            shape[place] = ceil_div(shape[place], block) * block
    return tuple(shape)
