"""The story of a wrong value: the line that stored it, and the elements that went into it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..judging.answers import Tensors
from ..layouts.shapes import Shape
from ..storage import Array
from . import findings
from .attempts import KernelAttempt
from .inspection import Inspector

_MAX_PROBED = 1024  # elements of an input; each takes calls of the reference
_MAX_LISTED = 6

Compute = Callable[[Tensors], Tensors | None]


def told(attempt: KernelAttempt, inspector: Inspector, reference: Compute | None) -> list[str]:
    """A note on the first wrong element, if the checker saw it stored."""
    if (
        attempt.fault != "data"
        or attempt.run.outputs[attempt.output].layout.blocks
        or not (watched := inspector.watch(attempt))
    ):
        return []
    bound, accesses = watched
    answer = attempt.judge.answers[attempt.output]
    wrong = int(answer.differs(attempt.got).argmax())
    offset = int((bound.elements(attempt.output) == wrong).argmax())
    if (store := accesses.last_store(bound.bindings[attempt.output], offset)) is None:
        return []
    is_shared = accesses.has_help(store)
    lines = [
        f"The first wrong element is {attempt.output}{_index(wrong, answer.plan.shape)}.",
        findings.quoted(store.place, f"{accesses.grid.name(store.lane)} stored it"),
    ]
    for name, tensor in attempt.inputs.items():
        if attempt.run.inputs[name].layout.blocks:
            continue
        loads = accesses.loads_before(store, bound.bindings.get(name, ""), by_whole_group=is_shared)
        elements = bound.elements(name)[loads.offsets] if loads.places else loads.offsets
        loaded = np.unique(elements[elements >= 0])
        line = f"  {'Its work group' if is_shared else 'It'} loaded {_listed(name, loaded, tensor.shape)}"
        if (elements < 0).any():
            line += f"{' and' if len(loaded) else ', only'} slots that hold no element"
        line += f", on {findings.as_ranges(loads.places)}." if loads.places else "."
        if reference and tensor.size <= _MAX_PROBED:
            needed = np.fromiter(_needed(reference, attempt, name, wrong), int)
            line += f" The reference depends on {_listed(name, needed, tensor.shape)}." if len(needed) else ""
            if len(missed := np.setdiff1d(needed, loaded)) not in (0, len(needed)):
                line += f" It never loaded {_listed(name, missed, tensor.shape)}."
        lines.append(line)
    return ["\n".join(lines)]


def _needed(reference: Compute, attempt: KernelAttempt, name: str, wrong: int) -> Iterator[int]:
    """The elements whose change moves that result. A maximum shows its losers only if they are raised."""
    tensor = attempt.inputs[name]

    def result(changed: Array) -> bytes | None:
        results = reference({**attempt.inputs, name: changed})
        return (results and results[attempt.output].flat[wrong].tobytes()) or None

    spread, before = abs(tensor).max() + 1, result(tensor)
    for element, value in enumerate(tensor.flat):
        for other in (
            (2 * spread, -2 * spread) if tensor.dtype.kind == "f" else (value ^ 1, tensor.max(), tensor.min())
        ):
            changed = tensor.copy()
            changed.flat[element] = other
            if result(changed) not in (None, before):
                yield element
                break


def _listed(name: str, flat: Array, shape: Shape) -> str:
    """As slices, where they form a box."""
    if not len(flat):
        return f"nothing of {name}"
    if not shape:
        return name
    axes = [np.unique(each) for each in np.unravel_index(flat, shape)]
    if np.prod([each[-1] - each[0] + 1 for each in axes]) == len(flat):
        slices = (f"{each[0]}:{each[-1] + 1}" if len(each) > 1 else str(each[0]) for each in axes)
        return f"{name}[{', '.join(slices)}]"
    more = f" and {len(flat) - _MAX_LISTED} more" if len(flat) > _MAX_LISTED else ""
    return ", ".join(f"{name}{_index(each, shape)}" for each in flat[:_MAX_LISTED]) + more


def _index(flat: int, shape: Shape) -> str:
    return str([int(each) for each in np.unravel_index(flat, shape)]) if shape else ""
