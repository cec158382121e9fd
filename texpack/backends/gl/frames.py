"""FramePass: draws frames into a texture, with GL objects that last from one frame to the next."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from ...errors import InputTypeError, ReleasedError
from ...storage import Array, DType
from ..base import Spec, odd_side, require_room
from .backend import GLBackend
from .moderngl_internals import is_released
from .session import GLSession
from .state import sampled_at, sampled_plainly
from .surfaces import Surface, check_error
from .textures import GLTexture

_BYTE = np.dtype(np.uint8)
_TEXEL_TYPES: dict[str, DType] = {
    "f1": _BYTE,
    "u1": _BYTE,
    "f2": np.dtype(np.float16),
    "f4": np.dtype(np.float32),
}


def is_texture(candidate: object) -> bool:
    return isinstance(candidate, getattr(sys.modules.get("moderngl"), "Texture", ()))


def texture_form(texture: Any) -> tuple[tuple[int, int], int]:
    """The size and the lanes of a user's texture, after checking that it can be a frame."""
    if is_released(texture):
        raise ReleasedError("This moderngl texture has been released.")
    if texture.samples or texture.depth or texture.dtype not in _TEXEL_TYPES:
        raise InputTypeError(
            f"A frame's texture has colours of dtype {', '.join(_TEXEL_TYPES)}, without multisampling; "
            f"this one has {texture.dtype!r}."
        )
    return texture.size, texture.components


def texel_type(texture: Any) -> DType:
    return _TEXEL_TYPES[texture.dtype]


def _borrowed(texture: Any) -> Surface:
    return Surface(Spec(texture.width, texture.height, texture.components, texel_type(texture)), texture)


def read_levels(texture: Any) -> Array:
    """Read a texture as levels from 0 to 255. Floats are clipped to 0..1 and scaled."""
    with GLSession.of(texture.ctx):
        texels = _borrowed(texture).read()
    return texels if texels.dtype == _BYTE else texels.clip(0, 1).astype(np.float32) * 255


def fill_rows(texture: Any, runs: list[tuple[int, int, int]], texel: Array) -> None:
    """Fill runs of texels. Each run is a row, its first column and its exclusive last column."""
    row = np.tile(texel, (texture.width, 1))
    with GLSession.of(texture.ctx) as session:
        for y, start, stop in runs:
            texture.write(row[: stop - start], (start, y, stop - start, 1))
        check_error(session.context, "drawing into", _borrowed(texture).spec)


class FramePass:
    """Draws frames into textures. These only grow, so frames of changing sizes soon stop allocating."""

    def __init__(self, backend: GLBackend) -> None:
        self.session = backend.session
        self._kept: dict[tuple[str, int], GLTexture] = {}

    def draw(
        self,
        texts: tuple[str, str],
        uniforms: Mapping[str, Any],
        planes: Mapping[str, Any],
        result: str,
        spec: Spec,
    ) -> GLTexture:
        """Draw into the top left of an RGBA texture.

        The next draw with the same `result` name overwrites it.
        """
        with self.session as session, ExitStack() as undo:
            triangle = session.drawer.program_of(*texts)
            target = self._at_least(f"drawn {result}", spec)
            texel_sizes = np.ones((len(planes) + 1, 2), np.float32)
            for unit, (name, plane) in enumerate(planes.items()):
                if name not in triangle.program:
                    continue
                if is_texture(plane):
                    undo.enter_context(sampled_plainly(plane, "2d", session.gl))
                surface = self._surface(name, plane)
                undo.enter_context(
                    sampled_at(unit, surface.texture, "2d", session.gl, session.drawer.sampler)
                )
                triangle.program[name] = unit
                texel_sizes[unit] /= surface.spec.size
            for name, value in {**uniforms, "frame_texel_sizes": texel_sizes[:2]}.items():
                if name in triangle.program:
                    _set_uniform(triangle.program[name], value)
            framebuffer = target.surface.as_framebuffer()
            framebuffer.viewport = (0, 0, spec.width, spec.height)
            framebuffer.use()
            triangle.render(vertices=3)
            session.drawer.park()
            check_error(session.context, "drawing a frame into", target.spec)
            return target

    def _surface(self, name: str, plane: Any) -> Surface:
        """The surface for an earlier pass's result, a user's texture, or an array.

        Bytes are sampled as 0 to 1.
        """
        if not isinstance(plane, np.ndarray):
            return plane.surface if isinstance(plane, GLTexture) else _borrowed(plane)
        is_bytes = plane.dtype == _BYTE
        plane = (
            _widened(plane) if is_bytes and plane.shape[2] == 3 else _contiguous(plane) if is_bytes else plane
        )
        height, width, lanes = plane.shape
        surface = self._at_least(
            name, Spec(width, height, lanes, plane.dtype, is_normalised=is_bytes)
        ).surface
        surface.texture.write(plane, (0, 0, width, height))
        check_error(surface.context, "uploading", surface.spec)
        return surface

    def _at_least(self, name: str, spec: Spec) -> GLTexture:
        kept = self._kept.get((name, spec.lanes))
        if kept and kept.spec.width >= spec.width and kept.spec.height >= spec.height:
            return kept
        require_room(
            self.session.info,
            spec,
            f"The {'result' if name.startswith('drawn') else 'frame'}",
            "Use a smaller one.",
        )
        width, height = (
            odd_side(max(side, before), self.session.info.max_texture_size)
            for side, before in zip(spec.size, kept.spec.size if kept else (0, 0), strict=True)
        )
        self._kept[name, spec.lanes] = GLTexture.allocate(
            self.session, spec._replace(width=width, height=height)
        )
        if kept:
            kept.release()
        return self._kept[name, spec.lanes]

    def release(self) -> None:
        while self._kept:
            self._kept.popitem()[1].release()


def _set_uniform(uniform: Any, value: object) -> None:
    values = np.ravel(np.asarray(value, uniform.fmt[-1]))
    uniform.write(values[: uniform.dimension * uniform.array_length].tobytes())


def _contiguous(plane: Array) -> Array:
    """A contiguous copy. It is made lane by lane where numpy would be slow on a short, strided last axis."""
    if plane.shape[2] == 1 or (plane.strides[2] == 1 and plane.strides[1] == plane.shape[2]):
        return np.ascontiguousarray(plane)
    copy = np.empty(plane.shape, plane.dtype)
    for lane in range(plane.shape[2]):
        copy[..., lane] = plane[..., lane]
    return copy


def _widened(plane: Array) -> Array:
    """Widen RGB to four lanes, which drivers do slowly.

    The fourth is the next pixel's first byte, and is never read.
    """
    memory = _contiguous(plane).reshape(-1)
    wide = np.zeros((*plane.shape[:2], 4), _BYTE)
    words = wide.reshape(-1).view(np.uint32)
    words[:-1] = np.ndarray(words.size - 1, np.uint32, memory, strides=3)
    wide[-1, -1, :3] = memory[-3:]
    return wide
