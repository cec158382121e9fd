"""Lays out a uniform block from its members' values, by their declared types."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backends.base import Resource
from ..errors import InputError
from ..languages.bindings import Binding, Member, glsl_type_of, numbers_of
from ..storage import Array


class Block:
    def __init__(self, binding: Binding) -> None:
        self.binding = binding
        self.data = np.zeros(binding.size, np.uint8)
        self.unset = {self._own_name(member): member for member in binding.members}
        self.is_given_by_name = False

    @property
    def resource(self) -> Resource:
        return Resource.buffer(self.data[:, None])

    def has_member(self, name: str) -> bool:
        """That still lacks its value."""
        return self._key(name) in self.unset

    def give_member(self, name: str, value: Any) -> None:
        member = self.unset.pop(self._key(name))
        self._write(member, member.places(), value)
        self.is_given_by_name = len(self.binding.members) > 1

    def offer(self, name: str, value: Any) -> None:
        """A host's value, of which the member takes as much as it has room for."""
        if member := self.unset.get(self._key(name)):
            self.give_member(name, [*np.ravel(value), *[0] * len(member.places())][: len(member.places())])

    def give_whole(self, value: Array) -> None:
        """Plain numbers stand for its 32-bit words in turn. Bytes, and narrower arrays, go in as they are."""
        words, is_raw = value.ravel(), value.itemsize <= 4 and value.dtype.kind != "b"
        size = words.nbytes if is_raw else 4 * words.size
        ends = {
            each: max(each.places()) + numbers_of(each.type)[0].itemsize
            for each in self.unset.values()
            if each.is_read
        }
        if lacking := [each.name for each, end in ends.items() if end > size]:
            members = ", ".join(f"{each.type} {each.name} at {each.offset}" for each in self.binding.members)
            raise InputError(
                f"Uniform block {self.binding.name} takes {self.binding.size} bytes ({members}); got {size}, "
                f"which leaves out {', '.join(lacking)}.",
                "Add that to the host's struct, or name the members in uniforms=, and texpack lays them out.",
                option="uniforms",
            )
        if is_raw:
            self.data[:size] = np.frombuffer(words.tobytes(), np.uint8)[: self.binding.size]
        else:
            for member in self.unset.values():
                if places := [place for place in member.places() if place < size]:
                    self._write(member, places, words[np.array(places) // 4])
        self.unset = {}

    def _write(self, member: Member, places: list[int], value: Any) -> None:
        scalar = glsl_type_of(numbers_of(member.type)[0])
        values = Binding(member.name, "uniform", scalar, len(places), member.length > 1).converted(value)
        self.data[np.add.outer(places, range(values.itemsize)).ravel()] = values.view(np.uint8)

    def _key(self, name: str) -> str:
        """A name may start with the block's, or with its instance's."""
        prefix, _, rest = name.partition(".")
        is_qualified = name not in self.unset and prefix in (self.binding.name, *self.binding.aliases)
        return rest if is_qualified else name

    def _own_name(self, member: Member) -> str:
        return member.name.removeprefix(f"{self.binding.name}.")
