"""Binder: gives each binding of a user's program its tensor or its value, on any back end."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..backends.base import TARGET, Binding, Job, Program, Resource, Runner, Spec, longest_side, odd_side
from ..errors import CompileError, InputError, TexpackError, amended
from ..layouts.shapes import Shape, ceil_div
from ..shaders.kernels import Shader
from ..storage import Array, bits

_GUARD_TEXELS = 1024
_MAX_PROGRAMS = 32
_LAYER_UNIFORMS = ("tp_layer", "layer")
_RANKED_ACCESSOR = re.compile(r"\b(?:get|locate_)\w+\s*\(")


class Overrun(TexpackError):
    """A shader wrote past the end of its output buffer."""


class Operand(NamedTuple):
    """A tensor's texels. Whether they become a texture or a buffer is up to the shader."""

    spec: Spec
    texels: Array
    stream_length: int | None  # of a buffer layout, whose memory ends there

    @property
    def memory(self) -> Array:
        return self.texels.reshape(-1, self.spec.lanes)[: self.stream_length]


class Binder:
    """Keeps each program for the shapes that follow, until it is closed."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._programs: dict[str, Program] = {}

    def run(
        self,
        shader: Shader,
        uniforms: Mapping[str, Any],
        inputs: Mapping[str, Operand],
        output: Operand,
        workgroups: Shape | None,
    ) -> Array:
        """The output's texels. Beforehand they hold those of `output`."""
        program = self._program(shader)
        draft = _Draft(program, shader)
        for name, operand in inputs.items():
            is_hidden = shader.samplers[name] != name
            draft.give_input(name, self._with_odd_sides(operand) if is_hidden else operand)
        for name, value in {**shader.uniforms, **uniforms}.items():
            if name in uniforms and not shader.user.mentions(name):
                raise InputError(
                    f"The shader has no uniform {name!r}.", "Check its spelling.", option="uniforms"
                )
            draft.give_uniform(name, value)
        if shader.user.is_compute:
            return draft.dispatch(output, workgroups)
        if workgroups is not None:
            problem = "workgroups= is for a compute shader, and this one has no local_size."
            raise InputError(problem, option="workgroups")
        return draft.draw(output)

    def close(self) -> None:
        while self._programs:
            self._programs.popitem()[1].release()

    def _program(self, shader: Shader) -> Program:
        if shader.text not in self._programs:
            if len(self._programs) >= _MAX_PROGRAMS:
                self.close()
            try:
                program = self.runner.compile(
                    shader.text, "compute" if shader.user.is_compute else "fragment"
                )
            except CompileError as error:
                raise self._explained(error, shader) from None
            self._programs[shader.text] = program
        return self._programs[shader.text]

    def _explained(self, error: CompileError, shader: Shader) -> CompileError:
        headline = f"The kernel does not compile on {self.runner.info.renderer}:"
        error = shader.user.explain(error, shader.first_line, headline)
        if not error.complaints and not shader.user.is_compute:  # No line is at fault, so it did not link.
            return amended(
                error, hint="Of a fragment shader's inputs, texpack supplies each `in vec2`, vec3 and vec4."
            )
        lines = dict(enumerate(shader.user.code.split("\n"), 1))
        if any(_RANKED_ACCESSOR.search(lines.get(number, "")) for number, _ in error.complaints):
            error.option = "shapes"  # Such a call takes as many indices as the shape has axes.
        return error

    def _with_odd_sides(self, operand: Operand) -> Operand:
        """The accessors hide the larger texture."""
        spec, limit = operand.spec, longest_side(self.runner.info, operand.spec.kind)
        spec = spec._replace(width=odd_side(spec.width, limit), height=odd_side(spec.height, limit))
        wider = np.zeros(spec.shape, spec.dtype)
        wider[..., : operand.spec.height, : operand.spec.width, :] = operand.texels
        return Operand(spec, wider, None)


