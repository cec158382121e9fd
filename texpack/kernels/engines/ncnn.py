"""ncnn's host. Sizes go in push constants, so the shape constants stay 0 and one pipeline serves all."""

from __future__ import annotations

from math import prod

from ...layouts.planning import Plan
from ...layouts.shapes import ceil_div
from .hosting import Setup, Task, foreign, local_size

_PACKS = {"ncnn_pack1": 1, "ncnn_pack4": 4, "ncnn_pack8": 8}
_ALIGNMENT = 16


def set_up(task: Task) -> Setup:
    blobs = {name.removesuffix("_data").removesuffix("_blob"): each for name, each in task.inputs.items()}
    blobs |= {"": task.input, "out": task.output}
    # A shader without `d` takes depth as more rows.
    sizes = {
        prefix: _sizes(each, f"{prefix}d" in task.members) for prefix, each in blobs.items() if _is_blob(each)
    }
    if "out" not in sizes or "" not in sizes:
        raise foreign(task.input if "out" in sizes else task.output, "ncnn", "ncnn_")
    members = {prefix + name: value for prefix, each in sizes.items() for name, value in each.items()}
    for absent in {name.removesuffix("_blob") for name in task.bindings} - blobs.keys():
        members |= {absent + name: 0 for name in sizes["out"]}
    out, is_flat = sizes["out"], "n" in task.members and task.members.isdisjoint(("c", "size", "w"))
    if is_flat:  # It takes any packing as a run of vec4, with the gaps.
        members["n"] = out["c"] * out["cstep"] * _PACKS[task.output.layout.name] // 4
    return Setup(
        members,
        local_size(64, 1, 1) if is_flat or task.facts.uses_only_x else local_size(4, 4, 4),
        (members["n"], 1, 1) if is_flat else (out["w"], out["h"] * out["d"], out["c"]),
        output="top_blob",
        buffer_step=_ALIGNMENT,
        binds_dummies=True,
    )


def _is_blob(planned: Plan) -> bool:
    return planned.layout.name in _PACKS


def _sizes(planned: Plan, has_depth: bool) -> dict[str, int]:
    pack, (outer, *inner) = _PACKS[planned.layout.name], planned.shape
    packed = [ceil_div(outer, pack), *inner]
    c, d, h, w = (packed[0], *[1, *inner][-3:]) if len(inner) > 1 else (1, 1, *[1, *packed][-2:])
    step = max(_ALIGNMENT // (pack * planned.dtype.itemsize), 1)
    cstep = ceil_div(prod((d, h, w)), step) * step
    rows = {"d": d, "h": h} if has_depth else {"d": 1, "h": d * h}
    return {"dims": len(packed) if has_depth else min(len(packed), 3), "w": w, **rows, "c": c, "cstep": cstep}
