"""Checks on simple arguments. Each returns the value in its plain form, or refuses it by name."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral, Real
from operator import index
from typing import Any

from ..errors import InputError, InputTypeError


def as_integers(values: Any, what: str) -> tuple[int, ...]:
    """`values` as a tuple of ints; a lone integer counts as one value."""
    try:
        return tuple(map(index, values)) if hasattr(values, "__iter__") else (index(values),)
    except TypeError:
        raise InputTypeError(f"{what} must be whole numbers, such as (2, 3, 5); got {values!r}.") from None


def as_whole(value: Any, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or index(value) < least:
        raise InputError(
            f"{name} must be a whole number of at least {least}; got {value!r:.80}.", option=name
        )
    return index(value)


def as_positive(value: Any, name: str) -> int:
    return as_whole(value, name, 1)


def as_flag(value: Any, name: str) -> bool:
    if value not in (False, True):
        raise InputError(f"{name} must be True or False; got {value!r:.80}.", option=name)
    return bool(value)


def as_choice(value: Any, name: str, choices: Iterable[str]) -> str:
    """Match a value to `choices`, ignoring case, and return the spelling in `choices`."""
    spellings = {option.lower(): option for option in choices}
    if not isinstance(value, str) or value.lower() not in spellings:
        listing = ", ".join(option if option[0].isalnum() else repr(option) for option in spellings.values())
        raise InputError(f"{name} must be one of {listing}; got {value!r:.80}.", option=name)
    return spellings[value.lower()]


def as_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, Real) and float(timeout) > 0):
        raise InputError(f"timeout must be a number of seconds above 0; got {timeout!r}.")
    return None if timeout is None else float(timeout)
