"""KernelExecutor: runs a kernel on given tensors, with poison all around them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from .._support.processes import NoAnswer
from .._support.vocabulary import PADDING, SPARE
from ..backends.base import POISON_BYTE, Feature
from ..backends.isolation import IsolatedRunner
from ..debug.causes import Cause
from ..debug.comparison import Comparison
from ..debug.masks import slot_kinds
from ..debug.rules import Rules
from ..device import Device, runner_of
from ..errors import InputError
from ..failures.attempts import Attempt
from ..layouts.planning import Plan
from ..passes import spec_for
from ..reference.packing import encode
from ..shaders.files import Dialect
from ..shaders.kernels import assemble
from ..storage import Array, DType
from .binding import Binder, Operand, Overrun
from .launch import Launch

OUTSIDE = -1  # a kind of place besides the kinds of slot
Place = tuple[str, int]  # an input's name and a kind of place; OUTSIDE has no name

# NaN shows through arithmetic, but max and min drop it. One of the others shows through those.
_POISONS = (np.nan, 60000.0, -60000.0)


def fill_value(dtype: DType) -> Any:
    """What the output holds beforehand. It is not NaN, so that it is told apart from the inputs' poison."""
    return np.full(dtype.itemsize, POISON_BYTE, np.uint8).view(dtype)[0]


def _as_type(poison: float, dtype: DType) -> Any:
    if dtype.kind == "f":
        return poison
    return (
        fill_value(dtype) if np.isnan(poison) else np.iinfo(dtype).max if poison > 0 else np.iinfo(dtype).min
    )


class KernelExecutor:
    """Keeps its programs until it is closed."""

    def __init__(self, device: Device, timeout: float | None) -> None:
        self.device, self.timeout = device, timeout
        runner = runner_of(device)
        self._isolated = None if timeout is None else IsolatedRunner(runner.info, timeout)
        self._binder = Binder(self._isolated or runner)
        self._features = runner.info.features

    def attempt(self, launch: Launch, tensors: dict[str, Array], expected: Array, rules: Rules) -> Attempt:
        """With the first poison under which the kernel fails, if there is one."""
        passed = b""
        try:
            for texels in self.runs(launch, tensors):
                if texels.tobytes() != passed:
                    attempt = Attempt(
                        tensors, Comparison(texels, expected, launch.output, rules, may_refold=False)
                    )
                    if attempt.fault:
                        break
                    passed = texels.tobytes()
        except NoAnswer as error:
            ending = f"The shader did not end within {self.timeout:g} s." if error.kind == "timeout" else ""
            cause = Cause(error.kind, ending or f"The driver crashed. {error}")
        except Overrun as error:
            cause = Cause("writes_outside", str(error))
        else:
            return attempt
        return Attempt.without_texels(tensors, expected, launch.output, rules, cause)

    def runs(
        self, launch: Launch, tensors: Mapping[str, Array], clean: Collection[Place] = ()
    ) -> Iterator[Array]:
        """The output's texels under each poison. The places in `clean` hold zero instead."""
        output, kinds = launch.output, (SPARE, PADDING)[: 1 + launch.poison_padding]
        packed = {name: encode(tensors[name], plan) for name, plan in launch.inputs.items()}
        is_poisoned = {
            name: np.isin(slot_kinds(plan), [kind for kind in kinds if (name, kind) not in clean])
            for name, plan in launch.inputs.items()
        }
        before = self._operand(output, np.full(output.texels_shape, fill_value(output.dtype)))
        prefers_es = launch.dialect == "tfjs" or Feature.DESKTOP_GLSL not in self._features
        version: Dialect = "300 es" if prefers_es and Feature.GLSL_ES_300 in self._features else "330"
        shader = assemble(launch.source, launch.dialect, launch.inputs, output, launch.uniforms, version)
        for poison in _POISONS:
            for name, texels in packed.items():
                texels[is_poisoned[name]] = _as_type(poison, texels.dtype)
            if shader.uniforms:
                shader.uniforms["tp_outside"] = np.float32(0 if ("", OUTSIDE) in clean else poison).view(
                    np.int32
                )
            operands = {name: self._operand(plan, packed[name]) for name, plan in launch.inputs.items()}
            texels = self._binder.run(shader, launch.uniforms, operands, before, launch.workgroups)
            yield texels[..., : output.lanes]

    def _operand(self, plan: Plan, texels: Array) -> Operand:
        if not plan.size:
            raise InputError(
                f"Shape {plan.shape} is empty, and a kernel needs a texture.",
                "Leave it out of shapes=.",
                option="shapes",
            )
        spec = spec_for(plan, self.device)
        if spec.lanes > plan.lanes:
            texels = np.concatenate([texels, np.ones_like(texels[..., :1])], axis=-1)  # as GL reads RGB
        return Operand(spec, texels, plan.stream_length if plan.layout.kind == "buffer" else None)

    def close(self) -> None:
        self._binder.close()
        if self._isolated:
            self._isolated.close()
