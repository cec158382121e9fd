"""Finds the Layout that a name, a name with options or a pattern stands for."""

from __future__ import annotations

import ast
import inspect
import re
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import InputError, InputTypeError
from .families import BUILT_IN
from .model import Layout

LayoutLike = str | Layout

_WITH_OPTIONS = re.compile(r"(\w+)\s*\(.*\)", re.DOTALL)


def layout_names() -> list[str]:
    """The name of every layout."""
    return [*BUILT_IN]


def layout(name: LayoutLike, /, **options: Any) -> Layout:
    """The layout with this name and these options.

    >>> layout("tfjs_packed", uploaded=True) == layout("tfjs_packed(uploaded=True)")
    True
    """
    if isinstance(name, str):
        found = _from_text(name)
    elif isinstance(name, Layout):
        found = name
    else:
        raise InputTypeError(f"A layout is a name, a pattern or a Layout, not {name!r}. Try 'packed'.")
    return _built_in(found.name, {**dict(found.options), **options}) if options else found


def option_defaults(name: str) -> dict[str, Any]:
    parameters = inspect.signature(BUILT_IN[name]).parameters if name in BUILT_IN else {}
    return {option: parameter.default for option, parameter in parameters.items()}


@lru_cache(maxsize=256)
def _from_text(text: str) -> Layout:
    text = text.strip()
    call = _WITH_OPTIONS.fullmatch(text)
    name = call.group(1) if call else text
    if name not in BUILT_IN:
        nearest = get_close_matches(name[:80].lower(), layout_names(), n=3, cutoff=0.3)
        hint = f"The nearest names are {', '.join(nearest)}. " if nearest else ""
        raise InputError(f"Unknown layout {name[:80]!r}. {hint}`texpack layouts` lists them all.")
    return _built_in(name, _read_options(text) if call else {})


def _read_options(text: str) -> dict[str, Any]:
    try:
        call = ast.parse(text, mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        pass
    raise InputError(
        f"Cannot read the options in {text[:200]!r}. Write them as in Python: tfjs_packed(uploaded=True)."
    )


def _built_in(name: str, options: dict[str, Any]) -> Layout:
    defaults = option_defaults(name)
    if unknown := sorted(options.keys() - defaults.keys()):
        known = f"Its options are {', '.join(defaults)}." if defaults else "It takes none."
        raise InputTypeError(f"Layout {name} has no option {unknown[0]!r}. {known}")
    given = {option: _plain(options[option]) for option in defaults if option in options}
    changed = tuple((option, value) for option, value in given.items() if value != defaults[option])
    return replace(BUILT_IN[name](**given), name=name, options=changed)


def _plain(value: Any) -> Any:
    """Lists and numpy values as the hashable Python values that print as literals."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value
