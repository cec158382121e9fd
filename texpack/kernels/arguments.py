"""Check: the arguments of check_kernel or check_op, validated once and passed whole."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from .._support.validation import as_choice, as_flag, as_integers, as_positive, as_timeout, as_whole
from ..errors import InputError, InputTypeError
from ..failures.pipeline import Folder
from ..judging.rules import Rules, checks_padding
from ..languages import DIALECTS
from ..languages.base import OUTPUT
from ..layouts import registry
from ..layouts.layout import Layout
from ..shaders.files import IDENTIFIER
from ..storage import DType, storage_type
from .shapes import ShapeChoice, select

SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)
EFFORTS = ("quick", "normal", "thorough")
MAX_INPUTS = 15  # GL promises 16 texture units.
MAX_COMBINATIONS = 1000
_DIALECT_OPTIONS = ("constants", "defines", "include_dirs", "entry_point")


@dataclass(frozen=True, kw_only=True)
class Check:
    reference: Callable[..., Any]
    inputs: dict[str, Layout]
    outputs: dict[str, Layout]
    storage: dict[str, DType]  # where the user has named a type
    extents: dict[str, Any]
    max_texture_size: int

    shapes: ShapeChoice
    values: dict[str, Callable[..., Any]]
    params: list[dict[str, Any]]  # every combination
    effort: str
    seed: int
    poison_padding: bool

    rules: Rules
    has_default_tolerance: bool
    shrink: bool | None
    save_to: Folder

    # For a shader. Each of the first five may be a function of the plans.
    source: Any = None
    uniforms: Any = None
    workgroups: Any = None
    constants: Any = None
    defines: Any = None
    dialect: str = "glsl"
    include_dirs: tuple[str, ...] = ()
    entry_point: str | None = None
    max_workgroups: int | None = None
    outside: str = "poison"
    subgroup_sizes: tuple[int, ...] = ()
    timeout: float | None = None

    @staticmethod
    def of(given: Mapping[str, Any]) -> Check:
        """`given` has the arguments of the public function, by name."""
        for_shader = _for_shader(given) if "source" in given else {}
        require_callable(given["reference"], "reference")
        inputs, output, in_place = given["inputs"], given["output"], given.get("in_place")
        follows_input = for_shader and DIALECTS[for_shader["dialect"]].api and output is in_place is None
        if follows_input and isinstance(inputs, Mapping):
            output = next(iter(inputs.values()), None)
        inputs, outputs = _layouts(inputs, output, in_place)
        if not isinstance(extents := given["extents"], Mapping | None):
            raise InputTypeError(
                f"extents= gives (width, height) by name, as {{'a': (8, None)}}; got {extents!r:.80}."
            )
        storage = _by_name(given["storage"], inputs | outputs, "storage")
        limit = as_positive(given["max_texture_size"], "max_texture_size")
        ulps, atol, rtol = (given[name] for name in ("ulps", "atol", "rtol"))
        return Check(
            reference=given["reference"],
            inputs=inputs,
            outputs=outputs,
            storage={name: storage_type(each) for name, each in storage.items()},
            extents=_by_name(extents, inputs | outputs, "extents"),
            max_texture_size=limit,
            shapes=select(
                given["shapes"],
                inputs,
                outputs,
                limit,
                DIALECTS[for_shader.get("dialect", "glsl")].highest_rank,
            ),
            values=_by_name(given["values"], inputs, "values"),
            params=_combinations_of(given["params"]),
            effort=as_choice(given["effort"], "effort", EFFORTS),
            seed=as_whole(given["seed"], "seed"),
            poison_padding=as_flag(given["poison_padding"], "poison_padding"),
            rules=Rules(ulps or 0, atol or 0, rtol or 0, checks_padding=checks_padding(given["padding"])),
            has_default_tolerance=ulps is atol is rtol is None,
            shrink=given["shrink"],
            save_to=given["save_to"],
            **for_shader,
        )


def _for_shader(given: Mapping[str, Any]) -> dict[str, Any]:
    dialect, limit = as_choice(given["dialect"], "dialect", DIALECTS), given["max_workgroups"]
    for name in _DIALECT_OPTIONS:
        if given[name] and name not in DIALECTS[dialect].options:
            suitable = ", ".join(other for other, each in DIALECTS.items() if name in each.options)
            raise InputError(
                f"{name}= does not go with dialect={dialect!r}.", f"It is for {suitable}.", option=name
            )
    as_given = ("source", "uniforms", "workgroups", "constants", "defines", "entry_point")
    return {name: given[name] for name in as_given} | {
        "dialect": dialect,
        "include_dirs": _as_folders(given["include_dirs"]),
        "max_workgroups": None if limit is None else as_positive(limit, "max_workgroups"),
        "outside": as_choice(given["outside"] or "poison", "outside", ("poison", "zero")),
        "subgroup_sizes": as_subgroup_sizes(given["subgroup_sizes"]),
        "timeout": as_timeout(given["timeout"]),
    }


def as_subgroup_sizes(given: Any) -> tuple[int, ...]:
    if given is None:
        return ()
    sizes = set(as_integers(given, "subgroup_sizes"))
    if not sizes or not sizes <= {1, 2, *SUBGROUP_SIZES}:
        raise InputError(
            f"subgroup_sizes= takes powers of two up to 128; got {given!r:.80}.", option="subgroup_sizes"
        )
    return tuple(sorted(sizes))


def require_callable(function: object, name: str) -> None:
    if not callable(function):
        raise InputTypeError(f"The {name} must be a function; got {function!r:.200}.")


def _layouts(inputs: Any, output: Any, in_place: Any) -> tuple[dict[str, Layout], dict[str, Layout]]:
    if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
        raise InputTypeError(
            f"inputs= gives each input's layout by name, as {{'a': 'packed'}}; got {inputs!r:.200}."
        )
    if not 1 <= len(inputs) <= MAX_INPUTS or OUTPUT in inputs:
        raise InputError(
            f"A kernel has 1 to {MAX_INPUTS} inputs, none of them called {OUTPUT!r}; got {list(inputs)}."
        )
    layouts = {name: registry.layout(layout) for name, layout in inputs.items()}
    if in_place is not None and in_place not in list(layouts):
        raise InputError(
            f"in_place= names {in_place!r:.80}, which is not one of {list(layouts)}.", option="in_place"
        )
    if not isinstance(output, Mapping):
        output = {in_place or OUTPUT: layouts.get(in_place, "packed") if output is None else output}
    if not output or not all(isinstance(name, str) for name in output) or in_place not in (None, *output):
        raise InputError(
            f"output= gives each result's layout by name, with any that is in place; got {output!r:.200}."
        )
    outputs = {name: registry.layout(layout) for name, layout in output.items()}
    if changed := [name for name in outputs if layouts.get(name, outputs[name]) != outputs[name]]:
        raise InputError(f"{changed[0]} is written in place, so it has one layout as input and as output.")
    return layouts, outputs


def _by_name(value: Any, names: Mapping[str, object], keyword: str) -> dict[str, Any]:
    """One value serves every name."""
    if not isinstance(value, Mapping):
        return {} if value is None else dict.fromkeys(names, value)
    if unknown := value.keys() - names.keys():
        raise InputError(f"{keyword}= names {unknown.pop()!r}, which is not one of {list(names)}.")
    return dict(value)


def _combinations_of(params: Any) -> list[dict[str, Any]]:
    if params is None:
        return [{}]
    is_sound = isinstance(params, Mapping) and all(
        isinstance(name, str)
        and hasattr(values, "__len__")
        and not isinstance(values, str | Mapping)
        and len(values)
        for name, values in params.items()
    )
    if not is_sound:
        raise InputTypeError(
            f"params= gives a list of values for each name, as {{'stride': [1, 2]}}; got {params!r:.200}.",
            option="params",
        )
    if (count := prod(map(len, params.values()))) > MAX_COMBINATIONS:
        raise InputError(
            f"params= has {count} combinations, and the limit is {MAX_COMBINATIONS}.", option="params"
        )
    return [dict(zip(params, values, strict=True)) for values in product(*params.values())]


def as_defines(given: Any) -> tuple[tuple[str, str], ...]:
    """True and None stand for 1."""
    if not isinstance(given, Mapping | None):
        raise InputTypeError(f"defines= takes a dict, as {{'STEP': 2}}; got {given!r:.80}.", option="defines")
    defines = {}
    for name, value in (given or {}).items():
        defines[name] = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        if not (isinstance(name, str) and IDENTIFIER.match(name)) or "\n" in name + defines[name]:
            raise InputError(f"defines= takes macros of one line; got {name!r:.80}.", option="defines")
    return tuple(defines.items())


def _as_folders(given: Any) -> tuple[str, ...]:
    folders = [given] if isinstance(given, str | os.PathLike) else given or ()
    if not isinstance(folders, list | tuple):
        raise InputTypeError(
            f"include_dirs= takes a list of folders; got {given!r:.80}.", option="include_dirs"
        )
    for folder in folders:
        if not (isinstance(folder, str | os.PathLike) and os.path.isdir(folder)):
            raise InputError(
                f"include_dirs= names {folder!s:.200}, which is not a folder.", option="include_dirs"
            )
    return tuple(map(os.path.abspath, folders))
