"""Finds the Layout that a name, a name with options or a pattern stands for."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Hashable, Mapping
from dataclasses import replace as changed
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from .._support.validation import as_choice, as_flag
from ..errors import InputError, InputTypeError
from .blocks.declaring import declare_blocks
from .families import BLOCK_FORMATS, BUILT_IN, DECLARED, VIEWS
from .layout import ANY_RANK, USER, Layout, declare, of_blocks
from .parser import parse

LayoutLike = str | Layout

_WITH_OPTIONS = re.compile(r"(\w+)\s*\(.*\)", re.DOTALL)
_registered: dict[str, Layout] = {}


def layout_names(of: Literal["patterns", "views", "blocks", "all"] = "patterns") -> list[str]:
    """The name of every layout of one sort.

    Args:
        of: Those that a pattern describes, views into a buffer, quantised blocks, or all three.

    >>> "tfjs_packed" in layout_names(), "ggml_q4_0" in layout_names("blocks")
    (True, True)
    """
    sorts = {
        "patterns": [*BUILT_IN, *(name for name, each in _registered.items() if not each.blocks)],
        "views": [*VIEWS],
        "blocks": [*BLOCK_FORMATS, *(name for name, each in _registered.items() if each.blocks)],
    }
    sorts["all"] = [name for names in sorts.values() for name in names]
    return sorts[as_choice(of, "of", sorts)]


def layout(name: LayoutLike, /, **options: Any) -> Layout:
    """The layout with this name and these options, or with this pattern.

    Args:
        name: A name from `layout_names`, which may have options in brackets, a pattern, or a Layout.
        **options: The layout's own, as `texpack layouts` lists them.

    >>> layout("tfjs_packed", uploaded=True) == layout("tfjs_packed(uploaded=True)")
    True
    """
    if isinstance(name, str):
        found = _registered.get(name.strip()) or _from_text(name)
    elif isinstance(name, Layout):
        found = name
    else:
        raise InputTypeError(f"A layout is a name, a pattern or a Layout, not {name!r}.", "Try 'packed'.")
    return _built_in(found.name, {**dict(found.options), **options}) if options else found


def register_layout(
    name: str, pattern: str, *, is_3d: bool = False, gaps_are_spare: bool = False, replace: bool = False
) -> Layout:
    """Give a pattern a name, for the rest of this process.

    Args:
        name: Letters, digits and underscores.
        pattern: Such as "n c h w -> n c/4 | h | w | c%4": layer, y, x and lane.
        is_3d: Its layers form a 3D texture, not an array.
        gaps_are_spare: The lanes that it leaves unused may hold anything, where they would have to be zero.
        replace: Allow a name that was registered before.

    >>> rows = register_layout("example_rows", "h w -> | h | w/4 | w%4")
    >>> tp.plan((2, 9), "example_rows").width
    3
    """
    if not isinstance(pattern, str):
        raise InputTypeError(f"A pattern is a string, such as 'h w -> h | w/4 | w%4'; got {pattern!r}.")
    new = named_pattern(name, pattern, is_3d, gaps_are_spare)
    if is_3d and new.kind != "3d":
        raise InputError(f"is_3d needs a pattern with layers, and '{new.pattern}' has none.")
    return _register(new, replace)


def register_blocks(
    name: str,
    values: int,
    fields: str,
    formula: str,
    /,
    *,
    arrangement: Literal["interleaved", "split", "transposed"] = "interleaved",
    pads_rows: bool = False,
    replace: bool = False,
    **parts: Any,
) -> Layout:
    """Declare a quantised format, for the rest of this process.

    Args:
        name: Letters, digits and underscores.
        values: How many a block holds.
        fields: A block's members in memory order, such as "f16 d, u8 qs[16]".
        formula: A value, such as "d * (q - 8)" or "d * s * q - dmin * m".
        arrangement: "split" gives each field an array of its own. "transposed" also puts the rows fastest.
        pads_rows: A row may end inside a block.
        replace: Allow a name that was registered before.
        **parts: For each other name in the formula, its bits for value `i`, or a table of numbers.

    >>> pairs = register_blocks("my_q4", 32, "f16 d, u8 qs[16]", "d * (q - 8)", q="qs[i/2] >> i%2*4 & 15")
    >>> tp.plan((32,), "my_q4").locate(3)
    block 0: q in byte 3 bits 4-7; d in bytes 0-1
    """
    given = {"values": values, "fields": fields, "formula": formula, "parts": parts}
    return _register(
        named_blocks(name, given | {"arrangement": arrangement, "pads_rows": pads_rows}), replace
    )


def _register(new: Layout, replace: bool) -> Layout:
    name = new.name
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError(f"A layout's name is made of letters, digits and underscores; got {name!r}.")
    if name in DECLARED:
        raise InputError(f"{name} is a built-in layout.", "Choose another name.")
    if (old := _registered.get(name, new)) != new and not replace:
        raise InputError(
            f"{name} is already '{old.blocks.describe() if old.blocks else old.pattern}'.",
            "Pass replace=True to change it.",
            option="replace",
        )
    _registered[name] = new
    return new


def named_blocks(name: str, definition: Mapping[str, Any]) -> Layout:
    return changed(of_blocks(declare_blocks(**definition), USER), name=name)


def named_pattern(name: str, pattern: str, is_3d: bool, gaps_are_spare: bool) -> Layout:
    flags = as_flag(is_3d, "is_3d"), as_flag(gaps_are_spare, "gaps_are_spare")
    return changed(_from_pattern(pattern, *flags), name=name)


def _from_pattern(text: str, is_3d: bool = False, gaps_are_spare: bool = False) -> Layout:
    pattern = parse(text)
    ranks = [len(pattern.axes)] if pattern.ellipsis is None else ANY_RANK
    return declare(text, USER, ranks=ranks, is_3d=is_3d, gaps_are_spare=gaps_are_spare)


def option_defaults(name: str) -> dict[str, Any]:
    parameters = inspect.signature(DECLARED[name]).parameters if name in DECLARED else {}
    return {option: parameter.default for option, parameter in parameters.items()}


@lru_cache(maxsize=256)
def _from_text(text: str) -> Layout:
    text = text.strip()
    if "->" in text or "|" in text:
        return _from_pattern(text)
    call = _WITH_OPTIONS.fullmatch(text)
    name = call.group(1) if call else text
    if name not in layout_names("all"):
        nearest = get_close_matches(name[:80].lower(), layout_names("all"), n=3, cutoff=0.3)
        hint = f"The nearest names are {', '.join(nearest)}. " if nearest else ""
        raise InputError(
            f"Unknown layout {name[:80]!r}.", f"{hint}`texpack layouts` lists them all.", option="layout"
        )
    return _built_in(name, _read_options(text) if call else {})


def _read_options(text: str) -> dict[str, Any]:
    try:
        call = ast.parse(text, mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        pass
    raise InputError(
        f"Cannot read the options in {text[:200]!r}.", "Write them as in Python: tfjs_packed(uploaded=True)."
    )


def _built_in(name: str, options: dict[str, Any]) -> Layout:
    defaults = option_defaults(name)
    if unknown := sorted(options.keys() - defaults.keys()):
        known = f"Its options are {', '.join(defaults)}." if defaults else "It takes none."
        raise InputTypeError(f"Layout {name} has no option {unknown[0]!r}. {known}")
    if name in _registered:
        raise InputError(f"Layout {name} takes no options.", "Leave out the brackets.")
    given = {option: _plain(options[option]) for option in defaults if option in options}
    unusual = tuple((option, value) for option, value in given.items() if value != defaults[option])
    return changed(DECLARED[name](**given), name=name, options=unusual)


def _plain(value: Any) -> Any:
    """Lists and numpy values as the hashable Python values that print as literals."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if not isinstance(value, Hashable | list):
        raise InputTypeError(f"An option is a number, a string or a sequence, not {value!r}.")
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value
