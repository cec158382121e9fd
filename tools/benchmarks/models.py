"""Loading, saving and running a TFLite GL compiled model."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

import texpack as tp
from texpack.backends import worker_for
from texpack.conformance.cases.recorded import FOLDER
from texpack.tflite_gl import Object, Uniform

from .measuring import Row, of_its_time, race

_PROGRAMS, _ELEMENTS = 50, 125_000  # 100 MB in all


def models() -> Iterator[Row]:
    builder, random = tp.tflite_gl.Builder(), np.random.default_rng(0)
    for number in range(_PROGRAMS):
        objects = [
            Object(0, _ELEMENTS, data=random.bytes(16 * _ELEMENTS)),
            Object(1, (8, 8, 2), global_id=number),
            Object(2, (8, 8, 2), global_id=number + 1, access="WRITE"),
        ]
        uniforms = [Uniform(f"workload_{axis}", 8) for axis in "xyz"]
        builder.add_program(
            builder.add_shader("void main() {}" + " " * 2000), objects=objects, parameters=uniforms
        )
    data = builder.build().to_bytes()
    assert tp.tflite_gl.load(data).to_bytes() == data
    times = race(lambda: tp.tflite_gl.load(data).to_bytes(), lambda: bytearray(data), rounds=7)
    yield of_its_time("load and save 50 programs with 100 MB of constants; a copy of the bytes", *times, 5)

    model = tp.tflite_gl.load(FOLDER / "tflite_gl/run_slice_chain.bin")
    feeds = {i: np.ones(model._shared[i].largest.nbytes // 4, np.float32) for i in model.inputs}
    with tp.Device() as device:
        counts = [_compiles(device)]
        for _ in range(2):
            model.run(feeds, device=device)
            counts.append(_compiles(device))
    first, again = np.diff(counts)
    yield Row(
        "a model's second run; its first",
        f"{again} compiles against {first}",
        str(again),
        "none",
        not again,
    )


def _compiles(device):
    with worker_for(device.backend, is_required=True) as worker:
        return worker.call(attrgetter("session.drawer.compiles"), (), 60)
