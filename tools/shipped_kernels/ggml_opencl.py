"""ggml's OpenCL kernels in float32. Those with _nc in their name, and the binary ones, take any view."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from . import references as ops
from .ggml_vulkan import ANY, OFFSET, PLAIN, ROWS, Named

FOLDER = "src/ggml-opencl/kernels"


def check(
    file: str, kernel: str, reference: Callable[..., Any], sources: list[str], result: str, **options: Any
) -> Named:
    inputs = {f"src{number}": each for number, each in enumerate(sources)}
    given = {"source": f"{file}.cl", "reference": reference, "inputs": inputs, "output": result}
    return kernel, {
        **given,
        "dialect": "opencl",
        "entry_point": f"kernel_{kernel}",
        "shapes": "n c h w",
        **options,
    }


def checks() -> Iterator[Named]:
    for name, op in {
        "abs": abs,
        "neg": np.negative,
        "exp": np.exp,
        "expm1": np.expm1,
        "tanh": np.tanh,
    }.items():
        yield check(name, f"{name}_f32", op, [OFFSET], OFFSET)
        yield check(name, f"{name}_f32_nc", op, [ANY], ANY)
    yield check("softplus", "softplus_f32", lambda x: np.logaddexp(0, x), [OFFSET], OFFSET)
    yield check("sigmoid", "sigmoid_f32", ops.sigmoid, [OFFSET], OFFSET)
    for name in ("relu", "gelu", "silu"):
        yield check(name, name, ops.UNARY[name], [OFFSET], OFFSET)
    yield check("sqr", "sqr_cont_f32", np.square, [OFFSET], OFFSET)
    yield check("sqrt", "sqrt_cont_f32", np.sqrt, [OFFSET], OFFSET)
    yield check("scale", "scale_f32", lambda x: 3 * x + 2, [OFFSET], OFFSET, uniforms={"scale": 3, "bias": 2})
    yield check("clamp", "clamp", lambda x: x.clip(-1, 2), [OFFSET], OFFSET, uniforms={"min": -1, "max": 2})
    repeated = {"src0": "n c h w", "src1": "1 c 1 w"}
    for name, binary in ops.BINARY.items():
        yield check(name, name, binary, [ANY, ANY], ANY, **{"shapes": repeated} if name == "mul" else {})
    for name, gate in ops.GATED.items():
        options = {"shapes": "h w", "uniforms": {"ne00_off": 0, "ne10_off": 0}}
        yield check("glu", name, partial(lambda gate, a, b: gate(a) * b, gate), [ROWS, ROWS], ROWS, **options)
    yield check("norm", "norm", ops.norm, [ANY], OFFSET, uniforms={"eps": ops.EPSILON})
    yield check("tri", "tri_f32", np.triu, [OFFSET], OFFSET, uniforms={"tri_type": 0})
    yield check("repeat", "repeat_f32", lambda x: np.tile(x, (2, 1, 2, 3)), [ANY], ANY)
    halves = {"src0": "n c h a", "src1": "n c h b"}
    yield check(
        "concat",
        "concat_f32",
        lambda a, b: np.concatenate([a, b], -1),
        [ANY, ANY],
        ANY,
        shapes=halves,
        uniforms={"dim": 0},
    )
    yield check("cpy", "cpy_f32_f32", ops.same, [ANY], OFFSET)
    # These need half or subgroups.
    yield check("cpy", "cpy_f32_f16", ops.same, [ANY], OFFSET, storage={"output": "float16"})
    yield check("sum_rows", "sum_rows_f32", lambda x: x.sum(-1, keepdims=True), [ROWS], PLAIN)
