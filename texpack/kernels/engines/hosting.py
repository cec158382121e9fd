"""What a host is told, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError
from ...languages.base import Facts
from ...languages.bindings import Binding
from ...layouts.planning import Plan
from ...layouts.shapes import Shape
from ...storage import Array


@dataclass
class Task:
    """The plans are by the names that the user gave, in the user's order."""

    inputs: Mapping[str, Plan]
    outputs: Mapping[str, Plan]
    bindings: Mapping[str, Binding]
    local_size: tuple[int | str, ...]
    facts: Facts
    uniforms: Mapping[str, Array]  # as the user gave them
    constants: Mapping[str, Array]  # likewise

    @property
    def input(self) -> Plan:
        return next(iter(self.inputs.values()))

    @property
    def output(self) -> Plan:
        return next(iter(self.outputs.values()))

    @property
    def members(self) -> set[str]:
        """Of all blocks."""
        return {member.name for each in self.bindings.values() for member in each.members}

    def constant(self, number: int, default: int) -> int:
        """As the user gave it, by its number or by any of its names."""
        own = (each for each in self.bindings.values() if each.kind == "constant" and each.number == number)
        names = (name for each in own for name in (each.name, *each.aliases))
        return next((int(self.constants[name]) for name in names if name in self.constants), default)


@dataclass
class Setup:
    """The shader takes those of the values that it declares, and that the user has not given."""

    members: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    invocations: Shape = ()
    groups: Shape = ()  # where the invocations do not tell them
    names: dict[str, str] = field(
        default_factory=dict
    )  # the shader's own, for members that the user may give
    inputs: dict[str, str] = field(default_factory=dict)  # the bindings of those whose names it does not know
    output: str | None = None  # the binding of an output that has no name
    buffer_step: int = 1  # Buffers are allocated in multiples of this many bytes.
    binds_dummies: bool = False  # for buffers that this variant of the shader does not read


def local_size(*sides: int) -> dict[str, int]:
    return {f"local_size_{axis}": side for axis, side in zip("xyz", sides, strict=True)}


def foreign(planned: Plan, dialect: str, prefix: str) -> InputError:
    return InputError(
        f"dialect={dialect!r} does not know how its engine would describe layout {planned.layout}.",
        f"Name one of the layouts that start with {prefix}, or use dialect='vulkan'.",
    )
