"""Runs nodes of an ONNX graph in onnxruntime, on the CPU and with nothing optimised."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from ..errors import CannotJudge
from ..storage import Array
from .captures import Contents, Value

_CHANNELS_LAST = "com.ms.internal.nhwc"  # the domain of a node whose first input and output have them so
_KEPT_BYTES = 1024  # Results this small are mostly shapes, at the ends of long chains.
_ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
    "Clip": np.clip,
    "LeakyRelu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "HardSigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "QuickGelu": lambda x, alpha: x / (1 + np.exp(-alpha * x)),
}


def package(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise CannotJudge(f"its reference needs {name}. Run: pip install onnx onnxruntime") from None


def session_of(model: Any) -> Callable[[Mapping[str, Array]], list[Array]]:
    """Both raise CannotJudge for what onnxruntime refuses."""
    runtime = package("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads, options.enable_cpu_mem_arena = 4, 1, False

    def attempt(work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return work(*arguments)
        except Exception as error:  # It has a dozen classes, with no common base.
            raise CannotJudge(f"onnxruntime refused it: {error!s:.200}") from None

    session = attempt(runtime.InferenceSession, model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda feeds: list(attempt(session.run, None, feeds))


def model_of(nodes: list[Any], like: Any, types: Mapping[str, Any], constants: Iterable[Any] = ()) -> Any:
    """With the opsets of `like`. It takes inputs of these numpy types, and gives its last node's outputs."""
    helper = package("onnx").helper
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each), None)
        for name, each in types.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output if name]
    graph = helper.make_graph(nodes, "op", inputs, outputs, list(constants))
    return helper.make_model(graph, opset_imports=like.opset_import, ir_version=max(like.ir_version, 4))


@dataclass(frozen=True, kw_only=True)
class Weight(Value):
    """An initialiser. `head` is its TensorProto, without the `data` that lies elsewhere."""

    head: Any = field(compare=False)
    data: Contents | None

    @staticmethod
    def of(head: Any, data: Contents | None = None) -> Weight:
        dtype = package("onnx").helper.tensor_dtype_to_np_dtype(head.data_type)
        return Weight(tuple(head.dims), dtype.name, head=head, data=data)

    def numpy(self, texels: Array | None = None) -> Array:
        onnx = package("onnx")
        if self.data and self.dtype in np.sctypeDict and "4" not in self.dtype.removesuffix("64"):
            return self.data.read(self.dtype, int(np.prod(self.shape))).reshape(self.shape)
        whole = onnx.TensorProto()
        whole.CopyFrom(self.head)
        if self.data:
            whole.data_location, whole.raw_data = (
                whole.DEFAULT,
                self.data.read("uint8", self.data.size).tobytes(),
            )
        elif whole.data_location == whole.EXTERNAL:
            raise CannotJudge("its weights could not be recorded")
        return np.asarray(onnx.numpy_helper.to_array(whole))

    def __str__(self) -> str:
        return f"{self.shape} of {self.dtype}, a weight"


class Node:
    """A node of an optimised graph, as the CPU can run it."""

    def __init__(self, proto: Any, model: Any) -> None:
        self.proto, self._model = proto, model
        self.inputs, self.outputs = (
            [name for name in names if name] for names in (proto.input, proto.output)
        )
        self._attributes = {each.name: each for each in proto.attribute}
        self._is_channels_last = proto.domain == _CHANNELS_LAST

    @property
    def is_coarse(self) -> bool:
        """Whether it may quantise its input to 8 bits."""
        return "accuracy_level" in self._attributes and self._attributes["accuracy_level"].i == 4

    def graph(self, attribute: str) -> Any:
        return self._attributes[attribute].g

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        if self.proto.op_type.startswith("Memcpy"):
            return list(inputs.values())
        is_moved = self._is_channels_last and self.proto.op_type != "Resize"  # Its scales were moved too.
        feeds, first = dict(inputs), next(iter(inputs), "")
        if is_moved:
            feeds[first] = np.ascontiguousarray(np.moveaxis(feeds[first], -1, 1))
        # Types that numpy lacks, such as int4, cannot be fed.
        fixed = [
            package("onnx").numpy_helper.from_array(feeds.pop(name), name)
            for name, each in inputs.items()
            if each.dtype.kind == "V"
        ]
        types = tuple((name, each.dtype) for name, each in feeds.items())
        results = (self.session(types, fixed) if fixed else _kept_session(self, types))(feeds)
        if is_moved:
            results[0] = np.ascontiguousarray(np.moveaxis(results[0], 1, -1))
        return [self._activated(results[0]), *results[1:]]

    def session(self, types: Iterable[tuple[str, Any]], constants: Iterable[Any] = ()) -> Any:
        plain = type(self.proto)()
        plain.CopyFrom(self.proto)
        left_out = (
            "accuracy_level",
            *(("activation", "activation_params") if self._is_channels_last else ()),
        )
        plain.ClearField("attribute")
        plain.attribute.extend(each for name, each in self._attributes.items() if name not in left_out)
        plain.domain = "" if self._is_channels_last else plain.domain
        return session_of(model_of([plain], self._model, dict(types), constants))

    @np.errstate(all="ignore")
    def _activated(self, result: Array) -> Array:
        if not (self._is_channels_last and "activation" in self._attributes):
            return result
        name, parameters = (
            self._attributes["activation"].s.decode(),
            self._attributes.get("activation_params"),
        )
        try:
            return np.asarray(
                _ACTIVATIONS[name](result, *(parameters.floats if parameters else ())), result.dtype
            )
        except (KeyError, TypeError):
            raise CannotJudge(f"texpack does not know its fused activation {name}") from None


_kept_session = lru_cache(maxsize=512)(Node.session)


@dataclass(eq=False)
class NodeCall:
    """A node in one run. `number` grows along the run."""

    node: Node
    inputs: dict[str, Value | None]
    number: int
    kept: list[Array] | None = None

    def results(self, changed: Mapping[str, Array] | None = None) -> list[Array]:
        """Earlier nodes without a dispatch are computed too, in order, as their chains may be long."""
        needed, waiting = set[NodeCall](), [self]
        while waiting:
            sources = (each.call for each in waiting.pop().inputs.values() if isinstance(each, Computed))
            waiting += (new := {each for each in sources if each.kept is None} - needed)
            needed |= new
        known: dict[NodeCall, list[Array]] = {}
        for call in sorted(needed, key=lambda each: each.number):
            known[call] = call.run(known, {})
            call.kept = known[call] if sum(each.nbytes for each in known[call]) <= _KEPT_BYTES else None
        return self.run(known, changed or {})

    def run(self, known: Mapping[NodeCall, list[Array]], changed: Mapping[str, Array]) -> list[Array]:
        feeds = {}
        for name, value in self.inputs.items():
            if value is None:
                raise CannotJudge("one of its inputs is random, or could not be recorded")
            if name in changed:
                feeds[name] = np.asarray(changed[name], value.dtype)
            elif isinstance(value, Computed):
                feeds[name] = (value.call.kept or known[value.call])[value.place]
            else:
                feeds[name] = value.numpy()
        return self.node.run(feeds)


@dataclass(frozen=True, kw_only=True)
class Computed(Value):
    """The output of a node that made no dispatch, such as a reshape or one that ran in WebAssembly."""

    call: NodeCall
    place: int

    def numpy(self, texels: Array | None = None) -> Array:
        return np.asarray((self.call.kept or self.call.results())[self.place])

    def __str__(self) -> str:
        return f"{self.shape} of {self.dtype}, from {self.call.node.proto.op_type}"
