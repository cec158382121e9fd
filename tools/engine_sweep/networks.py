"""Small ONNX networks that a right engine runs rightly, and pages that run models on WebGPU."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper

import texpack as tp

Feeds = Mapping[str, np.ndarray]


class Builder:
    def __init__(self, **feeds: np.ndarray) -> None:
        self.feeds, self.nodes, self.weights = feeds, list[Any](), list[Any]()
        self.random = np.random.default_rng(0)

    def normal(self, *shape: int) -> np.ndarray:
        return (self.random.normal(size=shape) / np.sqrt(shape[0] if shape[1:] else 4)).astype(np.float32)

    def __call__(self, op: str, *inputs: Any, name: str = "", outputs: int = 1, **attributes: Any) -> Any:
        """Inputs are names, or constants. Returns the name of its output, or a list of them."""
        names = []
        for each in inputs:
            if not isinstance(each, str):
                self.weights.append(
                    numpy_helper.from_array(np.asarray(each), each := f"w{len(self.weights)}")
                )
            names.append(each)
        results = [f"t{len(self.nodes)}_{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, name, **attributes))
        return results if outputs > 1 else results[0]

    def model(self, opset: int = 19) -> ModelProto:
        """Its outputs are the last node's."""
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
            for name, each in self.feeds.items()
        ]
        outputs = map(helper.make_empty_tensor_value_info, self.nodes[-1].output)
        graph = helper.make_graph(self.nodes, "model", inputs, list(outputs), self.weights)
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def _input(*shape: int) -> np.ndarray:
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def convolutional() -> Builder:
    add, square = Builder(x=_input(1, 3, 12, 12)), {"kernel_shape": [3, 3], "pads": [1] * 4}
    x = add("Relu", add("Conv", "x", add.normal(8, 3, 3, 3), add.normal(8), name="conv", **square))
    x = add("MaxPool", x, name="pool", kernel_shape=[2, 2], strides=[2, 2])
    x = add("Add", x, add("Conv", x, add.normal(8, 1, 3, 3), name="depthwise", group=8, **square))
    x = add("Flatten", add("GlobalAveragePool", x))
    add("Softmax", add("Add", add("MatMul", x, add.normal(8, 5), name="dense"), add.normal(5)), name="scores")
    return add


def attention(is_quantised: bool = False) -> Builder:
    """Its nodes have no names."""
    add = Builder(x=_input(1, 6, 32))

    def dense(x: str, width: int) -> str:
        if not is_quantised:
            return add("MatMul", x, add.normal(32, width))
        codes, scales = np.split(tp.reference.pack(add.normal(32, width).T, "ort_nbits"), [16 * width])
        sizes = {"K": 32, "N": width, "bits": 4, "block_size": 32}
        return add(
            "MatMulNBits",
            x,
            codes.reshape(width, 1, 16),
            scales.view(np.float32),
            domain="com.microsoft",
            **sizes,
        )

    normalised = add("LayerNormalization", "x", 1 + add.normal(32), add.normal(32))
    parts = add("Split", dense(normalised, 96), [32] * 3, outputs=3, axis=-1)
    orders = ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    q, k, v = (
        add("Transpose", add("Reshape", each, [1, 6, 4, 8]), perm=order)
        for each, order in zip(parts, orders, strict=True)
    )
    scores = add("Softmax", add("Add", add("MatMul", q, k), np.triu(np.full((6, 6), -1e4, np.float32), 1)))
    add(
        "Add",
        "x",
        dense(add("Reshape", add("Transpose", add("MatMul", scores, v), perm=orders[0]), [1, 6, 32]), 32),
    )
    return add


def write_runs(folder: Path, runs: Iterable[tuple[ModelProto, Feeds]]) -> list[dict[str, Any]]:
    """Writes the models and the script that runs them. Returns what that takes."""
    shutil.copy(Path(__file__).with_name("ort_webgpu_page.js"), folder)
    listed = []
    for number, (model, feeds) in enumerate(runs):
        (folder / f"page{number}.onnx").write_bytes(model.SerializeToString())
        tensors = {key: [each.dtype.name, list(each.tobytes()), each.shape] for key, each in feeds.items()}
        listed.append({"model": f"page{number}.onnx", "feeds": tensors})
    return listed


def write_page(folder: Path, bundle: str, runs: Iterable[tuple[ModelProto, Feeds]]) -> Path:
    """It runs each model once. With ?wasm it does so on the CPU too, and shows both results."""
    call = f'await runAll("./{bundle}", {json.dumps(write_runs(folder, runs))});'
    page = folder / "page.html"
    page.write_text(f'<script type="module">import {{ runAll }} from "./ort_webgpu_page.js"; {call}</script>')
    return page
