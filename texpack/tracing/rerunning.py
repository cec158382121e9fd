"""Runs a recorded pass again on a local device, as a kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import CannotJudge, InputError, UnsuitableDeviceError
from ..judging.answers import Tensors
from ..kernels.executors import Accident, Executor
from ..kernels.runs import Run
from ..languages.base import OUTPUT
from ..layouts.planning import Plan
from ..storage import Array
from .recording import Capture, Pass


class RerunAccident(CannotJudge):
    """The shader ran here, and did not end or brought the driver down."""


def captures_of(recorded: Pass) -> tuple[dict[str, Capture], Capture]:
    inputs = {name: each for name, each in recorded.inputs.items() if each}
    if recorded.output is None or len(inputs) < len(recorded.inputs):
        raise CannotJudge("one of its textures could not be read")
    return inputs, recorded.output


def as_kernel(recorded: Pass, output: Plan, changed: Mapping[Capture, Array]) -> tuple[Run, Tensors]:
    """Its inputs are whole textures, dirt included. `changed` has other texels for some of them."""
    module = recorded.module
    inputs = {name: each for name, each in captures_of(recorded)[0].items() if module.declares(name)}
    plans = {name: each.raw_plan for name, each in inputs.items()}
    tensors = {
        name: (changed[each] if each in changed else each.texels()).reshape(plans[name].shape)
        for name, each in inputs.items()
    }
    uniforms = {name: value for name, value in recorded.uniforms.items() if module.declares(name)}
    return Run(module, plans, {OUTPUT: output}, uniforms=uniforms, outside="driver", poisons=(0,)), tensors


def rerun(recorded: Pass, executor: Executor, changed: Mapping[Capture, Array]) -> Array:
    """A half target is written as float32."""
    try:
        run, tensors = as_kernel(recorded, captures_of(recorded)[1].raw_plan, changed)
        return np.asarray(next(executor.runs(run, tensors))[OUTPUT])
    except Accident as accident:
        raise RerunAccident(accident) from None
    except (InputError, UnsuitableDeviceError) as error:  # This device does not take what the page's did.
        raise CannotJudge(error.problem) from None


def sources_of(passes: Sequence[Pass]) -> list[Capture]:
    """The textures that these passes read and did not make."""
    made = {each.output for each in passes}
    read = (texture for each in passes for texture in each.inputs.values())
    return [texture for texture in dict.fromkeys(read) if texture and texture not in made]


def rerun_all(
    passes: Sequence[Pass], executor: Executor, changed: Mapping[Capture, Array], last: Capture
) -> Array:
    """Each pass reads what the earlier ones gave here. Returns the new texels of `last`."""
    changed, texels = dict(changed), None
    for each in passes:
        target = captures_of(each)[1]
        changed[target] = rerun(each, executor, changed).reshape(target.height, target.width, -1)
        if target.blob == last.blob:
            texels = changed[target]
    if texels is None:
        raise CannotJudge("no draw gave its result")
    return texels
