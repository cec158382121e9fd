"""BrowserBackend: a page's WebGL2 context as a Mover and a Runner. page.js is its other half."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from math import prod
from typing import Any

import numpy as np

from ...errors import DeviceError
from ...languages.bindings import TARGET, Binding
from ...languages.glsl.reflection import ActiveVariable, bindings_of, vertex_shader
from ...shaders import programs
from ...shaders.programs import Variant
from ...shaders.routes import MAX_DIGITS, Route, uniforms
from ...storage import Array, bits
from ..base import (
    POISON_BYTE,
    CompiledShader,
    Feature,
    Info,
    Job,
    Mover,
    Request,
    Runner,
    Spec,
    Stage,
    Texture,
    UnwrittenTexels,
    as_bits,
    is_hardware,
)
from ..glsl import SPECIALISE_AFTER, GatherPass, rejection, require_compute
from .batching import Batcher, Command
from .launching import START_SECONDS, OpenPage, find_browser, ways_to_start

_THREADS = 128
_OTHER_POISON_BYTE = 0xFF - POISON_BYTE


def open_backend(request: Request) -> BrowserBackend:
    executable, found = find_browser(request.browser), "offers no WebGL2"
    for flags in ways_to_start(executable, request.require_hardware):
        page = OpenPage(executable, flags, request.start_seconds or START_SECONDS)
        renderer = page.greeting.get("renderer")
        if renderer and (is_hardware(renderer) or not request.require_hardware):
            return BrowserBackend(page, replace(request, browser=executable))
        page.close()
        if renderer:
            found = f"renders with {renderer}"
    start = "Hardware is required" if request.require_hardware else "It started"
    raise DeviceError(f"{start}, but the browser {found}.")


def readiness() -> str:
    return find_browser()


class BrowserBackend(Mover, Runner):
    def __init__(self, page: OpenPage, request: Request) -> None:
        told = page.greeting
        features = {Feature.GLSL_ES_300, *([Feature.FLOAT_TARGETS] if told["drawsFloats"] else [])}
        side, layers, side_3d = told["limits"]
        self.info = Info(
            "webgl", told["renderer"], told["version"], side, layers, side_3d, request, frozenset(features),
            useful_threads=_THREADS,
        )  # fmt: skip
        self.page, self.batcher = page, Batcher(page.channel)
        self.numbers = count()  # for textures and programs
        self.live: set[int] = set()
        self._gather_programs: dict[tuple[Variant, Route | None], int] = {}
        self._this_thread = threading.local()
        self._close = weakref.finalize(self, _close, page, self.batcher)

    @property
    def is_closed(self) -> bool:
        return not self._close.alive

    def close(self) -> None:
        self._close()

    def count_textures(self) -> int:
        return len(self.live)

    @contextmanager
    def under_test(self, with_constants: bool = False) -> Iterator[None]:
        """Here every target starts out as poison anyway."""
        self._this_thread.with_constants = with_constants
        try:
            yield
        finally:
            self._this_thread.with_constants = False

    def upload(self, spec: Spec, values: Array) -> BrowserTexture:
        return BrowserTexture(self, spec, as_bits(spec), values.tobytes().ljust(spec.nbytes, b"\0"))

    def gather(self, source: BrowserTexture, route: Route, spec: Spec, first_row: int = 0) -> BrowserTexture:
        """WebGL2 has no geometry shader, so layers are drawn one by one."""
        variant, conversion, may_refuse = GatherPass.between(source.spec, spec, as_bits, draws_layers=False)
        has_constants = (
            getattr(self._this_thread, "with_constants", False)
            or prod(spec.size) >= SPECIALISE_AFTER
            or route.digit_count > MAX_DIGITS
        )
        values = {} if has_constants else uniforms(route)
        if values:
            del values["digits"][4 * max(route.digit_count, 1) :]
        if conversion:
            values["conversion"] = conversion
        drawing = {
            "program": self._gather_program(variant, route if has_constants else None),
            "samplers": {"source": source.number},
            "uniforms": {name: ("uvec4", words.tolist()) for name, words in values.items()},
            "byLayer": {"first_row": ("uint", [first_row + n * spec.height for n in range(spec.layers)])},
        }

        def drawn_over(poison: int) -> BrowserTexture:
            target = BrowserTexture(self, spec, as_bits(spec))
            self.batcher.tell(Command("draw", {**drawing, "target": target.number, "poison": poison}))
            return target

        target = drawn_over(POISON_BYTE)
        # WebGL2 cannot count the texels written. One that was not is whatever lay there before.
        if may_refuse and target.read().tobytes() != drawn_over(_OTHER_POISON_BYTE).read().tobytes():
            target.release()
            raise UnwrittenTexels(f"The browser skipped texels of a {spec}.")
        return target

    def compile(self, source: str, stage: Stage) -> BrowserProgram:
        if stage == "compute":
            require_compute(self.info)
        return BrowserProgram(self, source)

    def define(self, vertex: str, fragment: str) -> int:
        """The page compiles a program when it is first needed, and again after a lost context."""
        number = next(self.numbers)
        self.batcher.tell(Command("define", {"program": number, "vertex": vertex, "fragment": fragment}))
        return number

    def _gather_program(self, variant: Variant, route: Route | None) -> int:
        if (variant, route) not in self._gather_programs:
            texts = programs.vertex_shader("300 es"), programs.fragment_shader(variant, route, "300 es")
            self._gather_programs[variant, route] = self.define(*texts)
        return self._gather_programs[variant, route]


def _close(page: OpenPage, batcher: Batcher) -> None:
    batcher.close()
    page.close()


class BrowserTexture(Texture):
    """`stored` is the texture in which the spec's bits really lie."""

    def __init__(self, backend: BrowserBackend, spec: Spec, stored: Spec, data: bytes = b"") -> None:
        self.backend, self.spec, self._stored, self.number = backend, spec, stored, next(backend.numbers)
        backend.live.add(self.number)
        fields = {"texture": self.number, **form_of(stored)}
        backend.batcher.tell(Command("create", fields, data, 0, spec.nbytes))

    def read(self, into: Array | None = None) -> Array:
        """WebGL promises to read four lanes only, of 32 bits unless they are normalised."""
        spec, stored = self.spec, self._stored.dtype
        wide = np.dtype(np.uint8 if spec.is_normalised else f"{stored.kind}4")
        asked = Command("read", {"texture": self.number}, answer_bytes=prod(spec.size) * 4 * wide.itemsize)
        lanes = np.frombuffer(self.backend.batcher.ask(asked).data, wide).reshape(*spec.shape[:-1], 4)
        texels = lanes[..., : spec.lanes].astype(stored, order="C").view(spec.dtype)
        if into is not None:
            into[...] = texels
        return texels

    def release(self) -> None:
        if self.number in self.backend.live:
            self.backend.live.discard(self.number)
            self.backend.batcher.tell(Command("release", {"number": self.number}))

    __del__ = release


