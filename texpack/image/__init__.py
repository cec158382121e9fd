"""Turns images and camera frames into tensors, with each engine's conventions named."""

from .comparison import Difference, compare
from .converter import Converter, convert
from .frames import Plane
from .geometry import matrix_for, to_source
from .identification import identify
from .matches import Match
from .spans import draw

__all__ = [
    "Converter",
    "Difference",
    "Match",
    "Plane",
    "compare",
    "convert",
    "draw",
    "identify",
    "matrix_for",
    "to_source",
]
