"""Launch: a user's shader with all that one run of it needs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._support.validation import as_choice, as_flag, as_integers, as_positive
from ..errors import InputError, InputTypeError
from ..failures.json_forms import array_from_json, array_to_json
from ..layouts.planning import Plan
from ..shaders.dialects import DIALECTS, text_of
from ..shaders.user_text import UserText
from ..storage import Array, as_array
from .engines import prelude_of
from .sources import Preparer, as_defines

Tensors = dict[str, Array]
# NaN shows through arithmetic, but max and min drop it. One of the others shows through those.
POISONS = (np.nan, 60000.0, -60000.0)


def call_users(
    what: str, function: Callable[..., Any], named: Mapping[str, Any], *more: Any, **params: Any
) -> Any:
    """Its failure is the user's mistake, and no verdict on the kernel."""
    try:
        return function(*named.values(), *more, **params)
    except Exception as error:
        shapes = ", ".join(
            f"{name}={value.shape}" for name, value in named.items() if hasattr(value, "shape")
        )
        where = f" for {shapes}" if shapes else ""
        cause = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
        raise InputError(
            f"{what} raised {type(error).__name__}{where}: {str(error)[:500].rstrip('.')}."
        ) from cause


def taken_by(function: Callable[..., Any], params: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the parameters that the function names."""
    try:
        own = inspect.signature(function).parameters if params else {}
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return {}
    takes_all = any(each.kind is each.VAR_KEYWORD for each in own.values())
    return {name: value for name, value in params.items() if takes_all or name in own}


@dataclass(frozen=True)
class Launch:
    """All that one run needs besides the tensors. An output that has an input's name overwrites that."""

    source: str
    inputs: dict[str, Plan]
    outputs: dict[str, Plan]
    dialect: str = "glsl"
    uniforms: dict[str, Array] = field(default_factory=dict)
    workgroups: tuple[int, ...] | None = None
    poison_padding: bool = False
    outside: str = "poison"  # or "zero"; "driver" leaves a complete shader's reads to the driver
    as_es: bool = False
    soils_variables: bool = False  # Some drivers start them at zero, which would hide a missing first value.
    poisons: tuple[float, ...] = POISONS
    params: Mapping[str, Any] = field(default_factory=dict)
    constants: dict[str, Array] = field(default_factory=dict)
    defines: dict[str, str] = field(default_factory=dict)  # They are in the source already.
    max_workgroups: int | None = None  # along an axis, if the user has forced a limit
    max_invocations: int | None = None  # for a case that the sweep added
    has_storage: bool = True  # The user has named the texel types.
    preparer: Preparer = field(default_factory=Preparer)

    @property
    def text(self) -> UserText:
        return text_of(self.source, self.dialect)

    def in_textures(self) -> Launch:
        """With each buffer folded, as a fragment shader sees it."""
        inputs, outputs = (
            {name: plan.in_texture() for name, plan in plans.items()} for plans in (self.inputs, self.outputs)
        )
        return replace(self, inputs=inputs, outputs=outputs)

    def given(self, source: Any, uniforms: Any, workgroups: Any, constants: Any, defines: Any) -> Launch:
        """With the user's arguments, each of which may be a function of the plans and the parameters."""
        launch = self.with_arguments(source, uniforms, workgroups, constants, defines)
        if launch.text.is_compute or not any(
            plan.is_buffer for plan in (self.inputs | self.outputs).values()
        ):
            return launch
        # A fragment shader samples a buffer as a texture, so its uniforms need that texture's extent.
        launch = self.in_textures().with_arguments(source, uniforms, workgroups, constants, defines)
        return replace(launch, inputs=self.inputs, outputs=self.outputs)

    def with_arguments(
        self, source: Any, uniforms: Any, workgroups: Any, constants: Any, defines: Any
    ) -> Launch:
        arguments = {
            "source": source,
            "uniforms=": uniforms,
            "workgroups=": workgroups,
            "constants=": constants,
            "defines=": defines,
        }
        source, uniforms, workgroups, constants, defines = (
            call_users(name, value, self.inputs, *self.outputs.values(), **taken_by(value, self.params))
            if callable(value)
            else value
            for name, value in arguments.items()
        )
        defines = as_defines(defines)
        source = self.preparer.text(source, defines, prelude_of(self.dialect, self.inputs | self.outputs))
        return replace(self, source=source, defines=defines).with_values(uniforms, workgroups, constants)

    def with_values(self, uniforms: Any, workgroups: Any, constants: Any) -> Launch:
        for name, given in (("uniforms", uniforms), ("constants", constants)):
            if not isinstance(given, Mapping | None):
                raise InputTypeError(f"{name}= takes a dict from names to values; got {given!r:.80}.")
        used = {
            name: value
            for name, value in self.params.items()
            if self.text.mentions(name) and np.asarray(value).dtype.kind in "fiub"
        }
        groups = None if workgroups is None else as_integers(workgroups, "workgroups")
        if groups is not None and not (1 <= len(groups) <= 3 and all(0 <= count < 2**31 for count in groups)):
            raise InputError(f"workgroups= takes one to three counts; got {groups}.")
        uniforms, constants = dict(_uniforms({**used, **(uniforms or {})})), dict(_uniforms(constants or {}))
        return replace(self, uniforms=uniforms, workgroups=groups, constants=constants)

    def to_json(self) -> dict[str, Any]:
        """All but the plans."""
        return {
            "source": self.source.split("\n"),
            "uniforms": {name: array_to_json(value) for name, value in self.uniforms.items()},
            "constants": {name: array_to_json(value) for name, value in self.constants.items()},
            "defines": self.defines,
            "include_dirs": self.preparer.include_dirs,
            "entry_point": self.preparer.entry_point,
            "max_workgroups": self.max_workgroups,
            "params": {name: _plain(value) for name, value in self.params.items()},
            **{
                name: getattr(self, name)
                for name in ("dialect", "workgroups", "poison_padding", "outside", "as_es", "soils_variables")
            },
        }

    @staticmethod
    def from_json(fields: Mapping[str, Any], inputs: dict[str, Plan], outputs: dict[str, Plan]) -> Launch:
        dialect, limit = as_choice(fields["dialect"], "dialect", DIALECTS), fields.get("max_workgroups")
        launch = Launch(
            "\n".join(fields["source"]),
            inputs,
            outputs,
            dialect,
            defines=as_defines(fields.get("defines")),
            max_workgroups=limit and as_positive(limit, "max_workgroups"),
            preparer=Preparer(
                dialect, tuple(map(str, fields.get("include_dirs", ()))), fields.get("entry_point")
            ),
            poison_padding=as_flag(fields["poison_padding"], "poison_padding"),
            outside=as_choice(fields.get("outside", "driver"), "outside", ("poison", "zero", "driver")),
            as_es=as_flag(fields.get("as_es", False), "as_es"),
            soils_variables=as_flag(fields.get("soils_variables", False), "soils_variables"),
            params=dict(fields.get("params", {})),
        )
        uniforms = {name: array_from_json(value) for name, value in fields["uniforms"].items()}
        constants = {name: array_from_json(value) for name, value in fields.get("constants", {}).items()}
        return launch.with_values(uniforms, fields["workgroups"], constants)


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
                np.frombuffer(value, np.uint8) if isinstance(value, bytes | bytearray) else as_array(value)
            )
        except InputError:
            raise InputTypeError(
                f"Uniform {name} takes 32-bit numbers, or bytes for a block; got {value!r:.80}."
            ) from None
        if array.dtype == np.int32 and not hasattr(value, "dtype"):  # as numpy 1 reads a list on Windows
            array = array.astype(np.int64)
        yield f"{prefix}{name}", array