class BrowserProgram(CompiledShader):
    local_size = ()

    def __init__(self, backend: BrowserBackend, source: str) -> None:
        self._backend, self._number = backend, backend.define(vertex_shader(source), source)
        told = backend.batcher.ask(Command("reflect", {"program": self._number})).fields
        if "log" in told:
            raise rejection(told["log"], source, backend.info)
        variables = [ActiveVariable(*each) for each in told["variables"]]
        blocks = [Binding(name, "block", size=size) for name, size in told["blocks"]]
        self.bindings = bindings_of(source, "fragment", variables, blocks)

    def run(self, job: Job) -> dict[str, Array]:
        textures = {
            name: BrowserTexture(self._backend, spec, spec, data.tobytes())
            for name, (spec, data) in job.resources.items()
            if spec.kind != "buffer"
        }
        target = textures.pop(TARGET)
        samplers = {name: texture.number for name, texture in textures.items()}
        drawing = {"program": self._number, "target": target.number, "samplers": samplers}
        self._backend.batcher.tell(Command("draw", drawing | settings_of(job, self.bindings)))
        return {TARGET: target.read()}

    def release(self) -> None:
        self._backend.batcher.tell(Command("release", {"number": self._number}))


def form_of(spec: Spec) -> dict[str, Any]:
    """A texture, as the page is told of it."""
    return {
        "kind": spec.kind,
        "size": (spec.width, spec.height, spec.layers),
        "lanes": spec.lanes,
        "type": spec.format,
    }


def settings_of(job: Job, bindings: Mapping[str, Binding]) -> dict[str, Any]:
    """All of a job's draw but its program and textures. Uniforms go as bits, since JSON has no NaN."""

    def words(name: str, values: Any) -> tuple[str, list[int]]:
        return bindings[name].type, bits(np.asarray(values, bindings[name].dtype)).tolist()

    return {
        "drawn": job.drawn,
        "blocks": {
            name: data.ravel().tolist()
            for name, (spec, data) in job.resources.items()
            if spec.kind == "buffer"
        },
        "uniforms": {name: words(name, value) for name, value in job.uniforms.items()},
        "byLayer": {
            name: words(name, range(job.resources[TARGET].spec.layers)) for name in job.layer_uniforms
        },
    }
