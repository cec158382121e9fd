"""The shapes that a user's code is tried on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import dropwhile, islice, product
from math import gcd, lcm, prod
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
from . import awkward_shapes
from .awkward_shapes import allowed_plan, suited

MAX_CASES = 100_000
BROADCAST = "broadcast"
_RANKS = range(7)
_MAX_GROWN_RANK = 4
_BROADCAST_SIZES = ((2, 5, 3, 7), (3, 2, 4, 6), (1, 3, 5, 2))
_SMALL_SIZES = (1, 2, 3, 4, 5)
_MAX_COMBINATIONS = 150
_MOST_ROWS_OF_BLOCKS = 12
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


class _Axis(NamedTuple):
    times: int
    name: str
    plus: int


@dataclass
class Template:
    """Shapes with named sizes, such as "m k" and "k n"."""

    axes: dict[str, list[_Axis]]  # of each input, and of any output that the user states
    layouts: Mapping[str, Layout]  # of the inputs
    limit: int
    adapts_to: Sequence[Layout] = ()  # Sizes that these layouts fix, they overrule.
    results: Sequence[Layout] = ()  # One that holds blocks is taken to have rows as long as an input's.

    @cached_property
    def names(self) -> list[str]:
        return [*dict.fromkeys(axis.name for name in self.layouts for axis in self.axes[name] if axis.name)]

    @cached_property
    def steps(self) -> dict[str, int]:
        """What each size is a multiple of, so that rows are whole blocks. Any other is rounded up."""
        steps = dict.fromkeys(self.names, 1)
        for name, axes in self.axes.items():
            forms = (
                each.blocks
                for each in (self.layouts.get(name), *self.adapts_to, *self.results)
                if each and each.blocks
            )
            for form in forms if axes and axes[-1].name else ():
                steps[axes[-1].name] = lcm(
                    steps[axes[-1].name], form.row_step // gcd(form.row_step, axes[-1].times)
                )
        return steps

    def shapes(self, sizes: Mapping[str, int]) -> dict[str, Shape]:
        sizes = {name: size + -size % self.steps.get(name, 1) for name, size in sizes.items()}
        return {
            name: reduce(
                suited, self.adapts_to, as_shape([a.times * sizes.get(a.name, 0) + a.plus for a in axes])
            )
            for name, axes in self.axes.items()
        }

    def case(self, sizes: Mapping[str, int]) -> Shapes | None:
        """The inputs' shapes, if their layouts hold them."""
        shapes = self.shapes(sizes)
        return (
            tuple(shapes[name] for name in self.layouts) if _fits(shapes, self.layouts, self.limit) else None
        )

    def has_ranks_of(self, shapes: Shapes) -> bool:
        return list(map(len, shapes)) == [len(self.axes[name]) for name in self.layouts]

    def largest_sizes(self, cases: Iterable[Shapes]) -> dict[str, int]:
        largest = dict.fromkeys(self.names, 0)
        for shapes in cases:
            axes = (axis for name in self.layouts for axis in self.axes[name])
            for axis, size in zip(axes, sum(shapes, ()), strict=True):
                if axis.name and axis.times:
                    largest[axis.name] = max(largest[axis.name], (size - axis.plus) // axis.times)
        return largest

    def small_sizes(self) -> Iterator[dict[str, int]]:
        counts = (zip(self.steps.items(), each, strict=True) for each in _combinations(len(self.names)))
        every = ({name: step * count for (name, step), count in each} for each in counts)
        return (sizes for sizes in every if self.case(sizes))


class ShapeChoice(NamedTuple):
    """What shapes= stands for."""

    cases: dict[Shapes, dict[str, Shape]]  # the smallest first, each with any stated shapes of outputs
    templates: list[Template]  # for larger shapes
    has_users_names: bool = False
    is_default: bool = False


def select(
    shapes: Any,
    layouts: Mapping[str, Layout],
    outputs: Mapping[str, Layout],
    limit: int,
    highest_rank: int = _RANKS[-1],
) -> ShapeChoice:
    output = next(iter(outputs.values()))
    templates: list[Template] = []
    is_broadcast = isinstance(shapes, str) and shapes == BROADCAST and len(layouts) > 1
    if shapes is None:
        entries, templates = _common_shapes(layouts, output, limit, highest_rank)
    elif is_broadcast:
        entries, templates = _broadcasts(layouts, output, limit)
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
    cases = {}
    for template in (_template(entry, layouts, outputs, limit) for entry in entries):
        for sizes in template.small_sizes() if template.names else [{}]:
            case = template.shapes(sizes)
            cases[tuple(case.pop(name) for name in layouts)] = case
        if template.names and isinstance(shapes, str | Mapping):  # A list runs just as it is given.
            templates.append(template)
    if not cases:
        names = ", ".join(dict.fromkeys(map(str, layouts.values())))
        raise InputError(
            "There is no shape to try, so nothing would be checked.",
            f"Give shapes= that suit {names}.",
            option="shapes",
        )
    ordered = {case: cases[case] for case in sorted(cases, key=bulk)}
    return ShapeChoice(ordered, templates, shapes is not None and not is_broadcast, is_default=shapes is None)


def _common_shapes(
    layouts: Mapping[str, Layout], output: Layout, limit: int, highest_rank: int
) -> tuple[list[Any], list[Template]]:
    ranks = [rank for rank in _RANKS if rank in output.ranks] or _RANKS
    common = _shapes_for([*layouts.values()], limit, ranks if _shares_a_rank(layouts, ranks) else _RANKS)
    entries = [suited(shape, output) for shape in common if len(shape) <= highest_rank]
    if any(each.blocks for each in (*layouts.values(), output)):  # Their rows are far longer.
        entries = [shape for shape in entries if prod(shape[:-1]) <= _MOST_ROWS_OF_BLOCKS]
    entries = [shape for shape in entries if _fits(dict.fromkeys(layouts, shape), layouts, limit)]
    found = sorted({len(shape) for shape in entries} - {0})
    grown = [rank for rank in found if rank <= _MAX_GROWN_RANK] or found[:1]
    every = [*layouts.values(), output]
    axes = (dict.fromkeys(layouts, _axes(" ".join("abcdefgh"[:rank]))) for rank in grown)
    return entries, [Template(each, layouts, limit, every) for each in axes]


def _broadcasts(
    layouts: Mapping[str, Layout], output: Layout, limit: int
) -> tuple[list[Any], list[Template]]:
    """Each input in turn has every choice of axes of 1, with and without its leading ones. Two also cross."""
    entries: list[Any] = []
    templates = []
    for rank in (rank for rank in output.ranks if rank <= _MAX_GROWN_RANK):
        full = list("abcd"[:rank])
        for name, keeps in product(layouts, product((True, False), repeat=rank)):
            own, rest = (
                [size if keep == wanted else "1" for size, keep in zip(full, keeps, strict=True)]
                for wanted in (True, False)
            )
            short = list(dropwhile("1".__eq__, own))
            for mine, theirs in ((own, full), (short, full), (own, rest)):
                axes = {each: _axes(" ".join(mine if each == name else theirs)) for each in layouts}
                template = Template(axes, layouts, limit, [*layouts.values(), output])
                cases = (
                    template.case(dict(zip("abcd", sizes[4 - rank :], strict=False)))
                    for sizes in _BROADCAST_SIZES
                )
                entries += [dict(zip(layouts, case, strict=True)) for case in cases if case]
                if (
                    rank == min(max(output.ranks), max(2, min(output.ranks)))
                    and sum(keeps) == 1
                    and mine is own
                    and theirs is full
                ):
                    templates.append(template)
    return entries, templates


def _shares_a_rank(layouts: Mapping[str, Layout], ranks: Iterable[int]) -> bool:
    return any(all(rank in layout.ranks for layout in layouts.values()) for rank in ranks)


def _fits(case: Mapping[str, Shape], layouts: Mapping[str, Layout], limit: int) -> bool:
    return all(allowed_plan(case[name], layout, limit) for name, layout in layouts.items())


def _template(
    entry: Any, layouts: Mapping[str, Layout], outputs: Mapping[str, Layout], limit: int
) -> Template:
    if not isinstance(entry, Mapping):
        entry = dict.fromkeys(layouts, entry)
    if not layouts.keys() <= entry.keys() <= {*layouts, *outputs}:
        raise InputError(f"shapes= has an entry for {list(entry)}, but the inputs are {list(layouts)}.")
    template = Template(
        {name: _axes(shape) for name, shape in entry.items()}, layouts, limit, results=[*outputs.values()]
    )
    if unknown := [
        axis.name
        for axes in template.axes.values()
        for axis in axes
        if axis.name not in ("", *template.names)
    ]:
        raise InputError(f"The output's shape has size {unknown[0]!r}, which no input has.")
    return template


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
