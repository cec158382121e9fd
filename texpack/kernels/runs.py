"""Run: all that one run of the user's code needs, besides the inputs' values."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._support.validation import as_choice, as_flag, as_integers, as_positive
from ..errors import InputError, InputTypeError
from ..failures.json_forms import array_from_json, array_to_json
from ..languages import DIALECTS, load
from ..languages.base import Facts, Module, Source
from ..layouts.planning import Plan
from ..storage import Array, as_array
from .arguments import SUBGROUP_SIZES, as_defines, as_subgroup_sizes

# NaN shows through arithmetic, but max and min drop it. One of the others shows through those.
POISONS = (np.nan, 60000.0, -60000.0)
THE_BLOCK = "the only block"  # in place of a name


@dataclass(frozen=True)
class Run:
    """An output that has an input's name overwrites that input."""

    module: Module | None  # None for a Python function
    inputs: dict[str, Plan]
    outputs: dict[str, Plan]
    params: Mapping[str, Any] = field(default_factory=dict)
    uniforms: dict[str, Array] = field(default_factory=dict)
    constants: dict[str, Array] = field(default_factory=dict)
    workgroups: tuple[int, ...] | None = None
    max_workgroups: int | None = None  # along an axis, if the user has forced a limit
    max_invocations: int | None = None  # for a case that the sweep added
    poison_padding: bool = False
    poisons: tuple[float, ...] = POISONS
    outside: str = "poison"  # or "zero"; "driver" leaves a complete shader's reads to the driver
    subgroup_sizes: tuple[int, ...] = ()  # if the user has named them
    at_half_precision: bool = False
    has_storage: bool = True  # The user has named the types of the tensors.

    @property
    def shader(self) -> Module:
        assert self.module is not None
        return self.module

    @property
    def facts(self) -> Facts:
        return self.module.facts if self.module else Facts()

    @property
    def dialect(self) -> str:
        return self.module.source.dialect if self.module else "glsl"

    @property
    def sizes_to_try(self) -> tuple[int, ...]:
        """Of subgroups. Any one will do for a shader that does not use them."""
        return (self.subgroup_sizes or SUBGROUP_SIZES) if self.facts.uses_subgroups else SUBGROUP_SIZES[:1]

    def in_textures(self) -> Run:
        """With each buffer folded, as a fragment shader sees it."""
        inputs, outputs = (
            {name: plan.in_texture() for name, plan in plans.items()} for plans in (self.inputs, self.outputs)
        )
        return replace(self, inputs=inputs, outputs=outputs)

    def with_values(self, uniforms: Any, workgroups: Any, constants: Any) -> Run:
        """Those of the parameters that the shader declares become uniforms too."""
        uniforms = {THE_BLOCK: uniforms} if _is_packed(uniforms) else uniforms
        for name, given in (("uniforms", uniforms), ("constants", constants)):
            if not isinstance(given, Mapping | None):
                raise InputTypeError(f"{name}= takes a dict from names to values; got {given!r:.80}.")
        used = {
            name: value
            for name, value in self.params.items()
            if self.module and self.module.declares(name) and np.asarray(value).dtype.kind in "fiub"
        }
        groups = None if workgroups is None else as_integers(workgroups, "workgroups")
        if groups is not None and not (1 <= len(groups) <= 3 and all(0 <= count < 2**31 for count in groups)):
            raise InputError(f"workgroups= takes one to three counts; got {groups}.")
        uniforms, constants = dict(_uniforms({**used, **(uniforms or {})})), dict(_uniforms(constants or {}))
        return replace(self, uniforms=uniforms, workgroups=groups, constants=constants)

    def to_json(self) -> dict[str, Any]:
        """All but the plans."""
        source = self.module.source if self.module else Source("")
        return {
            "source": (self.module.text if self.module else "").split("\n"),
            "dialect": source.dialect,
            "defines": dict(source.defines),
            "include_dirs": source.include_dirs,
            "entry_point": source.entry_point,
            "params": {name: _plain(value) for name, value in self.params.items()},
            "uniforms": {name: array_to_json(value) for name, value in self.uniforms.items()},
            "constants": {name: array_to_json(value) for name, value in self.constants.items()},
            "workgroups": self.workgroups,
            "max_workgroups": self.max_workgroups,
            "poison_padding": self.poison_padding,
            "outside": self.outside,
            "subgroup_sizes": self.subgroup_sizes,
            "as_es": self.at_half_precision,
        }

    @staticmethod
    def from_json(fields: Mapping[str, Any], inputs: dict[str, Plan], outputs: dict[str, Plan]) -> Run:
        text, limit = "\n".join(fields["source"]), fields.get("max_workgroups")
        source = Source(
            text,
            as_choice(fields["dialect"], "dialect", DIALECTS),
            as_defines(fields.get("defines")),
            tuple(map(str, fields.get("include_dirs", ()))),
            fields.get("entry_point"),
        )
        run = Run(
            load(text, source) if text else None,
            inputs,
            outputs,
            dict(fields.get("params", {})),
            max_workgroups=limit and as_positive(limit, "max_workgroups"),
            poison_padding=as_flag(fields["poison_padding"], "poison_padding"),
            outside=as_choice(fields.get("outside", "driver"), "outside", ("poison", "zero", "driver")),
            subgroup_sizes=as_subgroup_sizes(fields.get("subgroup_sizes") or None),
            at_half_precision=as_flag(fields.get("as_es", False), "as_es"),
        )
        uniforms = {name: array_from_json(value) for name, value in fields["uniforms"].items()}
        constants = {name: array_from_json(value) for name, value in fields.get("constants", {}).items()}
        return run.with_values(uniforms, fields["workgroups"], constants)


def _is_packed(value: Any) -> bool:
    """Whether it is a host's struct, as bytes, from ctypes or from numpy."""
    is_record = isinstance(value, np.ndarray | np.void) and value.dtype.names is not None
    return is_record or isinstance(value, bytes | bytearray | ctypes.Structure)


def _plain(value: Any) -> Any:
    array = np.asarray(value)
    return array.tolist() if array.dtype.kind in "fiubU" else repr(value)


def _uniforms(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    """A dict stands for the members of a block or a struct."""
    for name, value in given.items():
        if isinstance(value, Mapping):
            yield from _uniforms(value, f"{prefix}{name}.")
            continue
        try:
            array = (
                np.frombuffer(bytes(memoryview(value)), np.uint8) if _is_packed(value) else as_array(value)
            )
        except InputError:
            raise InputTypeError(
                f"Uniform {name} takes 32-bit numbers, or bytes for a block; got {value!r:.80}."
            ) from None
        if array.dtype == np.int32 and not hasattr(value, "dtype"):  # as numpy 1 reads a list on Windows
            array = array.astype(np.int64)
        yield f"{prefix}{name}", array
