"""MNN's host. A name such as `size` means something else in each family of shaders."""

from __future__ import annotations

from math import prod
from typing import Any

from ...layouts.planning import Plan
from ...layouts.shapes import ceil_div
from .hosting import Setup, Task

_Sizes = tuple[int, int, int, int]


def set_up(task: Task) -> Setup:
    output = task.output
    w, h, slices, batch = _in_slices(output)
    members: dict[str, Any] = {"activationType": 0}
    for names, planned in ((("inputSize", "inImgSize"), task.input), (("outputSize", "outImgSize"), output)):
        *plane, own_slices, own_batch = _in_slices(planned)
        depth = (own_slices, own_batch) if _is_image(planned) else (own_slices * own_batch, 1)
        members |= dict.fromkeys(names, (*plane, *depth))
    if "stride" in task.members and "size" in task.members:
        return _for_conversion(task)
    count = output.stream_length
    invocations = (count, 1, 1) if task.local_size[1:] == (1, 1) else (w, h, slices * batch)
    are_full = [int(each.size > 1 or output.size == 1) for each in task.inputs.values()]
    if not _is_image(output):
        members["imgSize"] = (w * h * batch, 1, slices, count)
        members["stride00"] = (*(*are_full, 1, 1, 1)[:3], count)
        members["size"] = (count, *(1 - each for each in (*are_full, 1, 1)[1:3]), count)
    else:
        members["size"] = (count, slices * batch, output.height, output.width)
        members |= {"stride00": (output.width, output.height, 1, count), "posLimit": (*are_full, 1, 1, 1)}
        if len(task.inputs) > 1:  # It has a value for each channel.
            members["imgSize"] = (w, h, slices, batch)
        elif "imgSize" in task.members:
            members["imgSize"] = invocations = (output.width, output.height, 1)
    return Setup(members, invocations=invocations)


def _for_conversion(task: Task) -> Setup:
    """Between NCHW and a packed buffer or an image."""
    n, c, h, w = _nchw(task.output)
    count = n * ceil_div(c, 4) * h * w
    image = next(filter(_is_image, (task.input, task.output)), None)
    if image is None:
        return Setup({"size": (n, c, h, w), "stride": (c * h * w, h * w, w, 1)}, invocations=(count, 1, 1))
    members = {"uConstant.size": (w, h, c, n), "stride": (1, w, h * w, c * h * w), "offset": (0, 0, 0, 0)}
    return Setup(members | {"uOffset.size": (image.width, image.height, 0, count)}, invocations=(count, 1, 1))


def _is_image(planned: Plan) -> bool:
    return planned.layout.kind != "buffer"


def _nchw(planned: Plan) -> _Sizes:
    """A vector is a row of channels."""
    n, c, h, *rest = (*[1] * (2 - len(planned.shape)), *planned.shape, 1)
    return n, c, h, prod(rest)


def _in_slices(planned: Plan) -> _Sizes:
    n, c, h, w = _nchw(planned)
    return w, h, ceil_div(c, 4), n
