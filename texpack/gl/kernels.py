"""Compiles and runs a user's fragment or compute shader."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from ..errors import CompileError
from ..shaders.kernels import Shader, vertex_shader
from ..storage import Array
from .device import Device
from .kernel_bindings import Bindings, Job
from .objects import delete
from .uniforms import require_compute

_MAX_PROGRAMS = 32


class KernelRunner:
    """Keeps each program for the shapes that follow, until it is closed."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._programs: dict[str, tuple[Any, ...]] = {}

    def run(self, job: Job) -> Array:
        with self.device._session, ExitStack() as undo:
            program, *triangle = self._program(job.shader)
            bindings = Bindings(self.device, program, job, undo)
            texels = bindings.draw(*triangle) if triangle else bindings.dispatch()
        return texels

    def close(self) -> None:
        if not self.device._session.is_closed:
            with self.device._session:
                while self._programs:
                    delete(*self._programs.popitem()[1])

    def _program(self, shader: Shader) -> tuple[Any, ...]:
        if shader.text not in self._programs:
            if len(self._programs) >= _MAX_PROGRAMS:
                self.close()
            self._programs[shader.text] = self._compile(shader)
        return self._programs[shader.text]

    def _compile(self, shader: Shader) -> tuple[Any, ...]:
        context = self.device._session.context
        if shader.user.is_compute:
            require_compute(context, self.device.renderer)
        vertex = None if shader.user.is_compute else vertex_shader(shader.text)
        try:
            if vertex is None:
                return (context.compute_shader(shader.text),)
            program = context.program(vertex_shader=vertex, fragment_shader=shader.text)
        except Exception as error:
            context.clear_errors()
            problems = shader.user.explain(str(error), shader.first_line)
            if "Linker" in str(error):
                problems += "\nOf a fragment shader's inputs, texpack supplies each `in vec2`, vec3 and vec4."
            raise CompileError(
                f"The kernel does not compile on {self.device.renderer}:\n{problems}"
            ) from None
        return program, context.vertex_array(program, [])
