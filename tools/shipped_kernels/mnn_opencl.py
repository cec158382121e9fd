"""MNN's OpenCL kernels in float32, with the sizes that its host gives each."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from texpack import Plan

from . import references as ops
from .ggml_vulkan import PLAIN, Named

FOLDER = "source/backend/opencl/execution/cl"
IMAGE, PACKED = "mnn_opencl_image2d", "mnn_nc4hw4"
_GROUP = 8  # of the kernels that reduce in local memory
_TOGETHER = {"constants": {"local_size_x": _GROUP}}


def check(
    file: str, kernel: str, reference: Callable[..., Any], inputs: Any, result: str, **options: Any
) -> Named:
    inputs = inputs if isinstance(inputs, dict) else {"input": inputs}
    given = {"source": f"{file}.cl", "reference": reference, "inputs": inputs, "output": result}
    usual = {"dialect": "opencl", "entry_point": kernel, "shapes": "n c h w", "padding": "ignore"}
    return f"{file}:{kernel}", given | usual | options


def sizes(*counts: int) -> dict[str, int]:
    return {f"global_size_dim{axis}": count for axis, count in enumerate(counts)}


def blocks(count: int) -> int:
    return -(-count // 4)


def checks() -> Iterator[Named]:
    for group in (elementwise, converting, along_an_axis, spatial, products):
        yield from group()


def elementwise() -> Iterator[Named]:
    def size(*plans: Plan) -> dict[str, int]:
        return {"size": plans[-1].size}

    def shape(*plans: Plan) -> dict[str, Any]:
        n, c, h, w = plans[-1].shape
        return {"shape": (n, h, w, blocks(c)), "isFull": (1, 1), "activationType": 1}

    gelu, product = {"OPERATOR": "gelu(in)"}, {"OPERATOR": "in0*in1"}
    yield check("unary", "unary", abs, IMAGE, IMAGE, defines={"OPERATOR": "fabs(in)"})
    yield check(
        "unary_buf", "unary_buf", ops.gelu, PLAIN, PLAIN, defines=gelu, uniforms=size, atol=1e-3, rtol=1e-4
    )
    yield check("cast_buf", "cast_buf", ops.same, PLAIN, PLAIN, uniforms=size)
    two = ("input0", "input1")
    options = {"defines": product, "uniforms": shape}
    yield check(
        "binary", "binary", lambda a, b: np.maximum(a * b, 0), dict.fromkeys(two, IMAGE), IMAGE, **options
    )
    options = {"defines": product, "uniforms": lambda *plans: size(*plans) | {"activationType": 0}}
    yield check("binary_buf", "binary_buf", np.multiply, dict.fromkeys(two, PLAIN), PLAIN, **options)
    yield check("binary", "imageCopy", ops.same, IMAGE, IMAGE, defines=product)
    by_channel = {"input": "n c h w", "scale": "1 c 1 1"}
    yield check("scale", "scale", np.multiply, dict.fromkeys(by_channel, IMAGE), IMAGE, shapes=by_channel)


def converting() -> Iterator[Named]:
    def uniforms(x: Plan, y: Plan) -> dict[str, int]:
        image, (_, c, h, w) = y if x.is_buffer else x, x.shape
        return {"channels": c, "height": h, "width": w, **sizes(image.width, image.height)}

    for order, layout in (("nchw", PLAIN), ("nhwc", "n c h w -> n h w c |")):
        up, down = f"{order}_buffer_to_image", f"image_to_{order}_buffer"
        yield check(
            "buffer_to_image", up, ops.same, {"input_ptr": layout}, IMAGE, uniforms=uniforms, padding="zero"
        )
        yield check("buffer_to_image", down, ops.same, {"input_ptr": IMAGE}, layout, uniforms=uniforms)


def _softmax(axis: int, x: np.ndarray) -> np.ndarray:
    return np.moveaxis(ops.soft_max(np.moveaxis(x, axis, -1)), -1, axis)


def along_an_axis() -> Iterator[Named]:
    def uniforms(lanes: int, x: Plan, y: Plan) -> dict[str, int]:
        outside, dim, inside = (*x.shape, 1)[:3]
        return {
            "outside": outside,
            "dim": dim,
            "inside": inside,
            **sizes(_GROUP, -(-inside // lanes), outside),
        }

    in_rows, by_fours = (
        {"uniforms": partial(uniforms, 1), **_TOGETHER},
        {"uniforms": partial(uniforms, 4), **_TOGETHER},
    )
    whole_fours = [(1, 3, 4), (2, 9, 8), (3, 40, 12)]
    defines = {"defines": {"SOFTMAX_LOCAL_SIZE": _GROUP}}
    for kernel, shapes, options in (
        ("_in1", "a d", in_rows),
        ("", "a d b", in_rows),
        ("_v4", whole_fours, by_fours),
    ):
        yield check(
            "softmax_buf",
            f"softmax{kernel}_buf",
            partial(_softmax, 1),
            PLAIN,
            PLAIN,
            shapes=shapes,
            **defines,
            **options,
        )
    defines = {"defines": {"REDUCT_LOCAL_SIZE": _GROUP, "OPERATE(a,b)": "(a+b)", "VALUE": 0}}
    for kernel, shapes, options in (("", "a d b", in_rows), ("_v4", whole_fours, by_fours)):
        yield check(
            "reduction_buf",
            f"reduct{kernel}_buf",
            lambda x: x.sum(1),
            PLAIN,
            PLAIN,
            shapes=shapes,
            **defines,
            **options,
        )
    defines = {"defines": {"ARGMAX_LOCAL_SIZE": _GROUP, "ARGMAX": 1}}
    yield check(
        "argmax_buf", "argmax_buf", lambda x: x.argmax(1), PLAIN, PLAIN, shapes="a d b", **defines, **in_rows
    )

    def rows(x: Plan, y: Plan) -> dict[str, Any]:
        return {
            "inside": x.shape[1],
            "epsilon": ops.EPSILON,
            "global_dim0": _GROUP,
            "global_dim1": x.shape[0],
        }

    options = {"shapes": "h w", "uniforms": rows, **_TOGETHER}
    options["defines"] = lambda x, y: {"LOCAL_SIZE": _GROUP, **({"PACK_LEAVE": 1} if x.shape[1] % 4 else {})}
    yield check("layernorm_buf", "layernorm_buf", ops.norm, PLAIN, PLAIN, **options)

    def in_image(axis: int, x: Plan, y: Plan) -> dict[str, Any]:
        n, c, h, w = x.shape
        rest = {1: (w, n * h), 2: (blocks(c) * w, n), 3: (blocks(c), n * h)}[axis]
        return {"remain_channels": -c % 4, "shape": (n, blocks(c), h, w), **sizes(_GROUP, *rest)}

    for axis, name in enumerate(("channel", "height", "width"), 1):
        options = {
            "defines": {"SOFTMAX_LOCAL_SIZE": _GROUP},
            "uniforms": partial(in_image, axis),
            **_TOGETHER,
        }
        yield check("softmax", f"softmax_{name}", partial(_softmax, axis), IMAGE, IMAGE, **options)


def _pooled(x: np.ndarray) -> np.ndarray:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=-np.inf)
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2].max((4, 5))


def spatial() -> Iterator[Named]:
    def window(x: Plan, y: Plan) -> dict[str, Any]:
        n, c, h, w = y.shape
        given = {
            "input_shape": x.shape[2:],
            "stride_shape": (2, 2),
            "kernel_shape": (3, 3),
            "pad_shape": (1, 1),
        }
        if y.is_buffer:
            return given | {"output_shape": (h, w), "batch": n, **sizes(w, n * h, blocks(c))}
        return given | {"output_height": h}

    def doubling(x: Plan, y: Plan) -> dict[str, Any]:
        scales = {"height_scale": 0.5, "width_scale": 0.5, "height_offset": 0, "width_offset": 0}
        return scales | {"input_height": x.shape[2], "input_width": x.shape[3], "out_height": y.shape[2]}

    def mean(x: Plan, y: Plan) -> dict[str, Any]:
        return {
            "input_shape": x.shape[2:],
            "batch": x.shape[0],
            **sizes(_GROUP, blocks(x.shape[1]), x.shape[0]),
        }

    yield check("pooling", "pooling", _pooled, IMAGE, IMAGE, uniforms=window)
    yield check("pooling_buf", "pooling", _pooled, PACKED, PACKED, uniforms=window)
    options = {"defines": {"LOCAL_SIZE": _GROUP, "POOL_AVG": 1}, "uniforms": mean, **_TOGETHER}
    yield check(
        "pooling_buf",
        "global_pooling_buf",
        lambda x: x.mean((2, 3), keepdims=True),
        PACKED,
        PACKED,
        **options,
    )
    yield check("nearest", "interp", lambda x: x.repeat(2, 2).repeat(2, 3), IMAGE, IMAGE, uniforms=doubling)


def products() -> Iterator[Named]:
    def in_images(a: Plan, b: Plan, y: Plan) -> dict[str, int]:
        return {"channels": a.shape[1], "channel_blocks": blocks(a.shape[1])}

    def in_buffers(a: Plan, b: Plan, y: Plan) -> dict[str, int]:
        (m, k), n = a.shape, y.shape[1]
        return {"M": m, "N": n, "K": k, **sizes(blocks(n), blocks(m))}

    def tails(a: Plan, b: Plan, y: Plan) -> dict[str, int]:
        lengths = {"M": a.shape[0], "N": y.shape[1], "K": a.shape[1]}
        return {
            macro: value
            for name, length in lengths.items()
            for macro, value in ((f"{name}_LEAVE", 1), (f"{name}_LEAVE_NUM", length % 4))
            if length % 4
        }

    matrix, shapes = "r c -> | r | c/4 | c%4", {"input_a": "m k", "input_b": "k n"}
    yield check(
        "matmul",
        "matmul",
        np.matmul,
        dict.fromkeys(shapes, matrix),
        matrix,
        shapes=shapes,
        uniforms=in_images,
    )
    options = {"shapes": shapes, "uniforms": in_buffers, "defines": tails}
    yield check("matmul_buf", "matmul_buf", np.matmul, dict.fromkeys(shapes, PLAIN), PLAIN, **options)
