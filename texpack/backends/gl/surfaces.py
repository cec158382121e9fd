"""GL textures with their transfers, and the pool that reuses them. All needs the context to be current."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import DeviceError
from ...storage import Array
from ..base import POISON_BYTE, Spec
from .moderngl_internals import delete
from .state import TEXTURE_TARGETS, RawGL

if TYPE_CHECKING:
    import moderngl

NEAREST = (0x2600, 0x2600)
_LINEAR = 0x2601
_FACTORIES = {"2d": "texture", "array": "texture_array", "3d": "texture3d"}
_SENTINELS = (0xA5, 0x5A)
_SENTINEL_BYTES = 16


def check_error(context: moderngl.Context, action: str, subject: object) -> None:
    """Raise DeviceError if GL has an error. moderngl does not check, and would return stale memory."""
    if (error := context.error) != "GL_NO_ERROR":
        context.clear_errors()
        advice = " Release other tensors or split this one." if error == "GL_OUT_OF_MEMORY" else ""
        raise DeviceError(f"The driver reported {error} on {action} a {subject}.{advice}")


class Surface:
    def __init__(self, spec: Spec, texture: Any) -> None:
        self.spec = spec
        self.texture = texture
        self.context: moderngl.Context = texture.ctx
        self.framebuffer: moderngl.Framebuffer | None = None

    @classmethod
    def allocate(cls, context: moderngl.Context, spec: Spec) -> Surface:
        if spec.kind == "buffer":
            surface = cls(spec, context.buffer(reserve=spec.nbytes, dynamic=True))
        else:
            create = getattr(context, _FACTORIES[spec.kind])
            surface = cls(spec, create(spec.size, spec.lanes, dtype=spec.format))
            surface.texture.filter = NEAREST
            for axis in "xyz" if spec.kind == "3d" else "xy":
                setattr(surface.texture, f"repeat_{axis}", False)
        try:
            check_error(context, "allocating", spec)
        except BaseException:
            surface.delete()
            raise
        return surface

    def as_framebuffer(self) -> moderngl.Framebuffer:
        if self.framebuffer is None:
            try:
                self.framebuffer = self.context.framebuffer([self.texture])
            except Exception as error:
                raise DeviceError(f"The driver cannot draw into a {self.spec}: {error}") from error
        return self.framebuffer

    def write(self, texels: Array) -> None:
        self.texture.write(np.ascontiguousarray(texels))
        check_error(self.context, "uploading", self.spec)

    def write_start(self, values: Array) -> None:
        """Upload a flat, contiguous array to the start of the texture, without copying all of it first."""
        width, row = self.spec.width, self.spec.width * self.spec.lanes
        rows, rest = divmod(values.size, row)
        if rows:
            self.texture.write(values[: rows * row], (0, 0, width, rows))
        if rest:
            last_row = np.zeros(row, values.dtype)
            last_row[:rest] = values[rows * row :]
            self.texture.write(last_row, (0, rows, width, 1))
        check_error(self.context, "uploading", self.spec)

    def copy_from(self, source: Surface, buffer: Surface, box: tuple[int, ...] | None = None) -> None:
        """Move the source's bytes, whatever their type, into a box of this texture. They stay on the GPU."""
        source.texture.read_into(buffer.texture)
        self.texture.write(buffer.texture, box)
        check_error(self.context, "copying into", self.spec)

    def can_be_copied_raw(self) -> bool:
        """Whether `copy_image` is safe.

        It is not for RGB, which drivers pad, or for a filter that needs mipmaps.
        """
        return self.spec.lanes != 3 and self.texture.filter[0] in (NEAREST[0], _LINEAR)

    def copy_image(self, source: Surface, gl: RawGL) -> None:
        """Copy the bits of a texture of the same size. Needs ARB_copy_image."""
        spec = self.spec
        origin = (TEXTURE_TARGETS[spec.kind], 0, 0, 0, 0)
        gl.glCopyImageSubData(
            source.texture.glo, *origin, self.texture.glo, *origin, spec.width, spec.height, spec.layers
        )
        check_error(self.context, "copying into", spec)

    def read_corner_into(self, destination: Any, corner: Spec) -> None:
        """Read the first rows, columns and lanes into an array or a pixel buffer."""
        viewport = (0, 0, corner.width, corner.height)
        self.as_framebuffer().read_into(destination, viewport, corner.lanes, dtype=self.spec.format)
        check_error(self.context, "reading", self.spec)

    def read(self, corner: Spec | None = None, into: Array | None = None) -> Array:
        """The texels, or a corner's.

        A read that leaves its sentinels standing did not happen, and is an error.
        """
        spec = corner or self.spec
        texels = np.empty(spec.shape, spec.dtype) if into is None else into
        memory = texels.reshape(-1).view(np.uint8).data
        head_is_read = tail_is_read = False
        for byte in _SENTINELS:  # Real data can equal one sentinel, but not both.
            sentinel = bytes([byte]) * min(len(memory), _SENTINEL_BYTES)
            head, tail = memory[: len(sentinel)], memory[-len(sentinel) :]
            head[:] = tail[:] = sentinel
            if corner:
                self.read_corner_into(texels, corner)
            else:
                self.texture.read_into(texels)
                check_error(self.context, "reading", self.spec)
            head_is_read |= head != sentinel
            tail_is_read |= tail != sentinel
            if head_is_read and tail_is_read:
                return texels
        raise DeviceError(f"Reading a {self.spec} returned no data. The GL context may have been lost.")

    def delete_framebuffer(self) -> None:
        if self.framebuffer is not None:
            delete(self.framebuffer)
            self.framebuffer = None

    def delete(self) -> None:
        self.delete_framebuffer()
        delete(self.texture)


