"""Lists the draws or dispatches of a kernel's check, for a page to make them on another device."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...backends.base import CompiledShader, Feature, Job, Runner, Stage
from ...device import Device
from ...errors import InputError
from ...judging.answers import Tensors
from ...kernels.binding import Binder
from ...kernels.executors import ShaderExecutor
from ...kernels.runs import Run
from ...languages.base import Shader
from ...languages.bindings import TARGET
from ...languages.loop_probes import fragment_uniforms
from ...storage import Array

_WEBGL = frozenset({Feature.GLSL_ES_300, Feature.FLOAT_TARGETS})


class Draw(NamedTuple):
    output: str
    is_loop_probe: bool  # It leaves its target unwritten if the driver left a loop early.
    program: _NotedProgram
    job: Job


def draws_of(run: Run, inputs: Tensors, device: Device) -> list[Draw]:
    with closing(_Rehearsal(device)) as rehearsal:
        list(rehearsal.runs(run, inputs))
    return rehearsal.draws


def dispatches_of(run: Run, inputs: Tensors, device: Device) -> list[Job]:
    """One for each poison. A job's first results are the outputs."""
    with closing(ShaderExecutor(device, None)) as executor:
        return [executor.bind(replace(run, poisons=(each,)), inputs).job for each in run.poisons]


class _Rehearsal(ShaderExecutor):
    def __init__(self, device: Device) -> None:
        super().__init__(device, None)
        self.witness = _Witness(self._binder.runner)
        self._binder, self._info = Binder(self.witness), self.witness.info
        self.draws: list[Draw] = []

    def _run(self, run: Run, shader: Shader, *rest: Any) -> Tensors:
        """An output's first draw is made again with the loop probe, so that an endless loop cannot pass."""
        is_first = not any(draw.output in shader.outputs for draw in self.draws)
        for is_loop_probe in (False, True) if is_first and run.facts.has_long_loops else (False,):
            self.witness.jobs.clear()
            chosen = _probed(run, shader) if is_loop_probe else shader
            results = super()._run(run, chosen, *rest)
            self.draws += [
                Draw(name, is_loop_probe, *noted)
                for name, noted in zip(shader.outputs, self.witness.jobs, strict=True)
            ]
        return results


def _probed(run: Run, shader: Shader) -> Shader:
    return run.shader.probed(shader)._replace(uniforms={**shader.uniforms, **fragment_uniforms()})


class _Witness(Runner):
    """A local device that compiles as WebGL would, and notes each job in place of running it."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self.info = runner, replace(runner.info, features=_WEBGL)
        self.jobs: list[tuple[_NotedProgram, Job]] = []

    def compile(self, source: str, stage: Stage) -> CompiledShader:
        if stage == "compute" or not source.startswith("#version 300 es"):
            raise InputError("A page runs fragment shaders in GLSL ES 3.00, and this kernel is not one.")
        program = self.runner.compile(source, stage)
        program.release()
        return _NotedProgram(self, source, program.bindings)


@dataclass
class _NotedProgram(CompiledShader):
    witness: _Witness
    source: str
    bindings: Mapping[str, Any]
    local_size: tuple[int | str, ...] = ()

    def run(self, job: Job) -> dict[str, Array]:
        resources = {name: each._replace(data=each.data.copy()) for name, each in job.resources.items()}
        self.witness.jobs.append((self, job._replace(resources=resources)))
        return {TARGET: job.resources[TARGET].data}
