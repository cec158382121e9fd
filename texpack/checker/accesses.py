"""Remembers a run's accesses, to tell where one value came from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..languages.places import Place
from ..storage import Array
from .events import Access, Detector, LaneGrid
from .memory import SHARED, Memory


class Store(NamedTuple):
    place: Place
    lane: int
    time: int


class Loads(NamedTuple):
    offsets: Array  # of the bytes
    places: list[Place]


class Accesses(Detector):
    def __init__(self, grid: LaneGrid, memories: Mapping[str, Memory], uses_subgroups: bool) -> None:
        super().__init__(grid)
        self._memories, self._uses_subgroups = memories, uses_subgroups
        self._log: list[Access] = []

    def on_access(self, access: Access) -> None:
        self._log.append(access)

    def last_store(self, binding: str, offset: int) -> Store | None:
        for time, access in reversed(list(enumerate(self._log))):
            if access.memory is self._memories.get(binding) and access.stored is not None:
                distances = offset - access.flat(access.offsets)
                if len(lanes := access.lanes[(distances >= 0) & (distances < access.itemsize)]):
                    return Store(access.place, int(lanes[-1]), time)
        return None

    def touches(self, binding: str, span: range) -> bool:
        """Whether any access starts at one of these bytes."""
        offsets = (
            each.flat(each.offsets) for each in self._log if each.memory is self._memories.get(binding)
        )
        return any(((each >= span.start) & (each < span.stop)).any() for each in offsets)

    def has_help(self, store: Store) -> bool:
        """Whether others in its work group may have loaded values for it."""
        earlier = self._log[: store.time]
        return self._uses_subgroups or any(
            each.memory.space == SHARED and each.stored is None and each.mask[store.lane] for each in earlier
        )

    def loads_before(self, store: Store, binding: str, by_whole_group: bool) -> Loads:
        owners = self.grid.group if by_whole_group else np.arange(self.grid.size)
        offsets, places = [np.zeros(0, np.int64)], dict[Place, None]()
        for access in self._log[: store.time]:
            if access.memory is self._memories.get(binding) and access.stored is None:
                own = access._replace(mask=access.mask & (owners == owners[store.lane]))
                if own.mask.any():
                    offsets.append(np.add.outer(own.flat(own.offsets), np.arange(own.itemsize)).ravel())
                    places[own.place] = None
        return Loads(np.unique(np.concatenate(offsets)), list(places))
