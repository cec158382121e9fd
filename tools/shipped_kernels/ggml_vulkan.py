"""ggml-vulkan's shaders. Each gets the views that its host may give it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from . import references as ops

FOLDER = "src/ggml-vulkan/vulkan-shaders"
PLAIN, OFFSET, ROWS, ANY = "webgpu_buffer", "strided_offset", "strided_rows", "strided"
SIMPLE = ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl")
K_QUANTS = ("q2_k", "q3_k", "q4_k", "q5_k", "q6_k")
FORMATS = (*SIMPLE, *K_QUANTS, "iq4_xs", "mxfp4")

Named = tuple[str, dict[str, Any]]


def check(
    name: str, reference: Callable[..., Any], sources: list[str], result: str, file: str = "", **options: Any
) -> Named:
    inputs = dict(zip(("data_a", "data_b"), sources, strict=False))
    given = {"source": f"{file or name}.comp", "reference": reference, "inputs": inputs, "output": result}
    return name, {**given, "dialect": "ggml", "shapes": "n c h w", **options}


def checks() -> Iterator[Named]:
    yield from elementwise()
    yield from along_rows()
    yield from quantised()


def elementwise() -> Iterator[Named]:
    for name, op in ops.UNARY.items():
        yield check(name, op, [ANY], ANY, "unary", defines={"OP": f"op_{name}"})
    yield check("log", np.log, [ANY], ANY)
    yield check("scale", lambda x: 3 * x + 2, [OFFSET], OFFSET, uniforms={"param1": 3, "param2": 2})
    for name, binary in ops.BINARY.items():
        yield check(name, binary, [ANY, ANY], ANY, defines={"ADD_RMS": 0})
    repeated = {"data_a": "n c h w", "data_b": "1 c 1 w"}
    yield check("mul, repeating", np.multiply, [ANY, ANY], ANY, "mul", shapes=repeated)
    for name, gate in ops.GATED.items():
        yield check(name, partial(lambda gate, a, b: gate(a) * b, gate), [ROWS, ROWS], ROWS)
    yield check("copy", ops.same, [ANY], ANY)
    yield check("copy to f16", ops.same, [ANY], ANY, "copy", storage={"output": "float16"})
    yield check("contig_copy", ops.same, [OFFSET], OFFSET)


def along_rows() -> Iterator[Named]:
    epsilon = {"param1": ops.EPSILON}
    yield check("norm", ops.norm, [ROWS], OFFSET, uniforms=epsilon)
    yield check("l2_norm", ops.l2_norm, [ROWS], OFFSET, uniforms=epsilon)
    yield check("rms_norm", ops.rms_norm, [ROWS], OFFSET, uniforms=epsilon)
    yield check(
        "rms_norm, multiplying",
        lambda x, weights: ops.rms_norm(x) * weights,
        [ROWS, ROWS],
        OFFSET,
        "rms_norm",
        uniforms=epsilon,
        shapes={"data_a": "n c h w", "data_b": "w"},
    )
    yield check("soft_max", ops.soft_max, [PLAIN], PLAIN)
    yield check(
        "soft_max, masked",
        lambda x, mask: ops.soft_max(x / 2 + mask),
        [PLAIN, PLAIN],
        PLAIN,
        "soft_max",
        uniforms={"scale": 0.5},
        shapes={"data_a": "n c h w", "data_b": "h w"},
    )
    yield check("sum_rows", lambda x: x.sum(-1), [ROWS], OFFSET)
    whole = {"storage": {"output": "int32"}, "shapes": "h w"}
    yield check("argmax", lambda x: x.argmax(-1), [PLAIN], PLAIN, values=distinct, **whole)
    yield check("argsort", np.argsort, [PLAIN], PLAIN, values=distinct, **whole)
    for name in ("rope_norm", "rope_neox"):
        yield check(
            name,
            partial(ops.rope, is_neox=name == "rope_neox"),
            [ROWS, PLAIN],
            ROWS,
            shapes={"data_a": "tokens heads 2*w", "data_b": "tokens"},
            storage={"data_b": "int32"},
            values={"data_b": lambda random, shape: random.integers(0, 64, shape)},
        )


def quantised() -> Iterator[Named]:
    for name in FORMATS:
        layout, own = f"ggml_{name}", f"_{name}" * (name in K_QUANTS)
        yield check(f"dequant_{name}", ops.same, [layout], PLAIN, shapes="m k", storage={"output": "float16"})
        # Each count of vectors is a pipeline of its own, which lavapipe may take most of a minute to compile.
        shapes = {"data_a": "m k", "data_b": "n k" if name == "q4_0" else "2 k"}
        yield check(
            f"mul_mat_vec_{name}", ops.mul_mat, [layout, PLAIN], PLAIN, f"mul_mat_vec{own}", shapes=shapes
        )
    for name in SIMPLE:
        yield check(f"copy from {name}", ops.same, [f"ggml_{name}"], ROWS, "copy_from_quant")
        yield check(f"copy to {name}", ops.same, [ROWS], f"ggml_{name}", "copy_to_quant")


def distinct(random: np.random.Generator, shape: tuple[int, ...]) -> ops.Array:
    """ggml leaves the order of equal values open."""
    return random.permutation(np.arange(np.prod(shape)) - np.prod(shape) / 2).reshape(shape)
