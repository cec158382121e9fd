"""KernelTensor: what the files in glsl/kernel need to know about one input or the output."""

from __future__ import annotations

from functools import cached_property

from ...layouts.planning import Plan
from ...layouts.shapes import MAX_RANK, ceil_div
from ...shaders.addressing import Addressing
from ...shaders.expressions import Sum, variable


class KernelTensor:
    """Two are equal if they give the same GLSL, which leaves out every size."""

    def __init__(self, number: int, plan: Plan, sampler: str, by_pattern: bool) -> None:
        self.number, self.plan, self.sampler = number, plan, sampler
        self._sizes: list[int] = []
        self._size = self._as_uniform(plan.size)
        self.addressing = Addressing(plan, self._as_uniform, by_pattern)
        rank = len(plan.shape)
        self._form = number, sampler, plan.layout, plan.pattern.text, plan.dtype, None if by_pattern else rank
        self.uniforms = {
            f"tp_sizes{number}": self._sizes + [0] * (-len(self._sizes) % 4),
            f"tp_shape{number}": [*plan.shape, *[1] * (MAX_RANK - rank), rank],
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KernelTensor) and self._form == other._form

    def __hash__(self) -> int:
        return hash(self._form)

    @cached_property
    def values(self) -> dict[str, object]:
        addressing, indices = self.addressing, self.addressing.indices
        return {
            **addressing.pieces(),
            "id": str(self.number),
            "source": self.sampler,
            "rank": str(len(indices)),
            "size": self._size,
            "size_rows": str(ceil_div(len(self._sizes), 4)),
            "width": addressing.width,
            "height": addressing.height,
            "layers": addressing.layers,
            "outside": "intBitsToFloat(tp_outside)" if self.plan.dtype.kind == "f" else "tp_outside",
            "is_element": addressing.is_element(),
            "is_in_a_gap": addressing.is_in_a_gap(),
            "unravelled": ", ".join(addressing.unravel("element")),
            "index_by_place": "".join(f"place == {n} ? {index} : " for n, index in enumerate(indices)) + "0",
        }

    def _as_uniform(self, size: int) -> Sum:
        row, column = divmod(len(self._sizes), 4)
        self._sizes.append(size)
        return variable(f"tp_sizes{self.number}[{row}].{'xyzw'[column]}")
