"""View: a picture of a texture or a buffer, as text, as HTML in Jupyter, or saved as a page or a PNG."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike

from .._support.files import write_atomically
from ..errors import InputError
from ..storage import Array
from . import page, png, text
from .window import Place, Shading, Window


@dataclass(frozen=True, repr=False)
class View:
    """A picture, as text, HTML or PNG. Get one from `texpack.show`, or from a `show` method.

    Attributes:
        title, summary, notes: The text above the picture.

    >>> tp.plan((2, 2)).show().title
    '(2, 2) as packed'
    """

    title: str
    summary: str
    notes: str
    _cut: Callable[[int, int, int], Window]  # given the most layers, rows and columns that suit the medium
    _whole: Callable[[], tuple[Array, Array, Array | Shading | None]]  # kinds, values and mismatches
    _fault: Place | None = None  # the first mismatch of a report, from the texture's corner
    _buffer_itemsize: int | None = None  # None for a texture
    _is_of_blocks: bool = False  # The notes draw the bytes, so the elements have none of their own.

    def __repr__(self) -> str:
        room, window = max(shutil.get_terminal_size((100, 24)).columns, 60), self._cut(4, 12, 8)
        if self._is_of_blocks:
            grid = text.values(self._cut(4, 32, 8), room)
        elif self._buffer_itemsize:
            grid = text.listing(window, self._buffer_itemsize, room)
        else:
            grid = text.grid(self._cut(4, 12, max((room - 8) // text.texel_width(window), 1)))
        return "\n".join([f"{self.title}: {self.summary}", *filter(None, [self.notes]), *grid])

    def _repr_html_(self) -> str:
        return page.for_a_notebook(self.__html__())

    def __html__(self) -> str:
        """A part of a page, without its style and script."""
        return page.section(
            self.title, self.summary, self.notes, self._cut(8, 32, 16).opening_at(self._fault)
        )

    def save_html(self, path: str | PathLike[str]) -> None:
        """One self-contained page, with the tensor and its texture side by side.

        Args:
            path: Where to write. The file is replaced atomically.
        """
        write_atomically(path, page.document(self.title, [self.__html__()]))

    def save_png(self, path: str | PathLike[str]) -> None:
        """The whole buffer, or the whole texture lane by lane: its values, or for a report its mismatches.

        Args:
            path: Where to write. The file is replaced atomically.
        """
        kinds, values, wrong = self._whole()
        if not kinds.size:
            raise InputError(f"{self.title} is empty, so there is no picture to save.")
        write_atomically(path, png.draw(self.title, kinds, values, wrong, self._fault, self._buffer_itemsize))
