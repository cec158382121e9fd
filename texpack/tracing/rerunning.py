"""Runs a recorded pass again on a local device, as a kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import CannotJudge, InputError, UnsuitableDeviceError
from ..judging.answers import Tensors
from ..kernels.executors import Accident, Executor
from ..kernels.runs import Run
from ..layouts.planning import Plan
from ..storage import BYTES, Array
from .captures import BufferCapture, Capture, Pass


class RerunAccident(CannotJudge):
    """The shader ran here, and did not end or brought the driver down."""


def captures_of(recorded: Pass) -> tuple[dict[str, Capture], dict[str, Capture]]:
    """Its inputs and its outputs."""
    inputs, outputs = (
        {name: each for name, each in side.items() if each} for side in (recorded.inputs, recorded.outputs)
    )
    if len(inputs) + len(outputs) < len(recorded.inputs) + len(recorded.outputs):
        raise CannotJudge(
            "it binds a texture, or a buffer that could not be read"
            if recorded.is_dispatch
            else "one of its textures could not be read"
        )
    if not outputs:
        raise CannotJudge("it writes no buffer")
    return inputs, outputs


def as_kernel(
    recorded: Pass, changed: Mapping[Capture, Array], outputs: dict[str, Plan] | None = None
) -> tuple[Run, Tensors]:
    """Its inputs are whole textures and buffers, dirt included. `changed` has other texels for some."""
    module, (inputs, written) = recorded.module, captures_of(recorded)
    inputs = {name: each for name, each in inputs.items() if module.declares(name)}
    tensors = {
        name: each.holding(changed[each] if each in changed else each.texels())
        for name, each in inputs.items()
    }
    uniforms = {name: value for name, value in recorded.uniforms.items() if module.declares(name)}
    uniforms |= {
        name: tensors.pop(name)
        for name, each in inputs.items()
        if isinstance(each, BufferCapture) and each.is_block
    }
    run = Run(
        module,
        {name: inputs[name].raw_plan for name in tensors},
        outputs or {name: each.raw_plan for name, each in written.items()},
        uniforms=uniforms,
        constants=dict(recorded.constants),
        workgroups=recorded.groups,
        outside="driver",
        poisons=(0,),
        subgroup_sizes=(recorded.subgroup_size,) if recorded.subgroup_size else (),
    )
    return run, tensors


def rerun(recorded: Pass, executor: Executor, changed: Mapping[Capture, Array]) -> Tensors:
    """Each output's texels. A half texture is written as float32."""
    try:
        return next(executor.runs(*as_kernel(recorded, changed)))
    except Accident as accident:
        raise RerunAccident(accident) from None
    except (InputError, UnsuitableDeviceError) as error:  # This device does not take what the page's did.
        raise CannotJudge(error.problem) from None


def sources_of(passes: Sequence[Pass]) -> list[Capture]:
    """What these passes read and did not make."""
    made = {output for each in passes for output in each.outputs.values()}
    read = (capture for each in passes for capture in each.inputs.values())
    return [capture for capture in dict.fromkeys(read) if capture and capture not in made]


def rerun_all(
    passes: Sequence[Pass], executor: Executor, changed: Mapping[Capture, Array], last: object
) -> Array:
    """Each pass reads what the earlier ones gave here. Returns the output whose blob is `last`."""
    changed, texels = dict(changed), None
    for each in passes:
        results = rerun(each, executor, changed)
        for name, target in captures_of(each)[1].items():
            result = np.ascontiguousarray(results[name]).reshape(target.height, target.width, -1)
            changed[target] = result.view(BYTES) if each.is_dispatch else result
            texels = result if target.blob == last else texels
    if texels is None:
        raise CannotJudge("no pass gave its result")
    return texels
