"""texpack's own two layouts."""

from collections.abc import Callable

from ..extents import square_when_too_large
from ..layout import OWN, Layout, declare

BLOCKS_2X2 = "b... r c -> | b r/2 | c/2 | r%2 c%2"


def packed() -> Layout:
    return declare(BLOCKS_2X2, OWN, extent=square_when_too_large)


def unpacked() -> Layout:
    return declare("b... r c -> | b r | c | @R", OWN, extent=square_when_too_large)


LAYOUTS: list[Callable[..., Layout]] = [packed, unpacked]
