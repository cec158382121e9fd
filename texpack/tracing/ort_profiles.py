"""Reads ONNX Runtime's profile: which nodes each run executed, and which dispatches belong to each."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any

from ..errors import CannotJudge
from ..layouts.shapes import Shape, as_shape
from .captures import Pass

_DTYPES = {"float": "float32", "double": "float64"}


@dataclass(eq=False)
class Execution:
    """One node's."""

    name: str
    op: str
    outputs: list[tuple[str, Shape]]  # each with its type
    passes: list[Pass] = field(default_factory=list)


class Profile:
    def __init__(self, text: bytes) -> None:
        self.runs: list[list[Execution]] = [[]]
        self.programs: list[
            tuple[str, str]
        ] = []  # of the native build's dispatches, each after its node's name
        try:
            for event in json.loads(text):
                self._add(event["cat"], event["name"], event["args"])
        except (LookupError, TypeError, ValueError):
            raise CannotJudge("texpack cannot read the profile of this version of ONNX Runtime") from None
        self.runs.pop()

    def _add(self, category: str, name: str, details: Any) -> None:
        if category == "Node" and name.endswith("_kernel_time"):
            told = (each for output in details["output_type_shape"] for each in output.items())
            outputs = [(_DTYPES.get(kind, kind), as_shape(shape)) for kind, shape in told]
            self.runs[-1].append(Execution(name.removesuffix("_kernel_time"), details["op_name"], outputs))
        elif category == "Api":
            node, _, program = name.rsplit("&", 2)
            self.programs.append((node, program))
        elif (category, name) == ("Session", "model_run"):
            self.runs.append([])


def share_out(executions: Sequence[Execution], dispatches: Sequence[tuple[str, Pass]]) -> None:
    """Both are in order, and a dispatch has its node's name."""
    waiting = iter(executions)
    for name, own in groupby(dispatches, itemgetter(0)):
        if (execution := next((each for each in waiting if each.name == name), None)) is None:
            raise CannotJudge(f"the engine's profile lacks the node {name!r}")
        execution.passes = [each for _, each in own]
