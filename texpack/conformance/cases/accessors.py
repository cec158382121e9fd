"""Cases for the GLSL that users are given: the accessors of check_kernel, and what `texpack glsl` prints."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from ...backends.base import Feature, Runner
from ...device import Device
from ...errors import Unsupported
from ...kernels.awkward_shapes import first_allowed
from ...kernels.executors import ShaderExecutor
from ...kernels.runs import Run
from ...kernels.shapes import edge_shapes
from ...languages import prepare
from ...languages.base import OUTPUT, Source
from ...layouts import registry
from ...layouts.planning import Plan, plan
from ...layouts.shapes import label
from ...reference.packing import encode
from ...reference.samples import ascending
from ...shaders import files
from ...shaders.export import export
from ...storage import Array
from .case import Case, Group, expect_texels

ACCESSORS = Group("accessors")
# Each case compiles a shader, so these stand for the rest: each kind of texture, and of lanes.
_LAYOUTS = ("packed", "unpacked", "tfjs_import", "tflite_phwc4", "tflite_texture_3d", "mnn_nc4hw4")
_WEIGHT = 4096  # more than any element's value here, and small enough for float32 to hold each result
_SHAPES_FOR_A_KERNEL = 8


def accessor_cases(seed: int) -> Iterator[Case]:
    for layout in map(registry.layout, _LAYOUTS):
        if padded := first_allowed(layout):
            prefix = f"accessors/{layout}"
            for kernel in ("by_element", "by_indices"):
                yield Case(f"{prefix}/kernel/{kernel}", ACCESSORS, partial(_check_kernel, kernel, padded))
            for part in ("pack", "unpack"):
                yield Case(
                    f"{prefix}/glsl/{part}/{label(padded.shape)}",
                    ACCESSORS,
                    partial(_check_export, part, padded),
                )


def _check_kernel(kernel: str, padded: Plan, device: Device) -> None:
    rank = len(padded.shape)
    indices = ", ".join(f"index[{axis}]" for axis in range(rank))
    source = files.fill(f"suite/{kernel}.glsl", weight=_WEIGHT, indices=indices)
    others = edge_shapes(padded.layout, ranks=rank)
    with closing(_executor(device)) as executor:
        for shape in (padded.shape, *others[:: len(others) // _SHAPES_FOR_A_KERNEL + 1]):
            planned, tensor = plan(shape, padded.layout).in_texture(), ascending(shape)
            got = _run(executor, source, "a", tensor, planned, planned)
            expect_texels(
                f"{kernel} at {shape}", got, encode(tensor + _WEIGHT * (tensor - 1), planned), planned
            )


def _check_export(part: str, packed: Plan, device: Device) -> None:
    packed = packed.in_texture()
    tensor, plain = ascending(packed.shape), plan(packed.shape, "unpacked")
    name, given, output = ("plain", plain, packed) if part == "pack" else ("texels", packed, plain)
    source = export(packed, part, "330" if Feature.DESKTOP_GLSL in device.backend.info.features else "300 es")
    with closing(_executor(device)) as executor:
        expect_texels(
            part, _run(executor, source, name, tensor, given, output), encode(tensor, output), output
        )


def _executor(device: Device) -> ShaderExecutor:
    if not isinstance(device.backend, Runner):
        raise Unsupported(f"{device.renderer} runs no shader but texpack's own.")
    return ShaderExecutor(device, is_ours=True)


def _run(executor: ShaderExecutor, source: str, name: str, tensor: Array, given: Plan, output: Plan) -> Array:
    run = Run(prepare(Source(source)), {name: given}, {OUTPUT: output}, poison_padding=True)
    return next(executor.runs(run, {name: tensor}))[OUTPUT]
