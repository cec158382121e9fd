"""The accessors and uniforms that TensorFlow.js 4 gives a custom op's userCode."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...errors import InputError
from ...layouts.families.own import BLOCKS_2X2
from ...layouts.planning import Plan
from ...layouts.shapes import row_major_strides
from ...shaders import files
from ...shaders.expressions import Sum
from .kernel_tensors import KernelTensor

MAX_RANK = 6


def accessors(inputs: Mapping[str, KernelTensor], output: KernelTensor) -> str:
    rank, is_packed = len(output.plan.shape), _is_packed(output.plan)
    text = files.fill(
        "kernel/tfjs_output.glsl",
        value="vec4" if is_packed else "float",
        stored="value" if is_packed else "vec4(value, 0.0, 0.0, 0.0)",
        coordinates_type=f"ivec{rank}" if rank > 1 else "int",
        output_coordinates=", ".join(map(_output_index, range(max(rank, 1)))),
    )
    return text + "".join(_input(name, tensor, rank) for name, tensor in inputs.items())


def _input(name: str, tensor: KernelTensor, output_rank: int) -> str:
    is_packed, sizes, number = _is_packed(tensor.plan), tensor.addressing.shape, tensor.number
    # The engine squeezes axes of size 1 away, so that any index will do for them, except within a block.
    indices = ", ".join(
        index if is_packed and axis >= len(sizes) - 2 else _broadcast(index, size)
        for axis, (index, size) in enumerate(zip(tensor.addressing.indices, sizes, strict=True))
    )
    values = {
        "name": name[0].upper() + name[1:],
        "value": "vec4" if is_packed else "float",
        "parameters": tensor.values["parameters"],
        "read": f"tp_fetch{number}(tp_slot{number}({indices}).xyz)"
        if is_packed
        else f"tp_get{number}({indices})",
    }
    text = files.fill("kernel/tfjs_input.glsl", **values)
    if len(sizes) > output_rank:
        return text
    places = [
        _broadcast(_output_index(axis), size) for axis, size in enumerate(sizes, output_rank - len(sizes))
    ]
    return text + files.fill(
        "kernel/tfjs_broadcast.glsl",
        **values,
        broadcast_indices=", ".join(places),
        spread=_spread(number, output_rank) if is_packed else "",
    )


def _spread(number: int, output_rank: int) -> str:
    """Copies a block's only column, and its only row, where the output has more than one."""
    return "\n    ".join(
        f"if (tp_size{number}({axis}) == 1 && tp_size0({axis}) > 1) found = found.{swizzle};"
        for axis, swizzle in ((-1, "xxzz"), (-2, "xyxy"))[:output_rank]
    )


def _broadcast(index: str, size: Sum) -> str:
    return f"{size} == 1 ? 0 : {index}"


def _output_index(axis: int) -> str:
    return f"tp_index(tp_texel(), 0, {axis})"


def _is_packed(plan: Plan) -> bool:
    is_packed = plan.pattern.text == BLOCKS_2X2
    if not is_packed and (plan.channels != (0,) or plan.is_layered):
        raise InputError(
            f"TensorFlow.js has no accessors for layout {plan.layout}.", "Use tfjs_packed or tfjs_unpacked."
        )
    if len(plan.shape) > MAX_RANK or plan.dtype.kind != "f":
        raise InputError(
            f"TensorFlow.js keeps ranks up to {MAX_RANK} in float textures; got {plan.dtype} {plan.shape}."
        )
    return is_packed


def shape_uniforms(inputs: Mapping[str, Plan], output: Plan) -> dict[str, Any]:
    """What enableShapeUniforms adds. An extent is (rows, columns), and counts a block as 2x2."""
    uniforms: dict[str, Any] = {"outShapeStrides": row_major_strides(output.shape)[:-1]}
    for name, plan in {"out": output, **inputs}.items():
        scale = 2 if _is_packed(plan) else 1
        uniforms |= {f"{name}Shape": plan.shape, f"{name}TexShape": (plan.height * scale, plan.width * scale)}
    return {name: value for name, value in uniforms.items() if value}
