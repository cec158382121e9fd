"""How many work groups a compute shader gets."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from ..backends.base import Info
from ..errors import DeviceLimitError, InputError, TexpackError, TooLargeError
from ..layouts.shapes import Shape, ceil_div


class OverTheLimit(TexpackError):
    """A dispatch is over the limit that the user has forced."""


@dataclass(frozen=True)
class Dispatch:
    """What the user asked for."""

    groups: Shape | None = None
    limit: int | None = None  # along an axis
    budget: int | None = None  # of invocations

    def counts(self, invocations: Shape, local_size: Shape, may_fold: bool, info: Info) -> Shape:
        """Over a forced limit, a dispatch along x goes on along y and z, as in WebGPU's engines."""
        if self.groups is None and not local_size:
            hint = "Give the dispatch with workgroups=."
            raise InputError("texpack cannot work out the size of a work group.", hint, option="workgroups")
        if min(local_size, default=1) < 1:
            raise InputError(f"The work group is {local_size}, and so is empty.", option="constants")
        groups = self.groups or tuple(map(ceil_div, invocations, local_size))
        if self.limit and may_fold and not self.groups and groups[0] > self.limit and groups[1:] == (1, 1):
            rows = ceil_div(groups[0], self.limit)
            groups = (self.limit, min(rows, self.limit), ceil_div(rows, self.limit))
            if groups[2] > self.limit:
                raise DeviceLimitError(
                    f"The dispatch does not fit max_workgroups={self.limit}, even on three axes."
                )
        for axis, count, limit in zip("xyz", groups, info.max_groups, strict=False):
            problem = f"The dispatch has {count} work groups along {axis}"
            if self.limit and count > self.limit:
                raise OverTheLimit(f"{problem}, and max_workgroups is {self.limit}.")
            if count > limit:
                hint = "Use larger groups, or more axes."
                raise DeviceLimitError(
                    f"{problem}, and the limit here is {limit}.", hint, option="workgroups"
                )
        if self.budget and prod(groups) * prod(local_size) > self.budget:
            raise TooLargeError(
                f"Its {prod(groups) * prod(local_size):,} invocations are over the budget of work."
            )
        return groups
