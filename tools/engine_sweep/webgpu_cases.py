"""Models of one node each, with awkward shapes, attributes and values. All are small enough to read."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from .networks import Builder
from .onnx_cases import values

MICROSOFT = {"domain": "com.microsoft"}


def case(op: str, x: Any, *constants: Any, **attributes: Any) -> Builder:
    """The node's name tells the case."""

    def told(each: Any) -> str:
        return (
            f"{np.asarray(each).dtype}{list(np.shape(each))}"
            if np.size(each) > 4
            else " ".join(np.array2string(np.asarray(each), precision=2, separator=",").split())
        )

    add = Builder(x=x if isinstance(x, np.ndarray) else np.float32(x))
    settings = (f"{key}={value}" for key, value in attributes.items() if key != "domain")
    add(op, "x", *constants, name=" ".join([op, *map(told, (x, *constants)), *settings]), **attributes)
    return add


def cases() -> Iterator[Builder]:
    for group in (
        elementwise,
        whole_numbers,
        reductions,
        normalising,
        pooling,
        convolving,
        moving,
        resizing,
        products,
    ):
        yield from group()


def elementwise() -> Iterator[Builder]:
    wide = np.float32([-1e20, -3e4, -100, -50, -20, -1.5, -1e-4, 0, 1e-4, 0.5, 2.5, 20, 50, 100, 3e4, 1e20])
    for op in [
        "Asinh",
        "Atan",
        "Cosh",
        "Elu",
        "Erf",
        "HardSigmoid",
        "HardSwish",
        "Round",
        "Selu",
        "Sigmoid",
        "Sign",
        "Sinh",
        "Softplus",
        "Tanh",
    ]:
        yield case(op, wide)
    for op in ("Gelu", "FastGelu", "QuickGelu"):
        yield case(op, wide, **MICROSOFT)
    yield case("Acosh", [1, 1.5, 1e20])
    yield case("ThresholdedRelu", [0.5, 1, 1.5], alpha=1.0)
    for bounds in ((2, 1), (-np.inf, 1)):
        yield case("Clip", [-np.inf, 0, 1.5, 3], *np.float32(bounds))
    for exponent in (0, 2, 3, -1, 0.5):
        yield case("Pow", [-2, 0, 0.5, 3], np.float32(exponent))
    yield case("PRelu", values(2, 3, 5), values(3, 1))
    for op, shape in product(("Sub", "Greater", "Max"), ((1,), (3, 1), (2, 1, 5))):
        yield case(op, values(2, 3, 5), values(*shape))
    for shape in ((5,), (3, 1), ()):
        yield case("Where", values(*shape) > 0 if shape else np.array(True), values(3, 5), values(1, 5))
    for kind in (6, 7, 9, 12):
        yield case("Cast", [0, 0.5, 1.5, 2.9, 16777216], to=kind)
    yield case("Cast", [-1.5, -3e9, 3e9, 5e9], to=7)


def whole_numbers() -> Iterator[Builder]:
    for dtype in (np.int32, np.int64):
        x = np.array([-7, 7, 16777217, -2147483647], dtype)
        for op in ("Add", "Div", "Mul", "Equal", "Less", "Min", "Mod"):
            yield case(op, x, np.array([2, -2, 1, 1], dtype))
        for op in ("Abs", "Neg", "ReduceMax", "ReduceSum", "ReduceMin"):
            yield case(op, x)
        yield case("Pow", np.array([-2, 3, 7, 11], dtype), np.array([3, 16, 9, 8], dtype))
        yield case("Clip", x, dtype(-3), dtype(16777219))
        yield case("CumSum", x[:3], np.int32(0))
    large = np.int64([1 << 32, (1 << 40) + 5, -(1 << 33), 3])
    yield from (case("Cast", large, to=kind) for kind in (1, 9))
    yield from (case(op, large, np.int64([0, 5, 0, 3])) for op in ("Add", "Equal", "Sub"))
    yield case("Gather", large, [1, 0])
    yield case("Expand", large, [2, 4])
    for dtype, axis in product((np.uint8, np.int8), (0, 1)):
        x = np.arange(0, 240, 16).reshape(3, 5).astype(dtype)
        yield case(
            "DequantizeLinear", x, abs(values(x.shape[axis])), x[:, 0] if axis == 0 else x[0], axis=axis
        )
        yield case("DequantizeLinear", x[0], np.float32(0.5), dtype(3 + axis))


