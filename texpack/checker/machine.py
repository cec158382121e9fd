"""Machine: runs a whole dispatch at once, with each invocation as a numpy lane."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import CannotCheck
from ..languages.places import NOWHERE
from ..storage import Array
from .events import Access, Barrier, Detector, LaneGrid
from .origins import Deed, Origins, UndefinedOrigin
from .program import BasicBlock, Function, LoadedModule, LoadedStep
from .values import UNSET, LaneValue, Tree, merged, unsigned

_LANES_OF_A_STEP = 1500  # They cost as much again as a step does in Python.


def step_cost(lanes: int) -> float:
    return 1 + lanes / _LANES_OF_A_STEP


class OverBudget(Exception):
    """The dispatch would take too long, or too much memory."""


@dataclass
class Frame:
    alive: int  # the invocations that are in this call of a function


class Machine:
    def __init__(
        self,
        program: LoadedModule,
        grid: LaneGrid,
        operations: Mapping[str, Callable[[Machine, LoadedStep], Tree]],
        budget: float,
    ) -> None:
        """`budget` is in steps of a small dispatch."""
        self.program, self.grid, self._operations, self._budget = program, grid, operations, budget
        self.values: dict[str, Tree] = dict(program.constants)
        self.detectors: Sequence[Detector] = ()
        self.frame = Frame(grid.size)
        self.mask, self.active, self.place = np.ones(grid.size, bool), grid.size, NOWHERE
        self.spent = 0.0
        self.visited: set[str] = set()  # the labels of blocks
        self.origins = Origins(grid.size)
        self.garbage: int | None = None  # a byte for unwritten integers to hold, in place of being undefined

    def run(self) -> None:
        with np.errstate(all="ignore"):
            self._run_function(self.program.entry)

    def call(self, function: Function, arguments: list[Tree]) -> Tree:
        self.values |= zip(function.parameters, arguments, strict=True)
        caller = self.frame, self.mask, self.active
        self.frame = Frame(self.active)
        result = self._run_function(function)
        self.frame, self.mask, self.active = caller
        return result

    def charge(self, steps: float) -> None:
        self.spent += steps
        if self.spent > self._budget:
            raise OverBudget

    def access(self, access: Access) -> None:
        for each in self.detectors:
            each.on_access(access)

    def barrier(self, barrier: Barrier) -> None:
        for each in self.detectors:
            each.on_barrier(barrier)

    def use(self, value: LaneValue, use: str) -> None:
        for each in self.detectors if value.origin is not None else ():
            each.on_use(value, self.mask, self.place, use)

    def stray_write(self, variable: str, deed: Deed, mask: Array) -> None:
        for each in self.detectors:
            each.on_stray_write(
                UndefinedOrigin("writes_outside", deed, variable, self.place, int(mask.argmax()))
            )

    def undefined(self, kind: str, variable: str, deed: Deed, mask: Array, is_suspect: bool = True) -> Array:
        """Each lane's number for the values that become undefined here."""
        return self.origins.add(
            UndefinedOrigin(kind, deed, variable, self.place, int(mask.argmax()), is_suspect)
        )

    def loaded(self, value: LaneValue, variable: str) -> LaneValue:
        """What nothing has written gets this load as its origin."""
        if value.origin is None:
            return value
        origin = value.origin * self.mask
        if not (worst := origin.max()):
            return LaneValue(value.data)
        if worst < UNSET:
            return LaneValue(value.data, origin)
        is_unset = origin == UNSET
        if self.garbage is not None and value.data.dtype.kind in "iu":
            garbage = np.full(value.data.itemsize, self.garbage, np.uint8).view(value.data.dtype)
            return LaneValue(np.where(is_unset, garbage, value.data), origin * ~is_unset)
        deed = f"reads `{variable}`, which nothing has written"
        numbers = self.undefined("uninitialised", variable, lambda _: deed, is_unset.any(0))
        return LaneValue(value.data, np.where(is_unset, numbers, origin))

    def _run_function(self, function: Function) -> Tree:
        """The earliest block at which any invocation waits runs next."""
        waiting, result = {0: self.mask}, None
        incoming: dict[str, Tree] = {}  # for each phi
        while waiting:
            number = min(waiting)
            block, self.mask = function.blocks[number], waiting.pop(number)
            self.active = int(np.count_nonzero(self.mask))
            self._run_block(block, function.leave_loops, incoming)
            if block.last.op in ("OpReturn", "OpReturnValue"):
                self.frame.alive -= self.active
                result = (
                    merged(self.mask, self.values[block.last.operands[0]], result)
                    if block.last.operands
                    else None
                )
            for label, mask in self._exits(block.last):
                target = function.numbers[label]
                for phi in function.blocks[target].phis:
                    value = self.values[phi.operands[phi.operands.index(block.label) - 1]]
                    incoming[phi.id] = merged(mask, value, incoming[phi.id]) if target in waiting else value
                waiting[target] = waiting[target] | mask if target in waiting else mask
        return result

    def _run_block(self, block: BasicBlock, leave_loops: set[str], incoming: Mapping[str, Tree]) -> None:
        values = self.values
        self.visited.add(block.label)
        for each in self.detectors if block.loop else ():
            each.on_turn(block.loop or NOWHERE)
        self.charge(len(block.steps) * step_cost(self.grid.size))
        for step in (*block.phis, *block.steps[:-1]):
            if step.compute:
                result = step.compute(values)
            elif step.op == "OpPhi":
                result = incoming[step.id]
            else:
                self.place = step.place
                result = self._operations[step.op](self, step)
            if step.id in leave_loops and self.active < self.frame.alive:
                result = merged(self.mask, result, values.get(step.id))
            values[step.id] = result
        self.place = block.last.place

    def _exits(self, last: LoadedStep) -> Iterator[tuple[str, Array]]:
        if last.op == "OpBranch":
            yield last.operands[0], self.mask
        elif last.op in ("OpBranchConditional", "OpSwitch"):
            selector, first, *others = last.operands
            self.use(value := self.values[selector], "a branch")
            if last.op == "OpSwitch":
                bits, span = unsigned(value.data)[0], 1 << 8 * value.data.itemsize
                pairs = zip(others[::2], others[1::2], strict=True)
                yield from self._parted([(label, bits == int(case) % span) for case, label in pairs], first)
            else:
                yield from self._parted([(first, value.data[0])], others[0])
        elif last.op not in ("OpReturn", "OpReturnValue"):
            raise CannotCheck(f"{last.op}, which an invocation reached")

    def _parted(self, cases: list[tuple[str, Array]], default: str) -> Iterator[tuple[str, Array]]:
        rest = self.mask
        for label, condition in cases:
            if len(condition) == 1 and condition[0]:
                default = label
                break
            if len(condition) > 1 and (taken := rest & condition).any():
                yield label, taken
                rest = rest & ~condition
        if rest is self.mask or rest.any():
            yield default, rest
