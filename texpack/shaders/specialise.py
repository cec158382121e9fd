"""Follows a route on symbols instead of numbers, which yields its GLSL with constants."""

from __future__ import annotations

from typing import NamedTuple

from .expressions import Scope, Sum, variable
from .routes import Grid, Route, fills_lanes_in_order


class _Lane(NamedTuple):
    source_x: str = "0u"
    source_y: str = "0u"
    source_layer: str = "0u"
    source_lane: str = "0u"
    is_data: str = "false"


class _NeverData(Exception):
    """A lane fails a limit in every texel."""


def specialise(route: Route) -> dict[str, str]:
    """The values that route_constant.glsl takes."""
    scope = Scope()
    target = route.target
    texel = variable("y", target.height * target.layers - 1) * target.width + variable("x", target.width - 1)
    lanes = [_Lane()] * 4
    for channel, lane in enumerate(target.channels):
        lanes[lane] = _LaneWalk(scope).lane(texel * len(target.channels) + channel, route)
    columns = {name: ", ".join(getattr(lane, name) for lane in lanes) for name in _Lane._fields}
    return {"definitions": "\n    ".join(scope.definitions()), **columns}


class _LaneWalk:
    """One lane's way through the steps, with the limits that it must meet."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.conditions: list[str] = []

    def lane(self, position: Sum, route: Route) -> _Lane:
        try:
            position = self.below(position, route.positions)
            for (*inner, top), offset in route.chain:
                result = Sum(offset)
                for size, stride, limit in inner:
                    position, digit = self.scope.divmod(position, size)
                    result += self.below(digit, limit) * stride
                position = result + self.below(position, top.limit) * top.stride
        except _NeverData:
            return _Lane()
        return self.slot(position, route.source)

    def below(self, value: Sum, limit: int) -> Sum:
        if value.low >= limit:
            raise _NeverData
        if value.high >= limit:
            self.conditions.append(f"{value.glsl('u')} < {limit}u")
        return self.scope.at_most(value, limit - 1)

    def slot(self, position: Sum, source: Grid) -> _Lane:
        texel, channel = self.scope.divmod(position, len(source.channels))
        row, x = self.scope.divmod(texel, source.width)
        layer, y = self.scope.divmod(row, source.height) if source.layers > 1 else (Sum(), row)
        lane = channel.glsl("u")
        if not fills_lanes_in_order(source.channels):
            table = sum(lane << 2 * place for place, lane in enumerate(source.channels))
            lane = f"({table}u >> 2u * (({lane}) & 3u)) & 3u"
        return _Lane(x.glsl("u"), y.glsl("u"), layer.glsl("u"), lane, " && ".join(self.conditions) or "true")