def reductions() -> Iterator[Builder]:
    for op in ["Max", "Min", "Mean", "Prod", "L1", "L2", "LogSumExp", "SumSquare"]:
        yield case(f"Reduce{op}", values(2, 3, 5), [0, -1], keepdims=0)
        yield case(f"Reduce{op}", values(2, 3), np.int64([]), noop_with_empty_axes=1)
    for count, value in product((2, 40), (100, -200)):
        yield case("ReduceLogSumExp", np.full(count, value, np.float32))
    for op, value in (("ReduceMax", -np.inf), ("ReduceMin", np.inf)):
        yield case(op, [value, value])
    for op, last, count in product(("ArgMax", "ArgMin"), (0, 1), (3, 70)):
        yield case(op, np.ones(count, np.float32), select_last_index=last)
    for exclusive, reverse, axis in product((0, 1), (0, 1), (0, -1)):
        yield case("CumSum", values(2, 3), np.int64(axis), exclusive=exclusive, reverse=reverse)
    for largest in (0, 1):
        yield case("TopK", [2, 1, 2, 1], [3], outputs=2, largest=largest)
    for op, axis in product(("Softmax", "LogSoftmax"), (0, 1, -1)):
        yield case(op, values(2, 3, 5), axis=axis)
    for row in ([-np.inf, 0], [-3.4e38, -3.4e38], [1e30, 1e30], [-1e9, -1e9]):
        yield case("Softmax", row)


def normalising() -> Iterator[Builder]:
    for row in ([1000, 1000.1, 1000.2, 1000.3], [300.1] * 3, [1, 2, 3]):
        x, ones = np.float32([[row]]), np.ones(len(row), np.float32)
        yield case("LayerNormalization", x, ones)
        yield case("InstanceNormalization", x, ones[:1], ones[:1])
        yield case("SkipLayerNormalization", x, 0 * x, ones, **MICROSOFT)
    for shape in ((5,), (3, 5), (1, 5)):
        yield case("LayerNormalization", values(2, 3, 5), values(*shape), values(*shape), axis=1)
    yield case("LayerNormalization", values(2, 5), values(5), outputs=3)
    yield case("SkipLayerNormalization", values(2, 3, 5), values(1, 3, 5), values(5), **MICROSOFT)
    for shape in ((2, 3), (2, 3, 4), (2, 3, 2, 2), (1, 4, 1, 3, 2)):
        channels = [values(shape[1], low=0.1) for _ in range(4)]
        yield case("BatchNormalization", values(*shape), *channels)
        yield case("InstanceNormalization", values(*shape, 3), *channels[:2])
    yield case("LpNormalization", values(2, 3), p=1, axis=0)
    yield case("LRN", values(1, 5, 2, 2), size=3, alpha=0.5)


