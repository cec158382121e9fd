"""Where a loaded array came from, so that a fault of its file is never blamed on the GPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..storage import Array


class Doubt(NamedTuple):
    """Another way to read a file."""

    sentence: str  # It follows the file's name. {prefix} stands for the start of the file's flags.
    values: Array  # about what that reading gives
    is_likely: bool = False  # If not, it counts only where it fits and the plain reading does not.


@dataclass(frozen=True)
class Origin:
    name: str = ""
    lines_read: str = ""  # for text
    doubts: Sequence[Doubt] = ()
    flag_prefix: str = "--"
    blocks: tuple[str, tuple[int, ...]] | None = None  # the layout and the shape, if the file states them

    @property
    def note(self) -> str:
        if self.blocks:
            return f"{self.name} says that it holds shape {self.blocks[1]} as {self.blocks[0]}."
        return self.lines_read and f"Read {self.lines_read} of {self.name}."

    def refusal(self, doubt: Doubt, start: str = "") -> InputError:
        sentence = doubt.sentence.replace("{prefix}", self.flag_prefix)
        return InputError(f"{start or self.name} {sentence}.")


class _Owner(np.ndarray[Any, Any]):
    origin: Origin


def with_origin(values: Array, origin: Origin) -> Array:
    """Copy the array in native byte order and attach its origin. Views keep the origin; copies lose it."""
    owner = _Owner(values.shape, values.dtype.newbyteorder("="))
    owner[...], owner.origin = values, origin
    return owner.view(np.ndarray)


def origin_of(array: object) -> Origin:
    """The origin of a loaded array. A slice or a copy has an empty one."""
    while (
        isinstance(array, np.ndarray) and isinstance(array.base, np.ndarray) and array.base.size == array.size
    ):
        array = array.base
    return getattr(array, "origin", Origin()) if isinstance(array, _Owner) else Origin()


def refuse_misreading(array: Any, wanted: str, fits: Callable[[Array], object]) -> None:
    """Raise InputError if another reading of the array's file fits.

    Call it when the array itself does not.
    """
    origin = origin_of(array)
    for doubt in origin.doubts:
        is_explained = False
        with suppress(InputError):
            is_explained = bool(fits(doubt.values))
        if is_explained:
            raise origin.refusal(
                doubt, f"{origin.name} has {array.size} values, which do not fit {wanted}. It"
            )


def refuse_likely_doubt(array: object) -> None:
    origin = origin_of(array)
    if doubt := next((each for each in origin.doubts if each.is_likely), None):
        raise origin.refusal(doubt)
