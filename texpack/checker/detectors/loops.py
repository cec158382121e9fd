"""Which loop a shader is stuck in."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ...languages.places import Place
from ..events import Detector


@dataclass
class Loops(Detector):
    _turns: Counter[Place] = field(default_factory=Counter)
    _last: dict[Place, int] = field(default_factory=dict)
    _clock: int = 0

    def on_turn(self, place: Place) -> None:
        self._clock += 1
        self._turns[place] += 1
        self._last[place] = self._clock

    @property
    def endless(self) -> Place | None:
        """For a run that was stopped: the outermost of the loops that were still turning."""
        running = [place for place, time in self._last.items() if 2 * time > self._clock]
        return min(running, key=self._turns.__getitem__, default=None)
