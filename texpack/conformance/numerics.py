"""Measures what GL leaves to the driver: how its arithmetic treats awkward numbers."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from ..device import Device
from ..errors import UnsuitableDeviceError
from ..kernels.executors import ShaderExecutor
from ..kernels.runs import Run
from ..languages import prepare
from ..languages.base import OUTPUT, Source
from ..layouts.planning import plan
from ..shaders import files
from ..storage import FLOAT16, FLOAT32, Array, DType, bits

_QUIET_NAN, _SIGNALLING_NAN, _QUIET_BIT = 0x7FC12345, 0x7F812345, 0x00400000


def measure(device: Device) -> dict[str, str]:
    with closing(ShaderExecutor(device, is_ours=True)) as executor:
        multiply = partial(_run, executor, "multiply")
        return {
            "denormals": _denormals(multiply),
            "NaN payloads": _nan_payloads(multiply),
            "float16 targets": _half_rounding(partial(multiply, dtype=FLOAT16)),
            "mediump": _mediump(partial(_run, executor, "mediump")),
        }


def _run(executor: ShaderExecutor, probe: str, values: Any, dtype: DType = FLOAT32) -> Array:
    tensor = np.asarray(values, FLOAT32)
    source, target = (plan(tensor.shape, "tfjs_dense", storage=each) for each in (FLOAT32, dtype))
    module = prepare(Source(files.read(f"probes/{probe}.glsl")))
    run = Run(module, {"a": source}, {OUTPUT: target}, uniforms={"one": np.ones(())})
    return next(executor.runs(run, {"a": tensor}))[OUTPUT].ravel()[: tensor.size]


def _denormals(multiply: Callable[[Any], Array]) -> str:
    tiny = np.array([1, 0x007FFFFF], np.uint32)
    got = bits(multiply(tiny.view(FLOAT32)))
    return (
        "kept by arithmetic"
        if (got == tiny).all()
        else "changed by arithmetic"
        if got.any()
        else "flushed to zero by arithmetic"
    )


def _nan_payloads(multiply: Callable[[Any], Array]) -> str:
    got = multiply(np.array([_QUIET_NAN, _SIGNALLING_NAN], np.uint32).view(FLOAT32))
    quiet, signalling = bits(got).tolist()
    if quiet != _QUIET_NAN:
        return f"lost in arithmetic, which gives 0x{quiet:08x}"
    return "kept by arithmetic" + (", but signalling NaNs turn quiet" if signalling & _QUIET_BIT else "")


def _half_rounding(store: Callable[[Any], Array]) -> str:
    """Describe how the driver rounds to float16, from two ties and values at three quarters of a step."""
    step = 2.0**-10
    *got, large, tiny = store(
        [1 + 0.75 * step, -1 - 0.75 * step, 1 + 0.5 * step, 1 + 1.5 * step, 70000, 2.0**-20]
    ).tolist()
    steps = tuple(round((abs(value) - 1) / step) for value in got)
    rules: dict[tuple[int, ...], str] = {
        (1, 1, 0, 2): "round to nearest even",
        (1, 1, 1, 2): "round half away from zero",
        (0, 0, 0, 1): "truncate",
    }
    rule = rules.get(steps, "round by an unknown rule")
    return f"{rule}; 70000 becomes {large:g}; denormals are {'kept' if tiny else 'flushed'}"


def _mediump(multiply: Callable[[Any], Array]) -> str:
    fine = 1 + 2.0 ** -np.arange(1, 24)
    try:
        got = multiply([*fine, 70000])
    except UnsuitableDeviceError:
        return "not measured, as this driver has no GLSL ES"
    digits = 1 + np.count_nonzero(got[:-1] == fine)
    return f"{digits} significant bits, of float32's 24; 70000 becomes {got[-1]:g}"
