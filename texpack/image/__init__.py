"""Turns images and camera frames into tensors, with each engine's conventions named."""

from .converter import Converter, convert
from .frames import Plane
from .geometry import matrix_for, to_source
from .identification import Match, identify
from .spans import draw

__all__ = ["Converter", "Match", "Plane", "convert", "draw", "identify", "matrix_for", "to_source"]
