"""Loads and stores: of each invocation's own variables, and of memory that they share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..storage import Array
from .events import Access
from .machine import Machine
from .memory import Memory
from .origins import Deed
from .types import Numbers, Sequence, Struct, Type
from .values import LaneValue, Tree, element, length_of, mapped, merged, signed, with_element


class Local:
    """A variable of which each invocation has its own."""

    def __init__(self, machine: Machine, name: str, contents: Tree) -> None:
        self.name, self.contents, self._frame = name, contents, machine.frame

    def load(self, machine: Machine, indices: list[LaneValue]) -> Tree:
        found = self._read(machine, self.contents, indices, machine.mask) if indices else self.contents
        if isinstance(found, LaneValue):
            return machine.loaded(found, self.name)
        return mapped(lambda value: machine.loaded(value, self.name), found)

    def store(self, machine: Machine, indices: list[LaneValue], new: Tree) -> None:
        is_for_all = machine.active == self._frame.alive
        self.contents = self._written(machine, self.contents, indices, new, machine.mask, is_for_all)

    def _read(self, machine: Machine, tree: Tree, indices: list[LaneValue], mask: Array) -> Tree:
        if not indices:
            return tree
        found, length = None, length_of(tree)
        for number, lanes in _choices(machine, indices[0], length, mask):
            is_inside = 0 <= number < length
            part = self._read(machine, element(tree, number if is_inside else 0), indices[1:], lanes)
            if not is_inside:
                deed = _deed("reads", self.name, _at(indices[0].data[0], length))
                part = _undefined(part, machine.undefined("reads_outside", self.name, deed, lanes))
            found = merged(lanes, part, found)
        return found

    def _written(
        self, machine: Machine, tree: Tree, indices: list[LaneValue], new: Tree, mask: Array, is_for_all: bool
    ) -> Tree:
        if not indices:
            return new if is_for_all else merged(mask, new, tree)
        length = length_of(tree)
        for number, lanes in _choices(machine, indices[0], length, mask):
            if not 0 <= number < length:
                machine.stray_write(
                    self.name, _deed("writes", self.name, _at(indices[0].data[0], length)), lanes
                )
                continue
            old = element(tree, number)
            part = self._written(machine, old, indices[1:], new, lanes, is_for_all and lanes is mask)
            tree = with_element(tree, number, part)
        return tree


def _choices(machine: Machine, index: LaneValue, length: int, mask: Array) -> Iterator[tuple[int, Array]]:
    """Each value of an index, with the invocations that have it. Those outside count as -1 or `length`."""
    machine.use(index, "an address")
    numbers = signed(index.data)[0]
    chosen = numbers[mask] if len(numbers) > 1 else numbers
    if len(chosen) == 1 or chosen.min() == chosen.max():
        yield int(chosen[0]), mask
        return
    numbers = numbers.astype(np.int64).clip(-1, length)
    for number in np.unique(numbers[mask]).tolist():
        machine.charge(3 + len(mask) / 500)
        yield number, mask & (numbers == number)


def _at(indices: Array, length: int) -> Deed:
    return lambda lane: f"at index {signed(indices)[lane % len(indices)]}, but its length is {length}"


def _deed(verb: str, name: str, where: Deed) -> Deed:
    return lambda lane: f"{verb} `{name}` {where(lane)}"


def _either(is_first: Array, first: Deed, second: Deed) -> Deed:
    return lambda lane: first(lane) if is_first[lane] else second(lane)


def _undefined(tree: Tree, numbers: Array) -> Tree:
    return mapped(lambda value: LaneValue(value.data, np.tile(numbers, (len(value.data), 1))), tree)


class Address(NamedTuple):
    type: Type
    offset: Array  # in bytes: one for each invocation, or one for all
    mask: Array  # the invocations whose indices are within bounds
    strays: Array | None = None  # the others
    where: Deed = str  # of each of those


class MemoryView:
    """A variable in memory. `base` is where each invocation's work group has its copy."""

    def __init__(self, name: str, memory: Memory, of: Type, base: Array, is_robust: bool = False) -> None:
        self.name, self.memory, self.type, self._base = name, memory, of, base
        self.is_robust = is_robust  # The target gives zero outside it.

    def load(self, machine: Machine, indices: list[LaneValue]) -> Tree:
        address = self.address(machine, indices)
        found = self._read(machine, address.type, address.offset, address.mask)
        return self.with_strays(machine, found, address)

    def store(self, machine: Machine, indices: list[LaneValue], new: Tree) -> None:
        address = self.address(machine, indices)
        if address.strays is not None:
            machine.stray_write(self.name, self.deed("writes", address), address.strays)
        self.write(machine, address.type, address.offset, address.mask, new)

    def address(self, machine: Machine, indices: list[LaneValue]) -> Address:
        of, offset, mask = self.type, self._base, machine.mask
        where: Deed = str
        for index in indices:
            if isinstance(of, Struct):
                member = int(index.data[0, 0])
                offset, of = offset + of.offsets[member], of.members[member]
                continue
            assert isinstance(of, Numbers | Sequence)
            machine.use(index, "an address")
            length = self.length(of, int(offset[0])) if of.length is None else of.length
            numbers = signed(index.data)[0].astype(np.int64)
            is_outside = numbers.view(np.uint64) >= length
            if is_outside.any() and (strays := mask & is_outside).any():
                mask, where = mask & ~strays, _either(strays, _at(numbers, length), where)
            offset, of = offset + numbers * of.stride, of.element
        return Address(of, offset, mask, None if mask is machine.mask else machine.mask & ~mask, where)

    def deed(self, verb: str, address: Address) -> Deed:
        return _deed(verb, self.name, address.where)

    def rewrite_vector(self, machine: Machine, indices: list[LaneValue]) -> None:
        """It counts as a read: what was there is put back, unless another invocation has changed it."""
        of, offset, mask, *_ = self.address(machine, indices)
        assert isinstance(of, Numbers)
        machine.access(
            Access(
                self.memory, _components(of, offset), of.dtype.itemsize, mask, machine.place, is_implied=True
            )
        )

    def length(self, array: Numbers | Sequence, start: int) -> int:
        """Of the array that runs to the end of the buffer."""
        return max(self.memory.size - start, 0) // array.stride

    def with_strays(self, machine: Machine, found: Tree, address: Address) -> Tree:
        if address.strays is None:
            return found
        zeros = mapped(lambda value: LaneValue(np.zeros_like(value.data[:, :1])), found)
        if not self.is_robust:
            deed = self.deed("reads", address)
            zeros = _undefined(zeros, machine.undefined("reads_outside", self.name, deed, address.strays))
        return merged(address.strays, zeros, found)

    def _read(self, machine: Machine, of: Type, offset: Array, mask: Array) -> Tree:
        if not isinstance(of, Numbers):
            return [self._read(machine, part, offset + start, mask) for part, start in _parts(machine, of)]
        offsets = _components(of, offset)
        machine.access(Access(self.memory, offsets, of.dtype.itemsize, mask, machine.place))
        value = self.memory.read(offsets, of.dtype)
        if value.origin is not None and mask is not machine.mask:
            value = LaneValue(value.data, value.origin * mask)
        return machine.loaded(value, self.name)

    def write(self, machine: Machine, of: Type, offset: Array, mask: Array, new: Tree) -> None:
        if not isinstance(of, Numbers):
            for (part, start), value in zip(_parts(machine, of), new, strict=True):
                self.write(machine, part, offset + start, mask, value)
            return
        data = new.data.astype(of.dtype, copy=False)
        access = Access(self.memory, _components(of, offset), of.dtype.itemsize, mask, machine.place, data)
        machine.access(access)
        origin = None if new.origin is None else access.flat(new.origin)
        self.memory.write(access.flat(access.offsets), access.flat(data), origin)


def _components(of: Numbers, offset: Array) -> Array:
    return offset[None] if of.length == 1 else np.add.outer(np.arange(of.length) * of.stride, offset)


def _parts(machine: Machine, of: Type) -> list[tuple[Type, int]]:
    if isinstance(of, Struct):
        return list(zip(of.members, of.offsets, strict=True))
    assert isinstance(of, Sequence)
    machine.charge((of.length or 0) * (2 + machine.grid.size / 500))
    return [(of.element, number * of.stride) for number in range(of.length or 0)]
