"""Turns a run of ONNX Runtime Web on WebGPU into ops, by walking the graph that the browser optimised."""

from __future__ import annotations

from collections import ChainMap, defaultdict, deque
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, count
from math import prod
from typing import Any

import numpy as np

from ..errors import CannotJudge, InputError
from ..layouts.shapes import Shape
from .captures import Blob, BufferCapture, Contents, DenseValue, Op, Pass, Value
from .onnx_nodes import Computed, Node, NodeCall, Weight, package
from .ort_profiles import Execution, Profile, share_out

ENGINE = "ort_webgpu"
PREPARATION, FETCH, WHOLE_MODEL = "preparation", "fetch", "model"  # in place of an engine
_NOT_COMPUTED = ("Bernoulli", "Multinomial", "Random", "Loop", "Scan")
_DTYPES = {
    **{1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64"},
    **{9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64"},
}
_MISMATCH = "the engine's profile does not match its graph"
_LIKELY_MATCH = 0.01

_Round = list[Execution]  # once through a graph
_ByName = defaultdict[str, deque[Execution]]
_Values = MutableMapping[str, Value | None]


class OrtSession:
    def __init__(self, fields: dict[str, Any], contents_of: Callable[[Any], Contents]) -> None:
        self.crc, self.runs = int(fields["crc"]), list[OrtRun]()
        self.profile: Blob | None = None
        self._parts = [contents_of(fields[name]) for name in ("model", "graph") if name in fields]
        self._weights = [
            (contents_of(each["head"]), each["data"] and contents_of(each["data"]))
            for each in fields.get("weights", ())
        ]
        self._nodes: dict[bytes, Node] = {}

    @cached_property
    def graph(self) -> tuple[Any, Any, dict[str, Value | None]]:
        """The model without its graph, the graph without its weights, and those."""
        if not self._parts:
            raise CannotJudge("this version of ONNX Runtime did not give its graph")
        onnx = package("onnx")
        try:
            model, graph = (
                _parsed(*each) for each in zip((onnx.ModelProto, onnx.GraphProto), self._parts, strict=True)
            )
            heads = [(_parsed(onnx.TensorProto, head), data) for head, data in self._weights]
            return model, graph, {head.name: Weight.of(head, data) for head, data in heads}
        except Exception as error:  # Each build of protobuf has its own class.
            raise CannotJudge(f"its graph cannot be read: {error!s:.200}") from None

    def node(self, proto: Any) -> Node:
        """Every run gets the same one, and so its session."""
        if (key := proto.SerializeToString()) not in self._nodes:
            self._nodes[key] = Node(proto, self.graph[0])
        return self._nodes[key]

    @cached_property
    def rounds(self) -> dict[OrtRun, list[_Round] | str]:
        """Of each run, with their passes. Or why they are not known."""
        if self.profile is None:
            raise CannotJudge("the page ended before the engine told its nodes")
        profile = Profile(self.profile.read("unorm8").tobytes())
        if (repeats := len(profile.runs) - len(self.runs)) < 0:
            raise CannotJudge(_MISMATCH)
        # To capture a graph, the first run goes through it more than once.
        shares = [profile.runs[: repeats + 1], *([each] for each in profile.runs[repeats + 1 :])]
        programs, found = iter(profile.programs), dict[OrtRun, list[_Round] | str]()
        for run, rounds in zip(self.runs, shares, strict=False):
            try:
                if executions := list(chain(*rounds)):
                    owned = [(owner or _owner_of(each, programs), each) for _, owner, each in run.in_order]
                    share_out(executions, owned)
                found[run] = rounds if executions else [_as_captured(run, profile.runs)]
            except CannotJudge as error:
                found[run] = error.problem
        return found


def _parsed(kind: Any, contents: Contents) -> Any:
    return kind.FromString(contents.read("uint8", contents.size).tobytes())


def _owner_of(dispatch: Pass, programs: Iterator[tuple[str, str]]) -> str:
    owner, program = next(programs, (None, None))
    if owner is None or program != dispatch.name:
        raise CannotJudge(
            "the engine's profile does not list its dispatches, as where a GPU has no timestamps"
        )
    return owner


def _as_captured(run: OrtRun, rounds: list[_Round]) -> _Round:
    """With graph capture, a run repeats the dispatches of an earlier round, and executes no node."""
    passes = [each for *_, each in run.in_order]
    for executions in reversed(rounds):
        if [each.text for one in executions for each in one.passes] == [each.text for each in passes]:
            again = iter(passes)
            return [replace(each, passes=[next(again) for _ in each.passes]) for each in executions]
    raise CannotJudge(_MISMATCH)


class OrtRun:
    """One without a session is the making of a session, which may rearrange weights."""

    def __init__(self, session: OrtSession | None) -> None:
        self.session = session
        self.dispatches: dict[int, tuple[str | None, Pass]] = {}
        self._tensors: dict[str, dict[str, Value | None]] = {"feed": {}, "fetch": {}}
        self._numbers = count()
        if session:
            session.runs.append(self)

    def add(self, dispatch: Pass, number: int, node: str | None) -> None:
        self.dispatches[number] = node and str(node), dispatch

    def add_tensor(self, kind: str, name: str, onnx_type: int, shape: Shape, contents: Contents) -> None:
        dtype = _DTYPES.get(onnx_type)
        self._tensors[kind][name] = (
            DenseValue(shape, dtype, format=dtype, contents=contents) if dtype else None
        )

    @property
    def in_order(self) -> list[tuple[int, str | None, Pass]]:
        return [(number, *self.dispatches[number]) for number in sorted(self.dispatches)]

    def ops(self) -> list[Op]:
        if self.session is None:
            return [Op(each.name, "of weights", PREPARATION, passes=[each]) for *_, each in self.in_order]
        try:
            if isinstance(rounds := self.session.rounds[self] if self.dispatches else [], str):
                raise CannotJudge(rounds)
            return [op for each in rounds for op in self._walked(self.session, each)]
        except CannotJudge as error:
            return [
                Op(each.name, node or "", ENGINE, passes=[each], reference=error.problem)
                for _, node, each in self.in_order
            ]

    def _walked(self, session: OrtSession, executions: _Round) -> list[Op]:
        (_, graph, weights), feeds = session.graph, self._tensors["feed"]
        values = ChainMap({}, feeds, weights)
        by_name = defaultdict[str, deque[Execution]](deque)
        for each in executions:
            by_name[each.name].append(each)
        walked = dict(self._walk(session, graph, by_name, values))
        ops = [
            walked.get(each)
            or Op(each.op, each.name, ENGINE, passes=each.passes, reference="it is inside a loop")
            for each in executions
            if each.passes
        ]
        for name, fetched in self._tensors["fetch"].items():
            source = values.get(name)
            ops.append(
                Op(
                    "Output",
                    name,
                    FETCH,
                    outputs=[fetched],
                    reference=[source] if source else "it is random, or could not be recorded",
                )
            )
        names = tuple(each.name for each in graph.output)
        results = [values.get(name) for name in names]
        return [
            *ops,
            Op(
                "Model",
                "",
                WHOLE_MODEL,
                inputs=feeds,
                outputs=results,
                model_crc=session.crc,
                tensor_names=names,
            ),
        ]

    def _walk(
        self, session: OrtSession, graph: Any, executions: _ByName, values: _Values
    ) -> Iterator[tuple[Execution, Op]]:
        """The graph is in an order that could run, though not in the one that did."""
        for node in map(session.node, graph.node):
            if not executions[node.proto.name]:  # The run failed before it.
                continue
            if (execution := executions[node.proto.name].popleft()).op != node.proto.op_type:
                raise CannotJudge(_MISMATCH)
            if execution.op == "If":
                yield from self._branch(session, node, executions, values)
                continue
            call = NodeCall(node, {name: values.get(name) for name in node.inputs}, next(self._numbers))
            outputs = _outputs_of(call, execution, list(map(self._tensors["fetch"].get, node.outputs)))
            values.update(zip(node.outputs, outputs, strict=False))
            op = Op(
                execution.op,
                execution.name,
                ENGINE,
                inputs=call.inputs,
                outputs=outputs,
                passes=execution.passes,
            )
            yield (
                execution,
                replace(
                    op,
                    compute=call.results,
                    is_coarse=node.is_coarse,
                    model_crc=session.crc,
                    tensor_names=tuple(node.outputs),
                ),
            )

    def _branch(
        self, session: OrtSession, node: Node, executions: _ByName, values: _Values
    ) -> Iterator[tuple[Execution, Op]]:
        if (condition := values.get(node.inputs[0])) is None:
            raise CannotJudge("the condition of an If could not be recorded")
        graph = node.graph("then_branch" if condition.numpy().all() else "else_branch")
        own: _Values = ChainMap({each.name: Weight.of(each) for each in graph.initializer}, values)
        yield from self._walk(session, graph, executions, own)
        values.update(zip(node.proto.output, (own.get(each.name) for each in graph.output), strict=False))


def _outputs_of(call: NodeCall, execution: Execution, fetched: list[Value | None]) -> list[Value | None]:
    """No engine tells which binding is which output. What the page fetched decides, or else the reference."""
    passes, told = execution.passes, execution.outputs
    computed: list[Value | None] = [
        Computed(shape, dtype, call=call, place=n) for n, (dtype, shape) in enumerate(told)
    ]
    if execution.op.startswith(_NOT_COMPUTED) or any(each.refusal or each.loss for each in passes):
        return [None] * len(told)
    written = [each for one in (passes if len(told) > 1 else passes[-1:]) for each in one.outputs.values()]
    if not passes or None in written:
        return computed if not passes else [None] * len(told)
    latest = list(
        {each.contents.buffer: each.contents for each in written if isinstance(each, BufferCapture)}.values()
    )
    if any(dtype not in _DTYPES.values() for dtype, _ in told):
        return [None] * len(told)
    if len(latest) == len(told) and (len(told) == 1 or len(passes) == 1):
        return [
            DenseValue(shape, dtype, format=dtype, contents=each)
            for (dtype, shape), each in zip(told, latest, strict=True)
        ]
    try:
        return _best_matches(call, told, latest, computed, fetched)
    except (CannotJudge, InputError):
        return [None] * len(told)


def _best_matches(
    call: NodeCall,
    told: list[tuple[str, Shape]],
    candidates: list[Contents],
    computed: list[Value | None],
    fetched: list[Value | None],
) -> list[Value | None]:
    """An output that no buffer has room for was copied. One that is far from all of them is not known."""
    outputs: list[Value | None] = []
    for (dtype, shape), wanted, copy, own in zip(told, call.results(), computed, fetched, strict=False):
        fitting = (
            each for each in reversed(candidates) if each.size >= prod(shape) * np.dtype(dtype).itemsize
        )
        options = [DenseValue(shape, dtype, format=dtype, contents=each) for each in fitting if wanted.size]
        errors = {each: _distance(each.numpy(), own.numpy() if own else wanted) for each in options}
        best = min(options, key=errors.__getitem__, default=None)
        if best and (not outputs or errors[best] < _LIKELY_MATCH):
            candidates.remove(best.contents)
            outputs.append(best)
        else:
            outputs.append(copy if not options and (outputs or not wanted.size) else None)
    return outputs


@np.errstate(all="ignore")
def _distance(got: Any, wanted: Any) -> float:
    """The share of the elements that are far off."""
    if got.shape != wanted.shape:
        return 1
    scale = abs(np.nan_to_num(wanted.astype(float), posinf=0, neginf=0)).mean()
    return float(
        1 - np.isclose(got.astype(float), wanted.astype(float), 0.02, 0.02 * scale, equal_nan=True).mean()
    )
