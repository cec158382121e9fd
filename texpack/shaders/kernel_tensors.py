"""KernelTensor: what the files in glsl/kernel need to know about one input or the output."""

from __future__ import annotations

from ..layouts.planning import Plan
from ..layouts.shapes import MAX_RANK, ceil_div
from .addressing import Addressing


class KernelTensor:
    def __init__(self, number: int, plan: Plan, sampler: str, by_pattern: bool) -> None:
        self.number, self.plan = number, plan
        self._sizes: list[int] = []
        self.addressing = addressing = Addressing(plan, self._as_uniform, by_pattern)
        indices, rank = addressing.indices, len(plan.shape)
        self.values: dict[str, str] = {
            **addressing.pieces(),
            "id": str(number),
            "source": sampler,
            "rank": str(len(indices)),
            "size": self._as_uniform(plan.size),
            "size_rows": str(ceil_div(len(self._sizes), 4)),
            "width": addressing.width,
            "height": addressing.height,
            "layers": addressing.layers,
            "outside": "intBitsToFloat(tp_outside)" if plan.dtype.kind == "f" else "tp_outside",
            "is_element": addressing.is_element(),
            "is_in_a_gap": addressing.is_in_a_gap(),
            "unravelled": ", ".join(addressing.unravel("element")),
            "index_by_place": "".join(f"place == {n} ? {index} : " for n, index in enumerate(indices)) + "0",
        }
        self.uniforms = {
            f"tp_sizes{number}": self._sizes + [0] * (-len(self._sizes) % 4),
            f"tp_shape{number}": [*plan.shape, *[1] * (MAX_RANK - rank), rank],
        }

    def _as_uniform(self, size: int) -> str:
        row, column = divmod(len(self._sizes), 4)
        self._sizes.append(size)
        return f"tp_sizes{self.number}[{row}].{'xyzw'[column]}"
