"""Why a kernel is wrong. Each cause is an experiment: the kernel or the reference is run again, changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice
from typing import Any

import numpy as np

from .._support.processes import NoAnswer
from .._support.vocabulary import PADDING, SPARE, plural
from ..debug.causes import Cause
from ..debug.diagnosis import Explanation
from ..errors import InputError
from ..failures.attempts import Attempt
from ..layouts.planning import Plan
from ..layouts.shapes import Shape, ceil_div
from ..reference.packing import decode, encode
from ..storage import Array, bits, cast
from .binding import Overrun
from .execution import OUTSIDE, KernelExecutor, fill_value
from .launch import Launch

Tensors = dict[str, Array]
Variation = tuple[Cause, Tensors]

_MAX_VARIATIONS = 2


def explain(
    attempt: Attempt, launch: Launch, executor: KernelExecutor, reference: Callable[[Tensors], Array] | None
) -> list[Explanation]:
    comparison = attempt.comparison
    if comparison.got is None or comparison.slots is None or not attempt.fault:
        return []
    wrong = comparison.got[comparison.slots.wrong]
    if (bits(wrong) == bits(fill_value(wrong.dtype))).all():
        sentence = f"The kernel never wrote {plural(wrong.size, 'slot')}: they hold what was there before."
        return [(Cause("unwritten", sentence, {"count": wrong.size}),)]
    if poison := tuple(_poison_read(attempt, launch, executor)):
        return [poison]
    if attempt.fault != "data" or reference is None:
        return []
    got = decode(comparison.got, comparison.plan)
    variations = (
        cause
        for cause, inputs in _variations(attempt.inputs, launch)
        if _gives(reference, inputs, got, attempt)
    )
    return [(cause,) for cause in islice(variations, _MAX_VARIATIONS)]


def _poison_read(attempt: Attempt, launch: Launch, executor: KernelExecutor) -> Iterator[Cause]:
    """A wrong slot that changes with the poison depends on it. Each is tried with no other about."""
    assert attempt.comparison.slots is not None
    wrong = attempt.comparison.slots.wrong
    places = {
        (name, SPARE): ("reads_spare", f"spare slots of {name}, which may hold anything")
        for name in launch.inputs
    }
    if launch.poison_padding:
        places |= {
            (name, PADDING): ("reads_padding", f"padding of {name}, which is poisoned")
            for name in launch.inputs
        }
    places["", OUTSIDE] = ("reads_outside", "what lies outside an input, which differs between drivers")
    with suppress(NoAnswer, Overrun):
        clean = next(executor.runs(launch, attempt.inputs, places))[wrong]
        for place, (kind, what) in places.items():
            poisoned = executor.runs(launch, attempt.inputs, places.keys() - {place})
            if any((bits(texels[wrong]) != bits(clean)).any() for texels in poisoned):
                yield Cause(
                    kind,
                    f"The result depends on {'the ' if place[1] != OUTSIDE else ''}{what}.",
                    {"input": place[0] or None},
                )


def _gives(reference: Callable[[Tensors], Array], inputs: Tensors, got: Array, attempt: Attempt) -> bool:
    """Whether the reference's result for these inputs, cut to the output's shape, is what the kernel gave."""
    try:
        result = reference(inputs)
    except InputError:
        return False
    if result.ndim != got.ndim or any(map(int.__lt__, result.shape, got.shape)):
        return False
    box: Any = tuple(map(slice, got.shape))
    cut = np.array(result[box], order="C")
    rules, cut = attempt.comparison.rules, cast(cut, got.dtype).reshape(-1)
    # A change that only rounds differently proves nothing.
    is_news = replace(rules, atol=10 * rules.atol, rtol=10 * rules.rtol).differ(
        cut, attempt.comparison.tensor.reshape(-1)
    )
    return bool(is_news.any()) and not rules.differ(got.reshape(-1), cut).any()


def _variations(inputs: Tensors, launch: Launch) -> Iterator[Variation]:
    for first, second in combinations(inputs, 2):
        sentence = f"The result is the reference's with {first} and {second} exchanged."
        yield Cause("inputs_swapped", sentence), {**inputs, first: inputs[second], second: inputs[first]}
    yield from _padding_as_data(inputs, launch)
    for name, tensor in inputs.items():
        sentence = f"The kernel ignores {name}: the reference gives this result if {name} is all zeros."
        yield Cause("input_ignored", sentence, {"input": name}), {**inputs, name: np.zeros_like(tensor)}
        for axis, size in enumerate(tensor.shape):
            for count in range(1, min(size, 4)):
                shorter = tensor.copy()
                np.moveaxis(shorter, axis, 0)[-count:] = 0
                last = "index" if count == 1 else f"{count} indices"
                sentence = (
                    f"The kernel misses the last {last} along axis {axis} of {name}, of {size}: "
                    "the reference gives this result with zero there."
                )
                yield (
                    Cause("tail_dropped", sentence, {"input": name, "axis": axis, "count": count}),
                    {**inputs, name: shorter},
                )
    for name, plan in launch.inputs.items():
        if plan.lanes != 4:
            continue
        for order, lanes in (("RBGA", [0, 2, 1, 3]), ("BGRA", [2, 1, 0, 3]), ("ABGR", [3, 2, 1, 0])):
            sentence = f"The result is the reference's with the lanes of {name} read as {order}."
            misread = decode(encode(inputs[name], plan)[..., lanes], plan)
            yield (
                Cause("input_lanes_swapped", sentence, {"input": name, "order": order}),
                {**inputs, name: misread},
            )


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
