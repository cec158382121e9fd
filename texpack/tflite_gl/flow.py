"""Flow: which programs read and write each shared object, and whether a model can be run at all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from .parts import Object, Program

MAX_OBJECT_BYTES, MAX_TOTAL_BYTES = 256 << 20, 2 << 30
MAX_WORKGROUPS, MAX_WORKGROUP_SIZE, MAX_INVOCATIONS = 65535, 1024, 1 << 28
MAX_BINDING = 255


class Use(NamedTuple):
    program: int
    object: Object


class Shared(NamedTuple):
    """The uses of one global id.

    A buffer may be reused with another size or type, so each has its own object.
    """

    reads: list[Use]
    writes: list[Use]

    @property
    def first(self) -> Use:
        return min(self.reads + self.writes, key=lambda use: use.program)

    @property
    def last(self) -> Use:
        """The last write, or else the last read. It decides the final size and type of the contents."""
        return (self.writes or self.reads)[-1]

    @property
    def largest(self) -> Object:
        return max((use.object for use in self.reads + self.writes), key=lambda each: each.nbytes)

    @property
    def is_input(self) -> bool:
        return self.first in self.reads[:1]

    @property
    def is_output(self) -> bool:
        return bool(self.writes) and all(use.program <= self.last.program for use in self.reads[-1:])


def shared_objects(programs: Sequence[Program]) -> dict[int, Shared]:
    found: dict[int, Shared] = {}
    for number, program in enumerate(programs):
        for each in program.objects:
            if each.global_id is not None:
                shared = found.setdefault(each.global_id, Shared([], []))
                if each.access != "WRITE":
                    shared.reads.append(Use(number, each))
                if each.access != "READ":
                    shared.writes.append(Use(number, each))
    return dict(sorted(found.items()))


def obstacles(programs: Sequence[Program]) -> Iterator[str]:
    """Why the programs cannot run on any device. This makes no GL call."""
    shared = {global_id: each.largest for global_id, each in shared_objects(programs).items()}
    for number, program in enumerate(programs):
        yield from (f"program {number}, {problem}" for problem in _of_dispatch(program))
        bound: set[tuple[str, int]] = set()
        for place, each in enumerate(program.objects):
            problems = [*_of_object(each), *_of_sharing(each, shared)]
            if (each.type, each.binding) in bound:
                problems.append(f"binding: {each.binding} is taken")
            bound.add((each.type, each.binding))
            yield from (f"program {number}, object {place}, {problem}" for problem in problems)
    total = sum(len(each.data or b"") for program in programs for each in program.objects)
    if (total := total + sum(each.nbytes for each in shared.values())) > MAX_TOTAL_BYTES:
        yield f"its objects take {total} bytes, and the limit is {MAX_TOTAL_BYTES}"


def _of_dispatch(program: Program) -> Iterator[str]:
    size, groups = program.workgroup_size, program.number_workgroups
    if not 1 <= prod(size) <= MAX_WORKGROUP_SIZE:
        yield f"workgroup_size: {size} must make 1 to {MAX_WORKGROUP_SIZE} invocations"
    elif not all(1 <= count <= MAX_WORKGROUPS for count in groups):
        yield f"number_workgroups: each of {groups} must be 1 to {MAX_WORKGROUPS}"
    elif prod(size) * prod(groups) > MAX_INVOCATIONS:
        yield f"number_workgroups: {groups} make over {MAX_INVOCATIONS} invocations, the limit"


def _of_object(each: Object) -> Iterator[str]:
    if unknown := [name for name in ("type", "data_type") if getattr(each, name) == "UNKNOWN"]:
        yield f"{unknown[0]}: it is UNKNOWN"
    elif not 0 < each.nbytes <= MAX_OBJECT_BYTES:
        yield f"size: {each.size} takes {each.nbytes} bytes, and must take 1 to {MAX_OBJECT_BYTES}, the limit"
    elif each.data is not None and not each.nbytes <= len(each.data) <= (
        each.nbytes if each.type == "TEXTURE" else MAX_OBJECT_BYTES
    ):
        yield f"data: it has {len(each.data)} bytes, but size {each.size} takes {each.nbytes}"
    if each.binding > MAX_BINDING:
        yield f"binding: it is {each.binding}, and the limit is {MAX_BINDING}"


def _of_sharing(each: Object, shared: dict[int, Object]) -> Iterator[str]:
    if each.global_id is None:
        return
    other = shared[each.global_id]
    if each.type != other.type or (
        each.type == "TEXTURE" and (each.size, each.dtype) != (other.size, other.dtype)
    ):
        yield f"global_id: {each.global_id} is elsewhere a {other.data_type} {other.type} of {other.size}"
