"""Window: a box of texels, with all that a picture shows about each slot."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._support.vocabulary import DATA, PADDING, name_buffer_element, name_slot
from ..storage import Array, bits

# From the smallest errors to the largest. The page's style sheet has the same.
COLOURS = ((255, 237, 160), (254, 194, 96), (247, 133, 60), (215, 48, 39), (115, 0, 30))


class Shading(NamedTuple):
    levels: Array  # 0 where a slot is right, and otherwise 1 more than its place in COLOURS
    names: tuple[str, ...]  # one for each colour

    @staticmethod
    @np.errstate(all="ignore")
    def of(values: Array, wanted: Array, wrong: Array) -> Shading:
        """Shade wrong slots by the size of their error. NaN and infinity get the darkest shade."""
        errors = abs(values[wrong].astype(np.float64) - wanted[wrong])
        largest = errors[np.isfinite(errors)].max(initial=0) or 1
        bounds = largest / 10.0 ** np.arange(len(COLOURS))[::-1]
        levels = np.zeros(wrong.shape, np.uint8)
        levels[wrong] = 1 + np.searchsorted(bounds[:-1], errors)
        return Shading(levels, tuple(f"up to {bound:.2g}" for bound in bounds))


Place = tuple[int, int, int, int]  # layer, y, x and lane, from the window's corner


@dataclass(frozen=True)
class Window:
    """The arrays are (layers, height, width, lanes). Without `values`, slots show their flat indices."""

    origin: tuple[int, int, int]  # layer, y, x
    extent: tuple[int, int, int]  # of the whole texture, in the same order
    is_layered: bool
    tensor_shape: tuple[int, ...]
    kinds: Array
    elements: Array
    values: Array | None = None
    wanted: Array | None = None
    wrong: Array | None = None
    shading: Shading | None = None
    fault: Place | None = None  # the wrong slot that a page opens at
    buffer_itemsize: int | None = None  # Set for a buffer, which has one layer and one row.

    def opening_at(self, fault: Place | None) -> Window:
        """Set the slot that a page opens at: `fault` if it is inside, or else the first mismatch inside."""
        if self.wrong is None or not self.wrong.any():
            return self
        places = np.argwhere(self.wrong)
        is_it = (np.add(places, (*self.origin, 0)) == fault).all(axis=1)
        return replace(self, fault=tuple(places[is_it.argmax()].tolist()))

    @property
    def is_whole(self) -> bool:
        return self.kinds.shape[:3] == self.extent

    def buffer_element(self, place: Place) -> int:
        """The element's offset from the start of the buffer."""
        return (self.origin[2] + place[2]) * int(self.kinds.shape[3]) + place[3]

    def describe_place(self, place: Place) -> str:
        if self.buffer_itemsize:
            return name_buffer_element(self.buffer_element(place), self.buffer_itemsize)
        layer, y, x = (start + step for start, step in zip(self.origin, place, strict=False))
        return name_slot(x, y, layer if self.is_layered else None, place[3])

    def is_wrong(self, place: Place) -> bool:
        return self.wrong is not None and bool(self.wrong[place])

    def is_dirty(self, place: Place) -> bool:
        return self.kinds[place] != DATA and self.values is not None and bool(bits(self.values)[place])

    def label(self, place: Place) -> str:
        if self.kinds[place] != DATA and not self.is_dirty(place):
            return "." if self.kinds[place] == PADDING else "-"
        return str(self.elements[place]) if self.values is None else short(self.values[place])

    def index(self, place: Place) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.elements[place], self.tensor_shape)))

    def describe(self) -> str:
        """Which part of the texture or the buffer this is."""
        if self.buffer_itemsize:
            first, total = self.buffer_element((0, 0, 0, 0)), self.extent[2] * self.kinds.shape[3]
            return f"buffer elements {first} to {first + self.kinds.size - 1} of {total}"
        sides = zip(("layer", "y", "x"), self.origin, self.kinds.shape, self.extent, strict=False)
        cuts = [
            f"{name} {start} to {start + size - 1} of {whole}"
            for name, start, size, whole in sides
            if size < whole
        ]
        return ", ".join(reversed(cuts))


def short(value: np.generic) -> str:
    number = value.item()
    is_whole = isinstance(number, int) or (
        isinstance(number, float) and number.is_integer() and abs(number) < 1e9
    )
    return f"{number:.0f}" if is_whole else f"{number:.4g}"


@np.errstate(all="ignore")
def summarise(values: Array, is_data: Array) -> str:
    """The range and the NaN count of the data slots."""
    numbers = values[is_data]
    nans = int(np.count_nonzero(np.isnan(numbers)))
    if nans == numbers.size:
        return f"{nans} NaN" if nans else "no values"
    return f"values {short(np.fmin.reduce(numbers))} to {short(np.fmax.reduce(numbers))}, {nans} NaN"
