"""The CPU reference: numpy views and strided copies, sharing no index arithmetic with the shaders."""

from .packing import pack, unpack
from .rgba8 import from_rgba8, to_rgba8

__all__ = ["from_rgba8", "pack", "to_rgba8", "unpack"]
