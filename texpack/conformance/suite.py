"""Builds the list of cases, and selects from it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ..errors import InputError
from ..layouts import registry
from ..layouts.families import BUILT_IN
from ..layouts.layout import Layout
from .cases.accessors import accessor_cases
from .cases.buffers import block_cases, view_cases
from .cases.case import Case
from .cases.images import image_cases
from .cases.models import model_cases
from .cases.operations import operation_cases, pair_cases
from .cases.packing import packing_cases
from .cases.recorded import recorded_cases
from .cases.texel_types import type_cases

GROUPS = {"image": image_cases, "tflite_gl": model_cases, "accessors": accessor_cases}
MAX_SAMPLE_SIZE = 1 << 20
# The options that are run beside each layout's defaults.
_VARIANTS = (
    "tfjs_packed(uploaded=True)",
    "tfjs_packed(narrow_limit=8)",
    "tfjs_unpacked(uploaded=True)",
    "tfjs_unpacked(narrow_limit=8)",
    "tfjs_import(channels='BGR')",
    "tfjs_import(channels='AG')",
    "paddle_metal(transpose=(0,2,3,1))",
    "paddle_metal(transpose=(3,1,0,2))",
    "mnn_nc4hw4(block=8)",
    "mnn_nc4hw4(block=16,batch_outermost=True)",
)


def everything() -> list[str]:
    own = (
        name
        for name in registry.layout_names("all")
        if not ((form := registry.layout(name).blocks) and form.gguf_type)
    )
    return [*own, *GROUPS]


def build(names: Sequence[registry.LayoutLike] = (), seed: int = 0) -> list[Case]:
    """The cases of these layouts and groups, or of all.

    A bare layout name includes its variants with options.
    """
    names = names or everything()
    layouts = [registry.layout(name) for name in names if name not in GROUPS]
    groups = (cases for name, cases in GROUPS.items() if name in names)
    every_case = [*_layout_cases(layouts, seed), *(case for cases in groups for case in cases(seed))]
    return list({case.name: case for case in every_case}.values())


def _layout_cases(asked: list[Layout], seed: int) -> list[Case]:
    def is_asked(layout: Layout) -> bool:
        return layout in asked or any(layout.name == other.name and not other.options for other in asked)

    chosen = dict.fromkeys([*asked, *filter(is_asked, map(registry.layout, _VARIANTS))])
    partners = [registry.layout(name) for name in BUILT_IN]
    cases: list[Case] = []
    for layout in chosen:
        if layout.blocks or layout.view:
            cases += block_cases(layout, seed) if layout.blocks else view_cases(layout)
            continue
        cases += [*packing_cases(layout, seed), *type_cases(layout), *operation_cases(layout, seed)]
        cases += pair_cases(layout, partners)
    recorded = recorded_cases() if asked else ()
    return cases + [case for case in recorded if isinstance(case.layout, Layout) and is_asked(case.layout)]


def samples(names: Sequence[str] = (), seed: int = 0, max_size: int = MAX_SAMPLE_SIZE) -> list[Case]:
    """The cases that another engine can run too, and that are small enough to send to it.

    Views and blocks must be named, as a reader of the other cases would not understand theirs.
    """
    cases = build(names or registry.layout_names(), seed)
    return [c for c in cases if c.sample and not c.with_constants and c.sample.plan.size <= max_size]


def in_each_direction(cases: list[Case]) -> list[Case]:
    """Split each case into packing and unpacking, since an engine may offer only one."""
    return [
        case._replace(name=f"{case.name}/{direction}", sample=case.sample._replace(direction=direction))
        for case in cases
        if case.sample
        for direction in ("pack", "unpack")
        if case.sample.direction in ("", direction)
    ]


def select(
    cases: list[Case],
    keywords: Sequence[str] = (),
    shard: tuple[int, int] = (1, 1),
    layouts: Sequence[str] = (),
) -> list[Case]:
    """The cases that match any keyword. They are assigned to shards round-robin.

    A keyword that matches no case is an error, and so is one of the `layouts` or groups that has none.
    """
    present = {case.layout.name for case in cases}
    for name in layouts:
        if (name if name in GROUPS else registry.layout(name).name) not in present:
            raise InputError(f"No case of --layout {name} is left to select from.", option="layout")
    if not cases:
        raise InputError("No case is left to select from.")
    found = {keyword: _names_matching(keyword, cases) for keyword in keywords}
    if unmatched := [keyword for keyword, names in found.items() if not names]:
        asked = " or ".join(map(repr, unmatched))
        raise InputError(f"No case matches -k {asked}.", "`texpack conform --list` prints their names.")
    names = {name for each in found.values() for name in each}
    matching = [case for case in cases if case.name in names] if keywords else cases
    number, count = shard
    if number > len(matching):
        raise InputError(f"Shard {number}/{count} is empty: only {len(matching)} cases are selected.")
    return matching[number - 1 :: count]


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"A shard is I/N with I from 1 to N, such as 2/4; got {text!r}.")
    return int(match[1]), int(match[2])


def _names_matching(keyword: str, cases: list[Case]) -> list[str]:
    """A whole name selects that case alone; anything else is a part of a name, with * and ? as wildcards."""
    names = [case.name for case in cases]
    return [keyword] if keyword in names else [name for name in names if fnmatchcase(name, f"*{keyword}*")]
