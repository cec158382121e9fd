"""Models of one node each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

SHAPES = [(7,), (3, 5), (2, 3, 5), (1, 3, 5, 7), (2, 3, 4, 5, 1), (2, 2, 2, 2, 3, 3)]
_RANDOM = np.random.default_rng(0)


class Case(NamedTuple):
    name: str
    x: np.ndarray
    node: Any
    constants: list[Any]

    def model(self) -> ModelProto:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, self.x.shape)
        y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [])
        return model_of([self.node], [x], [y], self.constants)


def model_of(nodes: list[Any], inputs: list[Any], outputs: list[Any], constants: list[Any]) -> ModelProto:
    graph = helper.make_graph(nodes, "cases", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)], ir_version=7)


def values(*shape: int, low: float = -2) -> np.ndarray:
    return _RANDOM.uniform(low, 2, shape).astype(np.float32)


def case(op: str, x: np.ndarray, *constants: Any, **attributes: Any) -> Case:
    told = [
        str(list(np.shape(each)) if np.ndim(each) > 1 else each)
        for each in constants
        if np.size(each) < 5 or np.ndim(each) > 1
    ]
    name = " ".join([op, str(list(x.shape)), *told, *(f"{key}={value}" for key, value in attributes.items())])
    tensors = [numpy_helper.from_array(np.asarray(each), f"{name} {n}") for n, each in enumerate(constants)]
    node = helper.make_node(op, ["x", *(each.name for each in tensors)], ["y"], name, **attributes)
    return Case(name, x, node, tensors)


def cases() -> Iterator[Case]:
    for shape in SHAPES:
        for op in ("Abs", "Exp", "Floor", "Neg", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Transpose"):
            yield case(op, values(*shape))
        yield case("Sqrt", values(*shape, low=0.1))
        for op in ("Add", "Mul", "Div"):
            yield case(op, values(*shape), values(*shape, low=0.5))
    for shape in SHAPES[1:4]:
        for op in ("ReduceSum", "ReduceMean", "ReduceMax"):
            yield case(op, values(*shape), axes=[1])
        yield case("Softmax", values(*shape), axis=len(shape) - 1)
        yield case("MatMul", values(*shape), values(shape[-1], 3))
        yield case("Pow", values(*shape), np.full(shape, 3, np.float32))
        yield case("Clip", values(*shape), np.float32(0))
        yield case("Clip", values(*shape), np.float32(0), np.float32(1))
    for start in (1, -3, -99):
        yield case("Slice", values(5, 7), [start], [3 if start < -9 else 7], [1])
    for kernel in ((1, 1), (3, 3), (1, 3), (2, 3), (3, 2)):
        for stride in (1, 2):
            yield case("Conv", values(1, 3, 7, 9), values(5, 3, *kernel), strides=[stride] * 2)
        yield case("AveragePool", values(1, 3, 7, 9), kernel_shape=kernel)
    for dilation in (1, 2):
        yield case("MaxPool", values(1, 2, 5, 7), kernel_shape=[2, 2], dilations=[dilation] * 2)
    yield case("LRN", values(1, 5, 3, 3), size=3, alpha=0.5)
    for size in ((4, 4), (3, 5)):
        for mode in ("align_corners", "half_pixel", "asymmetric"):
            scales, none = np.float32([1, 1, 2, 2]), np.float32([])
            yield case(
                "Resize",
                values(1, 1, *size),
                none,
                scales,
                mode="linear",
                coordinate_transformation_mode=mode,
            )
