"""The checker: beside Oclgrind, and as a part of a sweep."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import texpack as tp
from texpack.checker import Checker
from texpack.device import open_device
from texpack.judging.answers import Answer
from texpack.judging.rules import Rules
from texpack.kernels.executors import ShaderExecutor
from texpack.kernels.inspection import Inspector
from texpack.kernels.runs import Run
from texpack.languages import prepare
from texpack.languages.base import Source
from texpack.shaders import files

from .measuring import ROOT, Row, as_fast, of_its_time, process_memory, race

_PLAIN = "webgpu_buffer"


class _Kernel(NamedTuple):
    file: str
    reference: Callable[..., np.ndarray]
    shapes: dict[str, str]
    uniforms: Callable[..., dict[str, int]]
    workgroups: Callable[..., tuple[int, ...]] | None


_PRODUCT = _Kernel(
    "tiled_product.comp",
    np.matmul,
    {"a": "m k", "b": "k n"},
    lambda a, b, _: dict(zip("mkn", (*a.shape, b.shape[1]), strict=True)),
    lambda a, b, result: tuple(-(-size // 16) for size in result.shape[::-1]),
)
_SUMS = _Kernel(
    "row_sums.comp",
    lambda a: a.sum(1),
    {"a": "r c"},
    lambda a, _: {"columns": a.shape[1]},
    lambda a, result: result.shape,
)
_MULTIPLY = _Kernel(
    "multiply.glsl", np.multiply, {"a": "r c", "b": "r c"}, lambda a, *_: {"count": a.size}, None
)


def checker() -> Iterator[Row]:
    """Oclgrind's time is that of its process, less that of one that builds the file and runs nothing."""
    if not shutil.which("oclgrind-kernel"):
        raise SystemExit("This group needs Oclgrind. On Debian run: sudo apt-get install oclgrind")
    with open_device("vulkan") as device:
        for kernel, shape, local_size in ((_SUMS, (64, 1024), (256, 1)), (_PRODUCT, (64, 64), (16, 16))):
            ours, run = _in_checker(device, kernel, shape)
            peer, start = race(
                partial(_in_oclgrind, Path(kernel.file).stem, run, local_size), _start_oclgrind, rounds=3
            )
            yield as_fast(
                f"checking {kernel.file} on {shape}; Oclgrind",
                race(ours, ours, rounds=5)[0],
                peer - start,
                20,
            )
        for kernel in (_MULTIPLY, _SUMS, _PRODUCT):
            times = race(
                partial(_sweep, device, kernel), partial(_sweep_on_the_driver, device, kernel), rounds=3
            )
            yield of_its_time(f"the default sweep of {kernel.file}; without the checker", *times, 1.5)
    peak = process_memory("VmHWM") / 2**20
    yield Row("peak memory of that process", "", f"{peak:.0f} MiB", "under 1,024 MiB", peak < 1024)


def _in_checker(device: tp.Device, kernel: _Kernel, shape: tuple[int, ...]) -> tuple[Callable[[], None], Run]:
    inputs = dict.fromkeys(kernel.shapes, np.ones(shape, np.float32))
    expected = kernel.reference(*inputs.values())
    plans, result = dict.fromkeys(inputs, tp.plan(shape, _PLAIN)), tp.plan(expected.shape, _PLAIN)
    run = Run(prepare(Source(files.read(f"benchmark/{kernel.file}"), "vulkan")), plans, {"result": result})
    run = run.with_values(
        *(each(*plans.values(), result) for each in (kernel.uniforms, kernel.workgroups)), None
    )
    with closing(ShaderExecutor(device)) as executor:
        bound = executor.bind(run, inputs)
    loaded, judged = (
        Checker(run.shader.for_checker({})),
        bound.judged_bytes({"result": Answer(result, expected, Rules())}),
    )

    def check() -> None:
        outcome = loaded.run(bound.workload, judged, 4, np.inf)
        assert outcome.finding is None
        assert (bound.texels(outcome.results)["result"].ravel() == expected.ravel()).all()

    return check, run


def _in_oclgrind(name: str, run: Run, local_size: tuple[int, int]) -> None:
    total = [count * side for count, side in zip((*run.workgroups, 1), local_size, strict=False)]
    buffers = [f"<size={4 * each.size} fill=1>" for each in (run.inputs | run.outputs).values()]
    _simulate(
        name,
        *total,
        1,
        *local_size,
        1,
        *buffers,
        *(f"<size=4 fill={each}>" for each in run.uniforms.values()),
    )


def _start_oclgrind() -> None:
    _simulate("nothing", *[1] * 6)


def _simulate(*words: Any) -> None:
    with TemporaryDirectory() as folder:
        (file := Path(folder, "run.sim")).write_text(
            "\n".join(map(str, [ROOT / "glsl/benchmark/cooperating.cl", *words, ""]))
        )
        done = subprocess.run(
            ["oclgrind-kernel", "--data-races", "--uninitialized", file], capture_output=True, check=True
        )
    assert not done.stderr, done.stderr


def _sweep(device: tp.Device, kernel: _Kernel) -> None:
    source, inputs = files.read(f"benchmark/{kernel.file}"), dict.fromkeys(kernel.shapes, _PLAIN)
    options = {"shapes": kernel.shapes, "uniforms": kernel.uniforms, "workgroups": kernel.workgroups}
    tp.assert_kernel(source, kernel.reference, inputs, dialect="vulkan", device=device, **options)


def _sweep_on_the_driver(device: tp.Device, kernel: _Kernel) -> None:
    with patch.object(Inspector, "_applies", return_value=False):
        _sweep(device, kernel)
