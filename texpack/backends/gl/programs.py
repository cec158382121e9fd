"""GLProgram: a user's fragment or compute shader, compiled and reflected."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from ...languages.bindings import TARGET, Binding
from ...languages.glsl.reflection import ActiveVariable, bindings_of, vertex_shader
from ...storage import Array
from ..base import NO_GROUPS, CompiledShader, Job, Stage
from ..glsl import rejection, require_compute
from .session import GLSession as Session
from .state import binding_kept, sampled_at
from .surfaces import Surface, check_error
from .textures import GLTexture

_ACTIVE_UNIFORMS, _WORK_GROUP_SIZE, _FIRST_ATTACHMENT = 0x8B86, 0x8267, 0x8CE0
_BLOCK_OFFSET_STRIDES_AND_ORDER = range(0x8A3A, 0x8A3F)
_BUFFER_VARIABLE, _ACTIVE_RESOURCES = 0x92E5, 0x92F5
_TYPE_LENGTH_OFFSET_AND_BLOCK = (0x92FA, 0x92FB, 0x92FC, 0x92FD)
_MAX_BINDINGS = {"buffer": 0x90DD, "image": 0x8F38}
_NAME_BYTES = 1024


class GLProgram(CompiledShader):
    def __init__(self, session: Session, source: str, stage: Stage) -> None:
        self._session = session
        self._objects: list[Any] = []
        with session:
            self._program = self._compile(source, stage)
            self._triangle = session.context.vertex_array(self._program, []) if stage == "fragment" else None
            self._objects += filter(None, [self._triangle, self._program])
            session.drawer.compiles += 1
            self.bindings = bindings_of(source, stage, *self._reflect())
            self._units = self._assign_units()
            local_size = (ctypes.c_int * 3)()
            if stage == "compute":
                session.gl.glGetProgramiv(self._program.glo, _WORK_GROUP_SIZE, local_size)
            self.local_size = tuple(local_size)

    def run(self, job: Job) -> dict[str, Array]:
        with self._session as session, ExitStack() as undo:
            self.set_uniforms(job.uniforms)
            surfaces = {}
            for name in job.resources.keys() - {TARGET}:
                surfaces[name] = undo.enter_context(session.scratch(job.resources[name].spec))
                surfaces[name].write(job.resources[name].data)
                self._bind(name, [surfaces[name]], undo)
            if self._triangle:
                return {TARGET: self._draw(self._triangle, job, undo)}
            self._dispatch(job.groups)
            return {name: surfaces[name].read() for name in job.results}

    def warm_up(self, job: Job) -> None:
        self.run(job._replace(groups=NO_GROUPS))

    def set_uniforms(self, values: Mapping[str, Array]) -> None:
        with self._session:
            for name, value in values.items():
                self._program[name].write(value.tobytes())

    def dispatch_on(self, textures: Mapping[str, Sequence[GLTexture]], groups: tuple[int, ...]) -> None:
        """For objects that stay on the device. An array of images takes one for each element."""
        with self._session, ExitStack() as undo:
            for name, elements in textures.items():
                self._bind(name, [texture.surface for texture in elements], undo)
            self._dispatch(groups)

    def max_bindings(self, kind: str) -> int:
        with self._session as session:
            return session.gl.integers(_MAX_BINDINGS[kind])[0]

    def release(self) -> None:
        """The garbage collector calls this too, so it only leaves a note."""
        while self._objects:
            self._session.orphans.append(self._objects.pop(0))

    __del__ = release

    def _compile(self, source: str, stage: Stage) -> Any:
        context = self._session.context
        if stage == "compute":
            require_compute(self._session.info)
        vertex = vertex_shader(source) if stage == "fragment" else None
        try:
            if vertex:
                return context.program(vertex_shader=vertex, fragment_shader=source)
            return context.compute_shader(source)
        except Exception as error:  # moderngl raises nothing narrower.
            context.clear_errors()
            raise rejection(str(error), source, self._session.info) from None

    def _reflect(self) -> tuple[list[ActiveVariable], list[Binding]]:
        """moderngl lists the blocks, but not what is in them."""
        members = [self._program[name] for name in self._program]
        blocks = {each.index: each for each in members if type(each).__name__ == "UniformBlock"}
        buffers = {each.index: each for each in members if type(each).__name__ == "StorageBlock"}
        variables = [*self._uniforms(blocks), *(self._buffer_variables(buffers) if buffers else ())]
        found = [Binding(each.name, "block", number=each.binding, size=each.size) for each in blocks.values()]
        found += [Binding(each.name, "buffer", number=each.binding) for each in buffers.values()]
        return variables, found

    def _uniforms(self, blocks: Mapping[int, Any]) -> Iterator[ActiveVariable]:
        gl, program, text = self._session.gl, self._program.glo, ctypes.create_string_buffer(_NAME_BYTES)
        length, code = ctypes.c_int(), ctypes.c_int()
        for index in range(gl.ask("glGetProgramiv", program, _ACTIVE_UNIFORMS)):
            gl.glGetActiveUniform(program, index, _NAME_BYTES, None, *map(ctypes.byref, (length, code)), text)
            variable = ActiveVariable(text.value.decode(), code.value, length.value)
            block, *placing = (
                gl.ask("glGetActiveUniformsiv", program, 1, ctypes.byref(ctypes.c_int(index)), name)
                for name in _BLOCK_OFFSET_STRIDES_AND_ORDER
            )
            if block in blocks:
                yield variable._replace(block=blocks[block].name, placing=placing)
            elif block < 0 and (uniform := self._program.get(variable.name.removesuffix("[0]"), None)):
                value = (ctypes.c_int * 32)()  # A sampler's or an image's is its binding.
                gl.glGetUniformiv(program, uniform.location, value)
                yield variable._replace(number=value[0])

    def _buffer_variables(self, buffers: Mapping[int, Any]) -> Iterator[ActiveVariable]:
        gl, program, text = self._session.gl, self._program.glo, ctypes.create_string_buffer(_NAME_BYTES)
        asked, answers = (ctypes.c_int * 4)(*_TYPE_LENGTH_OFFSET_AND_BLOCK), (ctypes.c_int * 4)()
        for index in range(gl.ask("glGetProgramInterfaceiv", program, _BUFFER_VARIABLE, _ACTIVE_RESOURCES)):
            gl.glGetProgramResourceName(program, _BUFFER_VARIABLE, index, _NAME_BYTES, None, text)
            gl.glGetProgramResourceiv(program, _BUFFER_VARIABLE, index, 4, asked, 4, None, answers)
            code, length, offset, block = answers
            if block in buffers:
                yield ActiveVariable(text.value.decode(), code, length, buffers[block].name, [offset])

    def _assign_units(self) -> dict[str, tuple[str, int]]:
        """Each kind counts from 0, since NVIDIA has only 8 units for images."""
        taken: Counter[str] = Counter()
        assigned: dict[str, tuple[str, int]] = {}
        for name, binding in self.bindings.items():
            first = taken[binding.kind]
            assigned[name] = binding.kind, first
            if binding.kind in ("sampler", "image"):
                assigned |= {f"{name}[{n}]": (binding.kind, first + n) for n in range(binding.count)}
            taken[binding.kind] += binding.count
            if binding.kind in ("block", "buffer"):
                self._program[name].binding = first
            elif binding.kind in ("sampler", "image"):  # moderngl knows only some of their types.
                units = (ctypes.c_int * binding.count)(*range(first, first + binding.count))
                self._session.gl.glUseProgram(self._program.glo)
                self._session.gl.glUniform1iv(self._program[name].location, binding.count, units)
        return assigned

    def _bind(self, name: str, surfaces: Sequence[Surface], undo: ExitStack) -> None:
        (kind, first_unit), gl = self._units[name], self._session.gl
        for unit, surface in enumerate(surfaces, first_unit):
            if kind == "sampler":
                undo.enter_context(sampled_at(unit, surface.texture, surface.spec.kind, gl))
                continue
            if self._session.is_shared:
                undo.enter_context(binding_kept(kind, unit, gl))
            if kind == "image":
                surface.texture.bind_to_image(unit)
            elif kind == "buffer":
                surface.texture.bind_to_storage_buffer(unit)
            else:
                surface.texture.bind_to_uniform_block(unit)

    def _draw(self, triangle: Any, job: Job, undo: ExitStack) -> Array:
        """Each layer is drawn into a 2D texture of its own, which any fragment shader can do."""
        spec, before = job.resources[TARGET]
        texels = before.reshape(spec.layers, spec.height, spec.width, spec.lanes).copy()
        canvas = undo.enter_context(self._session.scratch(spec._replace(layers=1, kind="2d")))
        undo.callback(self._session.drawer.park)
        size = (0, 0) if job.groups == NO_GROUPS else (spec.width, spec.height)
        for layer in range(spec.layers):
            self.set_uniforms({name: self.bindings[name].converted(layer) for name in job.layer_uniforms})
            canvas.write(texels[layer])
            canvas.as_framebuffer().viewport = (0, 0, *size)
            canvas.as_framebuffer().use()
            if job.drawn:
                self._draw_only(job.drawn)
                undo.callback(canvas.as_framebuffer().use)  # which puts its draw buffers back
            triangle.render(vertices=3)
            check_error(self._session.context, "drawing the kernel into", spec)
            texels[layer] = canvas.read()
        return texels.reshape(spec.shape)

    def _draw_only(self, variable: str) -> None:
        gl = self._session.gl
        location = gl.typed("glGetFragDataLocation", ctypes.c_int)(self._program.glo, variable.encode())
        buffers = [0] * location + [_FIRST_ATTACHMENT if location >= 0 else 0]
        gl.glDrawBuffers(len(buffers), (ctypes.c_uint * len(buffers))(*buffers))

    def _dispatch(self, groups: tuple[int, ...]) -> None:
        if (
            groups == NO_GROUPS
        ):  # Only an indirect dispatch of nothing reaches the driver, which then compiles.
            counts = self._session.context.buffer(bytes(12))
            self._program.run_indirect(counts)
            self._session.orphans.append(counts)
        else:
            self._program.run(*groups)
        self._session.context.memory_barrier()
        check_error(self._session.context, "dispatching", f"program in {groups} work groups")
