"""Keeps released textures for reuse, within a budget. Needs the context to be current."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from ..errors import DeviceError
from .surfaces import Spec, Surface

if TYPE_CHECKING:
    import moderngl

_MAX_IDLE = 256  # A tiny texture costs the driver far more than its texels.
POISON_BYTE = 0x6B


class Pool:
    def __init__(self, context: moderngl.Context, budget: int) -> None:
        self.context = context
        self.budget = budget
        self.poisons = False  # Fill what is handed out, so that old contents cannot pass for a result.
        self.in_use: set[Surface] = set()
        self.idle_bytes = 0
        self._idle: dict[Surface, None] = {}  # oldest first
        self._idle_by_spec: dict[Spec, deque[Surface]] = {}

    def take(self, spec: Spec) -> Surface:
        surface = self._remove_idle(spec) if spec in self._idle_by_spec else self._allocate(spec)
        self.in_use.add(surface)
        if self.poisons:
            surface.write(np.full(spec.nbytes, POISON_BYTE, np.uint8).view(spec.dtype).reshape(spec.shape))
        return surface

    def give_back(self, surface: Surface, reusable: bool = True) -> None:
        self.in_use.discard(surface)
        if not reusable or surface.spec.nbytes > self.budget:
            surface.delete()
            return
        self._idle[surface] = None
        self._idle_by_spec.setdefault(surface.spec, deque()).append(surface)
        self.idle_bytes += surface.spec.nbytes
        while self.idle_bytes > self.budget or len(self._idle) > _MAX_IDLE:
            self._delete_oldest()

    def delete_idle(self) -> None:
        while self._idle:
            self._delete_oldest()

    def delete_all(self) -> None:
        self.delete_idle()
        while self.in_use:
            self.in_use.pop().delete()

    def _allocate(self, spec: Spec) -> Surface:
        try:
            return Surface.allocate(self.context, spec)
        except DeviceError:
            self.delete_idle()  # The memory may be ours to free.
            return Surface.allocate(self.context, spec)

    def _delete_oldest(self) -> None:
        self._remove_idle(next(iter(self._idle)).spec).delete()

    def _remove_idle(self, spec: Spec) -> Surface:
        surface = self._idle_by_spec[spec].popleft()
        if not self._idle_by_spec[spec]:
            del self._idle_by_spec[spec]
        del self._idle[surface]
        self.idle_bytes -= spec.nbytes
        return surface
