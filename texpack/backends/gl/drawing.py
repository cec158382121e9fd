"""Compiles, caches and draws gather programs. Needs the context to be current."""

from __future__ import annotations

from array import array
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

from ...errors import DeviceError
from ...shaders.files import compose
from ...shaders.programs import Variant, fragment_shader, geometry_shader, vertex_shader
from ...shaders.routes import MAX_DIGITS, Route, uniforms
from ..glsl import SPECIALISE_AFTER
from .moderngl_internals import delete, sampler_number
from .state import RawGL
from .surfaces import NEAREST, Surface, check_error

if TYPE_CHECKING:
    import moderngl

MAX_PROGRAMS = 256
_MAX_TALLIES = 4096
_FRAMEBUFFER, _RENDERBUFFER, _ATTACHMENT = 0x8D40, 0x8D41, 0x8CE0
_SRGB_DECODE, _SKIP_DECODE = 0x8A48, 0x8A4A
_Key = tuple[Variant | str, Route | None]


class Drawer:
    def __init__(self, context: moderngl.Context, gl: RawGL) -> None:
        self.context = context
        self._gl = gl
        self.specialise_after = SPECIALISE_AFTER
        self.compiles = 0
        self._programs: OrderedDict[_Key, moderngl.VertexArray] = OrderedDict()
        self._texels_written: OrderedDict[Route, int] = OrderedDict()
        # moderngl uses this unit as scratch, so no user keeps a texture there.
        self._unit = context.default_texture_unit
        # A user's texture may have a filter that makes it incomplete, and then every fetch gives zero.
        self.sampler = context.sampler(repeat_x=False, repeat_y=False, repeat_z=False, filter=NEAREST)
        if "GL_EXT_texture_sRGB_decode" in context.extensions:  # Levels are read as they are stored.
            gl.glSamplerParameteri(sampler_number(self.sampler), _SRGB_DECODE, _SKIP_DECODE)
        self._idle_target = context.renderbuffer((1, 1))
        self._idle_framebuffer = context.framebuffer([self._idle_target])

    def park(self) -> None:
        """Bind the idle framebuffer.

        moderngl rebinds the last one used, which is an error once that is released.
        """
        self._idle_framebuffer.use()

    def forget_textures(self) -> None:
        """Make an empty draw, so that Mesa frees the memory of deleted textures."""
        self.park()
        self.program_of(vertex_shader(), compose("nothing.frag")).render(vertices=3)

    def prepare(self, variant: Variant, route: Route, conversion: array[int] | None) -> moderngl.VertexArray:
        """The vertex array that draws this route, with its uniforms set."""
        is_specialised = self._deserves_constants(route)
        triangle = self._program(variant, route if is_specialised else None)
        values = {} if is_specialised else uniforms(route)
        for name, value in {**values, "conversion": conversion}.items():
            uniform: Any = triangle.program.get(name, None)
            if uniform and value:  # The compiler drops unused uniforms, and the unused end of an array.
                uniform.write(value[: 4 * uniform.array_length])
        return triangle

    def draw(self, triangle: moderngl.VertexArray, source: Surface, target: Surface, rows: range) -> None:
        """Draw these rows of the route into the first rows of a 2D target."""
        if "first_row" in triangle.program:
            triangle.program["first_row"] = rows.start
        framebuffer = target.as_framebuffer()
        framebuffer.viewport = (0, 0, target.spec.width, len(rows))
        framebuffer.use()
        self._render(triangle, source, target)

    def draw_layers(self, triangle: moderngl.VertexArray, source: Surface, target: Surface) -> None:
        """Draw every layer in one call.

        The target is attached by a raw GL call, as moderngl cannot attach a 3D texture.
        """
        if "layer_height" in triangle.program:
            triangle.program["layer_height"] = target.spec.height
        self.park()
        self._gl.glViewport(0, 0, target.spec.width, target.spec.height)
        self._gl.glFramebufferTexture(_FRAMEBUFFER, _ATTACHMENT, target.texture.glo, 0)
        try:
            self._render(triangle, source, target)
        finally:
            self._gl.glFramebufferRenderbuffer(
                _FRAMEBUFFER, _ATTACHMENT, _RENDERBUFFER, self._idle_target.glo
            )

    def _render(self, triangle: moderngl.VertexArray, source: Surface, target: Surface) -> None:
        source.texture.use(self._unit)
        self.sampler.use(self._unit)
        triangle.render(vertices=3, instances=target.spec.layers)
        self.sampler.clear(self._unit)
        self.park()
        check_error(self.context, "drawing", target.spec)

    @cached_property
    def texel_counter(self) -> moderngl.Query:
        """A query that counts the texels written. It is cached, since moderngl cannot release it."""
        return self.context.query(samples=True)

    def delete_all(self) -> None:
        delete(self.sampler, self._idle_framebuffer, self._idle_target)
        while self._programs:
            self._delete_oldest()

    def _deserves_constants(self, route: Route) -> bool:
        written = self._texels_written.pop(route, 0) + prod(route.target[:3])
        self._texels_written[route] = written
        if len(self._texels_written) > _MAX_TALLIES:
            self._texels_written.popitem(last=False)
        return written >= self.specialise_after or route.digit_count > MAX_DIGITS

    def program_of(self, vertex: str, fragment: str) -> moderngl.VertexArray:
        """A cached vertex array for shaders other than the gather pass."""
        return self._kept((vertex + fragment, None), lambda: self._compile(vertex, None, fragment))

    def _program(self, variant: Variant, route: Route | None) -> moderngl.VertexArray:
        def compile() -> moderngl.VertexArray:
            geometry = geometry_shader() if variant.draws_layers else None
            return self._compile(vertex_shader(), geometry, fragment_shader(variant, route))

        return self._kept((variant, route), compile)

    def _kept(self, key: _Key, compile: Callable[[], moderngl.VertexArray]) -> moderngl.VertexArray:
        if key not in self._programs:
            self._programs[key] = compile()
            if len(self._programs) > MAX_PROGRAMS:
                self._delete_oldest()
        self._programs.move_to_end(key)
        return self._programs[key]

    def _compile(self, vertex: str, geometry: str | None, text: str) -> moderngl.VertexArray:
        try:
            program = self.context.program(
                vertex_shader=vertex, geometry_shader=geometry, fragment_shader=text
            )
        except Exception as error:
            numbered = "\n".join(f"{number:4} {line}" for number, line in enumerate(text.splitlines(), 1))
            raise DeviceError(f"The driver rejected a texpack shader. {error}\n{numbered}") from error
        self.compiles += 1
        if "source" in program:  # It is optimised away where no lane holds data.
            program["source"] = self._unit
        return self.context.vertex_array(program, [])

    def _delete_oldest(self) -> None:
        (_, route), triangle = self._programs.popitem(last=False)
        if route:  # It must earn its program again, or more routes than programs would compile for ever.
            self._texels_written.pop(route, None)
        delete(triangle, triangle.program)
