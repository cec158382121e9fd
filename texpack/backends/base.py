"""What a back end offers. It is a Mover, a Runner or both, and holds no policy of its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from enum import Enum
from math import prod
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..errors import DeviceError, DeviceLimitError, UnsuitableDeviceError
from ..languages.bindings import Binding
from ..layouts.planning import Plan
from ..shaders.programs import opaque_type
from ..shaders.routes import Route
from ..storage import FLOAT16, Array, DType

POISON_BYTE = 0x6B  # fills new textures under test, so that old contents or zeros cannot pass for a result
POOL_BYTES = 256 << 20
NO_GROUPS = (0, 0, 0)

Stage = Literal["fragment", "compute"]
_NOUNS = {"2d": "texture", "array": "array texture", "3d": "3D texture", "buffer": "buffer"}


class Spec(NamedTuple):
    """What makes two textures interchangeable."""

    width: int
    height: int
    lanes: int
    dtype: DType
    layers: int = 1
    kind: str = "2d"  # or "array" or "3d"; "buffer" is a buffer of that size
    is_normalised: bool = False  # RGBA8, as against RGBA8UI

    @property
    def size(self) -> tuple[int, ...]:
        return (self.width, self.height, self.layers)[: 2 if self.kind == "2d" else 3]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*reversed(self.size), self.lanes)

    @property
    def nbytes(self) -> int:
        return self.width * self.height * self.layers * self.lanes * self.dtype.itemsize

    @property
    def format(self) -> str:
        """The texel type as numpy and moderngl spell it."""
        return "f1" if self.is_normalised else f"{self.dtype.kind}{self.dtype.itemsize}"

    def __str__(self) -> str:
        return f"{'x'.join(map(str, self.size))} {_NOUNS[self.kind]} of {self.lanes} x {self.dtype}"


class Feature(Enum):
    FLOAT_TARGETS = "drawing into float32 textures"
    COMPUTE = "compute shaders"
    DESKTOP_GLSL = "desktop GLSL"
    GLSL_ES_300 = "GLSL ES 3.00"
    GLSL_ES_310 = "GLSL ES 3.10"


@dataclass(frozen=True)
class Request:
    """Which device to open. A back end reads the fields that apply to it."""

    index: int | None = None
    name: str | None = None
    require_hardware: bool = False
    pool_bytes: int = POOL_BYTES
    browser: str | None = None
    start_seconds: float | None = None


@dataclass
class Info:
    api: str  # the back end's name in the table
    renderer: str
    version: str
    max_texture_size: int
    max_layers: int
    max_3d_size: int
    request: Request = field(default_factory=Request)  # what opens this device again
    features: frozenset[Feature] = frozenset()
    max_groups: tuple[int, ...] = (65535, 65535, 65535)  # of a dispatch, along x, y and z
    lacks: tuple[str, ...] = ()  # sentences for the doctor
    useful_threads: int = 1  # Where a call is slow to travel, calls from many threads share the journey.

    @property
    def is_hardware(self) -> bool:
        return is_hardware(self.renderer)


def is_hardware(renderer: str) -> bool:
    software = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render", "gdi generic")
    return not any(name in renderer.lower() for name in software)


class Backend(Protocol):
    """Any thread may call it. A class that inherits from a protocol gets these defaults."""

    info: Info

    @property
    def is_closed(self) -> bool:
        return False

    def close(self) -> None:
        """Free everything. A second call does nothing."""
        return

    def held(self) -> AbstractContextManager[object]:
        """Inside, a run of calls may cost less than each would alone."""
        return nullcontext()


class UnwrittenTexels(DeviceError):
    """A gather pass met a value that the target's type cannot hold, or the driver did not draw."""


class Texture(Protocol):
    spec: Spec

    def read(self, into: Array | None = None) -> Array:
        """The texels, in the spec's shape and type."""

    def release(self) -> None:
        return

    def share(self) -> bool:
        """Take one more owner, if that is safe. Each owner releases it once."""
        return False


@runtime_checkable
class Mover(Backend, Protocol):
    """Runs texpack's own passes."""

    def upload(self, spec: Spec, values: Array) -> Texture:
        """A new texture that starts with these values. They need not fill it."""

    def gather(self, source: Any, route: Route, spec: Spec, first_row: int = 0) -> Texture:
        """A new texture made from one of its own. A 2D one may hold just the rows from `first_row` on."""

    def under_test(self, with_constants: bool = False) -> AbstractContextManager[object]:
        """Inside, textures start out as poison, and `with_constants` gives each route its own program."""
        return nullcontext()

    def count_textures(self) -> int:
        """Those that are in use and wait to be released."""
        return 0


def suited(binding: Binding, spec: Spec) -> Binding:
    """A sampler or an image as it must be declared for such a texture."""
    format = f"{'rgba'[: spec.lanes]}{8 * spec.dtype.itemsize}{spec.dtype.kind.replace('u', 'ui')}"
    if binding.type.endswith("_t"):  # OpenCL's tell only their shape.
        return replace(binding, type=f"image{'2d_' * (spec.kind == 'array')}{spec.kind}_t")
    family = "image" if binding.kind == "image" else "sampler"
    return replace(binding, type=opaque_type(spec.dtype.kind, spec.kind, family), format=format)


