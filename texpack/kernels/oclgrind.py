"""OclgrindChecker: stands in for the checker on OpenCL C, as no compiler gives SPIR-V that ours runs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from math import prod
from typing import NamedTuple

from .._support.processes import NoAnswer
from ..backends.base import Job, Request, Resource
from ..backends.isolation import Worker
from ..backends.opencl import drivers, oclgrind
from ..checker import Outcome
from ..checker.detectors import barriers, races, strays, undefined
from ..checker.events import Detection
from ..checker.workloads import Workload
from ..errors import CannotCheck, CompileError, DeviceError, InputError
from ..languages.base import Module
from ..languages.places import NOWHERE, Place
from ..storage import Array
from .drafts import GUARD_TEXELS

_SECONDS = 10
_STEPS_TO_START, _STEPS_AN_INVOCATION, _STEPS_AN_ELEMENT = 300, 5, 5  # Oclgrind does not count its own.
_DEED = re.compile(r"(?:ntity: +Global(\(.*?\)).*\n)?\t  (.*)\n\tAt line (\d+)")
_ADDRESS = re.compile(r"(\w+) memory address (0x\w+)")
_UNSET = re.compile(r":(\d+):\d+: warning: variable '(\w+)' (?:is|may be) uninitialized when used here")
_SIGNS_OF_A_MASK = (r"\?|bitselect", r"(?:float|half|int)(?:2|3|4|8|16)\b")
_BARRIER = "Put barrier(CLK_{}_MEM_FENCE) between the two. mem_fence() alone waits for nobody."
_ATOMIC_READ = "Read it atomically too, as atomic_or(pointer, 0) does, or put a barrier between the two."
_COPY_FIX = "Put a barrier before the copy, and call wait_group_events before its target is used."
_VECTOR_HINT = " Oclgrind takes both sides of a vector's ?: or bitselect() for used, so write select()."
# By the texel before an image that glsl/kernel/oclgrind.cl writes to.
_MISUSES = {
    -1: (
        "at whole coordinates, through a linear or normalised sampler",
        "Give it float coordinates, or a plain sampler.",
    ),
    -2: (
        "through a sampler that repeats, without normalised coordinates",
        "Use CLK_ADDRESS_CLAMP or CLK_ADDRESS_CLAMP_TO_EDGE.",
    ),
    -3: (
        "as another type than it holds",
        "Use the function for its type: read_imagef or write_imagef for floats.",
    ),
}
_LOCAL_HINT = " A local argument has an element for each invocation, unless uniforms= gives its bytes."


@cache
def _worker() -> Worker:
    return Worker(oclgrind.__name__, Request())


class _Step(NamedTuple):
    who: str
    instruction: str
    place: Place

    @property
    def verb(self) -> str:
        is_store = re.search(r"^store |vstore|llvm\.mem", self.instruction)
        return "atomically writes" if "atom" in self.instruction else "writes" if is_store else "reads"


class _Message(NamedTuple):
    title: str
    steps: list[_Step]
    text: str
    space: str  # of its address
    address: int


class OclgrindChecker:
    """It tells neither the lines that ran nor the values."""

    name, length = "Oclgrind", 0

    def __init__(self, module: Module) -> None:
        self._module, self.places, self.untaken_guards = module, set[Place](), list[tuple[int, ...]]()
        self._is_strict = True  # until a harmless race has been found

    def step_cost(self, groups: tuple[int, ...]) -> float:
        return 1 + prod(groups) / 100

    def watch(self, workload: Workload, subgroup_size: int, budget: float) -> None:
        return None

    def run(
        self, workload: Workload, judged: Mapping[str, Array], subgroup_size: int, budget: float
    ) -> Outcome:
        if not drivers.oclgrind_library():
            raise CannotCheck(f"it, as {drivers.NO_OCLGRIND}")
        if self._module.facts.uses_subgroups:
            raise CannotCheck("subgroup functions")
        sides = (int(each[0]) for name, each in workload.uniforms.items() if name.startswith("local_size"))
        elements = sum(each.contents.size for each in workload.resources.values())
        invocations = prod(workload.groups) * prod(sides)
        spent = _STEPS_TO_START + _STEPS_AN_INVOCATION * invocations + _STEPS_AN_ELEMENT * elements
        if spent > budget or not (log := self._log(workload, judged)):
            return Outcome(spent * (spent <= budget), is_complete=False)
        outcome = _Reading(self._module, log, workload.is_robust).outcome()
        if not (self._is_strict and outcome.finding and outcome.finding.kind == "race"):
            return replace(outcome, spent=spent)
        self._is_strict, race = False, outcome.finding
        outcome = self.run(workload, judged, subgroup_size, budget)
        if not outcome.finding:
            outcome.warnings["race"] = replace(
                race, summary=races.HARMLESS.format(f"`{race.variable}`" if race.variable else "local memory")
            )
        return outcome

    def _log(self, workload: Workload, judged: Mapping[str, Array]) -> oclgrind.Log | None:
        given = workload.resources.items()
        resources = {
            name: Resource.buffer(each.contents)._replace(data=each.contents) for name, each in given
        }
        job, unset = (
            Job(workload.uniforms, resources, (), workload.groups),
            {name for name, each in given if not each.is_set},
        )
        try:
            log: oclgrind.Log = _worker().call(
                oclgrind.run, (self._module.text, job, unset, judged, self._is_strict), _SECONDS
            )
        except NoAnswer as error:
            if error.kind == "timeout":
                return None
            raise CannotCheck("it without crashing") from None
        except CompileError as error:
            raise CannotCheck(" ".join(error.problem.splitlines()[:2])) from None
        except (DeviceError, InputError) as error:
            raise CannotCheck(f"it ({error.problem})") from None
        if found := re.search(r"FATAL ERROR.*\n(.*)", log.text):
            raise CannotCheck("arithmetic in half" if "float size: 2" in found[1] else f"it ({found[1]})")
        return log


class _Reading:
    """Of one log, by the rules of our checker as far as the log allows."""

    def __init__(self, module: Module, log: oclgrind.Log, is_robust: bool) -> None:
        self._module, self._log, self._is_robust = module, log, is_robust
        texts = re.findall(r"^\S.*\n(?:\t.*\n|Unsupported.*\n)+", log.text, re.MULTILINE)
        self._messages = list(map(self._message, texts))

    def _message(self, text: str) -> _Message:
        steps = [
            _Step(f"invocation {who.replace(',', ', ')}", code, self._place(int(line)))
            for who, code, line in _DEED.findall(text)
        ]
        found = _ADDRESS.search(title := text.partition("\n")[0])
        space, address = (found[1], int(found[2], 16)) if found else ("", 0)
        return _Message(title, steps or [_Step("an invocation", "", NOWHERE)], text, space, address)

    def _having(self, pattern: str) -> Iterator[_Message]:
        return (each for each in self._messages if re.search(pattern, each.title))

    def _place(self, line: int) -> Place:
        line -= self._log.first_line - 1
        return self._module.place(line) if 0 < line <= len(self._module.lines) else NOWHERE

    def outcome(self) -> Outcome:
        if finding := next(filter(None, map(self._certain, self._messages)), None):
            return Outcome(finding=finding)
        if race := next(self._having("data race"), None):
            return Outcome(finding=self._race(race))
        reads = list(self._having("^Invalid read"))
        for each in self._having("exceeds static"):  # Inside a larger object that meets a defined value.
            if not any(each.steps == other.steps for other in reads):
                return Outcome(finding=self._stray(each, "A value is read from outside {}."))
        if self._is_robust and any(each.space == "global" for each in reads):
            return Outcome()  # Oclgrind takes those zeros for undefined.
        use, what = self._use()
        if use and not reads:
            return Outcome(finding=self._uninitialised(use, what))
        outcome = Outcome()
        if use:
            read = next((each for each in reads if each.steps[0].who == use.who), reads[0])
            finding = self._stray(read, f"A value from outside {{}} {what}.")
            used = [(use.place, f"that value {what}")] * (use.place != read.steps[0].place)
            outcome.suspect = replace(finding, remarks=(*finding.remarks, *used))
            # Of a vector that lies across a buffer's end, the lanes inside count as undefined too.
            if not (self._is_partly_inside(reads) and all(map(self._meets_poison, reads))):
                return Outcome(finding=outcome.suspect)
        for each in reads[::-1]:
            outcome.warnings[each.steps[0].place] = self._stray(
                each, "A value from outside {} is dropped, but a GPU may fault on reading it."
            )
            if "addrspace(2)" in each.steps[0].instruction:  # All that is constant counts as defined.
                outcome.suspect = self._stray(each, "A value is read from outside {}.")
                outcome.finding = outcome.finding if self._meets_poison(each) else outcome.suspect
        return outcome

    def _certain(self, message: _Message) -> Detection | None:
        """A fault whatever else happens. Raises CannotCheck for a message that is not known."""
        title, step = message.title, message.steps[0]
        if "divergence" in title:
            return self._divergence(message)
        name, _, offset, is_image = self._buffer(message) or ("", 0, 0, False)
        if is_image and (misuse := _MISUSES.get(offset // oclgrind.HEADER_BYTES)):
            how, fix = misuse
            summary = f"`{name}` is used {how}, which is undefined."
            return Detection("image_misuse", summary, ((step.place, "it is used here"),), fix, name)
        if re.search("^Invalid (?:write|atomic)", title) or (
            "exceeds static" in title and step.verb != "reads"
        ):
            return self._stray(message, "The shader writes outside {}.")
        if "align" in title:
            remark = (step.place, f"{step.who} {step.verb} through it")
            fix = "Use vload and vstore, which need only an element's alignment."
            return Detection("misaligned", "A pointer is not aligned for its type.", (remark,), fix)
        if "event" in title:
            return Detection(
                "race", "A copy is not waited for.", self._copies(), "Call wait_group_events on each."
            )
        if not re.search("data race|^Invalid read|exceeds static|^Controlflow|^Uninitialized", title):
            raise CannotCheck(f"it ({title})")
        return None

    def _copies(self) -> tuple[tuple[Place, str], ...]:
        lines = (n for n, line in enumerate(self._module.lines, 1) if "async_work_group" in line)
        return tuple((self._module.place(each), "a copy starts here") for each in lines)

    def _use(self) -> tuple[_Step | None, str]:
        """Of an undefined value. The surest comes first."""
        flow = [each.steps[0] for each in self._having("^Controlflow")]
        for step in (each for each in flow if "call " not in each.instruction):
            return step, "decides a branch"
        for each in self._having("^Uninitialized (?:address|index|mask)"):
            return each.steps[0], "decides an address"
        stores = [
            each for each in self._having("written to global") if each.address <= (self._log.undefined or 0)
        ]
        if stores and self._log.undefined and self._log.undefined - max(each.address for each in stores) < 64:
            return max(stores, key=lambda each: each.address).steps[0], "reaches the result"
        calls = ((each, re.search(r"@_Z(\d+)(\w+)", each.instruction)) for each in flow)
        lost = (
            each
            for each, name in calls
            if not (name and oclgrind.FOLLOWED.fullmatch(name[2][: int(name[1])]))
        )
        return next(lost, None), "reaches a built-in function"

    def _buffer(self, message: _Message) -> tuple[str, int, int, bool] | None:
        """Its name and bytes, the place in it, and whether it is an image."""
        for start, (name, size, is_image) in self._log.buffers.items():
            if message.space in ("global", "constant") and abs(message.address - start) < 1 << 47:
                return name, size, message.address - start, is_image
        return None

    def _is_partly_inside(self, reads: list[_Message]) -> bool:
        return any(
            not is_image and 0 <= offset < size
            for _, size, offset, is_image in filter(None, map(self._buffer, reads))
        )

    def _meets_poison(self, read: _Message) -> bool:
        _, size, offset, is_image = self._buffer(read) or ("", 0, 0, True)
        return not is_image and -GUARD_TEXELS <= offset < size + GUARD_TEXELS - 64

    def _stray(self, message: _Message, summary: str) -> Detection:
        step, fix, name = message.steps[0], strays.FIX, ""
        if buffer := self._buffer(message):
            name, size, offset, is_image = buffer
            amount = re.search(r"size (\d+)", message.title)
            where = f"{amount[1] if amount else 'some'} bytes at byte {offset} of `{name}`, which has {size}"
            what, where = f"`{name}`", f"a texel outside `{name}`" if is_image else where
        elif found := re.search(r"Index \((.*?)\).*size \((\d+)\)", message.title):
            what, where = "an array", f"an array at index {found[1]}, but its length is {found[2]}"
        else:
            space = "constant" if "addrspace(2)" in step.instruction else message.space
            what = f"its {space or 'own'} memory"
            where, fix = f"outside {what}", fix + _LOCAL_HINT * (message.space == "local")
        kind = "reads_outside" if "value" in summary else "writes_outside"
        remark = (step.place, f"{step.who} {'reads' if 'value' in summary else 'writes'} {where}")
        return Detection(kind, summary.format(what), (remark,), fix, name, (step.who,), binding=name)

    def _divergence(self, message: _Message) -> Detection:
        found = re.search(r"Only (\d+) out of (\d+)", message.text)
        summary = "The invocations of a work group do not all reach the same barrier."
        if found:
            summary = f"Only {found[1]} of a work group's {found[2]} invocations reach a barrier."
        remarks = dict.fromkeys((each.place, "some wait here, and others do not") for each in message.steps)
        return Detection("barrier_divergence", summary, tuple(remarks), barriers.FIX)

    def _race(self, message: _Message) -> Detection:
        first, second = sorted((message.steps * 2)[:2], key=lambda each: each.verb == "reads")
        name = (self._buffer(message) or ("",))[0]
        what = f"`{name}`" if name else f"{message.space} memory"
        if len(message.steps) < 2 and (copies := self._copies()):  # The log has no line for a copy.
            use = (first.place, f"{first.who} {first.verb} a word of {what}, with nothing to order the two")
            return Detection(
                "race", f"A copy races with an invocation on {what}.", (*copies, use), _COPY_FIX, name
            )
        if len(set(re.findall(r"Group\(.*?\)", message.text))) > 1:
            fix = races.ACROSS_GROUPS
        elif (first.verb, second.verb) == ("atomically writes", "reads"):
            fix = _ATOMIC_READ
        else:
            fix = (
                races.IN_ONE_STEP
                if first.instruction == second.instruction
                else _BARRIER.format(message.space.upper())
            )
        remarks = (
            (first.place, f"{first.who} {first.verb} a word of {what}"),
            (second.place, f"{second.who} {second.verb} it, with nothing to order the two"),
        )
        return Detection(
            "race", f"Two invocations race on {what}.", remarks, fix, name, (first.who, second.who)
        )

    def _uninitialised(self, use: _Step, what: str) -> Detection:
        """Oclgrind knows only where it is used. The compiler may know the variable, and where it is read."""
        unset = _UNSET.findall(self._log.warnings)
        names = {name for _, name in unset}
        name = names.pop() if len(names) == 1 else ""
        reads = [
            (self._place(int(line)), f"`{name}` may be read here before it is written")
            for line, _ in unset[:1]
            if name
        ]
        remarks = (*reads, (use.place, f"in {use.who} that value {what}"))
        summary = f"An uninitialised value {what}."
        may_be_masked = all(re.search(each, self._module.text) for each in _SIGNS_OF_A_MASK)
        fix = undefined.FIXES["uninitialised"] + _VECTOR_HINT * may_be_masked
        return Detection("uninitialised", summary, remarks, fix, name, (use.who,))
