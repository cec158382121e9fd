"""Launch: a user's shader with all that one run of it needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.validation import as_choice, as_flag, as_integers
from ..errors import InputError, InputTypeError
from ..failures.json_forms import array_to_json, plan_to_json
from ..layouts.planning import Plan
from ..shaders.kernels import DIALECTS
from ..storage import Array, as_array, convert, storage_type


def call_users(what: str, function: Callable[..., Any], named: Mapping[str, Any], *more: Any) -> Any:
    """Its failure is the user's mistake, and no verdict on the kernel."""
    try:
        return function(*named.values(), *more)
    except Exception as error:
        shapes = ", ".join(
            f"{name}={value.shape}" for name, value in named.items() if hasattr(value, "shape")
        )
        raise InputError(
            f"{what} raised {type(error).__name__}{f' for {shapes}' if shapes else ''}: {error}"
        ) from error


@dataclass(frozen=True)
class Launch:
    """All that one run needs besides the tensors. A failure file holds the same."""

    source: str
    dialect: str
    inputs: dict[str, Plan]
    output: Plan
    uniforms: dict[str, Array]
    workgroups: tuple[int, ...] | None
    poison_padding: bool

    @staticmethod
    def resolve(
        source: Any,
        dialect: str,
        inputs: dict[str, Plan],
        output: Plan,
        uniforms: Any,
        workgroups: Any,
        poison_padding: bool,
    ) -> Launch:
        """The source, the uniforms and the work groups may each be a function of the plans."""
        dialect = as_choice(dialect, "dialect", DIALECTS)
        source, uniforms, workgroups = (
            call_users(name, value, inputs, output) if callable(value) else value
            for name, value in (("source", source), ("uniforms=", uniforms), ("workgroups=", workgroups))
        )
        if not isinstance(source, str):
            raise InputTypeError(
                f"A kernel is GLSL text, not {source!r}.", "Read a file with Path.read_text()."
            )
        if not isinstance(uniforms, Mapping | None):
            raise InputTypeError(f"uniforms= takes a dict from names to values; got {uniforms!r}.")
        values = {str(name): _uniform(name, value) for name, value in (uniforms or {}).items()}
        groups = None if workgroups is None else as_integers(workgroups, "workgroups")
        if groups is not None and not (1 <= len(groups) <= 3 and all(0 <= count < 2**31 for count in groups)):
            raise InputError(f"workgroups= takes one to three counts; got {groups}.")
        return Launch(
            source, dialect, inputs, output, values, groups, as_flag(poison_padding, "poison_padding")
        )

    def to_json(self, tensors: Mapping[str, Array]) -> dict[str, Any]:
        return {
            "source": self.source.split("\n"),
            "dialect": self.dialect,
            "uniforms": {name: array_to_json(value) for name, value in self.uniforms.items()},
            "workgroups": self.workgroups,
            "poison_padding": self.poison_padding,
            "inputs": [
                {"name": name, **plan_to_json(plan), "tensor": array_to_json(tensors[name])}
                for name, plan in self.inputs.items()
            ],
        }


def _uniform(name: object, value: Any) -> Array:
    """As 32 bits, which matters where the bytes go into a uniform block."""
    try:
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes | bytearray) else as_array(value)
        return convert(array, storage_type(None, array.dtype)) if array.itemsize > 4 else array
    except InputError:
        raise InputTypeError(
            f"Uniform {name} takes 32-bit numbers, or bytes for a block; got {value!r}."
        ) from None
