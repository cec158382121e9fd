"""Turns images and camera frames into tensors, with each engine's conventions named."""

from .converter import Converter, convert
from .geometry import matrix_for, to_source
from .identification import identify
from .match import Match
from .planes import Plane
from .spans import draw

__all__ = ["Converter", "Match", "Plane", "convert", "draw", "identify", "matrix_for", "to_source"]
