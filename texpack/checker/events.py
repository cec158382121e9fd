"""What the machine announces as it runs, and what a detector makes of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np

from ..languages.places import Place
from ..storage import Array
from .memory import Memory
from .origins import UndefinedOrigin
from .values import LaneValue

DEVICE, WORK_GROUP, SUBGROUP = "device", "work group", "subgroup"


class LaneGrid:
    """The invocations of a dispatch. Each is a lane, and those of a group or a subgroup are neighbours."""

    def __init__(
        self,
        groups: tuple[int, ...],
        local_size: tuple[int, ...],
        subgroup_size: int,
        only: tuple[int, ...] = (),
    ) -> None:
        """`only` has the flat numbers of the work groups that run, if not all do."""
        self.groups, self.local_size, self.subgroup_size = (*groups, 1, 1)[:3], local_size, subgroup_size
        self._numbers = np.array(only) if only else np.arange(prod(groups))
        self.group_size, self.group_count = prod(local_size), len(self._numbers)
        self.size = self.group_size * self.group_count
        self.group, self.local = np.divmod(np.arange(self.size), self.group_size)
        self.subgroups_in_a_group = -(-self.group_size // subgroup_size)

    def subgroup(self, lanes: Array) -> Array:
        return np.asarray(
            self.group[lanes] * self.subgroups_in_a_group + self.local[lanes] // self.subgroup_size
        )

    def group_ids(self) -> Array:
        return np.array(np.unravel_index(self._numbers[self.group], self.groups, order="F"))

    def local_ids(self) -> Array:
        return np.array(np.unravel_index(self.local, self.local_size, order="F"))

    def name_group(self, lane: int) -> str:
        return f"work group {_position(self._numbers[self.group[lane]], self.groups)}"

    def name(self, lane: int) -> str:
        return f"invocation {_position(self.local[lane], self.local_size)} of {self.name_group(lane)}"


def _position(flat: int, sizes: tuple[int, ...]) -> str:
    """Without the axes of size 1 at the end."""
    position = tuple(map(int, np.unravel_index(flat, sizes, order="F")))
    axes = max((axis + 1 for axis, size in enumerate(sizes) if size > 1), default=1)
    return str(position[:axes] if axes > 1 else position[0])


class Access(NamedTuple):
    """A load or a store of a scalar or a vector, by the invocations in the mask."""

    memory: Memory
    offsets: Array  # in bytes, in the shape of a Value
    itemsize: int
    mask: Array
    place: Place
    stored: Array | None = None
    scope: str | None = None  # of an atomic operation
    is_implied: bool = False  # by a store to one component of this vector

    def flat(self, array: Array) -> Array:
        """The entries of the invocations in the mask."""
        shape = (len(self.offsets), len(self.mask))
        return (
            (array if array.shape == shape else np.broadcast_to(array, shape)).compress(self.mask, 1).ravel()
        )

    @property
    def lanes(self) -> Array:
        lanes = self.mask.nonzero()[0]
        return lanes if len(self.offsets) == 1 else np.tile(lanes, len(self.offsets))


class Barrier(NamedTuple):
    mask: Array
    place: Place
    waits_for: str | None  # None for one that only orders memory
    scope: str  # of the invocations that it orders memory for
    spaces: frozenset[str]  # of the memory that it orders


@dataclass(frozen=True)
class Detection:
    kind: str
    summary: str
    remarks: tuple[tuple[Place, str], ...]  # what happens on each line
    fix: str = ""
    variable: str = ""
    invocations: tuple[str, ...] = ()
    is_in_result: bool = False  # An undefined value reached it.
    binding: str = ""  # of the variable, if it has one


class Found(Exception):
    """Ends the run."""

    def __init__(self, finding: Detection) -> None:
        self.finding = finding


@dataclass
class Detector:
    """It raises Found for a fault. Each listens to the events that it needs."""

    grid: LaneGrid
    warnings: dict[object, Detection] = field(default_factory=dict)

    def on_access(self, access: Access) -> None:
        return

    def on_barrier(self, barrier: Barrier) -> None:
        return

    def on_stray_write(self, origin: UndefinedOrigin) -> None:
        return

    def on_use(self, value: LaneValue, mask: Array, place: Place, use: str) -> None:
        """A value that may be undefined decides a branch or an address."""

    def on_turn(self, place: Place) -> None:
        """A loop starts another turn."""

    def finish(self) -> None:
        return
