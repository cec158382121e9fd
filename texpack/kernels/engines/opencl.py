"""What MNN and ggml give their OpenCL kernels. A kernel's macros and arguments tell whose it is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from math import prod
from typing import Any

from ...layouts.planning import Plan
from ...layouts.shapes import Shape, ceil_div
from ...storage import FLOAT16, DType
from .ggml.tensors import GgmlTensor
from .hosting import Setup, Task, local_size

_MNN_SIZE = re.compile(r"global_(?:size_)?dim[012]")
_GGML_OFFSET = re.compile(r"offset[0-2d]|offset_(?:src\d|dst)|(?:src\d|dst)_offset")
_WIDTHS = ("", "2", "3", "4", "8", "16")
_INTEGERS = {1: "char", 2: "short", 4: "int"}


def prelude(inputs: Mapping[str, Plan], outputs: Mapping[str, Plan]) -> str:
    """MNN's macros. With float16 tensors they are those of its normal precision, which computes in float."""
    first, result = (next(iter(each.values())) for each in (inputs, outputs))
    is_half = any(each.dtype == FLOAT16 for each in (*inputs.values(), *outputs.values()))
    stored, macros = "half" if is_half else "float", dict[str, str]()
    families = {"FLOAT": stored, "COMPUTE_FLOAT": "float"}
    families |= {"INPUT_TYPE": _scalar(first.dtype), "OUTPUT_TYPE": _scalar(result.dtype)}
    families |= {"INPUT_TYPE_I": _in_images(first.dtype), "OUTPUT_TYPE_I": _in_images(result.dtype)}
    for name, scalar in families.items():
        for width in _WIDTHS:
            macros[name + width] = scalar + width
            macros[f"CONVERT_{name.replace('_TYPE', '')}{width}"] = f"convert_{scalar}{width}"
    for name, scalar in (("F", stored), ("DATA", _in_images(first.dtype))):
        macros[f"RI_{name}"] = f"read_image{_suffix(scalar)}"
    for name, scalar in (("F", stored), ("DATA", _in_images(result.dtype))):
        macros[f"WI_{name}"] = f"write_image{_suffix(scalar)}"
    flags = {"MNN_SUPPORT_FP16": is_half, "PACK_LEAVE": prod(result.texels_shape) % 4}
    macros |= {name: "1" for name, is_on in flags.items() if is_on}
    return "\n".join(f"#define {name} {value}" for name, value in macros.items())


def _scalar(dtype: DType) -> str:
    if dtype.kind == "f":
        return "half" if dtype == FLOAT16 else "float"
    return "u" * (dtype.kind == "u") + _INTEGERS[dtype.itemsize]


def _in_images(dtype: DType) -> str:
    return {"i": "int", "u": "uint"}.get(dtype.kind) or _scalar(dtype)


def _suffix(scalar: str) -> str:
    return "ui" if scalar == "uint" else scalar[0]


def set_up(task: Task) -> Setup:
    scalars = [name for name, each in task.bindings.items() if each.kind == "uniform"]
    if sizes := list(filter(_MNN_SIZE.fullmatch, scalars)):
        return _for_mnn(task, sizes)
    has_sources = any(name.startswith("src") for name in task.bindings)
    return _for_ggml(task) if has_sources and any(map(_GGML_OFFSET.fullmatch, scalars)) else Setup()


def _for_mnn(task: Task, names: list[str]) -> Setup:
    """The leading arguments are the true sizes of the dispatch, which is rounded up to whole groups."""
    output = task.output
    if output.is_buffer:
        usual: Shape = (ceil_div(prod(output.texels_shape), 4), 1, 1)
    elif len(names) == 3:
        width = prod(output.shape[3:])
        usual = (output.width // width, width, output.height)
    else:
        usual = (output.width, output.height, 1)
    sizes = [int(task.uniforms.get(name, size)) for name, size in zip(names, usual, strict=False)]
    is_free = task.bindings["local_size_x"].has_default and task.bindings["local_size_x"].default == 1
    is_given = any(name.startswith("local_size") for name in task.constants)
    group = local_size(4, 2 if names[1:] else 1, 1) if is_free and not is_given else {}
    return Setup(dict(zip(names, sizes, strict=True)), group, invocations=(*sizes, 1, 1)[:3])


def _for_ggml(task: Task) -> Setup:
    sources = {
        int(found[1]) if (found := re.match(r"src(\d)", name)) else number: each
        for number, (name, each) in enumerate(task.inputs.items())
    }
    members = dict(_described(task.output, ("", "d"), ("offsetd", "offset_dst", "dst_offset")))
    for number, each in sources.items():
        offsets = (f"offset{number}", f"offset_src{number}", f"src{number}_offset")
        members |= _described(each, (str(number),), offsets)
    result, written = GgmlTensor.of(task.output), task.bindings.get("dst")
    members |= {"n": result.size, "ne": result.size}
    if "WorkgroupId" in task.facts.built_ins:
        is_free = task.bindings["local_size_x"].has_default
        return Setup(members, {} if is_free else local_size(16, 1, 1), groups=result.ne[1:], output="dst")
    lanes = written.components if written and written.type else 1
    return Setup(members, invocations=(ceil_div(result.size, lanes), 1, 1), output="dst")


def _described(planned: Plan, marks: tuple[str, ...], offsets: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """Offsets and strides are in bytes."""
    tensor, form = GgmlTensor.of(planned), planned.layout.blocks
    unit = form.nbytes if form else planned.dtype.itemsize
    yield from ((name, tensor.offset * unit) for name in offsets)
    for axis in range(4):
        yield from ((f"ne{mark}{axis}", tensor.ne[axis]) for mark in marks)
        yield from ((f"nb{mark}{axis}", tensor.nb[axis] * unit) for mark in marks)
