"""Checking a user's kernel, and running cases in a browser."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, product

import numpy as np
from corpus import TWINS, Kernel

import texpack as tp
from texpack.backends.base import Job, Resource
from texpack.conformance import suite
from texpack.conformance.runner import DeviceTarget, Result, run_case
from texpack.device import open_device
from texpack.languages import prepare
from texpack.languages.base import Source
from texpack.shaders import files

from .measuring import Row, as_fast, of_its_time, process_memory, race, seconds

_UNUSED = {"glsl": "const int unused = %d;", "vulkan": "const int unused = %d;", "wgsl": "const unused = %d;"}


def kernels() -> Iterator[Row]:
    choose = random.Random(0)
    sides = choose.sample(list(product(range(1, 33), repeat=2)), 500)
    shapes = [(*choose.choices((1, 2), k=choose.randint(0, 4)), *pair) for pair in sides]

    def for_one_shape(a: tp.Plan, *_: tp.Plan) -> str:
        return files.compose("benchmark/divide_one_shape.frag", rows=a.shape[-2], columns=a.shape[-1])

    def check(source: object) -> None:
        with tp.Device() as device:
            inputs = {"a": "packed", "b": "packed"}
            tp.check_kernel(
                source, np.divide, inputs, shapes=shapes, effort="quick", device=device
            ).raise_for_failure()

    ours, peer = (seconds(partial(check, s)) for s in (files.read("benchmark/divide.glsl"), for_one_shape))
    yield as_fast("a kernel on 500 shapes of 5 ranks; a compile per shape", ours, peer, 10)


def browser() -> Iterator[Row]:
    cases = [case for case in suite.samples(["packed"], max_size=2000) if case.name.endswith("ascending")]

    def run(results: Callable[[], Iterable[Result]]) -> None:
        assert all(result.outcome == "passed" for result in results())

    with open_device("webgl") as device:
        batched = partial(DeviceTarget(device).run, cases)
        times = race(
            partial(run, batched), partial(run, lambda: (run_case(c, device) for c in cases)), rounds=3
        )
    yield as_fast(f"{len(cases)} cases in the browser; one at a time", *times)


def sweeps() -> Iterator[Row]:
    """Each check compiles afresh, as it does in a user's test."""
    for kernel in (each for each in TWINS if each.name in ("relu", "tiled matmul")):

        def check(effort: str, kernel: Kernel = kernel) -> None:
            kernel.check(effort=effort).raise_for_failure()

        times = race(partial(check, "normal"), partial(check, "quick"), rounds=3)
        yield of_its_time(f'the default sweep of a {kernel.name}; effort="quick"', *times, 3)
    peak = process_memory("VmHWM") / 1e6
    yield Row("peak memory of that process", "", f"{peak:.0f} MB", "under 500 MB", peak < 500)


def other_apis() -> Iterator[Row]:
    """Each side opens its device once, and starts each sweep from a text that it has not compiled."""
    numbers = count()

    def check(file: str, dialect: str, device: tp.Device | None = None) -> None:
        source = f"{files.read(f'benchmark/{file}')}\n{_UNUSED[dialect] % next(numbers)}"
        inputs = {"a": "webgpu_buffer", "b": "webgpu_buffer"}
        options = {"dialect": dialect, "device": device, "uniforms": _count_of_output}
        tp.assert_kernel(source, np.multiply, inputs, "webgpu_buffer", **options)

    for title, file, dialect, api in (
        ("Vulkan", "multiply.glsl", "vulkan", "vulkan"),
        ("WGSL", "multiply.wgsl", "wgsl", "wgpu"),
    ):
        with open_device(api) as device:
            times = race(
                partial(check, file, dialect, device), partial(check, "multiply.glsl", "glsl"), rounds=3
            )
            yield of_its_time(f"the default sweep in {title}; the same on OpenGL", *times, 2)
            (shader,) = prepare(Source(files.read(f"benchmark/{file}"), dialect)).shaders({}, {}, {}, "330")
            growth = _growth_over_dispatches(device, shader.text) / 2**20
            yield Row(
                "its worker's memory over 10,000 dispatches",
                "",
                f"{growth:+.1f} MiB",
                "under 2 MiB",
                growth < 2,
            )


def _count_of_output(a: tp.Plan, b: tp.Plan, output: tp.Plan) -> dict[str, int]:
    return {"count": output.size}


def _growth_over_dispatches(device: tp.Device, source: str) -> int:
    program, sizes = device.backend.compile(source, "compute"), []
    for dispatches in (3000, 10_000):
        for number in range(dispatches):
            buffers = dict.fromkeys(program.bindings, Resource.buffer(np.zeros((4 + number % 50, 1), "f4")))
            program.run(Job({}, buffers, (next(iter(buffers)),), (1,)))
        sizes.append(process_memory("VmRSS", device.backend.worker._child._process.pid))
    return sizes[1] - sizes[0]