_MAX_IDLE = 256  # A tiny texture costs the driver far more than its texels.
_LARGE_BYTES = 16 << 20


class Pool:
    """Keeps released surfaces for reuse, up to `budget` bytes. The oldest are deleted first."""

    def __init__(self, context: moderngl.Context, budget: int) -> None:
        self.context = context
        self.budget = budget
        self.poisons = False  # Fill what is handed out, so that old contents cannot pass for a result.
        self.in_use: set[Surface] = set()
        self.idle_bytes = 0
        self.has_deleted_large_texture = False  # The driver may still hold its memory.
        self._idle: dict[Surface, None] = {}  # oldest first
        self._idle_by_spec: dict[Spec, deque[Surface]] = {}

    def take(self, spec: Spec) -> Surface:
        surface = self._remove_idle(spec) if spec in self._idle_by_spec else self._allocate(spec)
        self.in_use.add(surface)
        if self.poisons:
            surface.write(np.full(spec.nbytes, POISON_BYTE, np.uint8).view(spec.dtype).reshape(spec.shape))
        return surface

    def give_back(self, surface: Surface, reusable: bool = True) -> None:
        self.in_use.discard(surface)
        if not reusable or surface.spec.nbytes > self.budget:
            self._delete(surface)
            return
        self._idle[surface] = None
        self._idle_by_spec.setdefault(surface.spec, deque()).append(surface)
        self.idle_bytes += surface.spec.nbytes
        while self.idle_bytes > self.budget or len(self._idle) > _MAX_IDLE:
            self._delete_oldest()

    def delete_idle(self) -> None:
        while self._idle:
            self._delete_oldest()

    def delete_all(self) -> None:
        self.delete_idle()
        while self.in_use:
            self.in_use.pop().delete()

    def _allocate(self, spec: Spec) -> Surface:
        try:
            return Surface.allocate(self.context, spec)
        except DeviceError:
            self.delete_idle()  # The memory may be ours to free.
            return Surface.allocate(self.context, spec)

    def _delete_oldest(self) -> None:
        self._delete(self._remove_idle(next(iter(self._idle)).spec))

    def _delete(self, surface: Surface) -> None:
        self.has_deleted_large_texture |= surface.spec.nbytes >= _LARGE_BYTES
        surface.delete()

    def _remove_idle(self, spec: Spec) -> Surface:
        surface = self._idle_by_spec[spec].popleft()
        if not self._idle_by_spec[spec]:
            del self._idle_by_spec[spec]
        del self._idle[surface]
        self.idle_bytes -= spec.nbytes
        return surface
