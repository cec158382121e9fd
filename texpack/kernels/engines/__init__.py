"""What an engine's host code gives its shaders: macros, sizes, constants and the dispatch."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...layouts.planning import Plan
from ...shaders import files
from ...storage import FLOAT16
from . import executorch, ggml, mnn, ncnn, opencl
from .hosting import Setup, Task

HOSTS: dict[str, Callable[[Task], Setup]] = {
    "executorch": executorch.set_up,
    "ggml": ggml.set_up,
    "ncnn": ncnn.set_up,
    "mnn": mnn.set_up,
    "opencl": opencl.set_up,
}
ENGINES = HOSTS.keys() - {"opencl"}  # the dialects whose shaders all get their sizes from the host


def prelude_of(dialect: str, inputs: Mapping[str, Plan], outputs: Mapping[str, Plan]) -> str:
    """ExecuTorch's generator writes its own."""
    if dialect == "ggml":
        return ggml.prelude(inputs, outputs)
    if dialect == "opencl":
        return opencl.prelude(inputs, outputs)
    if dialect not in ("ncnn", "mnn"):
        return ""
    return files.fill(
        f"engines/{dialect}.glsl",
        is_half=int(any(each.dtype == FLOAT16 for each in (*inputs.values(), *outputs.values()))),
    )
