"""Route: where each lane of a target texture finds its value in a source texture."""

from __future__ import annotations

from array import array
from typing import NamedTuple

from ..layouts.steps import Chain

MAX_DIGITS = 64
_NO_DIGITS = array("I", [0] * 4 * MAX_DIGITS)


class Grid(NamedTuple):
    """How a stream of positions lies in a texture."""

    width: int
    height: int
    layers: int
    channels: tuple[int, ...]


class Route(NamedTuple):
    target: Grid
    positions: int  # the length of the target's stream; the rest is written as zero
    chain: Chain  # from a position of the target to a position of the source
    source: Grid

    @property
    def digit_count(self) -> int:
        return sum([len(step.digits) for step in self.chain])


def fills_lanes_in_order(channels: tuple[int, ...]) -> bool:
    return channels == tuple(range(len(channels)))


def channel_by_lane(channels: tuple[int, ...]) -> list[int]:
    """4 for a lane that the stream leaves out."""
    return [channels.index(lane) if lane in channels else 4 for lane in range(4)]


def uniforms(route: Route) -> dict[str, array[int]]:
    """The values that route_table.glsl reads."""
    digits: list[int] = []
    for (*inner, top), offset in route.chain:
        for size, stride, limit in inner:
            digits += size, stride & 0xFFFFFFFF, limit, 0
        digits += 0, top.stride & 0xFFFFFFFF, top.limit, offset
    target, source = route.target, route.source
    frame = [
        *(len(digits) // 4, target.width, len(target.channels), route.positions),
        *channel_by_lane(target.channels),
        *(source.width, source.height, len(source.channels), 0),
        *(*source.channels, 0, 0, 0)[:4],
    ]
    return {"digits": array("I", digits) + _NO_DIGITS[len(digits) :], "frame": array("I", frame)}
