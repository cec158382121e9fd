"""Op: a right kernel with its reference, and the edits that break it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import texpack as tp

_BY_ELEMENT = """
#define I(axis) index_of(texel, lane, axis)
{scalar} element(ivec3 texel, int lane) {{ {body} }}
{vector} compute(ivec3 texel) {{
    {vector} result;
    for (int lane = 0; lane < 4; lane++) result[lane] = valid(texel)[lane] ? element(texel, lane) : {scalar}(0);
    return result;
}}"""


def by_element(body: str, scalar: str = "float") -> str:
    """`body` returns the element at I(0), I(1), ..."""
    return _BY_ELEMENT.format(
        body=body, scalar=scalar, vector={"float": "vec4"}.get(scalar, f"{scalar[0]}vec4")
    )


def by_texel(body: str, inputs: str = "a", vector: str = "vec4", result: str = "") -> str:
    """`body` sets r from a texel of each input, and the padding is cleared."""
    result = result or vector
    fetches = "".join(f"{vector} {name} = fetch_{name}(texel); " for name in inputs)
    return f"""{result} compute(ivec3 texel) {{
        {fetches}{result} r; {body}
        for (int lane = 0; lane < 4; lane++) if (!valid(texel)[lane]) r[lane] = {result}(0).x;
        return r;
    }}"""


class Kernel(NamedTuple):
    name: str
    source: str
    op: Op

    def check(self, **options: Any) -> Any:
        op = self.op
        return tp.check_kernel(self.source, op.reference, op.inputs, **{**op.options, **options})


class Op:
    def __init__(
        self,
        name: str,
        source: str,
        reference: Callable[..., Any],
        faults: Mapping[str, tuple[str, str]] | None = None,
        inputs: str | Mapping[str, str] = "a",
        layout: str = "packed",
        **options: Any,
    ) -> None:
        """A fault replaces one piece of the source with another."""
        self.name, self.source, self.reference, self.faults = name, source, reference, faults or {}
        self.inputs = dict.fromkeys(inputs, layout) if isinstance(inputs, str) else inputs
        self.options = options if "in_place" in options else {"output": layout, **options}

    def right(self) -> Kernel:
        return Kernel(self.name, self.source, self)

    def wrong(self) -> Iterator[Kernel]:
        for fault, (old, new) in self.faults.items():
            assert old in self.source, (self.name, fault)
            yield Kernel(f"{self.name}: {fault}", self.source.replace(old, new), self)
