"""Runs SPIR-V step by step, and finds what is undefined in it. A driver may forgive that; this does not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod

from ..errors import CannotCheck
from ..languages.base import Checkable
from ..languages.places import Place
from ..storage import Array
from .accesses import Accesses
from .detectors.barriers import DivergentBarriers
from .detectors.loops import Loops
from .detectors.races import Races
from .detectors.strays import StrayWrites
from .detectors.undefined import UndefinedValues
from .events import Detection, Found, LaneGrid
from .guards import untaken_guards
from .machine import Machine, OverBudget, step_cost
from .operations import images, memory_access, subgroups
from .program import LoadedModule
from .types import scalar_count
from .workloads import Globals, Workload

_OPERATIONS = memory_access.OPERATIONS | images.OPERATIONS | subgroups.OPERATIONS
_EXITS = ("OpBranch", "OpBranchConditional", "OpSwitch", "OpReturn", "OpReturnValue", "OpUnreachable")
_MASKS = ("OpBitwiseAnd", "OpAtomicAnd", "OpBitFieldInsert")
_GARBAGE = (0x00, 0xFF, 0x7F, 0x80)  # bytes that give each bit both values, and the extremes of any integer
_MAX_SCALARS = 40 << 20  # in all the values of all invocations; each takes about 12 bytes


@dataclass
class Outcome:
    spent: float = 0  # in steps
    is_complete: bool = True  # False if it went over its budget
    finding: Detection | None = None
    suspect: Detection | None = None  # It is the fault if the driver's values are wrong.
    warnings: dict[object, Detection] = field(default_factory=dict)
    results: dict[str, Array] = field(default_factory=dict)  # the bytes of each output
    ran: set[Place] = field(default_factory=set)
    endless_loop: Place | None = None  # where it was, if it was stopped


class Checker:
    """For one module with one set of constants. Raises CannotCheck for an instruction that it lacks."""

    name = "the checker"

    def __init__(self, checkable: Checkable) -> None:
        self._program, self._bindings = LoadedModule(checkable), checkable.bindings
        steps = self._program.steps
        self.length, self._visited = len(steps), set[str]()
        self._masks_bits = any(step.op in _MASKS for step in steps)
        for step in steps:
            if not (step.compute or step.op in _OPERATIONS or step.op in _EXITS):
                raise CannotCheck(step.op)
        results = (
            getattr(step.type, "target", step.type) if step.op == "OpVariable" else step.type
            for step in steps
        )
        private = (each.operands[0] for each in self._program.variables if each.operands[1] == "Private")
        results_and_variables = [
            *results,
            *(getattr(self._program.types[each], "target", None) for each in private),
        ]
        self._scalars = sum(scalar_count(each) for each in results_and_variables if each)
        blocks = (block for function in self._program.functions.values() for block in function.blocks)
        # A compiler gives a jump the line of whatever came before it.
        self._places = {
            block.label: {step.place for step in block.steps if step.op not in _EXITS} for block in blocks
        }

    @property
    def places(self) -> set[Place]:
        """Of all the code that could run."""
        return set().union(*self._places.values())

    @property
    def untaken_guards(self) -> list[tuple[int, ...]]:
        """For each branch that its runs have taken only one way, the whole numbers that decide it."""
        return list(dict.fromkeys(untaken_guards(self._program, self._visited)))

    def step_cost(self, groups: tuple[int, ...]) -> float:
        """Of one instruction in such a dispatch."""
        return step_cost(prod(groups) * prod(self._program.local_size))

    def run(
        self,
        workload: Workload,
        judged: Mapping[str, Array],
        subgroup_size: int,
        budget: float,
    ) -> Outcome:
        """`judged` marks the bytes of each output that are results."""
        outcome = self._run(workload, judged, subgroup_size, budget)
        finding = outcome.finding
        if not (
            self._masks_bits
            and finding
            and finding.kind == "uninitialised"
            and (finding.is_in_result or finding.binding)
        ):
            return outcome
        # A word may be filled piece by piece. Then it does not matter what it held.
        trials = [self._run(workload, judged, subgroup_size, budget, garbage) for garbage in _GARBAGE]
        results = {
            b"".join(each[judged[name]].tobytes() for name, each in trial.results.items()) for trial in trials
        }
        chosen = outcome if len(results) > 1 else trials[0]
        return replace(chosen, spent=sum(each.spent for each in (outcome, *trials)))

    def _run(
        self,
        workload: Workload,
        judged: Mapping[str, Array],
        subgroup_size: int,
        budget: float,
        garbage: int | None = None,
    ) -> Outcome:
        if not self._fits(workload):
            return Outcome(is_complete=False)
        grid = LaneGrid(workload.groups, self._program.local_size, subgroup_size, workload.only_groups)
        machine, outcome = Machine(self._program, grid, _OPERATIONS, budget), Outcome()
        races, loops, machine.garbage = Races(grid), Loops(grid), garbage
        try:
            bound = Globals(machine, workload, self._bindings)
            outputs = {name: bound.memories[name] for name in judged if name in bound.memories}
            undefined = UndefinedValues(
                grid, machine.origins, {outputs[name]: judged[name] for name in outputs}
            )
            machine.detectors = [races, DivergentBarriers(grid), StrayWrites(grid), undefined, loops]
            if finding := _first_finding(machine, races):
                outcome.finding = replace(finding, binding=bound.bindings.get(finding.variable, ""))
            outcome.results = {name: each.bytes[: each.size] for name, each in outputs.items()}
        except OverBudget:
            outcome.is_complete, outcome.endless_loop = False, loops.endless
        outcome.spent = machine.spent
        outcome.warnings = {key: each for one in machine.detectors for key, each in one.warnings.items()}
        self._visited |= machine.visited
        outcome.ran = set().union(*(self._places[label] for label in machine.visited))
        return outcome

    def watch(self, workload: Workload, subgroup_size: int, budget: float) -> Accesses | None:
        """Every access of a run, with nothing detected. None if it is over the budget."""
        if not self._fits(workload):
            return None
        grid = LaneGrid(workload.groups, self._program.local_size, subgroup_size, workload.only_groups)
        machine = Machine(self._program, grid, _OPERATIONS, budget)
        try:
            memories = Globals(machine, workload, self._bindings).memories
            uses_subgroups = any(step.op in subgroups.OPERATIONS for step in self._program.steps)
            machine.detectors = [accesses := Accesses(grid, memories, uses_subgroups)]
            machine.run()
        except OverBudget:
            return None
        return accesses

    def _fits(self, workload: Workload) -> bool:
        groups = len(workload.only_groups) or prod(workload.groups)
        return groups * prod(self._program.local_size) * max(self._scalars, 32) <= _MAX_SCALARS


def _first_finding(machine: Machine, races: Races) -> Detection | None:
    """Races are looked for late, and one may be why a value is undefined, so they go first."""
    try:
        try:
            if machine.grid.size:
                machine.run()
        except Found as found:
            if found.finding.kind in ("uninitialised", "reads_outside"):
                races.finish()
            raise
        except OverBudget:
            races.finish()
            raise
        for each in machine.detectors:
            each.finish()
    except Found as found:
        return found.finding
    return None
