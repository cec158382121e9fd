"""Paddle-Lite's Metal texture arrays and its OpenCL image."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..._support.validation import as_integers
from ...errors import InputError
from ..layout import RAN_CONVERTER, RAN_SHADERS, Layout, declare

_CHANNELS_LAST = (0, 2, 3, 1)


def paddle_metal(transpose: Sequence[int] = (0, 1, 2, 3)) -> Layout:
    order = as_integers(transpose, "transpose")
    if sorted(order) != [0, 1, 2, 3]:
        raise InputError(
            f"transpose must hold each of 0, 1, 2 and 3 once, as (0, 2, 3, 1) does; got {order}."
        )
    a, b, c, d = ("nchw"[axis] for axis in order)
    patterns = {
        4: f"n c h w -> ({a} {d})/4 | {b} | {c} | ({a} {d})%4",
        3: f"c h w -> {b}/4 | {c} | {d} | {b}%4",
        2: f"h w -> | {c} | {d}/4 | {d}%4",
        1: "w -> | | w/4 | w%4",
    }
    # A short shape gains leading ones, which the transpose must leave in place.
    allowed = {rank: text for rank, text in patterns.items() if order[: 4 - rank] == tuple(range(4 - rank))}
    return declare(allowed, RAN_SHADERS, slices_into=f"paddle_metal(transpose={_CHANNELS_LAST})")


def paddle_opencl_image2d() -> Layout:
    return declare("n c h w -> | n h | c/4 w | c%4", RAN_CONVERTER, ranks=range(5))


LAYOUTS: list[Callable[..., Layout]] = [paddle_metal, paddle_opencl_image2d]
