"""OnnxReference: the user's own model. It runs one node, or all, on the inputs that the browser had."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from .._support.files import read_bytes
from ..errors import CannotJudge, InputError
from ..storage import Array
from .captures import Op
from .onnx_nodes import model_of, session_of
from .recording import MAX_BYTES

_PASSED_OVER = ("Identity", "Dropout")  # The engine takes them out of its graph.


class OnnxReference:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            import onnx
            import onnxruntime  # noqa: F401
        except ImportError as error:
            raise InputError(
                f"--onnx needs {error.name}.", "Run: pip install onnx onnxruntime", option="onnx"
            ) from None
        data = read_bytes(path, MAX_BYTES, "a model")
        self._onnx, self.crc = onnx, zlib.crc32(data)
        try:
            self._model = onnx.load_model_from_string(data)
        except Exception as error:  # Each build of protobuf has its own class.
            raise InputError(f"{path} is not an ONNX model: {error}", option="onnx") from None
        graph, folder = self._model.graph, Path(path).parent
        self._constants = {each.name: each for each in graph.initializer}
        self._constants |= {
            node.output[0]: node.attribute[0].t
            for node in graph.node
            if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t")
        }
        entries = (entry for tensor in self._constants.values() for entry in tensor.external_data)
        self.files = {Path(path), *(folder / entry.value for entry in entries if entry.key == "location")}
        try:
            onnx.load_external_data_for_model(self._model, str(folder))
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise InputError(f"The weights of {path} cannot be read: {error}", option="onnx") from None
        self._producers = {name: node.name for node in graph.node for name in node.output}
        self._nodes: dict[str, Any] = {}
        for node in graph.node:  # as the engine names them
            names = (f"unnamed_{node.op_type}_{number}" for number in count())
            self._nodes[node.name or next(name for name in names if name not in self._nodes)] = node

    def __call__(self, op: Op) -> list[Array]:
        """Raises CannotJudge with the reason if there is no reference."""
        node = self._nodes.get(op.name)
        if node is None or node.op_type != op.op:
            raise CannotJudge("the model of --onnx has no such node")
        names, values = [name for name in node.input if name], list(op.inputs.values())
        if len(names) != len(values) or None in values:
            raise CannotJudge("an input could not be recorded")
        feeds = {name: self._as_fed(name, value) for name, value in zip(names, values, strict=True)}
        nodes = [node, *(self._fused_into(node) if op.fused else ())]
        for name in (name for each in nodes[1:] for name in each.input[1:] if name in self._constants):
            feeds[name] = self._constant(name)
        return self._run(nodes, feeds)

    def _as_fed(self, name: str, value: Any) -> Array:
        """The engine narrows int64, and keeps every type in a float texture."""
        tensor: Array = value.numpy()
        if name not in self._constants:
            return (tensor if value.dtype.startswith("float") else np.round(tensor)).astype(value.dtype)
        constant = self._constant(name)
        if constant.shape != tensor.shape or (
            constant.dtype.kind == "f" and not np.allclose(constant, tensor, 1e-2, 1e-6, equal_nan=True)
        ):
            raise CannotJudge("the model of --onnx has other weights")
        return constant

    def _constant(self, name: str) -> Array:
        try:
            return np.asarray(self._onnx.numpy_helper.to_array(self._constants[name]))
        except (TypeError, ValueError) as error:
            raise CannotJudge(f"the model of --onnx has unreadable weights: {error!s:.200}") from None

    def _fused_into(self, node: Any) -> list[Any]:
        followers = [each for each in self._nodes.values() if node.output[0] in each.input[:1]]
        if len(followers) != 1:
            raise CannotJudge("its fused activation is not in the model of --onnx")
        return followers + (self._fused_into(followers[0]) if followers[0].op_type in _PASSED_OVER else [])

    def _run(self, nodes: list[Any], feeds: dict[str, Array]) -> list[Array]:
        constants = (
            self._onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in feeds.items()
        )
        return session_of(model_of(nodes, self._model, {}, constants))({})

    def name_of(self, op: Op) -> str:
        """The engine's optimiser adds to the name of a node that it changes, or makes one up."""
        if op.model_crc != self.crc:
            return op.name
        stems = [op.name[: found.start()] for found in re.finditer(r"_token_|_nchwc|/|$", op.name)]
        producers = (self._producers.get(name) for name in op.tensor_names if op.op != "Transpose")
        return next(
            filter(None, (*(each for each in stems[::-1] if each in self._nodes), *producers)), op.name
        )

    def whole(self, op: Op) -> list[Array]:
        """What the model gives for a run's inputs."""
        if None in op.inputs.values():
            raise CannotJudge("an input could not be recorded")
        results = self._whole({name: value.numpy() for name, value in op.inputs.items() if value})
        by_name = dict(zip((each.name for each in self._model.graph.output), results, strict=True))
        return [by_name[name] for name in op.tensor_names]

    @cached_property
    def _whole(self) -> Callable[[Mapping[str, Array]], list[Array]]:
        return session_of(self._model)
