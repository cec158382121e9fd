"""Variables, calls, barriers and atomic operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...storage import Array
from ..events import DEVICE, SUBGROUP, WORK_GROUP, Access, Barrier
from ..machine import Machine
from ..memory import BUFFER, IMAGE, SHARED
from ..program import LoadedStep
from ..values import UNSET, LaneValue, Pointer, Tree, constant, derived, filled, signed, unsigned
from ..variables import Local
from . import numbers

_SCOPES = {2: WORK_GROUP, 3: SUBGROUP, 4: SUBGROUP}
_SPACES = {0x40: BUFFER, 0x100: SHARED, 0x800: IMAGE}
_ACQUIRES, _RELEASES = 0x2 | 0x8 | 0x10, 0x4 | 0x8 | 0x10
# The function that joins the old value and the operand, and how it sees their bits.
_UPDATES: dict[str, tuple[Any, Callable[[Array], Array]]] = {
    **dict.fromkeys(("IAdd", "IIncrement", "FAddEXT"), (np.add, np.asarray)),
    **dict.fromkeys(("ISub", "IDecrement"), (np.subtract, np.asarray)),
    "SMin": (np.minimum, signed),
    "SMax": (np.maximum, signed),
    "UMin": (np.minimum, unsigned),
    "UMax": (np.maximum, unsigned),
    "FMinEXT": (np.fmin, np.asarray),
    "FMaxEXT": (np.fmax, np.asarray),
    "And": (np.bitwise_and, np.asarray),
    "Or": (np.bitwise_or, np.asarray),
    "Xor": (np.bitwise_xor, np.asarray),
}
_OTHER_ATOMICS = ("Load", "Store", "Exchange", "CompareExchange")


def _variable(machine: Machine, step: LoadedStep) -> Pointer:
    contents = machine.values[step.operands[1]] if step.operands[1:] else filled(step.type.target, UNSET)
    name = machine.program.assembly.names.get((step.id,), "a variable")
    # That is what glslang calls its copy of an argument.
    return Pointer(Local(machine, "an out parameter" if name == "param" else name, contents), [])


def _load(machine: Machine, step: LoadedStep) -> Tree:
    variable, indices = machine.values[step.operands[0]]
    return variable.load(machine, indices)


def _store(machine: Machine, step: LoadedStep, new: Tree = None) -> None:
    variable, indices = machine.values[step.operands[0]]
    variable.store(machine, indices, machine.values[step.operands[1]] if new is None else new)


def _rewrite_vector(machine: Machine, step: LoadedStep) -> None:
    view, indices = machine.values[step.operands[0]]
    view.rewrite_vector(machine, indices)


def _copy(machine: Machine, step: LoadedStep) -> None:
    _store(machine, step, _load(machine, step._replace(operands=step.operands[1:])))


def _component(machine: Machine, step: LoadedStep) -> Tree:
    vector, index = (machine.values[id] for id in step.operands)
    return Local(machine, "a vector", vector).load(machine, [index])


def _with_second_result(name: str) -> Callable[[Machine, LoadedStep], LaneValue]:
    def run(machine: Machine, step: LoadedStep) -> LaneValue:
        value = machine.values[step.operands[0]]
        first, second = numbers.WITH_TWO_RESULTS[name](value.data)
        _store(machine, step._replace(operands=step.operands[1:]), derived(second, [value]))
        return derived(first, [value])

    return run


def _array_length(machine: Machine, step: LoadedStep) -> LaneValue:
    """The pointer is to the array itself, or to a struct, with the number of its member."""
    view, indices = machine.values[step.operands[0]]
    array = view.address(machine, [*indices, *(constant(int(each), np.uint32) for each in step.operands[1:])])
    return constant(view.length(array.type, int(array.offset[0])), np.uint32)


def _call(machine: Machine, step: LoadedStep) -> Tree:
    function, *arguments = step.operands
    return machine.call(machine.program.functions[function], [machine.values[id] for id in arguments])


def _scope(machine: Machine, id: str) -> str:
    return _SCOPES.get(machine.program.whole(id), DEVICE)


def _order(machine: Machine, waits_for: str | None, scope: str, semantics: str) -> None:
    spaces = frozenset(name for bit, name in _SPACES.items() if machine.program.whole(semantics) & bit)
    machine.barrier(Barrier(machine.mask, machine.place, waits_for, _scope(machine, scope), spaces))


def _control_barrier(machine: Machine, step: LoadedStep) -> None:
    _order(machine, _scope(machine, step.operands[0]), *step.operands[1:])


def _memory_barrier(machine: Machine, step: LoadedStep) -> None:
    _order(machine, None, *step.operands)


def _atomic(machine: Machine, step: LoadedStep) -> LaneValue | None:
    """Invocations take their turns in the order of their lanes."""
    pointer, scope, semantics, *rest = step.operands
    name, (view, indices) = step.op.removeprefix("OpAtomic"), machine.values[pointer]
    address = view.address(machine, indices)
    dtype, offsets = address.type.dtype, address.offset[None]
    operands = [machine.values[id] for id in rest[name == "CompareExchange" :]] or [constant(1, dtype)]
    if address.strays is not None and name != "Load":
        machine.stray_write(view.name, view.deed("updates", address), address.strays)
    if machine.program.whole(semantics) & _RELEASES:
        _order(machine, None, scope, semantics)
    stored = None if name == "Load" else operands[0].data.astype(dtype)
    access = Access(
        view.memory, offsets, dtype.itemsize, address.mask, machine.place, stored, _scope(machine, scope)
    )
    machine.access(access)
    old = view.memory.read(offsets, dtype)
    old = LaneValue(old.data) if name == "Store" else machine.loaded(old, view.name)
    if stored is not None:
        places, found = access.flat(offsets), np.zeros((1, machine.grid.size), dtype)
        given = (access.flat(each.data.astype(dtype)) for each in operands)
        found[0, address.mask], left = _in_turn(machine, name, places, access.flat(old.data), *given)
        origin = derived(stored, operands if name == "Exchange" else [old, *operands]).origin
        last = np.argsort(access.flat(origin), kind="stable") if origin is not None else slice(None)
        view.memory.write(places[last], left[last], None if origin is None else access.flat(origin)[last])
        old = LaneValue(found, old.origin)
    if machine.program.whole(semantics) & _ACQUIRES:
        _order(machine, None, scope, semantics)
    result: LaneValue = view.with_strays(machine, old, address)
    return result if step.id else None


def _in_turn(machine: Machine, name: str, places: Array, old: Array, *operands: Array) -> tuple[Array, Array]:
    """What each invocation finds, and what is left in its place when all have had their turn."""
    found, left = old.copy(), old.copy()
    order = np.argsort(places, kind="stable")
    for turns in np.split(order, np.flatnonzero(np.diff(places[order])) + 1) if len(order) else ():
        machine.charge(2 + (len(turns) / 10 if name == "CompareExchange" else 0))
        history = np.concatenate([old[turns[:1]], operands[0][turns]])
        if name in _UPDATES:
            function, view = _UPDATES[name]
            history = function.accumulate(view(history), dtype=view(history).dtype).view(old.dtype)
        elif name == "CompareExchange":
            for turn, expected in enumerate(operands[1][turns]):
                if history[turn] != expected:
                    history[turn + 1] = history[turn]
        found[turns], left[turns] = history[:-1], history[-1]
    return found, left


OPERATIONS: dict[str, Callable[[Machine, LoadedStep], Tree]] = {
    "OpVariable": _variable,
    "OpLoad": _load,
    "OpStore": _store,
    "RewriteVector": _rewrite_vector,  # WGSL's own
    "OpCopyMemory": _copy,
    "OpVectorExtractDynamic": _component,
    "OpArrayLength": _array_length,
    "OpFunctionCall": _call,
    "OpControlBarrier": _control_barrier,
    "OpMemoryBarrier": _memory_barrier,
    "Modf": _with_second_result("ModfStruct"),
    "Frexp": _with_second_result("FrexpStruct"),
    **{f"OpAtomic{name}": _atomic for name in (*_UPDATES, *_OTHER_ATOMICS)},
}
