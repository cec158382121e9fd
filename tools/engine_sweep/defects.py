"""The smallest model for each defect of ONNX Runtime Web on WebGPU in docs/reference/defects.md."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .networks import Builder
from .webgpu_cases import MICROSOFT, case


def _floats(values: object) -> np.ndarray:
    return np.array(values, np.float32)


def _ones(*shape: int) -> np.ndarray:
    return np.ones(shape, np.float32)


def _counting(*shape: int) -> np.ndarray:
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def _padded_pool() -> Builder:
    add = Builder(x=-_ones(1, 1, 1, 1))
    add("MaxPool", add("Pad", "x", [0, 0, 0, 1, 0, 0, 0, 0]), kernel_shape=[1, 2])
    return add


def _by_name() -> dict[str, Builder]:
    row, square = _counting(1, 1, 1, 3), _counting(1, 1, 2, 2)
    codes, nbits = np.full((1, 2, 8), 0x99, np.uint8), {"K": 24, "N": 1, "bits": 4, "block_size": 16}
    no_queries, attention = 0 * _ones(1, 2, 1), {"num_heads": 1, "unidirectional": 1, **MICROSOFT}
    return {
        "asinh": case("Asinh", [-3e4]),
        "pow": case("Pow", np.int32([7]), np.int32([9])),
        "logsumexp": case("ReduceLogSumExp", [100, 100]),
        "layernorm": case("LayerNormalization", [1000, 1000.1, 1000.2, 1000.3], _ones(4)),
        "conv": case("Conv", square, _ones(1, 1, 1, 1).repeat(2, 0), kernel_shape=[1, 1], pads=[0, 0, 0, 1]),
        "fusion": _padded_pool(),
        "cropwrap": case("Pad", [1, 2, 3], [-1, 2], mode="wrap"),
        "dequantize": case("DequantizeLinear", np.uint8([1, 2]), _floats(1), np.uint8(3)),
        "noop": case("ReduceL1", [-1, 2], np.int64([]), noop_with_empty_axes=1),
        "argmax": case("ArgMax", [1, 3, 2]),
        "cumsum": case("CumSum", [[1, 2, 3]], np.int64(1), reverse=1),
        "skip": case("SkipLayerNormalization", 0 * _ones(2, 1, 2), _counting(1, 1, 2), _ones(2), **MICROSOFT),
        "dilations": case("MaxPool", row, kernel_shape=[1, 2], dilations=[1, 2]),
        "lowest": case("GlobalMaxPool", -2e5 * square),
        "convtranspose": case("ConvTranspose", row[0], _ones(1, 1, 2), kernel_shape=[2], pads=[1, 0]),
        "wrap": case("Pad", [1, 2, 3], [1, 0], mode="wrap"),
        "axes": case("Pad", [[1, 2]], [1, 2], _floats(0), [-1]),
        "slice": case("Slice", [1, 2, 3], [-1], [-9], [0], [-1]),
        "resize": case("Resize", row, _floats([]), _floats([1, 1, 1, 0.6])),
        "einsum": case("Einsum", [[1, 2]], equation="ji"),
        "nbits": case("MatMulNBits", _counting(2, 24), codes, _ones(2), **nbits, **MICROSOFT),
        "causal": case("MultiHeadAttention", no_queries, _ones(1, 2, 1), _counting(1, 2, 1), **attention),
    }


def cases() -> Iterator[Builder]:
    for name, each in _by_name().items():
        each.nodes[0].name = f"defect {name}"
        yield each
