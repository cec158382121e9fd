"""ggml-webgpu's shaders. Each has a struct of its own, so its members are given here."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

import numpy as np

import texpack as tp

from . import references as ops
from .ggml_vulkan import ANY, OFFSET, ROWS, Named

FOLDER = "src/ggml-webgpu/wgsl-shaders"
THREADS = 256


def numbered(prefix: str, values: tuple[int, ...], axes: range) -> dict[str, int]:
    """ggml counts axes from the fastest."""
    return {f"{prefix}{axis}": values[-1 - axis] for axis in axes}


def rows(src: tp.Plan, dst: tp.Plan) -> dict[str, int]:
    offsets = {"offset_src": src.offset, "offset_dst": dst.offset}
    return offsets | numbered("ne", src.shape, range(3)) | numbered("stride_src", src.strides, range(1, 4))


def rows_to_rows(src: tp.Plan, dst: tp.Plan) -> dict[str, int]:
    return rows(src, dst) | numbered("stride_dst", dst.strides, range(1, 4))


def copied(src: tp.Plan, dst: tp.Plan) -> dict[str, int]:
    members = {"ne": dst.size}
    for name, plan in (("src", src), ("dst", dst)):
        members |= {f"offset_{name}": plan.offset, **numbered(f"{name}_ne", plan.shape, range(3))}
        members |= numbered(f"stride_{name}", plan.strides, range(4))
    return members


def paired(a: tp.Plan, b: tp.Plan, dst: tp.Plan) -> dict[str, int]:
    members = {"ne": dst.size, "offset_src0": a.offset, "offset_src1": b.offset, "offset_dst": dst.offset}
    members |= numbered("stride_src0_", a.strides, range(4)) | numbered("stride_src1_", b.strides, range(4))
    return members | numbered("a_ne", a.shape, range(3)) | numbered("b_ne", b.shape, range(4))


def by_row(src: tp.Plan, dst: tp.Plan) -> tuple[int]:
    return (prod(src.shape[:-1]),)


def by_element(*plans: tp.Plan) -> tuple[int]:
    return (-(-plans[-1].size // THREADS),)


def check(
    file: str, reference: Callable[..., Any], inputs: dict[str, str], result: str, *flags: str, **options: Any
) -> Named:
    given = {"source": f"{file}.wgsl", "reference": reference, "inputs": inputs, "output": {"dst": result}}
    defines = {"WG_SIZE": THREADS, **dict.fromkeys(flags, 1)}
    name = " ".join([f"{file}.wgsl", *flags])
    return name, {**given, "dialect": "wgsl", "shapes": "n c h w", "defines": defines, **options}


def checks() -> Iterator[Named]:
    yield check(
        "scale",
        lambda x: 3 * x + 2,
        {"src": ROWS},
        ROWS,
        uniforms=lambda src, dst: rows_to_rows(src, dst) | {"ne": dst.size, "scale": 3, "bias": 2},
        workgroups=by_element,
    )
    yield check(
        "cpy", ops.same, {"src": ANY}, ANY, "SRC_F32", "DST_F32", uniforms=copied, workgroups=by_element
    )
    sources = {"src0": ANY, "src1": ANY}
    yield check(
        "binary", np.multiply, sources, OFFSET, "TYPE_F32", "OP_MUL", uniforms=paired, workgroups=by_element
    )
    yield check("sum_rows", lambda x: x.sum(-1), {"src": ROWS}, OFFSET, uniforms=rows, workgroups=by_row)
    for flag, reference in (("NORM", ops.norm), ("RMS_NORM", ops.rms_norm), ("L2_NORM", ops.l2_norm)):
        yield check(
            "row_norm",
            reference,
            {"src": ROWS},
            ROWS,
            flag,
            uniforms=lambda src, dst: rows_to_rows(src, dst) | {"eps": ops.EPSILON},
            workgroups=by_row,
        )
    along = {
        "uniforms": lambda src, dst: {
            "offset_src": src.offset,
            "offset_dst": dst.offset,
            "ne0": src.shape[-1],
        },
        "workgroups": by_row,
    }
    yield check("cumsum", lambda x: x.cumsum(-1), {"src": OFFSET}, OFFSET, **along)
    yield check(
        "argmax", lambda x: x.shape[-1] - 1 - x[..., ::-1].argmax(-1), {"src": OFFSET}, OFFSET, **along
    )
