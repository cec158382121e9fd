"""Binder: gives each binding of a user's program its tensor or its value, on any back end."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..backends.base import (
    CompiledShader,
    Runner,
    longest_side,
    odd_side,
)
from ..errors import CompileError, InputError, amended
from ..languages.base import Shader
from ..storage import Array, DType
from .bound_jobs import BoundJob
from .dispatches import Dispatch
from .drafts import GUARD_TEXELS, Draft
from .engines import HOSTS
from .engines.hosting import Setup, Task
from .operands import Operand
from .runs import Run

_MAX_PROGRAMS = 32


class Binder:
    """Keeps each program for the shapes that follow, until it is closed."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.untried: dict[str, None] = {}
        self.remarks: dict[str, None] = {}
        self.invocations = 0  # of all dispatches so far
        self._programs: dict[str, CompiledShader] = {}

    def run(
        self, shader: Shader, run: Run, inputs: Mapping[str, Operand], outputs: Mapping[str, Operand]
    ) -> dict[str, Array]:
        """The outputs' texels. Beforehand they hold those given. One with an input's name is that input."""
        draft = self._draft(shader, run, inputs, outputs, GUARD_TEXELS)
        if run.facts.is_compute:
            results = draft.dispatch(
                outputs, Dispatch(run.workgroups, run.max_workgroups, run.max_invocations)
            )
            self.invocations += draft.invocations
            self.untried |= dict.fromkeys(draft.untried)
            self.remarks |= dict.fromkeys(draft.program.remarks)
            return results
        if run.workgroups is not None:
            problem = "workgroups= is for a compute shader, and this one has no local_size."
            raise InputError(problem, option="workgroups")
        if not inputs.keys().isdisjoint(outputs):
            raise InputError(
                "Only a compute shader can work in place, and this one has no local_size.", option="in_place"
            )
        return draft.draw(outputs)

    def bind(
        self, shader: Shader, run: Run, inputs: Mapping[str, Operand], outputs: Mapping[str, Operand]
    ) -> BoundJob:
        """A compute shader's job, with nothing past the end of its buffers."""
        draft = self._draft(shader, run, inputs, outputs, guard_texels=0)
        job = draft.compute_job(outputs, Dispatch(run.workgroups, run.max_workgroups, run.max_invocations))
        bindings = draft.program.bindings
        constants = {name: value for name, value in job.uniforms.items() if bindings[name].kind == "constant"}
        return BoundJob(
            run, job, {name: each.name for name, each in draft.tensors.items()}, constants, draft.idle
        )

    def _draft(
        self,
        shader: Shader,
        run: Run,
        inputs: Mapping[str, Operand],
        outputs: Mapping[str, Operand],
        guard_texels: int,
    ) -> Draft:
        """With all but the outputs."""
        program, host = self._program(shader, run), HOSTS.get(run.dialect)
        task = Task(
            run.inputs,
            run.outputs,
            program.bindings,
            program.local_size,
            run.facts,
            run.uniforms,
            run.constants,
        )
        draft = Draft(program, shader, run, self.runner.info, host(task) if host else Setup(), guard_texels)
        for name in (name for name in inputs if name not in outputs):
            is_hidden = shader.samplers.get(name, name) != name
            draft.give_input(name, self._with_odd_sides(inputs[name]) if is_hidden else inputs[name])
        for name, value in run.constants.items():
            if not (draft.give_constant(name, value) or draft.has_constant(name, value)):
                known = ", ".join(each.name for each in program.bindings.values() if each.kind == "constant")
                problem = f"The shader has no constant {name!r}; it has {known or 'none'}."
                raise InputError(problem, option="constants")
        for name, value in {**shader.uniforms, **run.uniforms}.items():
            is_taken = draft.give_uniform(draft.setup.names.get(name, name), value)
            if name in run.uniforms and not (is_taken or run.shader.declares(name)):
                raise InputError(
                    f"The shader has no uniform {name!r}.", "Check its spelling.", option="uniforms"
                )
        draft.give_hosts_values()
        return draft

    def declared_type(self, shader: Shader, run: Run, output: str) -> DType | None:
        """Of the numbers in a complete shader's output, where it tells."""
        draft = Draft(self._program(shader, run), shader, run, self.runner.info, Setup())
        return draft.declared_type(output, run.inputs)

    def close(self) -> None:
        while self._programs:
            self._programs.popitem()[1].release()

    def _program(self, shader: Shader, run: Run) -> CompiledShader:
        if shader.text not in self._programs:
            if len(self._programs) >= _MAX_PROGRAMS:
                self.close()
            try:
                program = self.runner.compile(shader.text, "compute" if run.facts.is_compute else "fragment")
            except CompileError as error:
                raise self._explained(error, shader, run) from None
            self._programs[shader.text] = program
        return self._programs[shader.text]

    def _explained(self, error: CompileError, shader: Shader, run: Run) -> CompileError:
        headline = f"The kernel does not compile on {self.runner.info.renderer}:"
        error = run.shader.explain(error, headline, shader.first_line)
        if not error.complaints and not run.facts.is_compute:  # No line is at fault, so it did not link.
            return amended(
                error, hint="Of a fragment shader's inputs, texpack supplies each `in vec2`, vec3 and vec4."
            )
        if shader.takes_indices:
            error.option = "shapes"  # Such a call takes as many indices as the shape has axes.
        return error

    def _with_odd_sides(self, operand: Operand) -> Operand:
        """The accessors hide the larger texture."""
        spec, limit = operand.spec, longest_side(self.runner.info, operand.spec.kind)
        spec = spec._replace(width=odd_side(spec.width, limit), height=odd_side(spec.height, limit))
        wider = np.zeros(spec.shape, spec.dtype)
        wider[..., : operand.spec.height, : operand.spec.width, :] = operand.texels
        return Operand(spec, wider, None)