def pooling() -> Iterator[Builder]:
    image = np.arange(25, dtype=np.float32).reshape(1, 1, 5, 5)
    settings: list[dict[str, Any]] = [
        {"dilations": [2, 2]},
        {"strides": [2, 2], "ceil_mode": 1},
        {"pads": [1, 0, 0, 1]},
        {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
        {"auto_pad": "SAME_LOWER"},
    ]
    for each in settings:
        yield case("MaxPool", image, kernel_shape=[2, 2], **each)
        for counts in (0, 1):
            yield case("AveragePool", image, kernel_shape=[2, 2], count_include_pad=counts, **each)
    for op in ("MaxPool", "AveragePool"):
        yield case(op, values(1, 2, 5), kernel_shape=[3], pads=[2, 0])
        yield case(op, values(1, 2, 3, 3, 3), kernel_shape=[2, 1, 2], pads=[1, 0, 0, 0, 0, 1])
    yield case("MaxPool", np.full((1, 1, 2, 2), -2e5, np.float32), kernel_shape=[2, 2])
    yield case("GlobalMaxPool", np.full((1, 1, 2, 2), -2e5, np.float32))


def convolving() -> Iterator[Builder]:
    settings: list[dict[str, Any]] = [
        {"dilations": [2, 1], "pads": [1, 0, 0, 2]},
        {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
        {"auto_pad": "SAME_LOWER", "strides": [2, 3]},
        {"group": 2, "pads": [0, 1, 1, 0]},
    ]
    for each in settings:
        group = each.get("group", 1)
        yield case(
            "Conv", values(2, 2, 5, 6), values(6, 2 // group, 2, 3), values(6), kernel_shape=[2, 3], **each
        )
        yield case(
            "ConvTranspose",
            values(1, 2, 3, 4),
            values(2, 3, 2, 3),
            values(3 * group),
            kernel_shape=[2, 3],
            **each,
        )
    yield case("Conv", values(1, 2, 3, 3), values(3, 2, 1, 1), kernel_shape=[1, 1], pads=[0, 0, 1, 1])
    yield case("Conv", values(1, 2, 3, 3), values(3, 2, 3, 3), kernel_shape=[3, 3], pads=[0, 0, 1, 1])
    yield case("Conv", values(1, 2, 7), values(3, 2, 2), kernel_shape=[2], dilations=[3], pads=[2, 0])
    yield case(
        "Conv", values(1, 2, 3, 4, 4), values(3, 2, 2, 2, 2), kernel_shape=[2] * 3, dilations=[1, 2, 1]
    )
    yield case(
        "Conv", values(1, 2, 3, 3, 3), values(3, 2, 2, 2, 2), kernel_shape=[2] * 3, pads=[1, 0, 0, 0, 1, 0]
    )
    for each in ({"output_padding": [1, 0]}, {"output_shape": [5, 5]}, {"dilations": [2, 2]}):
        yield case(
            "ConvTranspose",
            values(1, 1, 2, 2),
            values(1, 1, 2, 2),
            kernel_shape=[2, 2],
            strides=[3, 3],
            **each,
        )
    yield case("ConvTranspose", values(1, 5, 3), values(5, 3, 3), kernel_shape=[3], strides=[2], pads=[1, 0])


def moving() -> Iterator[Builder]:
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    for mode, pads in product(("constant", "edge", "reflect", "wrap"), ([1, 2, 0, 3], [0, -1, 1, 2])):
        yield case("Pad", x, pads, mode=mode)
    yield case("Pad", x[0], [6, 9], mode="wrap")
    yield case("Pad", x, [1, 2], np.float32(0.5), [-1])
    yield case("Pad", x.astype(np.int32), [1, 0, 0, 1], np.int32(-7))
    for bounds in ((-1, -99, -1), (99, 0, -2), (-99, 3, 2), (3, -(2**63), -3), (0, 2**63 - 1, 3)):
        yield case("Slice", x, [bounds[0]], [bounds[1]], [-1], [bounds[2]])
    yield case("Gather", x, [[-1, 0]], axis=1)
    yield case("Gather", x > 4, [2, 0, -1], axis=1)
    yield case("GatherElements", x, [[-1, 0], [1, -4]], axis=1)
    yield case("GatherND", x, [[-1], [0], [2]], batch_dims=1)
    yield case("GatherND", x, [[-1, -2]])
    for reduction in ("none", "add", "mul", "max", "min"):
        rows = [[2], [0]] if reduction == "none" else [[-1], [2]]
        yield case("ScatterND", x, rows, values(2, 4), reduction=reduction)
        yield case("ScatterElements", x, np.repeat(rows, 4, 1), values(2, 4), reduction=reduction)
    yield case("Split", x, outputs=2, num_outputs=2)
    yield case("Split", x, [1, 0, 3], outputs=3, axis=-1)
    yield case("Concat", x, values(3, 0), values(3, 1), axis=-1)
    yield case("Tile", x, [2, 3])
    yield case("Expand", x[:, :1] > 2, [2, 3, 5])
    yield case("Transpose", values(2, 1, 3, 1, 2), perm=[4, 1, 0, 3, 2])
    yield case("Trilu", x, np.int64(-1), upper=0)
    for mode in ("DCR", "CRD"):
        yield case("DepthToSpace", values(1, 8, 2, 3), blocksize=2, mode=mode)


def resizing() -> Iterator[Builder]:
    image, none = np.arange(12, dtype=np.float32).reshape(1, 1, 3, 4) ** 2, np.float32([])
    transforms = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
    for mode, transform in product(("nearest", "linear", "cubic"), transforms):
        yield case(
            "Resize",
            image,
            none,
            np.float32([1, 1, 0.6, 1.7]),
            mode=mode,
            coordinate_transformation_mode=transform,
        )
    for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"):
        yield case("Resize", image, none, np.float32([1, 1, 2, 0.5]), nearest_mode=rounding)
    for mode in ("linear", "cubic"):
        yield case("Resize", image, none, none, [1, 1, 2, 2], mode=mode, antialias=1)
    yield case("Resize", image, none, none, [1, 1, 5, 6], mode="cubic", exclude_outside=1)
    yield case("Resize", image, none, none, [4, 4], axes=[2, 3], keep_aspect_ratio_policy="not_smaller")
    for mode in ("nearest", "linear"):
        crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
        yield case(
            "Resize",
            image,
            np.float32([0, 0, 0.2, 0.1, 1, 1, 1.4, 0.9]),
            none,
            [1, 1, 3, 3],
            mode=mode,
            **crop,
        )
    for mode, padding in product(("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")):
        yield case("GridSample", image, values(1, 2, 2, 2), mode=mode, padding_mode=padding)


def products() -> Iterator[Builder]:
    for a, b in (((5,), (5, 3)), ((3, 5), (5,)), ((2, 1, 3, 5), (4, 5, 9)), ((9, 3), (2, 3, 17))):
        yield case("MatMul", values(*a), values(*b))
    infinite = np.ones((1, 17), np.float32)
    infinite[0, -1] = np.inf
    yield case("MatMul", np.ones((9, 1), np.float32), infinite)
    for bias in ((3, 1), (1,), (1, 4), ()):
        yield case(
            "Gemm",
            values(5, 3),
            values(4, 5),
            values(*bias) if bias else np.float32(2),
            transA=1,
            transB=1,
            alpha=0.5,
            beta=2.0,
        )
    for equation, shapes in (
        ("ii->i", [(3, 3)]),
        ("ii", [(3, 3)]),
        ("ij,jk", [(2, 3), (3, 4)]),
        ("ji", [(2, 3)]),
        ("...i,...i->...", [(2, 3), (1, 3)]),
    ):
        yield case("Einsum", *(values(*each) for each in shapes), equation=equation)
    for bits, k, has_zeros in product((4, 8), (16, 24, 48), (False, True)):
        blocks, random = -(-k // 16), np.random.default_rng(0)
        zeros = [random.integers(0, 256, 3 * -(-blocks * bits // 8), np.uint8)] * has_zeros
        weights = random.integers(0, 256, (3, blocks, 2 * bits), np.uint8), values(3 * blocks), *zeros
        yield case("MatMulNBits", values(2, k), *weights, K=k, N=3, bits=bits, block_size=16, **MICROSOFT)
    for is_causal in (0, 1):
        yield case(
            "MultiHeadAttention",
            *(values(1, 3, 8) for _ in range(3)),
            num_heads=2,
            unidirectional=is_causal,
            **MICROSOFT,
        )
        yield case(
            "Attention",
            values(1, 3, 8),
            values(8, 24),
            values(24),
            num_heads=2,
            unidirectional=is_causal,
            **MICROSOFT,
        )
        yield case(
            "RotaryEmbedding",
            values(2, 3, 8),
            [2],
            values(6, 2),
            values(6, 2),
            interleaved=is_causal,
            **MICROSOFT,
        )
