"""What users write when they have no texpack."""

from __future__ import annotations

import moderngl
import numpy as np

from texpack.layouts.extents import square
from texpack.shaders.files import compose
from texpack.storage import Array


def numpy_pack(tensor: Array) -> Array:
    batch, rows, columns = tensor.shape
    padded = np.pad(tensor, ((0, 0), (0, rows % 2), (0, columns % 2)))
    blocks = padded.reshape(batch, (rows + 1) // 2, 2, (columns + 1) // 2, 2).transpose(0, 1, 3, 2, 4)
    return blocks.reshape(-1, (columns + 1) // 2, 4)


class HandWrittenPacker:
    """A program and two textures for one shape. Its context must be current."""

    def __init__(self, context: moderngl.Context, shape: tuple[int, ...]) -> None:
        batch, rows, columns = shape
        fragment = compose("benchmark/pack_one_shape.frag", rows=rows, columns=columns)
        self.program = context.program(vertex_shader=compose("cover.vert"), fragment_shader=fragment)
        self.triangle = context.vertex_array(self.program, [])
        self.source = context.texture((columns, batch * rows), 1, dtype="f4")
        self.source.filter = (moderngl.NEAREST, moderngl.NEAREST)
        self.target = context.texture(((columns + 1) // 2, batch * ((rows + 1) // 2)), 4, dtype="f4")
        self.framebuffer = context.framebuffer([self.target])

    def pack_and_read(self, tensor: Array) -> Array:
        self.source.write(tensor)
        self.source.use(0)
        self.framebuffer.use()
        self.triangle.render(vertices=3)
        texels = np.empty((self.target.height, self.target.width, 4), np.float32)
        self.framebuffer.read_into(texels, components=4, dtype="f4")
        return texels

    def release(self) -> None:
        for owned in (self.framebuffer, self.target, self.source, self.triangle, self.program):
            owned.release()


class Copier:
    """Copies a near-square texture of `texels` texels. Its context must be current."""

    def __init__(self, context: moderngl.Context, texels: int, lanes: int) -> None:
        self.context = context
        program = context.program(
            vertex_shader=compose("cover.vert"), fragment_shader=compose("benchmark/copy.frag")
        )
        self.triangle = context.vertex_array(program, [])
        size = square(texels)
        self.source = context.texture(size, lanes, np.ones((*size, lanes), np.float32), dtype="f4")
        self.source.filter = (moderngl.NEAREST, moderngl.NEAREST)
        self.framebuffer = context.framebuffer([context.texture(size, lanes, dtype="f4")])

    def copy(self) -> None:
        self.source.use(0)
        self.framebuffer.use()
        self.triangle.render(vertices=3)
        self.context.finish()