class _Draft:
    """A job in the making. It runs once every binding has its value."""

    def __init__(self, program: Program, shader: Shader) -> None:
        self.program, self.shader = program, shader
        self.unbound = dict(program.bindings)
        self.uniforms: dict[str, Array] = {}
        self.resources: dict[str, Resource] = {}

    def give_input(self, name: str, operand: Operand) -> None:
        called = self.shader.samplers[name]
        buffers = (each for each in self.unbound.values() if each.kind == "buffer" and called in each.aliases)
        if binding := self.unbound.get(called) or next(buffers, None):
            self._give_tensor(binding, operand)
        elif not self.shader.uniforms and not self.shader.user.mentions(name):
            hint = "Name each input as it does."
            raise InputError(f"The shader has nothing called {name!r}.", hint, option="inputs")

    def give_uniform(self, name: str, value: Any) -> None:
        if (binding := self.unbound.pop(name, None)) is None:  # The compiler found it unused.
            return
        if binding.kind == "uniform":
            self.uniforms[name] = binding.converted(value)
        elif binding.kind == "block":
            data = np.ascontiguousarray(value).tobytes()
            if len(data) <= binding.size - 16:  # A driver rounds the size up.
                members = ", ".join(f"{each.type} {each.name} at {each.offset}" for each in binding.members)
                raise InputError(
                    f"Uniform block {name} takes {binding.size} bytes ({members}); got {len(data)}."
                )
            self.resources[name] = Resource.buffer(
                np.frombuffer(data.ljust(binding.size, b"\0"), "u1")[:, None]
            )
        else:
            raise InputError(
                f"{name} takes a tensor.", "Name it in inputs=, not in uniforms=.", option="inputs"
            )

    def draw(self, output: Operand) -> Array:
        target = self.unbound.pop(TARGET)
        layer_uniforms = tuple(name for name in _LAYER_UNIFORMS if self.unbound.pop(name, None))
        if target.type and target.dtype.kind != output.spec.dtype.kind:
            problem = f"The shader writes {target.type}, but the output is {output.spec.dtype}."
            raise InputError(problem, "Check storage=.", option="storage")
        self.resources[TARGET] = Resource(output.spec, output.texels)
        return self._run(TARGET, layer_uniforms=layer_uniforms)

    def dispatch(self, output: Operand, workgroups: Shape | None) -> Array:
        writable = [each for each in self.unbound.values() if each.kind in ("image", "buffer")]
        if len(writable) != 1:
            raise InputError(
                "A compute shader must use exactly one image or buffer that is not an input, for its output; "
                f"this one uses {', '.join(each.name for each in writable) or 'none'}."
            )
        binding, spec, used = writable[0], output.spec, len(output.memory)
        is_linear = binding.kind == "buffer" and (output.stream_length or self.shader.user.is_one_dimensional)
        invocations = (used, 1, 1) if is_linear else (spec.width, spec.height, spec.layers)
        groups = workgroups or tuple(map(ceil_div, invocations, self.program.local_size))
        if binding.kind == "image":
            self._give_tensor(binding, output)
            return self._run(binding.name, groups)
        # Texels past the end show an overrun, unless the shader takes its bound from the buffer's length.
        fill, guard = output.texels.flat[0], 0 if self.shader.user.mentions("length") else _GUARD_TEXELS
        self._give_tensor(binding, Operand(spec, np.full((used + guard, spec.lanes), fill), None))
        written = self._run(binding.name, groups).reshape(-1, spec.lanes)
        if count := np.count_nonzero((bits(written[used:]) != bits(fill)).any(axis=1)):
            raise Overrun(f"The shader wrote {count} texels past the end of its output, which has {used}.")
        result = output._replace(texels=output.texels.copy())
        result.memory[:] = written[:used]
        return result.texels

    def _give_tensor(self, binding: Binding, operand: Operand) -> None:
        name, spec = self.unbound.pop(binding.name).name, operand.spec
        if binding.kind == "buffer":
            self.resources[name] = Resource.buffer(operand.memory)
            return
        needed = binding.suited_to(spec)
        if binding.type != needed.type:
            raise InputError(f"{name} must be declared as {needed.type}, since its tensor is in a {spec}.")
        if binding.format not in (None, needed.format):
            problem = f"{name} is {binding.format}, but its tensor is {needed.format}."
            raise InputError(problem, "Check storage=.", option="storage")
        self.resources[name] = Resource(spec, operand.texels)

    def _run(self, result: str, groups: Shape = (), layer_uniforms: tuple[str, ...] = ()) -> Array:
        for name, binding in self.unbound.items():
            if binding.kind not in ("uniform", "block"):
                problem = f"The shader reads {name}, which is not one of the inputs."
                raise InputError(problem, "Add it to inputs=.", option="inputs")
            if not binding.has_default:
                problem = f"The shader reads uniform {name}, which has no value."
                raise InputError(problem, "Add it to uniforms=.", option="uniforms")
        return self.program.run(Job(self.uniforms, self.resources, (result,), groups, layer_uniforms))[result]
