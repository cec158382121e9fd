"""Cases for each texel type, for conversions between them, and for RGBA8.

The driver compiles a shader again for each texture format, so these use one layout for each kind of texture.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ... import reference
from ...backends.gl.backend import GLBackend
from ...device import Device
from ...errors import InputError
from ...kernels import values
from ...kernels.awkward_shapes import first_allowed
from ...layouts.layout import USER, Layout
from ...layouts.planning import Plan, plan
from ...layouts.shapes import label
from ...reference.packing import encode
from ...storage import FLOAT16, FLOAT32, STORAGE_NAMES, Array, DType, convert
from ...tensor import from_rgba8, pack, wrap
from .case import Case, Failure, Sample, check_both_directions, expect_tensor, expect_texels, upload_dirty

_TYPES_OF = {
    "packed": STORAGE_NAMES[1:],
    "tfjs_unpacked": ("float16", "int32", "uint8"),
    "tflite_phwc4": ("float16", "int8", "uint32"),
    "executorch_channels_packed": ("float16", "int32", "uint8"),
}
_CONVERSIONS = [
    ("float32", "float16"), ("float16", "float32"), ("float32", "int32"), ("int32", "float32"),
    ("int32", "uint8"), ("uint8", "float16"), ("int8", "uint32"),
]  # fmt: skip


def type_cases(layout: Layout) -> Iterator[Case]:
    if layout.options or not (planned := first_allowed(layout)):
        return
    prefix = f"{layout}/{label(planned.shape)}"
    for name in _TYPES_OF.get(layout.name, STORAGE_NAMES[1:] if layout.evidence == USER else ()):
        sample = Sample(replace(planned.in_texture(), dtype=np.dtype(name)), values.special)
        yield Case(f"{prefix}/special/{name}", layout, partial(_check_type, sample.plan), sample=sample)
    if layout.name == "packed":
        yield Case(f"{prefix}/special/rgba8", layout, partial(_check_rgba8, planned))
        for source, target in _CONVERSIONS:
            check = partial(_check_conversion, layout, np.dtype(source), np.dtype(target))
            yield Case(f"{layout}/{source}/to({target})", layout, check)


def _check_type(planned: Plan, device: Device) -> None:
    tensor = values.special(planned.shape, planned.dtype)
    check_both_directions(tensor, planned, device)
    # float16 becomes a real half-float texture only when that is asked for, through moderngl.
    if planned.dtype == FLOAT16 and isinstance(device.backend, GLBackend):
        with pack(tensor, planned.layout, device=device) as packed:
            wrapped = wrap(packed.texture, planned.shape, planned.layout)
            expect_texels("half-float texture", wrapped.texels(), encode(tensor, planned), planned)
            expect_tensor("unpack of a half-float texture", wrapped.numpy(), tensor, planned)


def _check_rgba8(planned: Plan, device: Device) -> None:
    tensor = values.special(planned.shape, FLOAT32)
    texels = encode(tensor, planned)
    with upload_dirty(texels, planned, device) as uploaded:
        expect_tensor("to RGBA8", reference.from_rgba8(uploaded.to_rgba8(), tensor.shape), tensor, planned)
    with from_rgba8(reference.to_rgba8(tensor), tensor.shape, planned.layout, device=device) as decoded:
        expect_texels("from RGBA8", decoded.texels(), texels, planned)


def _check_conversion(layout: Layout, source: DType, target: DType, device: Device) -> None:
    """Values that numpy converts must come out the same, and each one that it cannot must be refused."""
    fitting, unfit = values.for_conversion(source, target)
    planned = plan(fitting.shape, layout, storage=target)
    with pack(fitting, layout, device=device) as packed, packed.to(storage=target) as converted:
        expect_texels("convert", converted.texels(), encode(convert(fitting, target), planned), planned)
    for value in unfit:
        with pack(_ending_in(value, fitting.shape), layout, device=device) as packed, suppress(InputError):
            packed.to(storage=target).release()
            raise Failure(f"convert: {value} was not refused")


def _ending_in(value: Array, shape: tuple[int, ...]) -> Array:
    tensor = np.zeros(shape, value.dtype)
    tensor.flat[-1] = value
    return tensor
