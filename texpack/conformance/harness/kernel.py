"""Kernel: a user's shader with its layouts, run on given tensors with poison all around them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...debug.causes import Cause
from ...debug.comparison import Comparison
from ...debug.masks import slot_kinds
from ...debug.rules import Rules
from ...errors import InputError, InputTypeError
from ...gl.device import Device
from ...gl.isolation import IsolatedRunner
from ...gl.kernels import Job, KernelRunner, Operand
from ...gl.passes import spec_for
from ...gl.pool import POISON_BYTE
from ...layouts.planning import Plan
from ...layouts.shapes import as_integers
from ...processes import NoAnswer
from ...reference.packing import encode
from ...shaders.kernels import DIALECTS, assemble
from ...storage import Array, DType, as_array, bits
from ...views.window import PADDING, SPARE
from ..wire import array_to_json, plan_to_json
from .attempts import Attempt

OUTSIDE = -1  # a kind of place besides the kinds of slot
Place = tuple[str, int]  # an input's name and a kind of place; OUTSIDE has no name


def fill_value(dtype: DType) -> Any:
    """What the output holds beforehand. It is not NaN, so that it is told apart from the inputs' poison."""
    return np.full(dtype.itemsize, POISON_BYTE, np.uint8).view(dtype)[0]


def call_users(what: str, function: Callable[..., Any], named: Mapping[str, Any], *more: Any) -> Any:
    """Its failure is the user's mistake, and no verdict on the kernel."""
    try:
        return function(*named.values(), *more)
    except Exception as error:
        shapes = ", ".join(
            f"{name}={value.shape}" for name, value in named.items() if hasattr(value, "shape")
        )
        raise InputError(
            f"{what} raised {type(error).__name__}{f' for {shapes}' * bool(shapes)}: {error}"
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
        if dialect not in DIALECTS:
            raise InputError(f"dialect must be {' or '.join(map(repr, DIALECTS))}; got {dialect!r}.")
        source, uniforms, workgroups = (
            call_users(name, value, inputs, output) if callable(value) else value
            for name, value in (("source", source), ("uniforms=", uniforms), ("workgroups=", workgroups))
        )
        if not isinstance(source, str):
            raise InputTypeError(f"A kernel is GLSL text, not {source!r}. Read a file with Path.read_text().")
        if not isinstance(uniforms, Mapping | None):
            raise InputTypeError(f"uniforms= takes a dict from names to values; got {uniforms!r}.")
        values = {str(name): _uniform(name, value) for name, value in (uniforms or {}).items()}
        groups = None if workgroups is None else as_integers(workgroups, "workgroups")
        if groups is not None and not (1 <= len(groups) <= 3 and all(0 < count < 2**31 for count in groups)):
            raise InputError(f"workgroups= takes one to three counts of at least 1; got {groups}.")
        return Launch(source, dialect, inputs, output, values, groups, bool(poison_padding))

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
    try:
        return np.frombuffer(value, np.uint8) if isinstance(value, bytes | bytearray) else as_array(value)
    except InputError:
        raise InputTypeError(f"Uniform {name} takes numbers, or bytes for a block; got {value!r}.") from None


class Bench:
    """Runs launches on one device, until it is closed."""

    def __init__(self, device: Device, timeout: float | None) -> None:
        self.device, self.timeout = device, timeout
        self.runner = KernelRunner(device) if timeout is None else IsolatedRunner(device, timeout)
        self._has_es = "GL_ARB_ES3_compatibility" in device._session.extensions

    def attempt(self, launch: Launch, tensors: dict[str, Array], expected: Array, rules: Rules) -> Attempt:
        try:
            texels = self.texels(launch, tensors)
        except NoAnswer as error:
            ending = f"The shader did not end within {self.timeout:g} s." if error.kind == "timeout" else ""
            cause = Cause(error.kind, ending or f"The driver crashed. {error}")
            return Attempt.without_texels(tensors, expected, launch.output, rules, cause)
        return Attempt(tensors, Comparison(texels, expected, launch.output, rules, may_refold=False))

    def texels(self, launch: Launch, tensors: Mapping[str, Array], clean: Collection[Place] = ()) -> Array:
        """The places in `clean` hold zero instead of poison."""
        operands = {}
        for name, plan in launch.inputs.items():
            kinds = [
                kind for kind in (SPARE, PADDING)[: 1 + launch.poison_padding] if (name, kind) not in clean
            ]
            texels = encode(tensors[name], plan)
            texels[np.isin(slot_kinds(plan), kinds)] = (
                np.nan if plan.dtype.kind == "f" else fill_value(plan.dtype)
            )
            operands[name] = self._operand(plan, texels)
        output = launch.output
        before = self._operand(output, np.full(output.texels_shape, fill_value(output.dtype)))
        is_es = launch.dialect == "tfjs" and self._has_es
        shader = assemble(
            launch.source,
            launch.dialect,
            launch.inputs,
            output,
            launch.uniforms,
            "300 es" if is_es else "330",
        )
        if shader.uniforms:
            shader.uniforms["tp_outside"] = (
                0 if ("", OUTSIDE) in clean else int(bits(np.array(np.nan, np.float32)))
            )
        return self.runner.run(Job(shader, launch.uniforms, operands, before, launch.workgroups))[
            ..., : output.lanes
        ]

    def _operand(self, plan: Plan, texels: Array) -> Operand:
        if not plan.size:
            raise InputError(
                f"Shape {plan.shape} is empty, and a kernel needs a texture. Leave it out of shapes=."
            )
        spec = spec_for(plan, self.device)
        if spec.lanes > plan.lanes:
            texels = np.concatenate([texels, np.ones_like(texels[..., :1])], axis=-1)  # as GL reads RGB
        return Operand(spec, texels, plan.stream_length if plan.layout.kind == "buffer" else None)

    def close(self) -> None:
        self.runner.close()
