"""Subgroup operations. A subgroup is a run of neighbours by local index, and the last may be partial."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...storage import Array
from ..events import LaneGrid
from ..machine import Machine
from ..program import LoadedStep
from ..values import LaneValue, Tree, derived, signed, unsigned

MOST_LANES = 128  # in a ballot
_PREFIX = "OpGroupNonUniform"
_View = Callable[[Array], Array]
_ARITHMETIC: dict[str, tuple[Any, _View]] = {
    **dict.fromkeys(("IAdd", "FAdd"), (np.add, np.asarray)),
    **dict.fromkeys(("IMul", "FMul"), (np.multiply, np.asarray)),
    **{f"{sign}Min": (np.fmin, view) for sign, view in (("S", signed), ("U", unsigned), ("F", np.asarray))},
    **{f"{sign}Max": (np.fmax, view) for sign, view in (("S", signed), ("U", unsigned), ("F", np.asarray))},
    **{f"Bitwise{name}": (getattr(np, f"bitwise_{name.lower()}"), signed) for name in ("And", "Or", "Xor")},
    **{
        f"Logical{name}": (getattr(np, f"logical_{name.lower()}"), np.asarray)
        for name in ("And", "Or", "Xor")
    },
}
# From an invocation's own number in its subgroup and the operand, to the number of its source.
_SHUFFLES: dict[str, Callable[[Array, Array], Any]] = {
    **dict.fromkeys(("Shuffle", "Broadcast"), lambda own, id: id),
    "ShuffleXor": np.bitwise_xor,
    "ShuffleUp": np.subtract,
    "ShuffleDown": np.add,
    "QuadBroadcast": lambda own, id: own & ~3 | id,
    "QuadSwap": lambda own, direction: own ^ direction + 1,
}


def in_subgroup(grid: LaneGrid) -> Array:
    return grid.local % grid.subgroup_size


def as_ballot(flags: Array) -> Array:
    """From a row for each invocation, with a flag for each in its subgroup."""
    padded = np.pad(flags, [(0, 0), (0, MOST_LANES - flags.shape[1])])
    return np.packbits(padded, axis=1, bitorder="little").view("<u4").T


def _grouped(machine: Machine, data: Array, absent: Any, width: int = 0) -> Array:
    """With the axes component, subgroup or cluster, and member."""
    grid = machine.grid
    table = np.full(
        (len(data), grid.group_count, grid.subgroups_in_a_group * grid.subgroup_size), absent, data.dtype
    )
    present = np.where(machine.mask, data, np.array(absent, data.dtype))
    table[..., : grid.group_size] = present.reshape(len(data), grid.group_count, -1)
    return table.reshape(len(data), -1, width or grid.subgroup_size)


def _ungrouped(grid: LaneGrid, table: Array) -> Array:
    return table.reshape(len(table), grid.group_count, -1)[..., : grid.group_size].reshape(len(table), -1)


def _identity(function: Any, dtype: Any) -> Any:
    if function not in (np.fmin, np.fmax):
        return function.identity
    low, high = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return high if function is np.fmin else low


def _combined(machine: Machine, function: Any, data: Array, how: str = "Reduce", width: int = 0) -> Array:
    identity = _identity(function, data.dtype)
    table = _grouped(machine, data, identity, width)
    if how.endswith("Reduce"):
        table[:] = function.reduce(table, axis=-1, keepdims=True, dtype=data.dtype)
    else:
        table = function.accumulate(table, axis=-1, dtype=data.dtype)
    if how == "ExclusiveScan":
        table = np.roll(table, 1, axis=-1)
        table[..., 0] = identity
    return _ungrouped(machine.grid, table)


def _over_subgroup(
    machine: Machine, function: Any, value: LaneValue, how: str = "Reduce", width: int = 0
) -> LaneValue:
    origin = None if value.origin is None else _combined(machine, np.fmax, value.origin, how, width).clip(0)
    return LaneValue(_combined(machine, function, value.data, how, width), origin)


def _arithmetic(machine: Machine, step: LoadedStep) -> LaneValue:
    _, how, id, *cluster = step.operands
    (function, view), value = _ARITHMETIC[step.op.removeprefix(_PREFIX)], machine.values[id]
    width = machine.program.whole(cluster[0]) if cluster else 0
    if width > machine.grid.subgroup_size:
        deed = f"takes clusters of {width} from subgroups of {machine.grid.subgroup_size}"
        numbers = machine.undefined("reads_outside", "the subgroup", lambda _: deed, machine.mask)
        return LaneValue(value.data, np.tile(numbers, (len(value.data), 1)))
    data, origins = _over_subgroup(machine, function, LaneValue(view(value.data), value.origin), how, width)
    return LaneValue(data.view(step.type.dtype), origins)


def _from_lanes(machine: Machine, value: LaneValue, source: Array) -> LaneValue:
    """`source` is a number within the subgroup."""
    grid = machine.grid
    local = grid.local - in_subgroup(grid) + source
    exists = (source >= 0) & (source < grid.subgroup_size) & (local < grid.group_size)
    lanes = np.where(exists, grid.group * grid.group_size + local, 0)
    data, origin = (
        np.broadcast_to(each, (len(each), grid.size))[:, lanes] for each in (value.data, value.origins())
    )
    if (is_absent := machine.mask & ~(exists & machine.mask[lanes])).any():
        deed = "takes a value from an invocation that is not active, or not in its subgroup"
        numbers = machine.undefined(
            "reads_outside", "the subgroup", lambda _: deed, is_absent, is_suspect=False
        )
        origin = np.where(is_absent, numbers, origin)
    return LaneValue(data, origin if origin.any() else None)


def _shuffle(machine: Machine, step: LoadedStep) -> LaneValue:
    value, operand = (machine.values[id] for id in step.operands[1:])
    machine.use(operand, "an address")
    source = _SHUFFLES[step.op.removeprefix(_PREFIX)](
        in_subgroup(machine.grid), operand.data[0].astype(np.int64)
    )
    return _from_lanes(machine, value, source)


def _first_active(machine: Machine) -> Array:
    first: Array = _combined(machine, np.fmin, in_subgroup(machine.grid)[None])[0]
    return first


def _broadcast_first(machine: Machine, step: LoadedStep) -> LaneValue:
    return _from_lanes(machine, machine.values[step.operands[1]], _first_active(machine))


def _all_equal(machine: Machine, step: LoadedStep) -> LaneValue:
    value = machine.values[step.operands[1]]
    is_equal = (value.data == _broadcast_first(machine, step).data).all(0, keepdims=True)
    return _over_subgroup(machine, np.logical_and, derived(is_equal, [value]))


def _ballot(machine: Machine, step: LoadedStep) -> LaneValue:
    value, grid = machine.values[step.operands[1]], machine.grid
    ballots = as_ballot(_grouped(machine, value.data, False)[0])[:, grid.subgroup(np.arange(grid.size))]
    return derived(ballots, [_over_subgroup(machine, np.logical_or, value)])


def _of_a_ballot(machine: Machine, step: LoadedStep) -> LaneValue:
    grid, name = machine.grid, step.op.removeprefix(_PREFIX)
    ballot, *index = (machine.values[id] for id in step.operands[1:] if id.startswith("%"))
    octets = np.ascontiguousarray(np.broadcast_to(ballot.data, (4, grid.size)).T).view(np.uint8)
    flags = np.unpackbits(octets, axis=1, count=grid.subgroup_size, bitorder="little").astype(bool)
    members, own = np.arange(grid.subgroup_size), in_subgroup(grid)[:, None]
    if name == "BallotBitCount":
        result = (
            flags
            & (members < {"InclusiveScan": own + 1, "ExclusiveScan": own}.get(step.operands[1], MOST_LANES))
        ).sum(1)
    elif name.startswith("BallotFind"):
        result = flags.argmax(1) if name.endswith("LSB") else (flags * members).max(1)
    else:
        result = (flags & (members == (index[0].data.T if index else own))).any(1)
    return derived(result[None].astype(step.type.dtype), [ballot, *index], by_component=False)


def _vote(function: Any) -> Callable[[Machine, LoadedStep], LaneValue]:
    return lambda machine, step: _over_subgroup(machine, function, machine.values[step.operands[1]])


_BY_NAME: dict[str, Callable[[Machine, LoadedStep], Tree]] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(_SHUFFLES, _shuffle),
    **dict.fromkeys(
        ("InverseBallot", "BallotBitExtract", "BallotBitCount", "BallotFindLSB", "BallotFindMSB"),
        _of_a_ballot,
    ),
    "Elect": lambda machine, _: LaneValue((in_subgroup(machine.grid) == _first_active(machine))[None]),
    "All": _vote(np.logical_and),
    "Any": _vote(np.logical_or),
    "AllEqual": _all_equal,
    "BroadcastFirst": _broadcast_first,
    "Ballot": _ballot,
}
OPERATIONS = {_PREFIX + name: operation for name, operation in _BY_NAME.items()}
