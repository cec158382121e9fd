"""Views into a larger buffer, as ggml and PyTorch have them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._support.validation import as_integers, as_whole
from ...errors import InputError
from ..layout import ANY_RANK, OWN, PLAIN_BUFFER, Layout, declare
from ..shapes import MAX_RANK
from ..strides import ANY_STRIDES, NO_GAPS, WHOLE_ROWS, Striding

_MAX_STEP = 2**31 - 1


def strided(offset: int | None = None, strides: Any = None) -> Layout:
    return _view(ANY_STRIDES, offset, strides)


def strided_rows(offset: int | None = None, strides: Any = None) -> Layout:
    return _view(WHOLE_ROWS, offset, strides)


def strided_offset(offset: int | None = None) -> Layout:
    return _view(NO_GAPS, offset, None)


def _view(freedom: str, offset: int | None, given: Any) -> Layout:
    offset = None if offset is None else as_whole(offset, "offset")
    strides = None if given is None else as_integers(given, "strides")
    if len(strides or ()) > MAX_RANK or not all(
        0 <= each <= _MAX_STEP for each in (offset or 0, *(strides or ()))
    ):
        raise InputError(f"A view has an offset and up to {MAX_RANK} strides, each from 0 to {_MAX_STEP}.")
    if freedom == WHOLE_ROWS and strides and strides[-1] != 1:
        raise InputError(f"The last stride of strided_rows is 1; got {strides}.", "Name the layout strided.")
    plain = declare(
        PLAIN_BUFFER, OWN, ranks=ANY_RANK if strides is None else [len(strides)], gaps_are_spare=True
    )
    return replace(plain, view=Striding(freedom, offset, strides))


VIEWS: dict[str, Callable[..., Layout]] = {
    each.__name__: each for each in (strided, strided_rows, strided_offset)
}
