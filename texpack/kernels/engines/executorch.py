"""ExecuTorch's host. Axes are numbered as in its shaders: 0 to 3 are W, H, C and N."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from ...languages.base import OUTPUT
from ...layouts.planning import Plan
from ...layouts.shapes import ceil_div
from .hosting import Setup, Task, foreign, local_size

_AXIS_MAP, _MAX_RANK = (0, 1, 2, 2), 8
_OTHER_NAMES = {
    "in": ("input",),
    "inp": ("in", "input"),
    "input": ("in",),
    "out": ("output",),
    "outp": ("out", "output"),
}


class _Packing(NamedTuple):
    axis: int
    outer_axis: int
    block: int = 1
    outer_block: int = 1
    is_transposed: bool = False  # The outer axis is the faster.


_PACKINGS = {
    "width_packed": _Packing(0, 1, 4),
    "height_packed": _Packing(1, 0, 4),
    "channels_packed": _Packing(2, 0, 4),
    "buffer_width_packed": _Packing(0, 1),
    "buffer_height_packed": _Packing(1, 0),
    "buffer_channels_packed": _Packing(2, 0),
    "int8_4w": _Packing(0, 1, 4),
    "int8_4c": _Packing(2, 0, 4),
    "int8_4c1w": _Packing(2, 0, 4, is_transposed=True),
    "int8_4w4c": _Packing(2, 0, 4, 4),
    "int8_4h4w": _Packing(0, 1, 4, 4),
    "int8_4w4c_texture": _Packing(2, 0, 4, 4),
}


def set_up(task: Task) -> Setup:
    """Each name is made from its tensor's: t_in has inp, in_meta, in_sizes, in_layout and so on."""
    setup, output = Setup(), task.output
    tensors = {**task.inputs, **task.outputs}
    for name, planned in tensors.items():
        if (packing := _packing(planned)) is None:
            continue
        metadata, sizes = _metadata(planned, packing), _sizes(planned)
        is_broadcast = sizes[packing.axis] == 1 != _sizes(output)[packing.axis]
        stems = _stems("out" if name == OUTPUT else name)
        for stem in [*stems, *(_stems("out") if planned is output and name in task.outputs else ())]:
            for key, value in metadata.items():
                setup.members |= dict.fromkeys(
                    (f"{stem}.{key}", f"{stem}_meta.{key}", f"{stem}_{key}"), value
                )
            setup.constants[f"{stem}_layout"] = _layout_constant(planned, packing)
            setup.constants[f"{stem}_broadcast_packed_dim"] = int(is_broadcast and planned.is_layered)
    if (packing := _packing(output)) is None:
        raise foreign(output, "executorch", "executorch_")
    metadata = _metadata(output, packing)
    setup.members |= {key: metadata[key] for key in ("sizes", "limits", "numel") if key in metadata}
    # A shader that copies a texture into a buffer goes by the texture.
    is_download = task.input.is_layered and not output.is_layered and task.facts.uses_only_x is False
    leader = task.input if is_download else output
    setup.constants |= {
        "packed_dim": packing.axis,
        **(local_size(4, 4, 4) if leader.is_layered else local_size(64, 1, 1)),
    }
    setup.invocations = _extent(leader) if leader.is_layered else (output.stream_length, 1, 1)
    return setup


def _packing(planned: Plan) -> _Packing | None:
    return _PACKINGS.get(planned.layout.name.removeprefix("executorch_"))


def _extent(planned: Plan) -> tuple[int, int, int]:
    return planned.width // (4 if planned.layout.texel_is_words else 1), planned.height, planned.layers


def _stems(name: str) -> list[str]:
    stem = name.removeprefix("t_")
    return [each for one in (stem, *_OTHER_NAMES.get(stem, ())) for each in (one, f"{one}p", f"t{one}")]


def _sizes(planned: Plan) -> list[int]:
    return [*reversed(planned.shape), *[1] * _MAX_RANK][:_MAX_RANK]


def _order(planned: Plan, packing: _Packing) -> list[int]:
    """Of a buffer's axes, the fastest first. Those that the tensor lacks stay in their places."""
    first = (
        [packing.outer_axis, packing.axis] if packing.is_transposed else [packing.axis, packing.outer_axis]
    )
    order = [axis for axis in dict.fromkeys([*first, *range(_MAX_RANK)]) if axis < len(planned.shape)]
    return [*order, *range(len(order), _MAX_RANK)]


def _metadata(planned: Plan, packing: _Packing) -> dict[str, Any]:
    sizes, block = _sizes(planned), packing.block * packing.outer_block
    blocks = sizes.copy()
    blocks[packing.axis] = ceil_div(sizes[packing.axis], packing.block)
    blocks[packing.outer_axis] = ceil_div(sizes[packing.outer_axis], packing.outer_block)
    order, numel = _order(planned, packing), prod(blocks) * block
    strides = [prod(blocks[each] for each in order[: order.index(axis)]) for axis in range(_MAX_RANK)]
    metadata = {"sizes": sizes, "strides": strides, "dim_order": order, "numel": numel}
    metadata |= {"ndim_numel": [len(planned.shape), numel], "packed_dim": packing.axis}
    if planned.is_layered:
        metadata |= {"limits": _extent(planned), "axis_map": _AXIS_MAP}
    return metadata


def _layout_constant(planned: Plan, packing: _Packing) -> int:
    """Eight nibbles, the lowest first."""
    nibbles = [*(_AXIS_MAP if planned.is_layered else _order(planned, packing)[:4]), *packing[:4]]
    return sum(nibble << 4 * place for place, nibble in enumerate(nibbles))
