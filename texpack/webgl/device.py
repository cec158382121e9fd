"""BrowserDevice: a Device whose passes run in WebGL2, for many callers at once.

A call to the browser costs more than a small pass. So a texture here is only the recipe for its texels.
Reading one that has not been made raises `Deferred`, and the caller is run again after `flush` has made
a whole batch.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import DeviceError, Unsupported
from ..gl import adapters
from ..gl.device import Device, under_test
from ..gl.drawing import SPECIALISE_AFTER
from ..gl.gathering import Pass, UnwrittenTexels, gather, upload_start
from ..gl.pool import POISON_BYTE
from ..gl.surfaces import Spec
from ..gl.textures import Texture, as_bits
from ..shaders.programs import Variant, fragment_shader, vertex_shader
from ..shaders.routes import MAX_DIGITS, Route, uniforms
from ..storage import Array

if TYPE_CHECKING:
    from playwright.sync_api import Page

_CHUNK_BYTES = 12 << 20  # of one message; a multiple of 3, so that base64 needs no padding between them

Step = dict[str, Any]


class Deferred(BaseException):
    """Not an Exception, so that nothing between the read and the batch takes it for a failure."""


class _NoSession(nullcontext[None]):
    is_closed = True  # There is nothing to release.


class BrowserDevice(Device):
    _has_moderngl = False

    def __init__(self, page: Page) -> None:
        self._page = page
        page.add_script_tag(content=(Path(__file__).parent / "passes.js").read_text(encoding="utf-8"))
        info = page.evaluate(
            "([vertex, poison]) => start(vertex, poison)", [vertex_shader("300 es"), POISON_BYTE]
        )
        if info is None:
            raise DeviceError("The browser started, but offers no WebGL2.")
        self._session = _NoSession()  # type: ignore[assignment]
        self.index = None
        self.renderer, self.version = info["renderer"], info["version"]
        self.is_hardware = adapters.is_hardware(self.renderer)
        self.max_texture_size, self.max_layers, self.max_3d_size = info["limits"]
        self.with_constants = False
        self.batches = 0
        self._programs: dict[tuple[Variant, Route | None], int] = {}
        self._new_programs: list[str] = []
        self._waiting: list[tuple[Recipe, list[Array | Exception]]] = []
        self._answers: list[Array | Exception] = []
        self._reads = 0

    def resume(self, answers: list[Array | Exception]) -> None:
        """The reads that follow get these answers in turn. `flush` adds the next one to the same list."""
        self._answers, self._reads = answers, 0

    def read(self, recipe: Recipe) -> Array:
        if self._reads == len(self._answers):
            self._waiting.append((recipe, self._answers))
            raise Deferred
        answer, self._reads = self._answers[self._reads], self._reads + 1
        if isinstance(answer, Exception):
            raise answer
        return answer

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        self._send(b"".join(recipe.data + bytes(-len(recipe.data) % 4) for recipe, _ in waiting))
        programs, self._new_programs = self._new_programs, []
        batch = {"programs": programs, "recipes": [recipe.steps for recipe, _ in waiting]}
        problems = json.loads(self._page.evaluate("batch => run(JSON.parse(batch))", json.dumps(batch)))
        self.batches += 1
        words = np.frombuffer(self._receive(sum(recipe.read_bytes for recipe, _ in waiting)), np.uint8)
        for (recipe, answers), problem in zip(waiting, problems, strict=True):
            own, words = words[: recipe.read_bytes], words[recipe.read_bytes :]
            if problem:
                answers.append((Unsupported if problem["isUnsupported"] else DeviceError)(problem["message"]))
            else:
                answers.append(recipe.texels_from(own))

    def program(self, variant: Variant, route: Route | None) -> int:
        if (variant, route) not in self._programs:
            self._programs[variant, route] = len(self._programs)
            self._new_programs.append(fragment_shader(variant, route, "300 es"))
        return self._programs[variant, route]

    def _send(self, data: bytes) -> None:
        for start in range(0, len(data), _CHUNK_BYTES):
            chunk = base64.b64encode(data[start : start + _CHUNK_BYTES]).decode()
            self._page.evaluate("parts => receive(...parts)", [len(data), start, chunk])

    def _receive(self, size: int) -> bytes:
        spans = ([start, start + _CHUNK_BYTES] for start in range(0, size, _CHUNK_BYTES))
        return b"".join(
            base64.b64decode(self._page.evaluate("span => send(...span)", span)) for span in spans
        )

    def release(self) -> None:
        """The page belongs to whoever opened it."""


class Recipe(Texture):
    """An upload, and the passes that follow it."""

    device: BrowserDevice

    def __init__(
        self, device: BrowserDevice, spec: Spec, data: bytes, earlier: list[Step], last: Step
    ) -> None:
        self.device, self.spec, self._surface, self.data = device, spec, None, data
        form = {"kind": spec.kind, "size": [spec.width, spec.height, spec.layers], "lanes": spec.lanes}
        self.steps = [*earlier, {**form, "type": as_bits(spec).format, **last}]

    @property
    def read_bytes(self) -> int:
        """WebGL promises to read four lanes only, of 32 bits unless they are normalised."""
        return prod(self.spec.size) * (4 if self.spec.is_normalised else 16)

    def texels_from(self, data: Array) -> Array:
        stored = as_bits(self.spec).dtype
        wide = data.view(np.uint8 if self.spec.is_normalised else f"{stored.kind}4")
        return (
            wide.reshape(*self.spec.shape[:-1], 4)[..., : self.spec.lanes]
            .astype(stored, order="C")
            .view(self.spec.dtype)
        )

    def read(self, through_framebuffer: bool = False, into: Array | None = None) -> Array:
        texels = self.device.read(self)
        if into is not None:
            into[...] = texels
        return texels


@upload_start.register(BrowserDevice)
def _upload_start(device: BrowserDevice, spec: Spec, values: Array) -> Texture:
    return Recipe(device, spec, values.tobytes().ljust(spec.nbytes, b"\0"), [], {})


@gather.register(Recipe)
def _gather(source: Recipe, route: Route, spec: Spec, first_row: int = 0) -> Texture:
    """WebGL2 has no geometry shader, so layers are drawn one by one."""
    device = source.device
    variant, conversion, may_refuse = Pass.between(source.spec, spec)
    has_constants = (
        device.with_constants or prod(spec.size) >= SPECIALISE_AFTER or route.digit_count > MAX_DIGITS
    )
    values = {} if has_constants else {name: value.tolist() for name, value in uniforms(route).items()}
    if not has_constants:
        del values["digits"][4 * max(route.digit_count, 1) :]
    if conversion:
        values["conversion"] = conversion.tolist()
    step = {
        "program": device.program(variant, route if has_constants else None),
        "uniforms": values,
        "firstRow": first_row,
    }
    target = Recipe(device, spec, source.data, source.steps, step)
    # Nor can it count the texels written, so a refused one is known by the poison that it keeps.
    if may_refuse and (target.read().view(np.uint8) == POISON_BYTE).all(axis=-1).any():
        raise UnwrittenTexels(f"The browser skipped texels of a {spec}.")
    return target


@under_test.register(BrowserDevice)
@contextmanager
def _under_test(device: BrowserDevice, with_constants: bool = False) -> Iterator[None]:
    device.with_constants = with_constants
    yield