class Resource(NamedTuple):
    """A texture or a buffer, with what it holds before the run."""

    spec: Spec
    data: Array

    @staticmethod
    def buffer(data: Array) -> Resource:
        """`data` has a row for each texel."""
        return Resource(Spec(len(data), 1, data.shape[1], data.dtype, kind="buffer"), data)


class Job(NamedTuple):
    """One run of a program, by the names of its bindings. It is plain data, and can cross a process."""

    uniforms: Mapping[str, Array]  # and constants
    resources: Mapping[str, Resource]  # An element of an array of samplers is named as in GLSL.
    results: tuple[str, ...]  # the resources to read back
    groups: tuple[int, ...] = ()  # of a compute shader
    layer_uniforms: tuple[str, ...] = ()  # A fragment shader is drawn for each layer, with its number here.
    drawn: str = ""  # the `out` variable that goes into the target, if not that at location 0


class CompiledShader(Protocol):
    bindings: Mapping[str, Binding]
    local_size: tuple[
        int | str, ...
    ]  # of a work group: numbers, or constants' names; empty if it is not known

    remarks: Sequence[str] = ()  # what the user should be told about the last run, right or wrong

    def run(self, job: Job) -> Mapping[str, Array]:
        """Each result, in its spec's shape."""

    def warm_up(self, job: Job) -> None:
        """Make the driver compile all that this job needs, and run no invocation."""
        if job.groups:
            self.run(job._replace(groups=NO_GROUPS))

    def release(self) -> None:
        return


@runtime_checkable
class Runner(Backend, Protocol):
    """Runs users' shaders."""

    def compile(self, source: str, stage: Stage) -> CompiledShader:
        """Raises CompileError with the lines of `source`, or UnsuitableDeviceError."""


class Limits(Protocol):
    renderer: str
    max_texture_size: int
    max_layers: int
    max_3d_size: int


def as_bits(spec: Spec) -> Spec:
    """Shaders cannot move float16 exactly: they quiet signalling NaNs, and may do more. uint16 is safe."""
    return spec._replace(dtype=np.dtype("uint16")) if spec.dtype == FLOAT16 else spec


def longest_side(device: Limits, kind: str) -> int:
    return device.max_3d_size if kind == "3d" else device.max_texture_size


def odd_side(side: int, limit: int) -> int:
    """Rounded up within the limit, as llvmpipe compiles again for a side that is a power of two."""
    return max(min(max(side, 2) | 1, limit), side)


def require_room(device: Limits, spec: Spec, subject: Plan | str, remedy: str = "") -> None:
    side = longest_side(device, spec.kind)
    layers = side if spec.kind == "3d" else device.max_layers
    if spec.layers <= layers and max(spec.width, spec.height) <= side:
        return
    subject = subject if isinstance(subject, str) else f"Shape {subject.title}"
    if spec.layers > layers:
        raise DeviceLimitError(
            f"{subject} needs {spec.layers} layers, but {device.renderer} allows {layers}.",
            "Split the tensor, or name a 2D layout.",
        )
    raise DeviceLimitError(
        f"{subject} needs a {spec}, but {device.renderer} allows {side} a side. "
        + (remedy or f"Pass max_texture_size={side} if the layout can refold, or split the tensor.")
    )


def chosen_by(request: Request, renderers: Sequence[str], api: str) -> int:
    """The number of the device that is asked for. Hardware comes first."""
    suitable = [
        number
        for number, renderer in enumerate(renderers)
        if request.index in (None, number)
        and (request.name or "").lower() in renderer.lower()
        and (is_hardware(renderer) or not request.require_hardware)
    ]
    if not suitable:
        raise DeviceError(f"No such {api} device. There are: {'; '.join(renderers)}.", option="device")
    return min(suitable, key=lambda number: not is_hardware(renderers[number]))


class Need(NamedTuple):
    """How much of something a program takes."""

    amount: int
    what: str
    limit: str  # its name in the API


def local_size_needs(size: Sequence[int], side_limits: Sequence[str], total_limit: str) -> list[Need]:
    sides = zip(size, "xyz", side_limits, strict=False)
    return [
        Need(prod(size), f"invocations in its work group of {'x'.join(map(str, size))}", total_limit),
        *(Need(side, f"invocations along {axis} of its work group", limit) for side, axis, limit in sides),
    ]


def require_limits(needs: Iterable[Need], limits: Mapping[str, int], renderer: str) -> None:
    """A software driver runs what is over its own limits, so they are checked here."""
    for amount, what, limit in needs:
        if amount > limits[limit]:
            raise UnsuitableDeviceError(
                f"The shader needs {amount:,} {what}, and {limit} is {limits[limit]:,} on {renderer}."
            )


def local_size_with(program: CompiledShader, constants: Mapping[str, Array]) -> tuple[int, ...]:
    def number(side: int | str) -> int:
        if isinstance(side, int):
            return side
        return int(constants[side][0] if side in constants else program.bindings[side].default or 0)

    return tuple(map(number, program.local_size))
