"""The shapes that a user's code is tried on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product
from math import prod
from numbers import Integral
from random import Random
from typing import Any, NamedTuple

from .._support.validation import as_integers
from ..errors import InputError, InputTypeError
from ..failures.shrinking import Shapes, bulk
from ..layouts import registry
from ..layouts.layout import Layout
from ..layouts.planning import DEFAULT_LIMIT
from ..layouts.registry import LayoutLike
from ..layouts.shapes import Shape, as_shape, parse_shape
from ..shaders.kernels import OUTPUT
from . import awkward_shapes
from .awkward_shapes import allowed_plan, suited

MAX_CASES = 100_000
_RANKS = range(7)
_SMALL_SIZES = (1, 2, 3, 4, 5)
_MAX_COMBINATIONS = 150
_LONGEST_TRIED_LIMIT = 64
_NAMED_SIZE = re.compile(
    r"(?P<size>[0-9]{1,9})|(?:(?P<times>[0-9]{1,9})\*)?(?P<name>[^\W\d]\w*)(?:\+(?P<plus>[0-9]{1,9}))?"
)


def edge_shapes(layout: LayoutLike = "packed", *, ranks: int | Iterable[int] | None = None) -> list[Shape]:
    """The small shapes that break shaders, as far as the layout holds them, the smallest first.

    Args:
        layout: A layout, its name or a pattern.
        ranks: One rank or several. By default 0 to 6.

    >>> edge_shapes(ranks=2)[:4]
    [(1, 1), (1, 2), (2, 1), (1, 3)]
    """
    wanted = _RANKS if ranks is None else as_integers(ranks, "ranks")
    found = _shapes_for([registry.layout(layout)], DEFAULT_LIMIT, wanted)
    if not found:
        raise InputError(f"Layout {layout} has no edge-case shape of rank {', '.join(map(str, wanted))}.")
    return found


def _shapes_for(layouts: list[Layout], limit: int, ranks: Iterable[int] = _RANKS) -> list[Shape]:
    found = [*awkward_shapes.odd_and_unit(), *awkward_shapes.tricky_widths(), *awkward_shapes.ALL_ODD]
    found += [
        (*lead, n)
        for lead in ((2, 3), (1, 2, 1, 3), (2, 1, 1, 2, 1))
        for n in awkward_shapes.TRICKY_WIDTHS[:4]
    ]
    found += [(2, 3, 4, 5, 1), (2, 3, 4, 1, 5), (2, 3, 2, 3, 4, 5)]
    found += awkward_shapes.around(limit) if limit <= _LONGEST_TRIED_LIMIT else ()
    for layout in layouts:
        found = [suited(shape, layout) for shape in found if len(shape) in ranks]
    allowed = {shape for shape in found if all(allowed_plan(shape, layout, limit) for layout in layouts)}
    return sorted(allowed, key=lambda shape: bulk((shape,)))


def cases_of(
    shapes: Any, layouts: Mapping[str, Layout], output: Layout, limit: int
) -> dict[Shapes, Shape | None]:
    """The inputs' shapes for each case, the smallest first, each with the output's if that was stated."""
    if shapes is None:
        ranks = [rank for rank in _RANKS if rank in output.ranks] or _RANKS
        common = _shapes_for([*layouts.values()], limit, ranks if _shares_a_rank(layouts, ranks) else _RANKS)
        entries: list[Any] = [suited(shape, output) for shape in common]
        entries = [shape for shape in entries if _fits(dict.fromkeys(layouts, shape), layouts, limit)]
    elif isinstance(shapes, str | Mapping):
        entries = [shapes]
    elif isinstance(shapes, Iterable):
        entries = list(islice(shapes, MAX_CASES + 1))
    else:
        raise InputTypeError(f"shapes= takes a list of shapes, or of {{input name: shape}}; got {shapes!r}.")
    if len(entries) > MAX_CASES:
        raise InputError(f"shapes= holds more than {MAX_CASES} shapes, which is the limit.")
    if entries and all(isinstance(entry, Integral) for entry in entries):
        raise InputTypeError(
            "shapes= takes a list of shapes.", f"Write shapes=[{tuple(entries)}].", option="shapes"
        )
    cases = {
        tuple(case[name] for name in layouts): case.get(OUTPUT)
        for entry in entries
        for case in _expand(_by_name(entry, layouts), layouts, limit)
    }
    if not cases:
        names = ", ".join(dict.fromkeys(map(str, layouts.values())))
        raise InputError(
            "There is no shape to try, so nothing would be checked.",
            f"Give shapes= that suit {names}.",
            option="shapes",
        )
    return {case: cases[case] for case in sorted(cases, key=bulk)}


def _shares_a_rank(layouts: Mapping[str, Layout], ranks: Iterable[int]) -> bool:
    return any(all(rank in layout.ranks for layout in layouts.values()) for rank in ranks)


def _fits(case: Mapping[str, Shape], layouts: Mapping[str, Layout], limit: int) -> bool:
    return all(allowed_plan(case[name], layout, limit) for name, layout in layouts.items())


def _by_name(entry: Any, layouts: Mapping[str, Layout]) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        return dict.fromkeys(layouts, entry)
    if entry.keys() - {OUTPUT} != layouts.keys():
        raise InputError(f"shapes= has an entry for {list(entry)}, but the inputs are {list(layouts)}.")
    return dict(entry)


def _expand(entry: dict[str, Any], layouts: Mapping[str, Layout], limit: int) -> Iterator[dict[str, Shape]]:
    """An entry that names its sizes, as "m k" does, stands for the edge cases of those."""
    axes = {name: _axes(shape) for name, shape in entry.items()}
    names = [*dict.fromkeys(axis.name for name in layouts for axis in axes[name] if axis.name)]
    if unknown := [axis.name for axis in axes.get(OUTPUT, ()) if axis.name not in ("", *names)]:
        raise InputError(f"The output's shape has size {unknown[0]!r}, which no input has.")
    for sizes in _combinations(len(names)):
        size_of = {"": 0, **dict(zip(names, sizes, strict=True))}
        case = {name: as_shape([a.times * size_of[a.name] + a.plus for a in axes[name]]) for name in axes}
        if not names or _fits(case, layouts, limit):
            yield case


class _Axis(NamedTuple):
    times: int
    name: str
    plus: int


def _axes(shape: Any) -> list[_Axis]:
    if not isinstance(shape, str) or re.fullmatch(r"[0-9]+(?:x[0-9]+)+|scalar", shape):
        sizes = parse_shape(shape) if isinstance(shape, str) else as_shape(shape)
        return [_Axis(0, "", size) for size in sizes]
    axes = []
    for word in re.findall(r"[^\s,()\[\]]+", shape):
        if not (found := _NAMED_SIZE.fullmatch(word)):
            raise InputError(f"Cannot read {word!r} in shape {shape!r}.", "Write sizes as in '1 h w+2 4*c'.")
        axes.append(
            _Axis(int(found["times"] or 1), found["name"] or "", int(found["plus"] or found["size"] or 0))
        )
    return axes


def _combinations(count: int) -> list[Shape]:
    """Small sizes in every mixture, or a seeded choice of them, and each size alone at larger values."""
    if len(_SMALL_SIZES) ** count <= _MAX_COMBINATIONS:
        found = list(product(_SMALL_SIZES, repeat=count))
    else:
        random = Random(count)
        drawn = (tuple(random.choices(_SMALL_SIZES, k=count)) for _ in range(_MAX_COMBINATIONS))
        found = [(1,) * count, *(sizes for sizes in drawn if prod(sizes) <= 5000)]
    others = [(3, 2, 1)[place % 3] for place in range(count)]
    for place, size in product(range(count), (6, 7, 8, 9, *awkward_shapes.TRICKY_WIDTHS[:4])):
        found.append((*others[:place], size, *others[place + 1 :]))
    return found
